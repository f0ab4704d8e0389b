package planjson

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Departure is a resource or an output with which two plans deal differently.
type Departure struct {
	// Address starts with "output." for an output.
	Address string
	// Either is nil if its plan leaves the thing alone.
	Then, Now *Entry
}

// String says what the difference is, and gives no value.
func (d Departure) String() string {
	switch {
	case d.Then == nil:
		return fmt.Sprintf("%s: %s, which the reviewed plan did not have", d.Address, d.Now.Effect)
	case d.Now == nil:
		return fmt.Sprintf("%s: no longer planned to %s", d.Address, d.Then.Effect)
	case d.Then.Effect != d.Now.Effect:
		return fmt.Sprintf("%s: %s instead of %s", d.Address, d.Now.Effect, d.Then.Effect)
	default:
		return fmt.Sprintf("%s: %s, with other values than were reviewed", d.Address, d.Now.Effect)
	}
}

// DeparturesFrom compares the changes of two plans exactly, sensitive values
// included. Drift counts only as far as it alters a change.
func (o *Outline) DeparturesFrom(reviewed *Outline) []Departure {
	return append(departures("", reviewed.Resources, o.Resources), departures("output.", reviewed.Outputs, o.Outputs)...)
}

func departures(prefix string, then, now []Entry) []Departure {
	unmatched := make(map[digest]*Entry, len(then))
	for i := range then {
		unmatched[then[i].subject] = &then[i]
	}
	var found []Departure
	for i, e := range now {
		before := unmatched[e.subject]
		delete(unmatched, e.subject)
		if before == nil || before.change != e.change {
			found = append(found, Departure{prefix + e.Address, before, &now[i]})
		}
	}
	for i, e := range then {
		if unmatched[e.subject] != nil {
			found = append(found, Departure{prefix + e.Address, &then[i], nil})
		}
	}
	slices.SortStableFunc(found, func(a, b Departure) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Address, b.Address))
	})
	return found
}

// rank puts the gravest first, since a long list is shown only in part.
func (d Departure) rank() int {
	if d.Now == nil {
		return len(Effects())
	}
	return slices.Index(Effects(), d.Now.Effect)
}

type digest [sha256.Size]byte

func digestOf(parts ...string) digest { return sha256.Sum256(fmt.Appendf(nil, "%q", parts)) }
