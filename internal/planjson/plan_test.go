package planjson

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/valuediff"
)

const plan = `{
  "format_version": "1.2",
  "variables": {"password": {"value": "marker"}},
  "prior_state": {"values": "marker"},
  "resource_drift": [{"address": "drifted.x", "type": "drifted", "change": {"actions": ["delete"]}}],
  "resource_changes": [
    {"address": "a.x", "type": "a", "change": {"actions": ["delete", "create"], "replace_paths": [["metadata", 0, "name"]],
      "before": {"name": "n", "same": "marker", "pin": 1234, "list": ["open", "marker-1"], "map": {"k": "marker"}, "was": "marker"},
      "after":  {"name": "n", "same": "marker", "pin": 4321, "list": ["open", "marker-2"], "map": {"k": "marker"}, "was": "marker"},
      "before_sensitive": {"same": true, "pin": true, "list": [false, true], "map": true, "was": true},
      "after_sensitive":  {"same": true, "pin": true, "list": [false, true], "map": true}}},
    {"address": "b.x", "type": "b", "change": {"actions": ["update"], "importing": {"id": "x"}}}
  ],
  "output_changes": {"token": {"actions": ["create"], "before": null, "after": "marker", "before_sensitive": true, "after_sensitive": true}}
}`

func TestSummaryCountsAsTheEngineDoes(t *testing.T) {
	got, err := Summarize(strings.NewReader(plan))
	want := Summary{
		Changes: agentproto.Changes{Add: 1, Change: 1, Destroy: 1, Import: 1}, Types: map[string]bool{"a": true, "b": true, "drifted": true},
		Updated: []string{"b.x"}, Vanished: []string{"drifted.x"}, Replaced: []Replacement{{Address: "a.x", Forcing: [][]string{{"metadata", "name"}}}},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

type redactedPlan struct {
	Version   string          `json:"plan_format_version"`
	Schemas   json.RawMessage `json:"provider_schemas"`
	Resources []struct {
		Address string
		Change  object
	} `json:"resource_changes"`
}

func redact(t *testing.T, q Redaction, plan string) (got redactedPlan) {
	t.Helper()
	var text strings.Builder
	if err := q.Write(&text, strings.NewReader(plan)); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(text.String()), &got); err != nil || strings.Contains(text.String(), "marker") {
		t.Fatalf("%v:\n%s", err, &text)
	}
	return got
}

func TestSchemasAreTrimmedOrMadeUp(t *testing.T) {
	var schemas strings.Builder
	all := `{"format_version": "1.0", "provider_schemas": {"p": {"resource_schemas": {"a": {}, "unused": {}}}}}`
	if err := TrimSchemas(&schemas, strings.NewReader(all), map[string]bool{"a": true}); err != nil {
		t.Fatal(err)
	}
	got := redact(t, Redaction{Schemas: strings.NewReader(schemas.String())}, `{"resource_changes": [
		{"provider_name": "p", "type": "a", "change": {"after": {"x": 1}}},
		{"provider_name": "q", "mode": "data", "type": "b", "change": {"after_unknown": {"y": true}}}]}`)
	want := `{"p":{"resource_schemas":{"a":{}}},"q":{"data_source_schemas":{"b":{"block":{"attributes":{"y":{"type":"dynamic","optional":true}}}}}}}`
	if diff := cmp.Diff(want, string(got.Schemas)); diff != "" {
		t.Error(diff)
	}
	if got := redact(t, Redaction{}, plan); got.Version != "1.2" {
		t.Error(got.Version)
	}
}

// The differences are the same as before the redaction, so valuediff can tell them.
func TestRedactedPlanShowsWhatChangedButNoSecret(t *testing.T) {
	mask := func(text string) string {
		return regexp.MustCompile(`marker-var\d|31337`).ReplaceAllString(text, "***")
	}
	for name, test := range map[string]struct{ change, want string }{
		"marked": {
			`"before": {"a": "marker", "b": 1, "c": true, "d": "marker"}, "before_sensitive": {"a": true, "b": true, "c": true, "d": true},
			"after": {"a": "marker", "b": 2, "c": false, "d": "marker-2"}, "after_sensitive": {"a": true, "b": true, "c": true}`,
			`~ { ~ b = (sensitive value) ~ c = (sensitive value) ~ d = (sensitive value) # (1 unchanged attribute hidden) }`,
		},
		"keys of a map": {
			`"before": {"m": {"marker-1": 1}}, "before_sensitive": {"m": {}}, "after": {"m": {"marker-2": 1}}, "after_sensitive": {"m": true},
			"after_unknown": {"m": {"marker-3": true}}, "replace_paths": [["m", "marker-2"]]`,
			`~ { ~ m = (sensitive value) # forces replacement }`,
		},
		"moved in a list": {
			`"before": {"l": ["a", "marker"]}, "before_sensitive": {"l": [false, true]}, "after": {"l": ["new", "a", "marker"]}, "after_sensitive": {"l": [false, false, true]}`,
			`~ { ~ l = [ + "new" "a" (sensitive value) ] }`,
		},
		"a copy": {
			`"before": {"in": "marker", "out": ["marker"]}, "before_sensitive": {"in": true}, "after": null, "after_sensitive": false, "before_identity": {"x": "marker"}`,
			`- { - in = (sensitive value) - out = [ - (sensitive value) ] }`,
		},
		"variables": {
			`"before": {"a": "marker-var1"}, "after": {"a": "marker-var2", "b": "x marker-var1", "c": {"marker-var1": 31337}}, "importing": {"id": "marker-var1"}`,
			`~ { ~ a = (sensitive value) + b = "x ***" + c = { + "(sensitive 3)" = (sensitive value) } }`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := redact(t, Redaction{Mask: mask}, `{"resource_changes": [{"address": "t.a[\"marker-var1\"]", "change": {`+test.change+`}}]}`)
			n, err := valuediff.Compare(decode[valuediff.Change](encode(got.Resources[0].Change)), valuediff.Options{})
			if diff := cmp.Diff(test.want, strings.Join(strings.Fields(n.String()), " ")); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
}
