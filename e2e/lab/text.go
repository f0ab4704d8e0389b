package lab

import (
	"regexp"
	"strings"
	"testing"
)

// Text is something that a user would read: output, a log or an error message.
// Its checks ignore case, colour, the frame around a diagnostic and the places
// where lines wrap.
type Text struct {
	t       testing.TB
	source  string
	content string
}

// NewText returns content for checking. Failures call it by source.
func NewText(t testing.TB, source, content string) Text {
	return Text{t: t, source: source, content: content}
}

// String returns the text as it was written.
func (x Text) String() string { return x.content }

// Has checks that every phrase appears.
func (x Text) Has(phrases ...string) Text {
	x.t.Helper()
	for _, phrase := range phrases {
		if !contains(x.content, phrase) {
			x.t.Fatalf("%s does not have %q:\n%s", x.source, phrase, excerpt(x.content))
		}
	}
	return x
}

// Lacks checks that no phrase appears.
func (x Text) Lacks(phrases ...string) Text {
	x.t.Helper()
	for _, phrase := range phrases {
		if contains(x.content, phrase) {
			x.t.Fatalf("%s has %q:\n%s", x.source, phrase, excerpt(x.content))
		}
	}
	return x
}

// Matches checks that a regular expression matches somewhere.
func (x Text) Matches(pattern string) Text {
	x.t.Helper()
	if !regexp.MustCompile("(?i)" + pattern).MatchString(fold(x.content)) {
		x.t.Fatalf("%s does not match %q:\n%s", x.source, pattern, excerpt(x.content))
	}
	return x
}

var decoration = regexp.MustCompile("\x1b\\[[0-9;]*m|[│╷╵]")

func fold(s string) string {
	return strings.ToLower(strings.Join(strings.Fields(decoration.ReplaceAllString(s, "")), " "))
}

func contains(text, phrase string) bool { return strings.Contains(fold(text), fold(phrase)) }

// excerpt fits text into a failure message.
func excerpt(text string) string {
	const keep = 4 << 10
	text = decoration.ReplaceAllString(text, "")
	if len(text) <= 2*keep {
		return text
	}
	return text[:keep] + "\n[...]\n" + text[len(text)-keep:]
}
