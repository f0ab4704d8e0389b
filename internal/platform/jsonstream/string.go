package jsonstream

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// stringReader yields the content of a string whose opening quote is consumed.
type stringReader struct {
	in     *input
	closed bool
	err    error

	// The part of an unescaped rune that did not fit the caller's buffer is
	// spill[from:to].
	spill    [utf8.UTFMax]byte
	from, to int
}

func (s *stringReader) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) && s.err == nil && !s.closed {
		if s.from < s.to {
			copied := copy(p[n:], s.spill[s.from:s.to])
			s.from += copied
			n += copied
			continue
		}
		n += copy(p[n:], s.next(len(p)-n))
	}
	if s.closed {
		return n, io.EOF
	}
	return n, s.err
}

// discard consumes the rest of the string.
func (s *stringReader) discard() error {
	for s.err == nil && !s.closed {
		s.next(bufferSize)
	}
	return s.err
}

// next consumes and returns up to limit bytes that stand for themselves. If
// there are none, it consumes an escape into spill, or the closing quote.
func (s *stringReader) next(limit int) []byte {
	w := s.in.window(1)
	if n := plainPrefix(w[:min(len(w), limit)]); n > 0 {
		s.in.pos += n
		return w[:n]
	}
	switch s.in.peek() {
	case '"':
		s.in.pos++
		s.closed = true
	case '\\':
		s.in.pos++
		var r rune
		r, s.err = s.in.readEscape()
		s.from, s.to = 0, utf8.EncodeRune(s.spill[:], r)
	default:
		s.err = s.in.unexpected("more text or a closing quote")
	}
	return nil
}

// plainPrefix counts the bytes before the first quote, backslash or control
// character. Most of a large document passes through here, so it tests eight
// bytes at a time: subtraction sets the high bit of a byte that was too small.
func plainPrefix(b []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; len(b)-n >= 8; n += 8 {
		x := binary.LittleEndian.Uint64(b[n:])
		control, quote, backslash := x-ones*' ', (x^ones*'"')-ones, (x^ones*'\\')-ones
		if (control|quote|backslash)&^x&highs != 0 {
			break
		}
	}
	for n < len(b) && b[n] >= ' ' && b[n] != '"' && b[n] != '\\' {
		n++
	}
	return n
}

// readEscape consumes what follows a backslash.
func (in *input) readEscape() (rune, error) {
	const names, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	c := in.peek()
	if i := strings.IndexByte(names, byte(c)); i >= 0 {
		in.pos++
		return rune(meanings[i]), nil
	}
	if c != 'u' {
		return 0, in.unexpected("an escape sequence")
	}
	in.pos++
	r, digits := parseHex(in.window(4))
	if in.pos += digits; digits < 4 {
		return 0, in.unexpected("a hexadecimal digit")
	}
	if !utf16.IsSurrogate(r) {
		return r, nil
	}
	if w := in.window(6); len(w) >= 6 && string(w[:2]) == `\u` {
		low, _ := parseHex(w[2:]) // too few digits cannot make a surrogate
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			in.pos += 6
			return pair, nil
		}
	}
	return utf8.RuneError, nil
}

// parseHex reads up to four digits.
func parseHex(b []byte) (r rune, digits int) {
	for _, c := range b[:min(len(b), 4)] {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			r = r<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return r, digits
		}
		digits++
	}
	return r, digits
}

func (in *input) skipString() error {
	in.pos++
	content := stringReader{in: in}
	return content.discard()
}

// readKey consumes a key and its colon.
func (in *input) readKey() (string, error) {
	if in.skipSpace() != '"' {
		return "", in.unexpected("a quoted key")
	}
	in.pos++
	content := stringReader{in: in}
	var key strings.Builder
	for !content.closed {
		key.Write(content.next(bufferSize))
		key.Write(content.spill[:content.to])
		content.to = 0
		if content.err != nil {
			return "", content.err
		}
		if key.Len() > maxKey {
			return "", in.invalid(fmt.Sprintf("a key is longer than %d bytes", maxKey))
		}
	}
	return key.String(), in.skipColon()
}

// skipKey consumes a key of any length, and its colon.
func (in *input) skipKey() error {
	if in.skipSpace() != '"' {
		return in.unexpected("a quoted key")
	}
	if err := in.skipString(); err != nil {
		return err
	}
	return in.skipColon()
}

func (in *input) skipColon() error {
	if in.skipSpace() != ':' {
		return in.unexpected("':' after the key")
	}
	in.pos++
	return nil
}
