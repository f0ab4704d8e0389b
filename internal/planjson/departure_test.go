package planjson

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDepartures(t *testing.T) {
	const reviewed = `{"resource_changes": [
	  {"address": "a.idle", "change": {"actions": ["no-op"], "before": {"n": 1}}},
	  {"address": "a.size", "change": {"actions": ["update"], "after": {"n": 2}}},
	  {"address": "a.key", "change": {"actions": ["update"], "after": {"p": "first-secret"}, "after_sensitive": {"p": true}}},
	  {"address": "a.each[\"hidden-1\"]", "change": {"actions": ["create"]}},
	  {"address": "a.old", "deposed": "01", "change": {"actions": ["delete"]}}
	], "output_changes": {"url": {"actions": ["create"], "after": "x"}}, "resource_drift": [], "timestamp": "1"}`
	for name, c := range map[string]struct {
		old, new string
		want     []string
	}{
		"another time":    {`"timestamp": "1"`, `"timestamp": "2"`, nil},
		"an idle value":   {`{"n": 1}`, `{"n": 7}`, nil},
		"drift alone":     {`"resource_drift": []`, `"resource_drift": [{"address": "a.idle", "change": {"actions": ["update"]}}]`, nil},
		"a value":         {`{"n": 2}`, `{"n": 3}`, []string{"a.size: update, with other values than were reviewed"}},
		"a secret":        {"first-secret", "other-secret", []string{"a.key: update, with other values than were reviewed"}},
		"an output":       {`"after": "x"`, `"after": "y"`, []string{"output.url: create, with other values than were reviewed"}},
		"a graver action": {`["update"], "after": {"n"`, `["delete", "create"], "after": {"n"`, []string{"a.size: replace instead of update"}},
		"one more":        {`["no-op"]`, `["delete"]`, []string{"a.idle: destroy, which the reviewed plan did not have"}},
		"one fewer":       {`["delete"]`, `["no-op"]`, []string{"a.old: no longer planned to destroy"}},
		"a hidden key": {"hidden-1", "hidden-2", []string{
			`a.each["***"]: create, which the reviewed plan did not have`, `a.each["***"]: no longer planned to create`,
		}},
		"the gravest first": {`"resource_changes": [`, `"resource_changes": [
		  {"address": "a.a", "change": {"actions": ["create"]}}, {"address": "a.z", "change": {"actions": ["delete"]}},`, []string{
			"a.z: destroy, which the reviewed plan did not have", "a.a: create, which the reviewed plan did not have",
		}},
		"another deposed object": {`"01"`, `"02"`, []string{"a.old: destroy, which the reviewed plan did not have", "a.old: no longer planned to destroy"}},
	} {
		t.Run(name, func(t *testing.T) {
			read := func(plan string) *Outline {
				o, err := ReadOutline(strings.NewReader(plan), func(text string) bool { return strings.HasPrefix(text, "hidden") })
				if err != nil {
					t.Fatal(err)
				}
				return o
			}
			changed := strings.Replace(reviewed, c.old, c.new, 1)
			if changed == reviewed {
				t.Fatal("the case changes nothing")
			}
			var got []string
			for _, d := range read(changed).DeparturesFrom(read(reviewed)) {
				got = append(got, d.String())
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
