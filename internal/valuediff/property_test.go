package valuediff

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func encode(v any) json.RawMessage {
	raw, _ := json.Marshal(v)
	return raw
}

// draw returns a value and its marks. Every key, string and number in a
// sensitive place holds 777, and nothing else does.
func draw(t *rapid.T, depth int, hidden bool) (value, marks any) {
	if !hidden && rapid.IntRange(0, 4).Draw(t, "hide") == 0 {
		value, _ = draw(t, depth, true)
		return value, true
	}
	word := func() string {
		if hidden {
			return "777" + strconv.Itoa(rapid.IntRange(0, 2).Draw(t, "word"))
		}
		return strconv.Itoa(rapid.IntRange(1, 3).Draw(t, "word"))
	}
	switch kind := rapid.IntRange(0, 4+4*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		return nil, false
	case 1:
		return json.Number(word()), false
	case 2:
		return word(), false
	case 3:
		return word() + "\n" + word(), false
	case 4:
		return fmt.Sprintf(`{"%s": %s}`, word(), word()), false
	case 5, 6:
		values, marks := map[string]any{}, map[string]any{}
		for range rapid.IntRange(0, 3).Draw(t, "members") {
			key := word()
			values[key], marks[key] = draw(t, depth-1, hidden)
		}
		return values, marks
	default:
		length := rapid.IntRange(0, 4).Draw(t, "elements")
		values, marks := make([]any, length), make([]any, length)
		for i := range values {
			values[i], marks[i] = draw(t, depth-1, hidden)
		}
		return values, marks
	}
}

func TestWhatIsSensitiveNeverShows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, beforeMarks := draw(t, 3, false)
		after, afterMarks := draw(t, 3, false)
		change := Change{Before: encode(before), BeforeSensitive: encode(beforeMarks), After: encode(after), AfterSensitive: encode(afterMarks)}
		if rapid.Bool().Draw(t, "unknown") {
			_, unknown := draw(t, 3, false)
			change.AfterUnknown = encode(unknown)
		}
		n, err := Compare(change, Options{})
		if shown := string(encode(n)) + n.String(); err != nil || strings.Contains(shown, "777") {
			t.Fatalf("%v: %s", err, shown)
		}
		checkActions(t, n)
	})
}

// checkActions checks that a container is changed exactly if something in it is.
func checkActions(t *rapid.T, n Node) {
	changes := slices.ContainsFunc(n.Children, func(child Node) bool { return child.Action != Unchanged })
	if len(n.Children) > 0 && !n.Cosmetic && (n.Action == Changed && !changes || n.Action == Unchanged && changes) {
		t.Fatalf("%s", n)
	}
	for _, child := range n.Children {
		checkActions(t, child)
	}
}

func TestAValueEqualsItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value, marks := draw(t, 3, false)
		indented, _ := json.MarshalIndent(value, "", " ")
		n, err := Compare(Change{Before: encode(value), BeforeSensitive: encode(marks), After: indented, AfterSensitive: encode(marks)}, Options{})
		if err != nil || n.Action != Unchanged {
			t.Fatalf("%v: %s", err, n)
		}
	})
}

func TestListsKeepAllThatTheyCan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lists := rapid.SliceOfN(rapid.SampledFrom([]string{"1", "2", "3", "4"}), 0, 12)
		before, after := lists.Draw(t, "before"), lists.Draw(t, "after")
		n, _ := Compare(Change{Before: []byte("[" + strings.Join(before, ",") + "]"), After: []byte("[" + strings.Join(after, ",") + "]")}, Options{})
		var old, now string
		kept := 0
		for _, child := range n.Children {
			if old, now = old+child.Before, now+child.After; child.Action == Unchanged {
				old, kept = old+child.After, kept+1
			}
		}
		if old != strings.Join(before, "") || now != strings.Join(after, "") || kept != longestCommon(before, after) {
			t.Fatalf("%s", n)
		}
	})
}

func longestCommon(a, b []string) int {
	row := make([]int, len(b)+1)
	for _, x := range a {
		above := slices.Clone(row)
		for j, y := range b {
			if row[j+1] = max(row[j], above[j+1]); x == y {
				row[j+1] = above[j] + 1
			}
		}
	}
	return row[len(b)]
}
