// Package jsonstream reads and validates a JSON document in constant memory.
//
// A state can be hundreds of megabytes, and so can one string inside a request,
// while encoding/json buffers at least a whole token. Here the caller pulls the
// values that it wants and everything else is validated and dropped. The
// grammar is that of [json.Valid], after an optional UTF-8 byte order mark.
package jsonstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	maxDepth = 10000 // as in encoding/json
	maxKey   = 64 << 10
)

// ErrTooLarge reports a value longer than the caller's limit.
var ErrTooLarge = errors.New("JSON value is too large")

var errNoValue = errors.New("jsonstream: the current value was already consumed")

// A SyntaxError reports input that is malformed, truncated, or not of the kind
// that the caller asked for.
type SyntaxError struct {
	Offset int64 // bytes of input before the fault
	Reason string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: %s", e.Offset, e.Reason)
}

// Kind is the type of a JSON value.
type Kind string

// The kinds of value.
const (
	KindObject Kind = "object"
	KindArray  Kind = "array"
	KindString Kind = "string"
	KindNumber Kind = "number"
	KindBool   Kind = "boolean"
	KindNull   Kind = "null"
)

// A Reader reads one document. Object, Array, String, Raw and Skip each consume
// the current value: at first the document, and inside a callback the member
// or element.
//
// Errors of the source and of callbacks are returned unchanged. Reading can go
// on after [ErrTooLarge], and after asking for the wrong kind, which consumes
// nothing. Any other error is final and is returned by all later calls.
type Reader struct {
	in      input
	depth   int
	pending bool // the current value is yet to be consumed
	err     error
}

// NewReader returns a Reader of r, which need not be buffered.
func NewReader(r io.Reader) *Reader {
	return &Reader{in: input{src: r, buf: make([]byte, 0, bufferSize)}, pending: true}
}

// Offset returns how many bytes have been consumed.
func (r *Reader) Offset() int64 { return r.in.offset() }

// Peek returns the kind of the current value without consuming it.
func (r *Reader) Peek() (Kind, error) {
	if r.err != nil {
		return "", r.err
	}
	if !r.pending {
		return "", errNoValue
	}
	if r.in.offset() == 0 {
		r.in.accept("\xef\xbb\xbf")
	}
	switch r.in.skipSpace() {
	case '{':
		return KindObject, nil
	case '[':
		return KindArray, nil
	case '"':
		return KindString, nil
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return KindNumber, nil
	case 't', 'f':
		return KindBool, nil
	case 'n':
		return KindNull, nil
	}
	return "", r.fail(r.in.unexpected("a value"))
}

// Object calls member for each member of an object, and skips the values that
// member leaves unread. Null counts as an empty object. A key over 64 KB is a
// [SyntaxError].
func (r *Reader) Object(member func(key string) error) error {
	return r.container(KindObject, '}', func() error {
		key, err := r.in.readKey()
		if err != nil {
			return err
		}
		return r.visit(func() error { return member(key) })
	})
}

// Array calls element for each element of an array, and skips those that it
// leaves unread. Null counts as an empty array.
func (r *Reader) Array(element func() error) error {
	return r.container(KindArray, ']', func() error { return r.visit(element) })
}

// String calls read with the unescaped content of a string, and skips what read
// leaves. Unpaired surrogates become U+FFFD; other bytes arrive as they are,
// whether or not they are UTF-8.
func (r *Reader) String(read func(io.Reader) error) error {
	if err := r.begin(KindString); err != nil {
		return err
	}
	r.in.pos++
	content := stringReader{in: &r.in}
	if err := read(&content); err != nil {
		return r.fail(err)
	}
	return r.fail(content.discard())
}

// Skip validates a value and drops it.
func (r *Reader) Skip() error {
	kind, err := r.Peek()
	if err != nil {
		return err
	}
	switch kind {
	case KindObject:
		return r.container(kind, '}', r.skipMember)
	case KindArray:
		return r.container(kind, ']', r.skipElement)
	case KindString:
		err = r.in.skipString()
	case KindNumber:
		err = r.in.skipNumber()
	case KindBool, KindNull:
		err = r.in.skipLiteral()
	}
	r.pending = false
	return r.fail(err)
}

// Raw returns a copy of a value's bytes. A value longer than limit is consumed
// all the same, and the error is [ErrTooLarge].
func (r *Reader) Raw(limit int) (json.RawMessage, error) {
	if _, err := r.Peek(); err != nil {
		return nil, err
	}
	start := r.in.offset()
	raw, err := r.in.record(limit, r.Skip)
	if err != nil {
		return nil, err
	}
	if r.in.offset()-start > int64(limit) {
		return nil, ErrTooLarge
	}
	return raw, nil
}

// Decode unmarshals a value of at most limit bytes.
func Decode[T any](r *Reader, limit int) (T, error) {
	var v T
	raw, err := r.Raw(limit)
	if err == nil {
		err = json.Unmarshal(raw, &v)
	}
	return v, err
}

// End reads the source to its end and checks that only white space remained.
func (r *Reader) End() error {
	if r.err != nil {
		return r.err
	}
	if r.in.skipSpace() == endOfInput && r.in.exhausted() {
		return nil
	}
	return r.fail(r.in.unexpected("the end of the document"))
}

// fail makes err, if any, final: the position in the document is lost.
func (r *Reader) fail(err error) error {
	if err != nil {
		r.err = err
	}
	return err
}

// begin claims the current value if it is of the wanted kind.
func (r *Reader) begin(want Kind) error {
	kind, err := r.Peek()
	if err != nil {
		return err
	}
	if kind != want {
		return r.in.invalid(fmt.Sprintf("expected %s, found %s", want, kind))
	}
	r.pending = false
	return nil
}

// container consumes an object or an array, with item reading what lies between
// the commas.
func (r *Reader) container(want Kind, closer int, item func() error) error {
	if kind, err := r.Peek(); err == nil && kind == KindNull {
		return r.Skip()
	}
	if err := r.begin(want); err != nil {
		return err
	}
	if r.depth++; r.depth > maxDepth {
		return r.fail(r.in.invalid(fmt.Sprintf("nested more than %d levels deep", maxDepth)))
	}
	r.in.pos++
	for more := r.in.skipSpace() != closer; more; {
		if err := item(); err != nil {
			return r.fail(err)
		}
		switch r.in.skipSpace() {
		case ',':
			r.in.pos++
		case closer:
			more = false
		default:
			return r.fail(r.in.unexpected(fmt.Sprintf("',' or '%c'", closer)))
		}
	}
	r.in.pos++
	r.depth--
	return nil
}

// visit offers the next value to a callback, which runs only if there is one.
func (r *Reader) visit(callback func() error) error {
	r.pending = true
	if _, err := r.Peek(); err != nil {
		return err
	}
	if err := callback(); err != nil {
		return err
	}
	if r.pending {
		return r.Skip()
	}
	return r.err // in case the callback dropped a final error
}

func (r *Reader) skipMember() error {
	if err := r.in.skipKey(); err != nil {
		return err
	}
	return r.skipElement()
}

func (r *Reader) skipElement() error {
	r.pending = true
	return r.Skip()
}
