// Package errs defines the errors that are shown to users. Any other error is
// internal: it is logged at the edge and its text is withheld.
package errs

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Code is the kind of a refusal. Transports map it to their own statuses.
type Code int

const (
	// Internal is the code of every error that is not an *Error.
	Internal Code = iota
	// Malformed means that the request could not be read at all.
	Malformed
	// Invalid means that a value is wrong, and will be wrong next time too.
	Invalid
	// Unauthenticated means that the caller is unknown.
	Unauthenticated
	// Forbidden means that the caller may see the thing but not do this to it.
	Forbidden
	// NotFound also covers what the caller may not see.
	NotFound
	// Conflict means that the request is sound but the thing's state forbids it.
	Conflict
	// TooLarge means that a stated limit was passed.
	TooLarge
	// TooOften means that the same request will work after a wait.
	TooOften
)

// Error is a refusal with a message that is fit for users.
type Error struct {
	Code Code
	// Field is the attribute at fault, if there is one.
	Field   string
	Message string

	// worded means that Message does not continue from Field.
	worded bool
}

func (e *Error) Error() string {
	if e.Field == "" || e.worded {
		return e.Message
	}
	return e.Field + " " + e.Message
}

// New returns a refusal of the given kind.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Field refuses one attribute. The message continues a sentence that starts
// with the attribute's name.
func Field(field, format string, args ...any) error {
	return &Error{Code: Invalid, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Worded is Field for a message that stands alone, because clients expect HCP
// Terraform's words from its first letter.
func Worded(field, format string, args ...any) error {
	return &Error{Code: Invalid, Field: field, Message: fmt.Sprintf(format, args...), worded: true}
}

// Missing reports that a thing does not exist. It is also the answer for a
// thing that the caller may not see, so that the two cannot be told apart.
func Missing(noun, name string) error {
	return New(NotFound, "%s %q was not found, or you may not see it", noun, name)
}

// CodeOf returns the kind of err.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Internal
}

// Is reports whether err is a refusal of the given kind.
func Is(err error, code Code) bool {
	return err != nil && CodeOf(err) == code
}

// IsRefusal reports whether err is a refusal of any kind: an answer for a person
// to read, and no fault that another attempt might get past.
func IsRefusal(err error) bool { return CodeOf(err) != Internal }

// First returns the first error that is not nil. All its arguments have been
// evaluated by then, so none may rely on an earlier one to stop it, unless a
// rollback undoes it.
func First(all ...error) error {
	for _, err := range all {
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckText refuses free text that is too long or that no database can hold.
func CheckText(field, text string, maxLength int) error {
	switch {
	case !Storable(text):
		return Field(field, "must be UTF-8 text with no NUL character")
	case utf8.RuneCountInString(text) > maxLength:
		return Field(field, "is longer than the limit of %d characters", maxLength)
	}
	return nil
}

// Storable reports whether text fits a text column on every database.
func Storable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsRune(text, 0)
}

// Scrub makes storable a text that must be kept even if it is damaged.
func Scrub(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
