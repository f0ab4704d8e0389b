package lab

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Each runs a parallel subtest for every value.
func Each[T any](t *testing.T, values []T, test func(*testing.T, T)) {
	t.Helper()
	for _, value := range values {
		t.Run(fmt.Sprint(value), func(t *testing.T) {
			t.Parallel()
			test(t, value)
		})
	}
}

// Cases runs a parallel subtest for every entry of a table.
func Cases[T any](t *testing.T, table map[string]T, test func(*testing.T, T)) {
	t.Helper()
	for name, value := range table {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, value)
		})
	}
}

// Equal reports a difference, and lets the test go on. Nil and empty are alike.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
