package plancomment

import (
	"html"
	"strings"
	"unicode"

	"github.com/headland-iac/headland/internal/platform/prose"
)

// maxLine is the most characters of foreign text on one line.
const maxLine = 400

// Code makes any text a code span on one line.
func Code(text string) string {
	text = oneLine(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

func oneLine(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
	return prose.Clip(text, maxLine)
}

// fenceFor returns more backticks than text has in a row.
func fenceFor(text string, atLeast int) string {
	length, run := atLeast, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		length = max(length, run+1)
	}
	return strings.Repeat("`", length)
}

// block fences lines, each of which ends with a newline.
func block(language, lines string) string {
	fence := fenceFor(lines, 3)
	return fence + language + "\n" + lines + fence + "\n"
}

// indent keeps every line from starting with a slash, which GitLab could take for a command.
func indent(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(" " + oneLine(line) + "\n")
	}
	return text.String()
}

// clipLines returns the whole lines of text that fit.
func clipLines(text string, room int) string {
	if len(text) <= room {
		return text
	}
	return text[:strings.LastIndexByte(text[:max(room, 0)], '\n')+1]
}

func escapeHTML(text string) string { return html.EscapeString(oneLine(text)) }
