package jsonstream

import (
	"fmt"
	"io"
)

const (
	bufferSize    = 32 << 10
	maxEmptyReads = 100
	endOfInput    = -1
)

// input is a window that slides over the source.
type input struct {
	src  io.Reader
	err  error // why src has stopped; it matters only once buf is used up
	buf  []byte
	pos  int   // of the next unread byte in buf
	base int64 // of buf[0] in the source
	tape *tape // set while recording
}

// tape collects consumed bytes before the window slides past them.
type tape struct {
	data []byte
	from int // start of what is yet to be copied from the window
	room int
}

func (t *tape) add(consumed []byte) {
	part := consumed[t.from:]
	if t.room -= len(part); t.room < 0 {
		t.data, t.room = nil, -1
	} else {
		t.data = append(t.data, part...)
	}
	t.from = 0
}

// record returns the bytes that scan consumes, or nil if they exceed limit.
func (in *input) record(limit int, scan func() error) ([]byte, error) {
	t := &tape{from: in.pos, room: limit}
	in.tape = t
	err := scan()
	in.tape = nil
	t.add(in.buf[:in.pos])
	return t.data, err
}

func (in *input) offset() int64 { return in.base + int64(in.pos) }

// exhausted reports whether the source came to a clean end. As in io.Copy, an
// error that merely wraps io.EOF is a failure.
func (in *input) exhausted() bool { return in.err == io.EOF } //nolint:errorlint // see above

// window returns the unread bytes: at least n, unless the source stops first.
func (in *input) window(n int) []byte {
	if len(in.buf)-in.pos < n {
		in.fill(n)
	}
	return in.buf[in.pos:]
}

func (in *input) fill(n int) {
	if in.tape != nil {
		in.tape.add(in.buf[:in.pos])
	}
	in.base += int64(in.pos)
	in.buf = in.buf[:copy(in.buf, in.buf[in.pos:])]
	in.pos = 0
	for reads := 0; len(in.buf) < n && in.err == nil; reads++ {
		if reads == maxEmptyReads {
			in.err = io.ErrNoProgress
			return
		}
		var got int
		got, in.err = in.src.Read(in.buf[len(in.buf):cap(in.buf)])
		in.buf = in.buf[:len(in.buf)+got]
	}
}

// peek returns the next byte, or endOfInput.
func (in *input) peek() int {
	if w := in.window(1); len(w) > 0 {
		return int(w[0])
	}
	return endOfInput
}

// accept consumes text if it comes next.
func (in *input) accept(text string) bool {
	w := in.window(len(text))
	if len(w) < len(text) || string(w[:len(text)]) != text {
		return false
	}
	in.pos += len(text)
	return true
}

// skipSpace consumes white space and peeks at what follows.
func (in *input) skipSpace() int {
	for {
		w := in.window(1)
		if len(w) == 0 {
			return endOfInput
		}
		for i, c := range w {
			if c != ' ' && c != '\n' && c != '\t' && c != '\r' {
				in.pos += i
				return int(c)
			}
		}
		in.pos += len(w)
	}
}

func (in *input) invalid(reason string) error {
	return &SyntaxError{Offset: in.offset(), Reason: reason}
}

// unexpected explains why the next byte is not what the grammar wants.
func (in *input) unexpected(want string) error {
	switch c := in.peek(); {
	case c != endOfInput:
		return in.invalid(fmt.Sprintf("expected %s, found %q", want, []byte{byte(c)}))
	case in.exhausted():
		return in.invalid(fmt.Sprintf("expected %s, but the input ends", want))
	default:
		return in.err
	}
}
