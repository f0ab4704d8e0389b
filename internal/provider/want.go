package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Want is a package that is yet to be chosen: that of Version or, if there is none, the newest that meets Constraints.
type Want struct {
	Source      Source
	Version     string
	Constraints []string
	Platform    string
}

// Check refuses a want whose version, constraints or platform are not well formed.
func (w Want) Check() error {
	_, err := ParsePackage(w.Source.String(), cmp.Or(w.Version, "0.0.0"), w.Platform)
	_, unreadable := Newest(nil, w.Constraints)
	return errs.First(err, unreadable)
}

// Choose returns the wanted one among some versions, or "".
func (w Want) Choose(among []string) string {
	if w.Version == "" {
		newest, _ := Newest(among, w.Constraints) // nothing meets what cannot be read
		return newest
	}
	if slices.Contains(among, w.Version) {
		return w.Version
	}
	return ""
}

// At returns the package of a version.
func (w Want) At(version string) Package { return Package{w.Source, version, w.Platform} }

// Versions says which versions would do. It is empty if any would.
func (w Want) Versions() string { return cmp.Or(w.Version, strings.Join(w.Constraints, ", ")) }

func (w Want) String() string {
	return strings.TrimSpace(w.Source.String()+" "+w.Versions()) + " for " + w.Platform
}
