package plancomment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/valuediff"
)

const (
	maxEntries   = 200
	maxEntryDiff = 4 << 10
	maxDiff      = 60 << 10
)

// Excerpt is as much of a plan as a comment could show. Its JSON is a stored format.
type Excerpt struct {
	Destroy int `json:"destroy"`
	Replace int `json:"replace"`
	Change  int `json:"change"`
	Add     int `json:"add"`
	// Other counts what is imported, moved, read or forgotten, and the outputs.
	Other int `json:"other"`
	// Destructive names the first of what is destroyed or replaced.
	Destructive []string `json:"destructive"`
	Diff        string   `json:"diff"`
	Clipped     bool     `json:"clipped"`
}

// Differ returns how some of a plan's entries change, with no sensitive value.
type Differ func([]planjson.Entry) (map[int]valuediff.Node, error)

// NewExcerpt sums up a plan, and takes the gravest of its changes.
func NewExcerpt(plan *planjson.Outline, differ Differ) (*Excerpt, error) {
	x := &Excerpt{Other: len(plan.Outputs)}
	counts := map[planjson.Effect]*int{planjson.Destroy: &x.Destroy, planjson.Replace: &x.Replace, planjson.Update: &x.Change, planjson.Create: &x.Add}
	for _, e := range plan.Resources {
		*cmp.Or(counts[e.Effect], &x.Other)++
		if (e.Effect == planjson.Destroy || e.Effect == planjson.Replace) && len(x.Destructive) < maxDestructive {
			x.Destructive = append(x.Destructive, fmt.Sprintf("%s %s", e.Effect, e.Address))
		}
	}
	entries := slices.Concat(plan.Resources, plan.Outputs)
	x.Clipped, entries = len(entries) > maxEntries, entries[:min(len(entries), maxEntries)]
	diffs, err := differ(entries)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	for i, e := range entries {
		if i >= len(plan.Resources) {
			e.Address = "output." + e.Address
		}
		whole := describe(e, diffs[e.Index])
		part := clipLines(whole, maxEntryDiff)
		if len(part) < len(whole) {
			x.Clipped, part = true, part+"#   (cut short)\n"
		}
		text.WriteString(part)
	}
	x.Diff = clipLines(text.String(), maxDiff)
	x.Clipped = x.Clipped || len(x.Diff) < text.Len()
	return x, nil
}

// describe moves each line's sign to its start, where a forge colours by it.
func describe(e planjson.Entry, diff valuediff.Node) string {
	title := fmt.Sprintf("%s %s", e.Effect, e.Address)
	if e.MovedFrom != "" {
		title += ", from " + e.MovedFrom
	}
	var text strings.Builder
	text.WriteString("# " + oneLine(title) + "\n")
	if diff.Action == valuediff.Unchanged {
		return text.String()
	}
	for line := range strings.Lines(diff.String()) {
		line = oneLine(strings.TrimSuffix(line, "\n"))
		rest := strings.TrimLeft(line, " ")
		if sign, _, _ := strings.Cut(rest, " "); sign == "+" || sign == "-" || sign == "~" {
			line = strings.Replace(sign, "~", "!", 1) + line[:len(line)-len(rest)] + rest[1:]
		} else if !strings.HasPrefix(line, " ") {
			line = " " + line
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

// Summary is the counts that are not zero, the gravest first.
func (x *Excerpt) Summary() string {
	var parts []string
	for _, count := range []struct {
		n    int
		noun string
	}{{x.Destroy, "to destroy"}, {x.Replace, "to replace"}, {x.Change, "to change"}, {x.Add, "to add"}, {x.Other, "other"}} {
		if count.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count.n, count.noun))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}
