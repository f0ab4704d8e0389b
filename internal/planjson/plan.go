// Package planjson reads what `show -json` prints of a plan. It streams, and
// holds one resource in memory at a time.
package planjson

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// maxValue bounds the JSON of one resource, or of one provider's schema.
const maxValue = 256 << 20

// Summary is what a plan would do.
type Summary struct {
	Changes agentproto.Changes
	// Types holds the type of every resource and data source in the plan.
	Types map[string]bool
	// Created and Updated are addresses of instances. Vanished are those that the
	// state has, and that the refresh did not find.
	Created, Updated, Vanished []string
	Replaced                   []Replacement
}

// Replacement is an instance that is to be destroyed and created anew.
type Replacement struct {
	Address string
	// Forcing has the names that lead to each argument that cannot change in place.
	Forcing [][]string
}

type summarized struct {
	Address string `json:"address"`
	Type    string `json:"type"`
	Change  struct {
		Actions      []string            `json:"actions"`
		Importing    *struct{}           `json:"importing"`
		ReplacePaths [][]json.RawMessage `json:"replace_paths"`
	} `json:"change"`
}

// Summarize reads a plan.
func Summarize(plan io.Reader) (Summary, error) {
	summary := Summary{Types: map[string]bool{}}
	r := jsonstream.NewReader(plan)
	err := r.Object(func(key string) error {
		if key != "resource_changes" && key != "resource_drift" {
			return nil
		}
		return r.Array(func() error {
			res, err := jsonstream.Decode[summarized](r, maxValue)
			if summary.Types[res.Type] = true; key == "resource_changes" {
				summary.add(res)
			} else if slices.Contains(res.Change.Actions, "delete") {
				summary.Vanished = append(summary.Vanished, res.Address)
			}
			return err
		})
	})
	return summary, err
}

func (s *Summary) add(res summarized) {
	actions := res.Change.Actions
	creates, updates, deletes := slices.Contains(actions, "create"), slices.Contains(actions, "update"), slices.Contains(actions, "delete")
	s.Changes.Add += one(creates)
	s.Changes.Change += one(updates)
	s.Changes.Destroy += one(deletes)
	s.Changes.Import += one(res.Change.Importing != nil)
	switch {
	case creates && len(actions) > 1:
		replacement := Replacement{Address: res.Address}
		for _, path := range res.Change.ReplacePaths {
			replacement.Forcing = append(replacement.Forcing, namesIn(path))
		}
		s.Replaced = append(s.Replaced, replacement)
	case creates:
		s.Created = append(s.Created, res.Address)
	case updates:
		s.Updated = append(s.Updated, res.Address)
	}
}

// namesIn leaves out a path's indexes.
func namesIn(path []json.RawMessage) (names []string) {
	for _, step := range path {
		var name string
		if json.Unmarshal(step, &name) == nil {
			names = append(names, name)
		}
	}
	return names
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
