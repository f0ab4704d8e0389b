package client

import (
	"fmt"
	"strings"
)

// Slug names a workspace, a pool or a variable set, as ORG/NAME.
type Slug struct {
	Organization, Name string
}

// ParseSlug reads ORG/NAME. kind is what it names, for the error.
func ParseSlug(kind, text string) (Slug, error) {
	organization, name, _ := strings.Cut(strings.TrimSpace(text), "/")
	if organization == "" || name == "" {
		return Slug{}, fmt.Errorf("a %s is named ORG/NAME, such as main/network, not %q", kind, text)
	}
	return Slug{organization, name}, nil
}

func (s Slug) String() string { return s.Organization + "/" + s.Name }
