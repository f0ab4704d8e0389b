// Package lab runs the headland binary, and real clients against it, for the
// end-to-end suites and the benchmark.
//
// A test takes a [Server], makes an [Org] of its own there, and works through
// the engines' command lines ([CLI]), go-tfe ([Server.TFE]) or plain HTTP
// ([Server.Request]). Every handle is bound to the test that made it and fails
// that test when something goes wrong, so tests hold no error handling.
//
// Remote agents come from a [Pool]. Faults come from a [Proxy] in their way, and
// from signals to their [Family].
//
// Child processes get environments built from nothing: a machine's own engines,
// CLI configuration and certificates play no part.
package lab

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/testpg"
)

// patience bounds every wait. Only a failing test sees it out, so it is
// generous enough for a small machine under load.
const patience = 2 * time.Minute

// suite is set by [Main] before any test runs.
var suite struct {
	root    string // of the module
	scratch string
	// cleanups end what lasts for the whole suite.
	cleanups []func()
}

// Main builds the binary, runs the tests and returns the code for os.Exit.
// After a failure it keeps the scratch directory, which has every process's
// output and every server's data.
func Main(m *testing.M) int {
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	code := testpg.Main(m)
	for _, undo := range suite.cleanups {
		undo()
	}
	if err := stopShared(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = 1
	}
	if code != 0 {
		fmt.Fprintln(os.Stderr, "lab: output and data are kept in", suite.scratch)
		return code
	}
	if err := os.RemoveAll(suite.scratch); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
	}
	return 0
}

func setUp() error {
	// The CLIs mostly sleep between polls, so the number of cores is a poor
	// default. The command line is parsed later, and still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("finding the module: %w", err)
	}
	suite.root = filepath.Dir(strings.TrimSpace(string(gomod)))
	if suite.scratch, err = os.MkdirTemp("", "lab-"); err != nil {
		return err
	}

	if err := build("headland"); err != nil {
		return errors.Join(err, os.RemoveAll(suite.scratch))
	}
	return nil
}

func build(command string) error {
	build := exec.Command("go", "build", "-o", filepath.Join(suite.scratch, "bin", command), "./cmd/"+command)
	build.Dir = suite.root
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", command, err, out)
	}
	return nil
}

var buildOperator = sync.OnceValue(func() error { return build("headland-operator") })

// OperatorBinary returns the path of the headland-operator under test, which lies beside Binary.
func OperatorBinary(t testing.TB) string {
	t.Helper()
	Check(t, buildOperator())
	return Binary() + "-operator"
}

// Binary returns the path of the headland binary under test.
func Binary() string { return filepath.Join(suite.scratch, "bin", "headland") }

// TempDir returns a new directory that lasts as long as the suite. Unlike
// t.TempDir, its path is short enough for a provider's Unix socket, and it is
// not removed from under a job that outlives its server.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(suite.scratch, "")
	Check(t, err)
	return dir
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true. It completes "gave up waiting for"
// with what.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("gave up waiting for %s after %s", what, patience)
	}
}

func poll(done func() bool) bool {
	deadline := time.Now().Add(patience)
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for !done() {
		if now := <-tick.C; now.After(deadline) {
			return false
		}
	}
	return true
}
