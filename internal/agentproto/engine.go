package agentproto

import (
	"fmt"
	"strings"

	"github.com/hashicorp/go-version"
)

// Engine is the program that plans and applies, by the name of its executable.
type Engine string

// The engines.
const (
	OpenTofu  Engine = "tofu"
	Terraform Engine = "terraform"
)

// Known reports whether e is one of the engines.
func (e Engine) Known() bool { return e == OpenTofu || e == Terraform }

// Title is the engine's name in prose.
func (e Engine) Title() string {
	if e == OpenTofu {
		return "OpenTofu"
	}
	return "Terraform"
}

// Latest asks for the newest version at hand.
const Latest = "latest"

// Build is an engine at a version.
type Build struct {
	Engine  Engine `json:"engine"`
	Version string `json:"version"`
}

func (b Build) String() string { return b.Engine.Title() + " " + b.Version }

// Satisfies reports whether b, an exact build, is what wanted asks for. A
// prerelease is only when it is named exactly.
func (b Build) Satisfies(wanted Build) bool {
	exact, err := version.NewVersion(b.Version)
	if err != nil || b.Engine != wanted.Engine {
		return false
	}
	if named := wanted.exact(); named != nil {
		return exact.Equal(named)
	}
	constraint, err := version.NewConstraint(wanted.Version)
	return exact.Prerelease() == "" && (wanted.Version == Latest || err == nil && constraint.Check(exact))
}

// exact returns the one version that b names, or nil.
func (b Build) exact() *version.Version {
	named, _ := version.NewVersion(strings.TrimLeft(b.Version, "= "))
	return named
}

// Exact returns the one version that b names, in full, or "".
func (b Build) Exact() string {
	if named := b.exact(); named != nil {
		return named.String()
	}
	return ""
}

// The oldest releases that Headland runs.
const (
	OldestTerraform = "1.0.0"
	FirstOpenTofu   = "1.6.0"

	floors = "Headland runs Terraform from " + OldestTerraform + ", and OpenTofu from its first release, " + FirstOpenTofu
)

func (e Engine) floor() string {
	if e == OpenTofu {
		return FirstOpenTofu
	}
	return OldestTerraform
}

// Before reports whether b names one version, of a release older than the given one.
func (b Build) Before(release string) bool {
	named := b.exact()
	return named != nil && named.Core().LessThan(version.Must(version.NewVersion(release)))
}

// CheckFloor refuses a version that is too old to run.
func (b Build) CheckFloor() error {
	if b.Before(b.Engine.floor()) {
		return fmt.Errorf("%s is too old: %s", b, floors)
	}
	return nil
}

// CheckVersion refuses what is neither Latest, a version nor a constraint.
func CheckVersion(wanted string) error {
	if _, err := version.NewConstraint(wanted); err != nil && wanted != Latest {
		return fmt.Errorf(`must be "latest", a version such as 1.11.5 or a constraint such as "~> 1.11.0", not %.60q`, wanted)
	}
	return nil
}
