package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// A Gate holds a run at a known point for as long as the test likes.
//
// It is a named pipe that the run reads. The kernel says whether a pipe has a
// reader, which tells the test both that the run has arrived and, after a
// cancel, that no process of it is left. A gate opens when its test ends.
type Gate struct {
	t      testing.TB
	path   string   // what the run reads: the pipe, and an empty file once open
	pipe   string   // the pipe's lasting name
	writer *os.File // keeps the reader from seeing the end of the file
	open   bool
}

// NewGate returns a closed gate that the server's runs can reach.
func (s *Server) NewGate() *Gate {
	s.t.Helper()
	dir := s.ExchangeDir()
	g := &Gate{t: s.t, path: filepath.Join(dir, "gate"), pipe: filepath.Join(dir, "pipe")}
	Check(s.t, syscall.Mkfifo(g.pipe, 0o600))
	Check(s.t, os.Link(g.pipe, g.path))
	s.t.Cleanup(g.Open)
	return g
}

// Command returns a shell command that waits at the gate. In a local-exec
// provisioner it holds an apply, which can still be interrupted.
func (g *Gate) Command() string { return fmt.Sprintf("cat '%s'", g.path) }

// Expression returns HCL that waits at the gate, then is the empty string. It
// holds a plan, in a read that an interrupt does not end.
func (g *Gate) Expression() string { return fmt.Sprintf("file(%q)", g.path) }

// Path returns the name of a file that waits at the gate when it is read, and
// then is empty.
func (g *Gate) Path() string { return g.path }

// AwaitArrival waits until a run stands at the gate.
func (g *Gate) AwaitArrival() {
	g.t.Helper()
	Eventually(g.t, "a run to reach the gate", g.occupied)
}

// AwaitDeparture waits until no process stands at the gate.
func (g *Gate) AwaitDeparture() {
	g.t.Helper()
	Eventually(g.t, "the process at the gate to end", func() bool { return !g.occupied() })
}

// Open lets through whatever waits at the gate or comes later.
func (g *Gate) Open() {
	g.t.Helper()
	empty := g.path + ".open"
	Check(g.t, os.WriteFile(empty, nil, 0o600))
	Check(g.t, os.Rename(empty, g.path))
	g.open = true
	g.occupied() // a reader is stuck in open(2) until there has been a writer
	if g.writer != nil {
		Check(g.t, g.writer.Close())
		g.writer = nil
	}
}

// occupied reports whether the pipe has a reader, who goes on waiting if the
// gate is closed.
func (g *Gate) occupied() bool {
	g.t.Helper()
	writer, err := os.OpenFile(g.pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ENXIO) {
		return false
	}
	Check(g.t, err)
	if g.writer == nil && !g.open {
		g.writer = writer
	} else {
		Check(g.t, writer.Close())
	}
	return true
}
