package engine

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
)

func scan(text string) (found []agentproto.Diagnostic) {
	s := Scanner{Found: func(d agentproto.Diagnostic) { found = append(found, d) }}
	for _, b := range []byte(text) {
		_, _ = s.Write([]byte{b})
	}
	s.Close()
	return found
}

func TestTextAndEventsGiveTheSameDiagnostic(t *testing.T) {
	var text bytes.Buffer
	var told []agentproto.Diagnostic
	n := Narrator{Text: &text, Colour: true, Diagnosed: func(d agentproto.Diagnostic) { told = append(told, d) }}
	n.Line([]byte(`{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "Bad", "detail": "First.\n\nError: no title\n  12: no code",
		"address": "t.a[\"x\"]", "range": {"filename": "my dir/main.tf", "start": {"line": 10}},
		"snippet": {"context": "resource \"t\" \"a\"", "code": "  x = [\n\n  ]", "start_line": 9, "values": [{"traversal": "var.v", "statement": "is 1"}]}}}`))
	want := []agentproto.Diagnostic{{
		Severity: agentproto.Error, Summary: "Bad", Detail: "First.\n\nError: no title\n  12: no code", Address: `t.a["x"]`,
		File: "my dir/main.tf", Line: 10, Snippet: "  x = [\n\n  ]", SnippetLine: 9, Values: "var.v is 1",
	}}
	if diff := cmp.Diff(want, told) + cmp.Diff(want, scan("before\n"+text.String()+"after\n")); diff != "" {
		t.Error(diff)
	}
}

func TestThePlaceFollowsASummaryOfSeveralParagraphs(t *testing.T) {
	want := []agentproto.Diagnostic{{Severity: agentproto.Error, Summary: "Bad", Detail: "More.\n\n\nWhy.", Address: "t.a", File: "a.tf", Line: 3}}
	if diff := cmp.Diff(want, scan("Error: Bad\n\nMore.\n\n  with t.a,\n  on a.tf line 3:\n\nWhy.\n")); diff != "" {
		t.Error(diff)
	}
}

func TestDiagnosticsWithoutBoxes(t *testing.T) {
	var got []string
	for _, d := range scan(`  + input = "Error: no"
Warnings:

- Old
  on a.tf line 2 (and 1 more)

To see the full warning notes, run it without -compact-warnings.

Warning: Careful

Why.

─────
Saved the plan.

Error: Broken

  on b.tf line 3:
   3: x`) {
		got = append(got, fmt.Sprint(d.Severity, "|", d.Summary, "|", d.File, "|", d.Line, "|", d.Snippet, "|", d.Detail))
	}
	if diff := cmp.Diff([]string{"warning|Old|a.tf|2||", "warning|Careful||0||Why.", "error|Broken|b.tf|3|x|"}, got); diff != "" {
		t.Error(diff)
	}
}
