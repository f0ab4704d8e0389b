// Package must ends a test whose preparation fails. Only tests import it.
package must

import "errors"

// Get returns value, or panics with err. It takes no test, since Go spreads a
// call's results over parameters only if there is no other argument.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Do panics with err, if there is one.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Test is what [testing.TB] shares with the T of a property test.
type Test interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Succeed fails t at once if there is any error.
func Succeed(t Test, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%v", err)
	}
}
