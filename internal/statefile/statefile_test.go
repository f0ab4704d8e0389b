package statefile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func source(state string) Source {
	return func(v Visitor) error { return v.Read(strings.NewReader(state)) }
}

func oneResource(kind, instances string) Source {
	return source(fmt.Sprintf(`{"resources": [{"mode": "managed", "type": %q, "name": "a", "provider": "provider[\"h/n/p\"]", "instances": [%s]}]}`, kind, instances))
}

func report(t *testing.T, from, to Source, schemas Schemas) string {
	t.Helper()
	diff, err := Compare(from, to, schemas, strings.Clone)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, change := range append(diff.Resources, diff.Outputs...) {
		fmt.Fprintln(&text, strings.TrimSpace(fmt.Sprint(change.Name, " ", change.Action, " ", change.Deposed, change.Status)))
		text.WriteString(change.Diff.String())
	}
	return text.String()
}

func TestInstances(t *testing.T) {
	var got []string
	err := source("\uFEFF" + `{"resources": [
		{"module": "module.m[0]", "mode": "data", "type": "t", "name": "a", "provider": "module.m.provider[\"h/n/p\"].west",
			"instances": [{"index_key": "a\u003cb\"${", "attributes": {"id": "1"}, "dependencies": ["t.b"]}]},
		{"instances": [{"attributes": {"id": 5}, "index_key": 0}, {"index_key": null}], "mode": "managed", "name": "b", "provider": "provider.p", "type": "t"},
		"junk"]}`)(Visitor{Instance: func(i Instance) error {
		got = append(got, fmt.Sprint(i.Address(), " ", i.Provider, " ", i.ID, i.Dependencies))
		return nil
	}})
	if diff := cmp.Diff([]string{`module.m[0].data.t.a["a<b\"$${"] h/n/p 1[t.b]`, "t.b[0] p []", "t.b p []"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestCompare(t *testing.T) {
	from := oneResource("t", `{"index_key": 0, "attributes": {"n": 1}}, {"index_key": 1, "attributes": {"x": 1, "y": 2}},
		{"index_key": 2, "attributes": {"n": 1}}, {"index_key": 3, "attributes": {}}`)
	to := oneResource("t", `{"index_key": 0, "attributes": {"n": 2}}, {"index_key": 0, "deposed": "abc", "attributes": {"n": 1}},
		{"index_key": 1, "attributes": {"y":2,"x":1}}, {"index_key": 3, "status": "tainted", "attributes": {}}`)
	want := `t.a[0] changed
~ {
    ~ n = 1 -> 2
  }
t.a[0] added abc
+ {
    + n = 1
  }
t.a[2] removed
- {
    - n = 1
  }
t.a[3] changed tainted
  {}
`
	if diff := cmp.Diff(want, report(t, from, to, nil)); diff != "" {
		t.Error(diff)
	}
}

func TestSecretsStayHidden(t *testing.T) {
	schemas := Schemas{}
	err := schemas.Add(strings.NewReader(`{"provider_schemas": {"p": {"resource_schemas": {"known": {"block": {
		"attributes": {"m": {"nested_type": {"nesting_mode": "map", "attributes": {"x": {"sensitive": true}}}}},
		"block_types": {"b": {"nesting_mode": "set", "block": {"attributes": {"x": {"sensitive": true}}}}}}}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	attr := func(name string) string { return `{"type": "get_attr", "value": "` + name + `"}` }
	index := func(value string) string {
		return `{"type": "index", "value": {"value": ` + value + `, "type": "string"}}`
	}
	for name, test := range map[string]struct{ kind, attributes, path string }{
		"recorded":          {"t", `"a": ["plain", {"k": "MARK"}]`, attr("a") + "," + index("1") + "," + index(`"k"`)},
		"of any type":       {"terraform_data", `"input": {"value": {"MARK": 1}, "type": ["object", {"MARK": "number"}]}, "output": {"value": {"MARK": 1}, "type": ["map", "number"]}`, attr("input")},
		"wrapped deeper":    {"t", `"a": [{"value": {"k": "MARK"}, "type": ["map", "string"]}]`, attr("a") + "," + index("0") + "," + attr("k")},
		"in a set":          {"t", `"a": [{"k": "MARK"}]`, attr("a") + "," + index(`{"k": "MARK"}`)},
		"in the schema":     {"known", `"m": {"k": {"x": "MARK"}}, "b": [{"x": "MARK"}]`, ""},
		"by its name":       {"t", `"env": {"DB_PASSWORD": "MARK"}, "config": "{\"apiKey\": \"MARK\"}"`, ""},
		"by its type":       {"random_password", `"result": "MARK", "bcrypt_hash": "MARK"`, ""},
		"by what it is":     {"t", `"pem": "-----BEGIN EC PRIVATE KEY-----\nMARK"`, ""},
		"marked in another": {"t", `"url": "db://me:MARK-of-a-secret@host"`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if test.path != "" {
				test.path = "[" + test.path + "]"
			}
			other := `{"index_key": 9, "attributes": {"s": "MARK-of-a-secret"}, "sensitive_attributes": [[` + attr("s") + `]]}`
			with := oneResource(test.kind, fmt.Sprintf(`{"attributes": {"seen": "shown", %s}, "sensitive_attributes": [%s]}, %s`, test.attributes, test.path, other))
			without := oneResource(test.kind, `{"attributes": {}}, `+other)
			for _, text := range []string{report(t, with, without, schemas), report(t, without, with, schemas), report(t, source(`{}`), with, schemas)} {
				if strings.Contains(text, "MARK") || !strings.Contains(text, "shown") || !strings.Contains(text, "(sensitive value)") {
					t.Error(text)
				}
			}
		})
	}
}

func TestAValuePastTheLimitIsListed(t *testing.T) {
	output := func(letter string) Source {
		return source(`{"outputs": {"big": {"value": "` + strings.Repeat(letter, MaxValue) + `"}}}`)
	}
	diff, err := Compare(output("a"), output("b"), nil, strings.Clone)
	if text, _ := json.Marshal(diff.Outputs); err != nil || !diff.Truncated || string(text) != `[{"name":"big","action":"changed","diff":{"kind":"large","action":"changed"}}]` {
		t.Errorf("%v: %.200s", err, text)
	}
}
