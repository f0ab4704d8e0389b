package planjson

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const outlined = `{
  "variables": {"key": {"value": "unmarked-secret"}},
  "resource_drift": [
    {"address": "a.drifted", "change": {"actions": ["update"], "before": {"n": 1}, "after": {"n": 2}}},
    {"address": "a.new", "previous_address": "a.old", "change": {"actions": ["no-op"]}}
  ],
  "resource_changes": [
    {"address": "a.idle", "change": {"actions": ["no-op"], "before": {"p": "marked-elsewhere"}, "before_sensitive": {"p": true}}},
    {"address": "a.copy[\"unmarked-secret\"]", "change":   {"actions": ["create"], "after": {"x": "marked-elsewhere", "y": "say unmarked-secret", "z": "plain"}}  },
    {"address": "a.new", "previous_address": "a.old", "change": {"actions": ["no-op"]}},
    {"address": "a.adopted", "change": {"actions": ["update"], "importing": {"id": "7"}}},
    {"address": "a.future", "change": {"actions": ["transmute"]}},
    {"change": {"actions": ["create", "delete"]}, "address": "module.m.a.swapped", "module_address": "module.m"},
    {"address": "a.left", "change": {"actions": ["forget", "create"]}},
    {"address": "a.gone", "deposed": "abc", "change": {"actions": ["delete"]}}
  ],
  "output_changes": {"same": {"actions": ["no-op"]}, "token": {"actions": ["create"], "after": "marked-here", "after_sensitive": true}}
}`

func TestOutline(t *testing.T) {
	o, err := ReadOutline(strings.NewReader(outlined), func(text string) bool { return strings.Contains(text, "unmarked-secret") })
	if err != nil {
		t.Fatal(err)
	}
	var all []Entry
	var listed []string
	for e, ok := o.Entry(0); ok; e, ok = o.Entry(e.Index + 1) {
		all, listed = append(all, e), append(listed, fmt.Sprint(e.Effect, " ", e.Address))
	}
	want := []string{
		"destroy a.gone", "replace module.m.a.swapped", "create a.left", "update a.adopted", "update a.future",
		`create a.copy["***"]`, "move a.new", "update a.drifted", "create token",
	}
	if diff := cmp.Diff(want, listed); diff != "" {
		t.Fatalf("entries (-want +got):\n%s", diff)
	}
	if !all[0].Deposed || !all[1].CreatesFirst || !all[2].Has(Forget) || !all[3].Has(Import) || all[4].Has(Import) {
		t.Errorf("the remarks are wrong in %+v", all[:5])
	}

	diffs, err := o.Diffs(strings.NewReader(outlined), all)
	if err != nil {
		t.Fatal(err)
	}
	shown := fmt.Sprint(diffs)
	if !strings.Contains(diffs[5].String(), `z = "plain"`) || !strings.Contains(diffs[7].String(), "n = 1 -> 2") || strings.Contains(shown, "marked-") {
		t.Errorf("the differences are wrong, or show a secret:\n%s", shown)
	}
}

func TestASearchFindsWhatADiffShowsAndNoSecret(t *testing.T) {
	o, err := ReadOutline(strings.NewReader(outlined), func(text string) bool { return strings.Contains(text, "unmarked-secret") })
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{"PLAIN": 1, "z": 1, "a.old": 1, "": len(o.Resources), "marked-": 0, "say": 0} {
		found, err := o.Search(text, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(outlined)), nil })
		if len(found) != want || err != nil {
			t.Errorf("%q finds %v, %v; want %d", text, found, err, want)
		}
	}
}
