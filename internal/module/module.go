// Package module names the modules of registries, chooses among their versions
// as the engines do, and packs and hashes the archives that the mirror keeps.
package module

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

var sourceForm = lazyre.New(`^[a-z0-9][a-z0-9-]{0,62}\.[a-z0-9.-]{1,189}(:[0-9]{1,5})?(/[a-z0-9]([a-z0-9_-]{0,62}[a-z0-9])?){2}/[a-z0-9]{1,64}$`)

// Source is a module's full address, in lower case.
type Source struct{ Host, Namespace, Name, System string }

// ParseSource reads HOST/NAMESPACE/NAME/SYSTEM.
func ParseSource(text string) (Source, error) {
	lower := strings.ToLower(text)
	if !sourceForm.MatchString(lower) {
		return Source{}, errs.New(errs.Invalid, "%.200q is not a module's full address, such as registry.opentofu.org/cloudposse/label/null", text)
	}
	parts := strings.Split(lower, "/")
	return Source{strings.TrimSuffix(parts[0], ":443"), parts[1], parts[2], parts[3]}, nil
}

func (s Source) String() string { return s.Host + "/" + s.Namespace + "/" + s.Name + "/" + s.System }

// ParseAddress reads the source of a module block: [HOST/]NAMESPACE/NAME/SYSTEM[//SUBDIR].
// ok is false for one that names no registry, such as a path or a Git URL.
func ParseAddress(text, defaultHost string) (source Source, subdir string, ok bool) {
	text, subdir, _ = strings.Cut(text, "//")
	if strings.Count(text, "/") == 2 {
		text = defaultHost + "/" + text
	}
	source, badSource := ParseSource(text)
	subdir, badSubdir := CleanSubdir(subdir)
	// The engines take these two hosts for Git's.
	if badSource != nil || badSubdir != nil || source.Host == "github.com" || source.Host == "bitbucket.org" {
		return Source{}, "", false
	}
	return source, subdir, true
}

// CleanSubdir returns the shortest name of a directory in a package, which is "" for its root.
func CleanSubdir(text string) (string, error) {
	subdir := path.Clean(strings.TrimLeft(text, "/"))
	if !fs.ValidPath(subdir) || len(subdir) > 1024 || strings.ContainsAny(subdir, "?#%\\\x00\r\n") {
		return "", errs.New(errs.Invalid, "%.200q is not a directory inside a module's package", text)
	}
	if subdir == "." {
		return "", nil
	}
	return subdir, nil
}

// ParseVersion returns a version as the engines spell it when they ask for it: v1.2 is 1.2.0.
func ParseVersion(text string) (string, error) {
	v, err := version.NewVersion(text)
	if err != nil || len(text) > 128 {
		return "", errs.New(errs.Invalid, "%.80q is not a version such as 1.2.0", text)
	}
	return v.String(), nil
}

// Newest returns the version that the engines would install, or "" if none
// meets the constraint. A pre-release meets only one that names it exactly.
func Newest(versions []string, constraint string) (string, error) {
	var constraints version.Constraints
	if strings.TrimSpace(constraint) != "" {
		var err error
		if constraints, err = version.NewConstraint(constraint); err != nil {
			return "", errs.New(errs.Invalid, "%.200q is not a version constraint such as ~> 1.2", constraint)
		}
	}
	var meeting version.Collection
	for _, text := range versions {
		v, err := version.NewVersion(text)
		if err == nil && constraints.Check(v) && (v.Prerelease() == "" || slices.ContainsFunc(constraints, isExact)) {
			meeting = append(meeting, v)
		}
	}
	if len(meeting) == 0 {
		return "", nil
	}
	return slices.MaxFunc(meeting, (*version.Version).Compare).String(), nil
}

func isExact(c *version.Constraint) bool { return !strings.ContainsAny(c.String(), "<>!~") }

// Package is one version of a module.
type Package struct {
	Source  Source
	Version string
}

// ParsePackage checks the parts of a package's name.
func ParsePackage(source, version string) (Package, error) {
	s, badSource := ParseSource(source)
	v, badVersion := ParseVersion(version)
	return Package{s, v}, errs.First(badSource, badVersion)
}

func (p Package) String() string { return p.Source.String() + " " + p.Version }
