package agentproto

import (
	"fmt"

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

// Satisfies reports whether b, an exact build, is what wanted asks for.
func (b Build) Satisfies(wanted Build) bool {
	exact, err := version.NewVersion(b.Version)
	if err != nil || b.Engine != wanted.Engine {
		return false
	}
	if wanted.Version == Latest {
		return true
	}
	constraint, err := version.NewConstraint(wanted.Version)
	return err == nil && constraint.Check(exact)
}

// CheckVersion refuses what is neither Latest, a version nor a constraint.
func CheckVersion(wanted string) error {
	if _, err := version.NewConstraint(wanted); err != nil && wanted != Latest {
		return fmt.Errorf(`must be "latest", a version such as 1.11.5 or a constraint such as "~> 1.11.0", not %.60q`, wanted)
	}
	return nil
}
