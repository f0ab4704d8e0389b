package credential

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Attached is a connection as one workspace has it.
type Attached struct {
	// Name becomes that of a context, remote, cloud or repository, and of files.
	Name       string
	Credential Credential
	// Region, if set, replaces that of an OpenStack credential.
	Region string
}

// Lay returns the files and variables with which an empty provider block works.
// The first of each kind is the default, and the others are there by name. Of
// two with one name, the second is left out.
func Lay(attached []Attached) (agentproto.Access, error) {
	var h home
	byKind := map[Kind][]Attached{}
	for i, a := range attached {
		if slices.ContainsFunc(attached[:i], func(earlier Attached) bool { return earlier.Name == a.Name }) {
			continue
		}
		if !filepath.IsLocal(a.Name) || a.Name == "." || strings.ContainsAny(a.Name, `/\:`) {
			return agentproto.Access{}, invalid("a connection cannot be named %s", quote(a.Name))
		}
		if err := a.Credential.Validate(); err != nil {
			return agentproto.Access{}, invalid("connection %s: %v", quote(a.Name), err)
		}
		kind := a.Credential.Kind()
		byKind[kind] = append(byKind[kind], a)
		h.Secrets = append(h.Secrets, a.Credential.Secrets()...)
		h.Sources = append(h.Sources, fmt.Sprintf("%s connection %q", kind, a.Name))
	}
	for _, layout := range []struct {
		kind Kind
		lay  func(*home, []Attached) error
	}{{KindLXD, layLXD}, {KindKubernetes, layKubernetes}, {KindOpenStack, layOpenStack}, {KindRegistry, layRegistries}} {
		if all := byKind[layout.kind]; len(all) > 0 {
			if err := layout.lay(&h, all); err != nil {
				return agentproto.Access{}, err
			}
		}
	}
	return h.Access, nil
}

// home is a job's HOME and environment, in the making.
type home struct{ agentproto.Access }

func (h *home) write(path, content string) {
	h.Files = append(h.Files, agentproto.HomeFile{Path: path, Content: content})
}

func (h *home) set(key, value string) {
	h.Environment = append(h.Environment, agentproto.Setting{Key: key, Value: value})
}

// point sets a variable to a path beneath HOME.
func (h *home) point(key, path string) {
	h.Environment = append(h.Environment, agentproto.Setting{Key: key, Value: path, InHome: true})
}
