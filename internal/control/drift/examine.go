package drift

import (
	"context"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/valuediff"
)

// These bound a result. Its counts and digests cover everything.
const (
	maxListed     = 200
	maxAttributes = 50
	maxText       = 500
	// diffBatch bounds how many diffs are in memory at once.
	diffBatch = 500
)

// Kind is how a resource differs.
type Kind string

// The kinds of difference. Only the first two are drift.
const (
	Deleted Kind = "deleted"
	// Changed is changed outside the engine in a way that a run would undo.
	Changed Kind = "changed"
	// Unapplied would be changed by a run for another reason: a variable, a data source, or drift that was accepted.
	Unapplied Kind = "unapplied"
	// Tolerated is changed outside the engine only in what the configuration leaves open.
	Tolerated Kind = "tolerated"
)

// Drifted reports whether a difference of this kind is drift.
func (k Kind) Drifted() bool { return k == Deleted || k == Changed }

// Details are a result's resources and checks, the gravest first. They hold no
// sensitive value. Their JSON is a stored format.
type Details struct {
	Resources []Resource `json:"resources"`
	// Checks are those that did not pass.
	Checks []planjson.Check `json:"checks"`
	// Omitted counts the resources and checks for which there was no room.
	Omitted int `json:"omitted"`
}

// Resource is one that differs from the state or from the configuration.
type Resource struct {
	Address string `json:"address"`
	Kind    Kind   `json:"kind"`
	// Remedy is what a run would do to it.
	Remedy     planjson.Effect `json:"planned-action,omitempty"`
	Attributes []Attribute     `json:"attributes,omitempty"`
	// Omitted counts the attributes for which there was no room.
	Omitted int `json:"omitted,omitempty"`
}

func (d *Details) driftedAddresses() (addresses []string) {
	for _, r := range d.Resources {
		if r.Kind.Drifted() {
			addresses = append(addresses, r.Address)
		}
	}
	return addresses
}

func (d *Details) failingAddresses() (addresses []string) {
	for _, c := range d.Checks {
		if failing(c) {
			addresses = append(addresses, c.Address)
		}
	}
	return addresses
}

func failing(c planjson.Check) bool { return c.Status == "fail" || c.Status == "error" }

// findings are all that one plan shows.
type findings struct {
	Details
	counts Counts
	// A digest is empty if there is nothing of its kind.
	driftDigest, checksDigest string
}

func (s *Service) examine(ctx context.Context, runID string) (*findings, error) {
	plan, health, err := s.Runs.Assessed(ctx, runID)
	if err != nil {
		return nil, err
	}
	f := &findings{Details: Details{Resources: []Resource{}, Checks: []planjson.Check{}}}
	for batch := range slices.Chunk(pair(plan.Outline), diffBatch) {
		var entries []planjson.Entry
		for _, p := range batch {
			if p.found.Effect == planjson.Update {
				entries = append(entries, p.found)
			}
			if p.planned.Effect == planjson.Update || p.planned.Effect == planjson.Replace {
				entries = append(entries, p.planned)
			}
		}
		diffs, err := plan.Diffs(ctx, entries)
		if err != nil {
			return nil, err
		}
		for _, p := range batch {
			f.addResource(p.judge(diffs))
		}
	}
	for _, c := range health.Checks {
		f.addCheck(c)
	}
	f.counts.Undrifted = max(health.Managed-f.counts.Drifted, 0)
	f.trim()
	return f, nil
}

// pairing is what the refresh found in a resource, and what the plan would do to it. Either may be zero.
type pairing struct{ found, planned planjson.Entry }

func pair(plan *planjson.Outline) (pairs []pairing) {
	// An address with a secret key is masked, so several may read alike.
	unpaired := map[string][]int{}
	for _, e := range plan.Drift {
		if !e.Deposed {
			unpaired[e.Address] = append(unpaired[e.Address], len(pairs))
			pairs = append(pairs, pairing{found: e})
		}
	}
	for _, e := range plan.Resources {
		switch places := unpaired[e.Address]; {
		case e.Effect == planjson.Read:
		case len(places) > 0 && !e.Deposed:
			pairs[places[0]].planned, unpaired[e.Address] = e, places[1:]
		default:
			pairs = append(pairs, pairing{planned: e})
		}
	}
	return pairs
}

// judge takes for drift only what a run would undo. Providers report much else,
// such as versions and times that move by themselves.
func (p pairing) judge(diffs map[int]valuediff.Node) Resource {
	if p.found.Effect == planjson.Destroy {
		return Resource{Address: p.found.Address, Kind: Deleted, Remedy: p.planned.Effect}
	}
	var found, planned []Attribute
	if p.found.Effect != "" {
		found = attributesOf(diffs[p.found.Index])
	}
	if p.planned.Effect == "" {
		return Resource{Address: p.found.Address, Kind: Tolerated, Attributes: found}
	}
	planned = attributesOf(diffs[p.planned.Index])
	if undone := overlap(found, planned); len(undone) > 0 {
		return Resource{Address: p.found.Address, Kind: Changed, Remedy: p.planned.Effect, Attributes: undone}
	}
	return Resource{Address: p.planned.Address, Kind: Unapplied, Remedy: p.planned.Effect, Attributes: planned}
}

func (f *findings) addResource(r Resource) {
	if r.Kind == Tolerated && len(r.Attributes) == 0 {
		return
	}
	if r.Kind.Drifted() {
		f.counts.Drifted++
		parts := []string{f.driftDigest, r.Address, string(r.Kind)}
		for _, a := range r.Attributes {
			parts = append(parts, a.Path, a.After)
		}
		f.driftDigest = id.Derive("drift", parts...)
	}
	r.Omitted = max(len(r.Attributes)-maxAttributes, 0)
	r.Attributes = slices.Clone(r.Attributes[:len(r.Attributes)-r.Omitted])
	for i := range r.Attributes {
		a := &r.Attributes[i]
		a.Path, a.Before, a.After = clip(a.Path), clip(a.Before), clip(a.After)
	}
	f.Resources = append(f.Resources, r)
}

func (f *findings) addCheck(c planjson.Check) {
	switch c.Status {
	case "pass":
		f.counts.ChecksPassed++
		return
	case "fail":
		f.counts.ChecksFailed++
	case "error":
		f.counts.ChecksErrored++
	default:
		f.counts.ChecksUnknown++
	}
	if failing(c) {
		// Not the messages, which may count down the days to an expiry.
		f.checksDigest = id.Derive("checks", f.checksDigest, c.Address)
	}
	c.Problems = c.Problems[:min(len(c.Problems), maxAttributes)]
	for i, problem := range c.Problems {
		c.Problems[i] = clip(problem)
	}
	f.Checks = append(f.Checks, c)
}

// trim puts the gravest first, and drops what is past the limit.
func (f *findings) trim() {
	kinds, statuses := []Kind{Deleted, Changed, Unapplied, Tolerated}, []string{"fail", "error", "unknown"}
	slices.SortStableFunc(f.Resources, func(a, b Resource) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	slices.SortStableFunc(f.Checks, func(a, b planjson.Check) int {
		return slices.Index(statuses, a.Status) - slices.Index(statuses, b.Status)
	})
	f.Omitted = max(len(f.Resources)-maxListed, 0) + max(len(f.Checks)-maxListed, 0)
	f.Resources, f.Checks = f.Resources[:min(len(f.Resources), maxListed)], f.Checks[:min(len(f.Checks), maxListed)]
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}
