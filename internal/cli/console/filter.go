// Package console writes text for a person at a terminal. Much of that text
// comes from other people, so none of it may move the cursor, retitle the window
// or reach the clipboard.
package console

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	escape = 0x1b
	// maxSequence is longer than any colour's code.
	maxSequence = 64
)

// position is where a Filter stands in an escape sequence.
type position int

const (
	inText    position = iota
	inEscape           // after ESC
	inControl          // after ESC [, until a letter
	inString           // after ESC ] and its like, until BEL or the next ESC
)

// Filter is a writer that removes escape sequences and control characters other
// than newlines and tabs, also when one is split between writes.
type Filter struct {
	W io.Writer
	// Colours lets the sequences through that only style text.
	Colours bool

	at       position
	sequence []byte // the parameters of a control sequence so far
	partial  []byte // the start of a character
}

func (f *Filter) Write(data []byte) (int, error) {
	text := append(f.partial, data...)
	kept := make([]byte, 0, len(text))
	for utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		kept, text = f.step(kept, r), text[size:]
	}
	f.partial = text
	_, err := f.W.Write(kept)
	return len(data), err
}

func (f *Filter) step(kept []byte, r rune) []byte {
	switch {
	case r == escape:
		f.at, f.sequence = inEscape, f.sequence[:0]
	case r == '\n': // a sequence that never ends hides one line at most
		f.at = inText
		return append(kept, '\n')
	case f.at == inText:
		if r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			return utf8.AppendRune(kept, r)
		}
	case f.at == inString:
		if r == '\a' {
			f.at = inText
		}
	case f.at == inEscape && r == '[':
		f.at = inControl
	case f.at == inEscape && strings.ContainsRune("]PX^_", r):
		f.at = inString
	case f.at == inEscape && r >= ' ' && r < '0':
	case f.at == inControl && r >= ' ' && r < '@' && len(f.sequence) < maxSequence:
		f.sequence = append(f.sequence, byte(r))
	default:
		colour := f.at == inControl && r == 'm' && strings.Trim(string(f.sequence), "0123456789;") == ""
		if f.at = inText; colour && f.Colours {
			return append(append(append(kept, escape, '['), f.sequence...), 'm')
		}
	}
	return kept
}

// Clean returns text without escape sequences and control characters.
func Clean(text string) string {
	var clean strings.Builder
	_, _ = (&Filter{W: &clean}).Write([]byte(text)) // a Builder cannot fail
	return clean.String()
}
