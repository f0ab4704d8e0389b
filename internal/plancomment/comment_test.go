package plancomment

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/valuediff"
)

func excerptOf(t *testing.T, changes ...string) *Excerpt {
	t.Helper()
	plan := `{"resource_changes": [` + strings.Join(changes, ",") + `]}`
	outline, err := planjson.ReadOutline(strings.NewReader(plan), func(string) bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	x, err := NewExcerpt(outline, func(entries []planjson.Entry) (map[int]valuediff.Node, error) {
		return outline.Diffs(strings.NewReader(plan), entries)
	})
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func TestComment(t *testing.T) {
	update := `{"address": "a.web", "change": {"actions": ["update"], "before": {"size": "s", "key": "old-secret"}, "after": {"size": "m", "key": "new-secret"},
		"before_sensitive": {"key": true}, "after_sensitive": {"key": true}}}`
	destroy := `{"address": "a.db", "change": {"actions": ["delete"], "before": {"name": "db"}}}`
	got := Comment{Marker: "m", Heading: "Plans", Notices: []string{"Take note."}, Footer: "The end.\n", Rows: []Row{
		{Workspace: "idle", URL: "u0", Status: "No changes", Plan: &Excerpt{}},
		{Workspace: "test", URL: "u1", Status: "Planned", Plan: excerptOf(t, update)},
		{Workspace: "broken", URL: "u2", Status: "Failed", Remarks: []string{"It failed."}},
		{Workspace: "prod", URL: "u3", Status: "Planned", Plan: excerptOf(t, destroy)},
	}}.Markdown(10_000)
	want := strings.ReplaceAll(`<!-- m -->
### Plans

> Take note.

**⚠️ Destroyed or replaced: 1**

- 'prod': 'destroy a.db'

| Workspace | Status | Destroy | Replace | Change | Add |
|---|---|--:|--:|--:|--:|
| ['prod'](u3) | Planned | **1** | 0 | 0 | 0 |
| ['broken'](u2) | Failed | | | | |
| ['test'](u1) | Planned | 0 | 0 | 1 | 0 |
| ['idle'](u0) | No changes | 0 | 0 | 0 | 0 |

'broken':

'''text
 It failed.
'''

<details><summary><code>prod</code>: 1 to destroy</summary>

'''diff
# destroy a.db
- {
-     name = "db"
  }
'''

[Open the plan](u3)

</details>

<details><summary><code>test</code>: 1 to change</summary>

'''diff
# update a.web
! {
!     key  = (sensitive value)
!     size = "s" -> "m"
  }
'''

[Open the plan](u1)

</details>

The end.
`, "'", "`")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !Begins(got, "m") || Begins("> "+got, "m") {
		t.Error("the marker must find the comment, and not a quotation of it")
	}
}

// outside returns the lines of Markdown that are in no fenced block, and fails if one is left open.
func outside(t *testing.T, markdown string) (lines []string) {
	t.Helper()
	fence := ""
	for line := range strings.Lines(markdown) {
		ticks := line[:len(line)-len(strings.TrimLeft(line, "`"))]
		switch {
		case fence != "" && strings.HasPrefix(strings.TrimSpace(line), fence):
			fence = ""
		case fence != "":
		case len(ticks) >= 3 && !strings.Contains(line[len(ticks):], "`"):
			fence = ticks
		default:
			lines = append(lines, line)
		}
	}
	if fence != "" {
		t.Error("a block is left open")
	}
	return lines
}

func TestForeignTextStaysText(t *testing.T) {
	const hostile = "x\n```\n</details>\n/merge\n@everyone"
	plan := excerptOf(t, fmt.Sprintf(`{"address": "a.b", "change": {"actions": ["create"], "after": {"script": %q}}}`, hostile))
	markdown := Comment{Rows: []Row{{Workspace: "w", Plan: plan, Remarks: []string{hostile, "/approve"}}}}.Markdown(10_000)
	if !strings.Contains(markdown, "@everyone") || strings.Contains(markdown, "\n/") {
		t.Errorf("the text is missing, or starts a line with a slash:\n%s", markdown)
	}
	if rest := strings.Join(outside(t, markdown), ""); strings.Contains(rest, "@everyone") {
		t.Errorf("the text left its block:\n%s", markdown)
	}
	for text, want := range map[string]string{"a": "`a`", "a`b": "`` a`b ``", "``": "``` `` ```", "a\n/b": "`a /b`", "": "`  `"} {
		if got := Code(text); got != want {
			t.Errorf("Code(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCommentFitsItsLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var plans []*Excerpt
	for _, size := range []int{1, 5, 60, 400} {
		var changes []string
		for i := range size {
			changes = append(changes, fmt.Sprintf(`{"address": "a.b[%d]", "change": {"actions": ["%s"], "before": {"x": "ü"}, "after": {"x": %q}}}`,
				i, []string{"update", "delete"}[i%2], strings.Repeat("é`\n", random.IntN(400))))
		}
		plans = append(plans, excerptOf(t, changes...))
	}
	for range 40 {
		c, limit := Comment{Marker: "m", Heading: "Plans", Footer: "The end.\n"}, 2000+random.IntN(64_000)
		for i := range 1 + random.IntN(1<<random.IntN(11)) {
			row := Row{Workspace: fmt.Sprint("w", i), URL: "https://headland.test/run", Plan: plans[random.IntN(len(plans))]}
			if random.IntN(10) == 0 {
				row.Remarks = []string{strings.Repeat("ß", random.IntN(1000))}
			}
			c.Rows = append(c.Rows, row)
		}
		markdown := c.Markdown(limit)
		rest := strings.Join(outside(t, markdown), "")
		if len(markdown) > limit || !utf8.ValidString(markdown) || strings.Count(rest, "<details>") != strings.Count(rest, "</details>") || !strings.HasSuffix(rest, c.Footer) {
			t.Fatalf("%d rows within %d bytes gave %d bytes:\n%s", len(c.Rows), limit, len(markdown), markdown)
		}
		if listed := strings.Count(rest, "| [`w"); listed < len(c.Rows) && !strings.Contains(rest, fmt.Sprintf("| and %d more |", len(c.Rows)-listed)) {
			t.Fatalf("%d of %d rows are listed, and the rest are not counted:\n%s", listed, len(c.Rows), markdown)
		}
	}
}
