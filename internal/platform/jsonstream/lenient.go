package jsonstream

import (
	"encoding/json"
	"errors"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// maxSmall bounds what Small reads.
const maxSmall = 4096

// Members is Object that passes over a value of another kind.
func (r *Reader) Members(member func(key string) error) error {
	if kind, err := r.Peek(); err != nil || kind != KindObject {
		return err
	}
	return r.Object(member)
}

// Elements is Array that passes over a value of another kind.
func (r *Reader) Elements(element func() error) error {
	if kind, err := r.Peek(); err != nil || kind != KindArray {
		return err
	}
	return r.Array(element)
}

// Text is Small for a string, which it makes storable.
func Text(r *Reader) (string, error) {
	value, err := Small[string](r)
	return errs.Scrub(value), err
}

// Small reads a value of a few kilobytes, or the zero value if what is there is
// larger or is no T.
func Small[T any](r *Reader) (value T, err error) {
	raw, err := r.Raw(maxSmall)
	if errors.Is(err, ErrTooLarge) {
		return value, nil
	}
	_ = json.Unmarshal(raw, &value)
	return value, err
}
