// Package planjson reads what `show -json` prints of a plan. It streams, and
// holds one resource in memory at a time.
package planjson

import (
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
}

// Summarize reads a plan.
func Summarize(plan io.Reader) (Summary, error) {
	type resource struct {
		Type   string `json:"type"`
		Change struct {
			Actions   []string  `json:"actions"`
			Importing *struct{} `json:"importing"`
		} `json:"change"`
	}
	summary := Summary{Types: map[string]bool{}}
	r := jsonstream.NewReader(plan)
	err := r.Object(func(key string) error {
		if key != "resource_changes" && key != "resource_drift" {
			return nil
		}
		return r.Array(func() error {
			res, err := jsonstream.Decode[resource](r, maxValue)
			summary.Types[res.Type] = true
			if key == "resource_changes" {
				summary.Changes.Add += one(slices.Contains(res.Change.Actions, "create"))
				summary.Changes.Change += one(slices.Contains(res.Change.Actions, "update"))
				summary.Changes.Destroy += one(slices.Contains(res.Change.Actions, "delete"))
				summary.Changes.Import += one(res.Change.Importing != nil)
			}
			return err
		})
	})
	return summary, err
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
