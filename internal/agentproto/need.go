package agentproto

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// Requirement is a required_version in a configuration.
type Requirement struct {
	Constraint string `json:"constraint"`
	File       string `json:"file"`
}

// admits judges a prerelease as the release that it leads to, as the engines do.
// A constraint that cannot be read is left for the engine to explain.
func (r Requirement) admits(v *version.Version) bool {
	constraint, err := version.NewConstraint(r.Constraint)
	return err != nil || constraint.Check(v.Core())
}

func (r Requirement) String() string {
	return fmt.Sprintf("required_version = %.100q in %.200s", r.Constraint, r.File)
}

// Need is all that an engine must be to make a plan.
type Need struct {
	// Wanted is the workspace's: its version is Latest, a constraint or exact.
	Wanted   Build         `json:"wanted"`
	Required []Requirement `json:"required,omitempty"`
}

// MetBy reports whether an exact build will do.
func (n Need) MetBy(b Build) bool { return n.fits(b) && b.CheckFloor() == nil }

func (n Need) fits(b Build) bool {
	exact := b.exact()
	return exact != nil && b.Satisfies(n.Wanted) && !slices.ContainsFunc(n.Required, func(r Requirement) bool { return !r.admits(exact) })
}

// Newest returns the newest of the engine's versions that will do, or "".
func (n Need) Newest(versions []string) string {
	newest := Build{Engine: n.Wanted.Engine}
	for _, v := range versions {
		if b := (Build{n.Wanted.Engine, v}); n.MetBy(b) && (newest.Version == "" || b.exact().GreaterThan(newest.exact())) {
			newest = b
		}
	}
	return newest.Version
}

// Constraint returns the need's versions as one constraint, which is empty if any will do.
func (n Need) Constraint() string {
	if exact := n.Wanted.Exact(); exact != "" {
		return exact
	}
	var parts []string
	for _, r := range append([]Requirement{{Constraint: n.Wanted.Version}}, n.Required...) {
		if _, err := version.NewConstraint(r.Constraint); err == nil && !slices.Contains(parts, r.Constraint) {
			parts = append(parts, r.Constraint)
		}
	}
	return strings.Join(parts, ", ")
}

// String names the need in prose, with all that narrows it.
func (n Need) String() string {
	text := n.Wanted.String()
	if n.Wanted.Version == Latest {
		text = n.Wanted.Engine.Title()
	}
	if len(n.Required) == 0 {
		return text
	}
	return text + " with " + list(n.Required)
}

func list(required []Requirement) string {
	const most = 4
	var texts []string
	for _, r := range required[:min(len(required), most)] {
		texts = append(texts, r.String())
	}
	if len(required) > most {
		texts = append(texts, fmt.Sprintf("%d more", len(required)-most))
	}
	return strings.Join(texts, " and ")
}

// Check refuses a need that no release could ever meet, so that nobody is sent to fetch one.
func (n Need) Check() error {
	floor := n.Wanted.Engine.floor()
	if err := n.Wanted.CheckFloor(); err != nil || n.possible(floor) {
		return err
	}
	switch alone := (Need{Wanted: n.Wanted}); {
	case !alone.possible("0.0.0"):
		return fmt.Errorf("the workspace asks for %q, which no version can meet", n.Wanted.Version)
	case !alone.possible(floor):
		return fmt.Errorf("%s is too old: %s", n.Wanted, floors)
	}
	// Whatever the conflict does not need is left out.
	for i := len(n.Required) - 1; i >= 0; i-- {
		if fewer := (Need{n.Wanted, slices.Delete(slices.Clone(n.Required), i, i+1)}); !fewer.possible(floor) {
			n = fewer
		}
	}
	switch configuration := (Need{Build{n.Wanted.Engine, Latest}, n.Required}); {
	case configuration.possible(floor):
		return fmt.Errorf("the workspace asks for %s, and the configuration has %s. No version is both: change one of them", n.Wanted, list(n.Required))
	case configuration.possible("0.0.0"):
		return fmt.Errorf("the configuration has %s, which is too old for %s: %s", list(n.Required), n.Wanted.Engine.Title(), floors)
	}
	return fmt.Errorf("the configuration has %s, which no version can meet", list(n.Required))
}

// possible reports whether any version from floor on could meet the need. If one
// can, so can the floor, a version that a constraint names, or the next after such a one.
func (n Need) possible(floor string) bool {
	named := []string{floor, n.Wanted.Version}
	for _, r := range n.Required {
		named = append(named, r.Constraint)
	}
	for text := range strings.SplitSeq(strings.Join(named, ","), ",") {
		v, err := version.NewVersion(strings.TrimLeft(strings.TrimSpace(text), "<>=!~ "))
		if err != nil {
			continue
		}
		parts := v.Segments64()
		for _, candidate := range []string{v.String(), v.Core().String(), fmt.Sprintf("%d.%d.%d", parts[0], parts[1], parts[2]+1)} {
			if b := (Build{n.Wanted.Engine, candidate}); n.fits(b) && !b.Before(floor) {
				return true
			}
		}
	}
	return false
}

// EngineRequest asks for an engine that an agent does not have.
type EngineRequest struct {
	Need
	Platform string `json:"platform"`
	// Program, if set, is the SHA-256 that the executable must have.
	Program string `json:"program,omitempty"`
}

// EngineSupply answers EngineRequest.
type EngineSupply struct {
	Supply
	// Program is the SHA-256 of the executable.
	Program string `json:"program,omitempty"`
	// Warning says why a newer build may have been passed over.
	Warning string `json:"warning,omitempty"`
}

// Pin identifies the build that made a plan. No other may apply it.
type Pin struct {
	// Program is the SHA-256 of the executable.
	Program string `json:"program,omitempty"`
	// Archive is that of its Supply, if it came from the server.
	Archive string `json:"archive,omitempty"`
}
