package valuediff

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func compare(t *testing.T, change string, options Options) Node {
	t.Helper()
	var c Change
	if err := json.Unmarshal([]byte(change), &c); err != nil {
		t.Fatal(err)
	}
	n, err := Compare(c, options)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestText(t *testing.T) {
	for name, test := range map[string]struct{ change, want string }{
		"attributes": {`{"before": {"id": "i-1", "a": 1, "b": "x", "c": null, "same": [1], "gone": true},
			"after": {"id": "i-1", "a": 2, "c": {}, "same": [1], "gone": null}, "after_unknown": {"b": true}, "replace_paths": [["a"]]}`, `
~ {
    ~ a    = 1 -> 2 # forces replacement
    ~ b    = "x" -> (known after apply)
    + c    = {}
    - gone = true
      id   = "i-1"
      # (1 unchanged attribute hidden)
  }`},
		"big numbers": {`{"before": 9007199254740992, "after": 9007199254740993}`, `
~ 9007199254740992 -> 9007199254740993`},
		"one insertion": {`{"before": [1, 2, 3, 4, 5], "after": [0, 1, 2, 3, 4, 5]}`, `
~ [
    + 0
      1
      2
      # (3 unchanged elements hidden)
  ]`},
		"an edit beside an insertion": {`{"before": [{"name": "web", "port": 80}], "after": [{"name": "ssh", "port": 22}, {"name": "web", "port": 81}]}`, `
~ [
    + {
        + name = "ssh"
        + port = 22
      }
    ~ {
          name = "web"
        ~ port = 80 -> 81
      }
  ]`},
		"lines": {`{"before": "a\nb\nc\nd\ne\n", "after": "a\nb\nc\nd\n\u001b[2Je\r\n"}`, `
~ <<-EOT
      # (2 unchanged lines hidden)
      c
      d
    - e
    + \x1b[2Je\r
  EOT`},
		"JSON in a string": {`{"before": {"p": "{\"a\": null, \"b\": 1}", "q": "[1, 2]"}, "after": {"p": "{\"b\": 1}", "q": "[1,2]"}}`, `
~ {
    ~ p = jsonencode(
        ~ {
            - a = null
              # (1 unchanged attribute hidden)
          }
      )
    ~ q = jsonencode( # only the layout changed
          # (1 unchanged document hidden)
      )
  }`},
		"another type": {`{"before": {"a b": [1]}, "after": {}, "after_unknown": {"a b": true}, "replace_paths": [["a b"]]}`, `
~ {
    - "a b" = [
        - 1
      ]
    + "a b" = (known after apply) # forces replacement
  }`},
		"sensitive": {`{"before": {"map": {"k1": "v"}, "now": "x", "same": "s", "was": "old"}, "before_sensitive": {"map": true, "same": true, "was": true},
			"after": {"map": {"k2": "v"}, "now": "x", "same": "s", "was": "new"}, "after_sensitive": {"now": true, "same": true, "later": true},
			"after_unknown": {"later": true}, "replace_paths": [["map", "k2"]]}`, `
~ {
    + later = (sensitive value, known after apply)
    ~ map   = (sensitive value) # forces replacement
    ~ now   = (sensitive value) # only its sensitivity changed
    ~ was   = (sensitive value)
      # (1 unchanged attribute hidden)
  }`},
		"copies of a secret": {`{"after": {"input": "correct horse", "output": "correct horse", "url": "db://me:correct horse@host"}, "after_sensitive": {"input": true}}`, `
+ {
    + input  = (sensitive value)
    + output = (sensitive value)
    + url    = (sensitive value)
  }`},
		"marks of another shape": {`{"before": "plain", "before_sensitive": {"a": [true]}}`, `
- (sensitive value)`},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want[1:]+"\n", compare(t, test.change, Options{}).String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSecretNamesHoldInsideJSON(t *testing.T) {
	options := Options{SecretName: func(name string) bool { return name == "password" }}
	for _, before := range []string{`null`, `"plain"`, `"two\nlines"`, `"{}"`} {
		n := compare(t, `{"before": {"env": `+before+`}, "after": {"password": "MARKER", "env": "{\n\"password\": \"MARKER\"}"}}`, options)
		if strings.Contains(n.String(), "MARKER") {
			t.Errorf("after %s:\n%s", before, n)
		}
	}
}

func TestBadJSON(t *testing.T) {
	if _, err := Compare(Change{Before: []byte(`{"a": `)}, Options{}); err == nil || !strings.Contains(err.Error(), "old value") {
		t.Errorf("got %v", err)
	}
}

func TestHugeValues(t *testing.T) {
	numbers := func(from, count int, separator string) string {
		var text strings.Builder
		for i := range count {
			text.WriteString(strconv.Itoa(from+i) + separator)
		}
		return text.String()
	}
	list := func(from, count int) string { return "[" + numbers(from, count, ",") + "-1]" }
	nested := func(core string) string { return strings.Repeat("[", 5000) + core + strings.Repeat("]", 5000) }
	for name, test := range map[string]struct{ before, after, want string }{
		"nothing in common": {list(0, 90_000), list(100_000, 90_000), "more, not shown"},
		"one removal":       {list(0, 90_000), list(1, 89_999), "(89998 unchanged elements hidden)"},
		"too many values":   {list(0, 500_000), list(1, 500_000), "too large to show"},
		"too deep":          {nested("1"), nested("2"), "too large to show"},
		"many lines":        {`"` + numbers(0, 90_000, `\n`) + `"`, `"` + numbers(0, 90_001, `\n`) + `"`, "+ 90000"},
		"one long line":     {`""`, `"` + strings.Repeat("é", 1<<20) + `"`, "é…"},
	} {
		t.Run(name, func(t *testing.T) {
			n := compare(t, fmt.Sprintf(`{"before": {"big": %s}, "after": {"big": %s}}`, test.before, test.after), Options{})
			if nodes, size := n.Size(); nodes > 12_100 || size > 2<<20 || n.Action != Changed || !strings.Contains(n.String(), test.want) {
				t.Errorf("%d nodes and %d bytes:\n%.500s", nodes, size, n)
			}
		})
	}
}

func TestALongTextIsClippedAroundItsChange(t *testing.T) {
	long := strings.Repeat("é", 5000)
	for name, layout := range map[string]string{
		"at the end": "%[1]s%[2]s", "in the middle": "%[1]s%[2]s%[1]s", "in a line": `first\n%[1]s%[2]s%[1]s\nlast`, "after another": "%.1[2]s%[1]s%[2]s%[1]s",
	} {
		n := compare(t, fmt.Sprintf(`{"before": "%s", "after": "%s"}`, fmt.Sprintf(layout, long, "deny"), fmt.Sprintf(layout, long, "allow")), Options{})
		if text := n.String(); !strings.Contains(text, "édeny") || !strings.Contains(text, "éallow") || len(text) > 2*maxLiteral+100 {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

func TestCopiesOfSecretsAreHidden(t *testing.T) {
	var secrets Secrets
	err := secrets.Collect([]byte(`{"pin": 314159265, "map": {"secret-key": 1, "username": "root"}, "password": "hunter2222"}`), []byte(`{"pin": true, "map": true, "password": true}`))
	if err != nil {
		t.Fatal(err)
	}
	got := compare(t, `{"after": {"username": "root", "output": {
		"pin": 314159265, "map": {"secret-key": 1, "more": 2}, "url": "db://u:hunter2222@host", "for hunter2222": true, "username": "other"}}}`,
		Options{Secrets: &secrets, Resource: true})
	want := `+ {
    + output   = {
        + "***"    = (sensitive value)
        + map      = {
            + more  = 2
            + "***" = (sensitive value)
          }
        + pin      = (sensitive value)
        + url      = (sensitive value)
        + username = "other"
      }
    + username = "root"
  }
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
