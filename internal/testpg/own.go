package testpg

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Own is a PostgreSQL that one test has to itself, and may take away.
type Own struct {
	// URL is that of an empty database.
	URL string

	t      testing.TB
	server *server
}

// Start starts a PostgreSQL that lasts as long as the test.
func Start(t testing.TB) *Own {
	t.Helper()
	s, err := start()
	if err != nil {
		t.Fatalf("starting PostgreSQL: %v", err)
	}
	t.Cleanup(s.stop)
	return &Own{URL: s.url("postgres"), t: t, server: s}
}

// Crash ends it with no checkpoint, in the midst of whatever it is doing.
func (o *Own) Crash() {
	o.t.Helper()
	o.check(os.WriteFile(filepath.Join(o.server.dir, "again"), nil, 0o600))
	o.signal()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(startTimeout); (<-tick.C).Before(deadline); {
		if _, err := os.Stat(filepath.Join(o.server.dir, "data", "postmaster.pid")); err != nil {
			return
		}
	}
	o.t.Fatal("PostgreSQL did not end")
}

// Resume starts it again at the same address, and waits until it has recovered.
func (o *Own) Resume() {
	o.t.Helper()
	o.signal()
	o.check(o.server.awaitReady())
}

func (o *Own) signal() {
	o.t.Helper()
	_, err := io.WriteString(o.server.lifeline, "\n")
	o.check(err)
}

func (o *Own) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatalf("PostgreSQL: %v", err)
	}
}
