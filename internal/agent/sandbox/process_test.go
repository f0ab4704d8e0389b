package sandbox_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/must"
)

// parentRole makes the test binary start a sandboxed command and wait for it.
const parentRole = "sandbox-parent"

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != parentRole {
		m.Run()
		return
	}
	if err := actAsParent(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func actAsParent() error {
	p, err := sandbox.Prepare(os.Args[0], sandbox.System(), os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	if err := p.Start(shell("echo ready; exec tail -f /dev/null")); err != nil {
		return err
	}
	_, err = p.Wait()
	return err
}

func self(t *testing.T) string {
	path, err := os.Executable()
	must.Succeed(t, err)
	return path
}

func shell(script string) sandbox.Command {
	return sandbox.Command{Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}
}

// prepare returns a process and its output, which ends when the process and all
// its descendants have.
func prepare(t *testing.T, policy sandbox.Policy) (*sandbox.Process, *bufio.Reader) {
	t.Helper()
	r, w, err := os.Pipe()
	must.Succeed(t, err)
	p, err := sandbox.Prepare(self(t), policy, w, w)
	must.Succeed(t, err, w.Close())
	t.Cleanup(func() {
		p.Discard()
		must.Succeed(t, r.Close())
	})
	return p, bufio.NewReader(r)
}

func finish(t *testing.T, p *sandbox.Process, output io.Reader) (string, *os.ProcessState) {
	t.Helper()
	text, readErr := io.ReadAll(output)
	state, err := p.Wait()
	must.Succeed(t, readErr, err)
	return string(text), state
}

func run(t *testing.T, policy sandbox.Policy, c sandbox.Command) (string, *os.ProcessState) {
	t.Helper()
	p, output := prepare(t, policy)
	must.Succeed(t, p.Start(c))
	return finish(t, p, output)
}

func awaitReady(t *testing.T, output *bufio.Reader) {
	t.Helper()
	if line, err := output.ReadString('\n'); line != "ready\n" {
		t.Fatalf("read %q, %v", line, err)
	}
}

func TestCommandArrivesIntact(t *testing.T) {
	t.Setenv("INHERITED", "x")
	c := shell(`cat; printf '%s|' "$VALUE" "$INHERITED" "$(pwd)"; exit 3`)
	value := "\xff\n" + strings.Repeat("v", 100<<10)
	c.Env, c.Dir = append(c.Env, "VALUE="+value), "/usr"
	if got, state := run(t, sandbox.System(), c); got != value+"||/usr|" || state.ExitCode() != 3 {
		t.Errorf("got %.40q and %v", got, state)
	}
}

func TestStartNamesItsFailure(t *testing.T) {
	for want, c := range map[string]sandbox.Command{
		"exec /no/engine: no such file or directory": {Path: "/no/engine"},
		"chdir /no/dir: no such file or directory":   {Path: "/bin/sh", Dir: "/no/dir"},
	} {
		p, _ := prepare(t, sandbox.System())
		if err := p.Start(c); err == nil || err.Error() != want {
			t.Errorf("Start = %v, want %s", err, want)
		}
	}
}

func TestStartFailsOnceTheProcessIsGone(t *testing.T) {
	killed, output := prepare(t, sandbox.System())
	must.Succeed(t, killed.Kill())
	finish(t, killed, output)
	if err := killed.Start(shell("true")); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("Start after Kill = %v", err)
	}

	discarded, output := prepare(t, sandbox.System())
	discarded.Discard()
	if text, _ := finish(t, discarded, output); text != "" || discarded.Start(shell("true")) == nil {
		t.Errorf("a discarded process printed %q, or started", text)
	}
}

func TestInterruptSparesChildrenAndKillDoesNot(t *testing.T) {
	p, output := prepare(t, sandbox.System())
	must.Succeed(t, p.Start(shell(`trap 'kill -0 $! && exit 7' INT; tail -f /dev/null & echo ready; wait`)))
	awaitReady(t, output)
	must.Succeed(t, p.Interrupt())
	if state, err := p.Wait(); err != nil || state.ExitCode() != 7 {
		t.Errorf("Wait = %v, %v; want exit status 7", state, err)
	}
	must.Succeed(t, p.Interrupt(), p.Kill())
	finish(t, p, output)
}

func TestKill(t *testing.T) {
	p, output := prepare(t, sandbox.System())
	must.Succeed(t, p.Start(shell(`tail -f /dev/null & echo ready; wait`)))
	awaitReady(t, output)
	must.Succeed(t, p.Kill())
	_, state := finish(t, p, output)
	if status, ok := state.Sys().(syscall.WaitStatus); !ok || status.Signal() != syscall.SIGKILL {
		t.Errorf("ended with %v", state)
	}
}

func TestMainByHand(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), self(t), "sandbox-exec").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "by hand") {
		t.Errorf("got %q, %v", output, err)
	}
}
