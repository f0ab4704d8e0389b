package planjson

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
)

const plan = `{
  "format_version": "1.2",
  "variables": {"password": {"value": "marker"}},
  "prior_state": {"values": "marker"},
  "resource_drift": [{"type": "drifted", "change": {"actions": ["delete"]}}],
  "resource_changes": [
    {"type": "a", "change": {"actions": ["delete", "create"],
      "before": {"name": "n", "same": "marker", "pin": 1234, "list": ["open", "marker-1"], "map": {"k": "marker"}, "was": "marker"},
      "after":  {"name": "n", "same": "marker", "pin": 4321, "list": ["open", "marker-2"], "map": {"k": "marker"}, "was": "marker"},
      "before_sensitive": {"same": true, "pin": true, "list": [false, true], "map": true, "was": true},
      "after_sensitive":  {"same": true, "pin": true, "list": [false, true], "map": true}}},
    {"type": "b", "change": {"actions": ["update"], "importing": {"id": "x"}}}
  ],
  "output_changes": {"token": {"actions": ["create"], "before": null, "after": "marker", "before_sensitive": true, "after_sensitive": true}}
}`

func TestSummaryCountsAsTheEngineDoes(t *testing.T) {
	got, err := Summarize(strings.NewReader(plan))
	want := Summary{Changes: agentproto.Changes{Add: 1, Change: 1, Destroy: 1, Import: 1}, Types: map[string]bool{"a": true, "b": true, "drifted": true}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestRedactedPlanShowsWhatChangedButNoSecret(t *testing.T) {
	var schemas, redacted strings.Builder
	all := `{"format_version": "1.0", "provider_schemas": {"p": {"resource_schemas": {"a": {}, "unused": {}}}}}`
	if err := TrimSchemas(&schemas, strings.NewReader(all), map[string]bool{"a": true}); err != nil {
		t.Fatal(err)
	}
	if err := Redact(&redacted, strings.NewReader(plan), strings.NewReader(schemas.String())); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Version   string          `json:"plan_format_version"`
		Schemas   json.RawMessage `json:"provider_schemas"`
		Resources []struct {
			Change struct{ Before, After json.RawMessage }
		} `json:"resource_changes"`
	}
	if err := json.Unmarshal([]byte(redacted.String()), &got); err != nil || strings.Contains(redacted.String(), "marker") {
		t.Fatalf("%v:\n%s", err, &redacted)
	}
	want := []string{
		"1.2", `{"p":{"resource_schemas":{"a":{}}}}`,
		`{"list":["open","(sensitive 0)"],"map":{"k":"(sensitive 0)"},"name":"n","pin":0,"same":"(sensitive 0)","was":"(sensitive 0)"}`,
		`{"list":["open","(sensitive 1)"],"map":{"k":"(sensitive 0)"},"name":"n","pin":1,"same":"(sensitive 0)","was":"(sensitive 0)"}`,
	}
	change := got.Resources[0].Change
	if diff := cmp.Diff(want, []string{got.Version, string(got.Schemas), string(change.Before), string(change.After)}); diff != "" {
		t.Error(diff)
	}
}
