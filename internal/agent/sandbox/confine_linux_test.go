package sandbox_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/must"
)

// never is an ABI that no kernel has reached.
const never = 1 << 30

// wantDenied checks that script fails from the given ABI on, and works before.
func wantDenied(t *testing.T, p sandbox.Policy, dir, script string, fromABI int) {
	t.Helper()
	c := shell(script)
	c.Dir = dir
	output, state := run(t, p, c)
	if want := sandbox.ABI() >= fromABI; state.Success() == want {
		t.Errorf("%s: %v, want denied = %t\n%s", script, state, want, output)
	}
}

func TestReading(t *testing.T) {
	p, at := host(t)
	for name, allowed := range readable {
		fromABI := 1
		if allowed {
			fromABI = never
		}
		wantDenied(t, p, at("."), "cat "+name, fromABI)
	}
}

func TestChanging(t *testing.T) {
	for script, fromABI := range map[string]int{
		"echo x >> opt/tool":               1,
		"true > opt/tool":                  1,
		"truncate -s 0 single":             1,
		"rm alias/cache/provider":          1,
		"touch alias/cache/new":            1,
		"touch tmp/new":                    1,
		"ls alias/":                        1,
		"ln alias/key scratch/key":         1,
		"ln alias/cache/provider scratch/": 1,
		"chmod 600 opt/tool":               never, // Landlock does not cover metadata
	} {
		p, at := host(t)
		wantDenied(t, p, at("."), script, fromABI)
	}
}

func TestOrdinaryCommandsWork(t *testing.T) {
	p, at := host(t)
	script := `set -e
		mkdir -p a/b; echo x > a/f; echo y > a/f; mv a/f a/b/; ln -s b/f a/l; mkfifo a/p
		printf '#!/bin/sh\n' > run; chmod +x run; ./run
		tar czf a.tgz a; rm -r a
		head -c 8 /dev/urandom > /dev/null; echo x | cat /dev/stdin > /dev/stderr; id; cat /proc/self/status`
	if sandbox.ABI() != 1 {
		script += "\nmkdir c; ln run c/"
	}
	wantDenied(t, p, at("alias/runs/mine"), script, never)
}

func TestOutputFileCanBeReopened(t *testing.T) {
	policy, at := host(t)
	log, err := os.Create(at("alias/log"))
	must.Succeed(t, err)
	p, err := sandbox.Prepare(self(t), policy, log, log)
	must.Succeed(t, err, log.Close())
	must.Succeed(t, p.Start(shell("echo out > /dev/stdout; echo err >> /dev/stderr")))
	_, err = p.Wait()
	if got, readErr := os.ReadFile(log.Name()); string(got) != "out\nerr\n" {
		t.Errorf("log = %q, %v, %v", got, err, readErr)
	}
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	outside := exec.CommandContext(t.Context(), "tail", "-f", "/dev/null")
	outside.Env = []string{"MARKER=1"}
	must.Succeed(t, outside.Start())
	t.Cleanup(func() { _ = outside.Wait() }) // killed with the context
	wantDenied(t, sandbox.System(), "", fmt.Sprintf("cat /proc/%d/environ", outside.Process.Pid), 1)
	wantDenied(t, sandbox.System(), "", fmt.Sprintf("kill -0 %d", outside.Process.Pid), 6)

	neighbour, output := prepare(t, sandbox.System())
	must.Succeed(t, neighbour.Start(shell("echo $$; exec tail -f /dev/null")))
	var pid int
	_, err := fmt.Fscan(output, &pid)
	must.Succeed(t, err)
	wantDenied(t, sandbox.System(), "", fmt.Sprintf("cat /proc/%d/environ", pid), 1)
}

func TestNoPrivilegesOrPipesRemain(t *testing.T) {
	wantDenied(t, sandbox.System(), "", "test ! -e /proc/$$/fd/3 -a ! -e /proc/$$/fd/4", never)

	const none = ":\t0000000000000000"
	want := []string{"CapInh" + none, "CapPrm" + none, "CapEff" + none, "CapAmb" + none, "NoNewPrivs:\t1"}
	if os.Geteuid() == 0 {
		want = append(want, "CapBnd"+none)
	}
	status, _ := run(t, sandbox.System(), shell("cat /proc/self/status"))
	for _, line := range want {
		if sandbox.ABI() > 0 && !strings.Contains(status, line) {
			t.Errorf("no %q in\n%s", line, status)
		}
	}
}

func TestCommandDiesWithItsParent(t *testing.T) {
	parent := exec.CommandContext(t.Context(), self(t), parentRole)
	pipe, err := parent.StdoutPipe()
	must.Succeed(t, err, parent.Start())
	output := bufio.NewReader(pipe)
	awaitReady(t, output)
	must.Succeed(t, parent.Process.Kill())
	_, err = io.ReadAll(output) // ends only when the command has
	must.Succeed(t, err)
	_ = parent.Wait() // reports the kill
}

func TestCommandOutlivesTheThreadThatPreparedIt(t *testing.T) {
	binary := self(t)
	prepared := make(chan error)
	var p *sandbox.Process
	go func() {
		runtime.LockOSThread() // so that the thread ends with the goroutine
		var err error
		p, err = sandbox.Prepare(binary, sandbox.System(), os.Stdout, os.Stderr)
		prepared <- err
	}()
	must.Succeed(t, <-prepared)
	must.Succeed(t, p.Start(shell("true")))
	if state, err := p.Wait(); err != nil || !state.Success() {
		t.Errorf("Wait = %v, %v", state, err)
	}
}
