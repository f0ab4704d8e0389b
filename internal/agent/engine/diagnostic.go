package engine

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
)

type diagnostic struct {
	Severity, Summary, Detail, Address string
	Range                              *struct {
		Filename string
		Start    struct{ Line int }
	}
	Snippet *struct {
		Context, Code string
		StartLine     int `json:"start_line"`
		Values        []struct{ Traversal, Statement string }
	}
}

// diagnose prints a diagnostic in the engine's own box.
func (n *Narrator) diagnose(d diagnostic) {
	colour, label := red, "Error: "
	if d.Severity != "error" {
		colour, label = yellow, "Warning: "
	}
	lines := []string{n.paint(boldPrefix+colour, label+d.Summary), ""}
	if source := d.source(); len(source) > 0 {
		lines = append(append(lines, source...), "")
	}
	lines = append(lines, strings.Split(strings.TrimRight(d.Detail, "\n"), "\n")...)
	fmt.Fprintln(n.Text, n.paint(colour, "╷"))
	for _, line := range lines {
		fmt.Fprintln(n.Text, n.paint(colour, "│"), line)
	}
	fmt.Fprintln(n.Text, n.paint(colour, "╵"))
}

func (d diagnostic) source() (lines []string) {
	if d.Address != "" {
		lines = append(lines, "  with "+d.Address+",")
	}
	if d.Range == nil {
		return lines
	}
	place := fmt.Sprintf("  on %s line %d", d.Range.Filename, d.Range.Start.Line)
	if d.Snippet == nil {
		return append(lines, place+":")
	}
	if d.Snippet.Context != "" {
		place += ", in " + d.Snippet.Context
	}
	lines = append(lines, place+":")
	for i, code := range strings.Split(d.Snippet.Code, "\n") {
		lines = append(lines, fmt.Sprintf("%4d: %s", d.Snippet.StartLine+i, code))
	}
	if len(d.Snippet.Values) > 0 {
		lines = append(lines, "    ├────────────────")
	}
	for _, value := range d.Snippet.Values {
		lines = append(lines, fmt.Sprintf("    │ %s %s", value.Traversal, value.Statement))
	}
	return lines
}

func (d diagnostic) data() agentproto.Diagnostic {
	data := agentproto.Diagnostic{Severity: agentproto.Severity(d.Severity), Summary: d.Summary, Detail: strings.TrimRight(d.Detail, "\n"), Address: d.Address}
	if d.Range != nil {
		data.File, data.Line = d.Range.Filename, d.Range.Start.Line
	}
	if d.Snippet != nil {
		var values []string
		for _, value := range d.Snippet.Values {
			values = append(values, value.Traversal+" "+value.Statement)
		}
		data.Snippet, data.SnippetLine, data.Values = d.Snippet.Code, d.Snippet.StartLine, strings.Join(values, "\n")
	}
	return data
}

var escapes = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// Plain removes the colours from an engine's text.
func Plain(text []byte) []byte { return escapes.ReplaceAll(text, nil) }
