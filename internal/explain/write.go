package explain

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/headland-iac/headland/internal/agentproto"
)

const (
	lineWidth = 100
	indent    = "         "
)

// Write prints findings as plain text, each after an empty line.
func Write(w io.Writer, findings []agentproto.Finding) error {
	var text strings.Builder
	for _, f := range findings {
		title := "Explanation"
		if f.Severity == agentproto.Warning {
			title = "Caution"
		}
		fmt.Fprintf(&text, "\n%s (%s)\n", title, f.Rule)
		writeField(&text, "Where:", f.Place())
		writeField(&text, "Cause:", f.Cause)
		writeField(&text, "Fix:", f.Fix)
		if f.Example != "" {
			text.WriteString("\n")
			for line := range strings.SplitSeq(f.Example, "\n") {
				text.WriteString(indent + line + "\n")
			}
		}
	}
	// Names come from the configuration, and are no business of the terminal's.
	_, err := io.WriteString(w, strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return -1
		}
		return r
	}, text.String()))
	return err
}

func writeField(text *strings.Builder, label, value string) {
	if value == "" {
		return
	}
	line := fmt.Sprintf("  %-6s", label)
	for i, word := range strings.Fields(value) {
		if i > 0 && utf8.RuneCountInString(line+word) >= lineWidth {
			text.WriteString(line + "\n")
			line = indent[1:]
		}
		line += " " + word
	}
	text.WriteString(line + "\n")
}
