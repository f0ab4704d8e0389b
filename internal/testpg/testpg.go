// Package testpg gives tests empty databases on a real PostgreSQL.
//
// The server is the one that scripts/tools.sh installs. It starts at the first
// call of [URL], serves the whole test process and never outlives it. A package
// that uses it should wait for it to go:
//
//	func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }
package testpg

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

// The server is shared because starting one takes a second, and making a
// database a few hundredths.
var (
	started   atomic.Pointer[server]
	databases atomic.Int64
	shared    = sync.OnceValues(func() (*server, error) {
		s, err := start()
		started.Store(s)
		return s, err
	})
)

// URL returns the address of a new, empty database, dropped when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	s, err := shared()
	if err != nil {
		t.Fatalf("starting PostgreSQL: %v", err)
	}
	name := fmt.Sprintf("test_%d", databases.Add(1))
	if err := s.exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatalf("creating database %s: %v", name, err)
	}
	t.Cleanup(func() {
		if err := s.exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("dropping database %s: %v", name, err)
		}
	})
	return s.url(name)
}

// Main runs the tests, stops the server if any of them started it, and returns
// the code for os.Exit.
func Main(m *testing.M) int {
	code := m.Run()
	if s := started.Load(); s != nil {
		s.stop()
	}
	return code
}
