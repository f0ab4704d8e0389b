package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Command describes a child process.
type Command struct {
	Path string
	Args []string
	Dir  string
	Env  []string // all of it; of two values for a name, the later wins
	// User is nil for the test's own.
	User *syscall.Credential
	// input is nil for a pipe.
	input *os.File
}

func (c Command) String() string {
	return fmt.Sprintf("`%s %s`", filepath.Base(c.Path), strings.Join(c.Args, " "))
}

// A Process is a running child. It is killed when its test ends.
type Process struct {
	t testing.TB
	*child
	answered int // prompts
}

// Start starts the command.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	started, err := spawn(c)
	Check(t, err)
	t.Cleanup(started.kill)
	return &Process{t: t, child: started}
}

// Run runs the command to its end, with nothing to read.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	return c.Start(t).Wait()
}

// Await waits until the process has printed phrase.
func (p *Process) Await(phrase string) *Process {
	p.t.Helper()
	Check(p.t, p.await(fmt.Sprintf("%q", phrase), func(output string) bool { return contains(output, phrase) }))
	return p
}

// Output returns what the process has printed so far.
func (p *Process) Output() Text { return NewText(p.t, p.command.String(), p.output()) }

// Answer waits for the next prompt and types a line.
func (p *Process) Answer(line string) *Process {
	p.t.Helper()
	p.answered++
	Check(p.t, p.await("a prompt", func(output string) bool {
		return strings.Count(output, "Enter a value:") >= p.answered
	}))
	_, err := fmt.Fprintln(p.stdin, line)
	Check(p.t, err)
	return p
}

// Feed writes to the process's input, as a pipe would.
func (p *Process) Feed(text string) *Process {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, text)
	Check(p.t, err)
	return p
}

// Signal sends a signal to the process alone, not to its children.
func (p *Process) Signal(signal os.Signal) *Process {
	p.t.Helper()
	Check(p.t, p.cmd.Process.Signal(signal))
	return p
}

// Wait closes the process's input and waits for it to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	Check(p.t, p.wait())
	return p.result(p.t)
}

// A Result is what a process left. Its Text is Stdout followed by Stderr.
type Result struct {
	Text
	Stdout, Stderr string
	Code           int // -1 if a signal ended it
}

// Exits checks the exit code, and that there was no crash: an engine that
// panics sometimes exits with 0.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("%s exited with %d, want %d:\n%s", r.source, r.Code, code, excerpt(r.content))
	}
	r.Lacks("panic:", "CRASH !!!")
	return r
}

// A child is a process that belongs to no test. It writes to files, not pipes,
// so that what it starts can go on writing after it has been killed.
type child struct {
	command Command
	cmd     *exec.Cmd
	dir     string // of the output files
	stdin   io.WriteCloser
	exited  chan struct{}
}

func spawn(command Command) (_ *child, err error) {
	c := &child{command: command, cmd: exec.Command(command.Path, command.Args...), exited: make(chan struct{})}
	if c.dir, err = os.MkdirTemp(suite.scratch, filepath.Base(command.Path)+"-"); err != nil {
		return nil, err
	}
	stdout, err := os.Create(filepath.Join(c.dir, "stdout"))
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(c.dir, "stderr"))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	c.cmd.Dir = command.Dir
	c.cmd.Env = append([]string{}, command.Env...) // nil would mean our own
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	c.cmd.SysProcAttr = dieWithParent()
	c.cmd.SysProcAttr.Credential = command.User
	if command.input != nil {
		c.cmd.Stdin = command.input
	} else if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", command, err)
	}
	go func() {
		_ = c.cmd.Wait() // result reads the status
		close(c.exited)
	}()
	return c, nil
}

func (c *child) read(stream string) string {
	content, err := os.ReadFile(filepath.Join(c.dir, stream))
	if err != nil {
		return err.Error()
	}
	return string(content)
}

func (c *child) output() string { return c.read("stdout") + c.read("stderr") }

func (c *child) running() bool { return !closed(c.exited) }

// await waits until printed accepts the output so far, or there can be no more.
func (c *child) await(what string, printed func(output string) bool) error {
	poll(func() bool { return !c.running() || printed(c.output()) })
	if output := c.output(); !printed(output) {
		return fmt.Errorf("%s did not print %s:\n%s", c.command, what, excerpt(output))
	}
	return nil
}

func (c *child) wait() error {
	if err := c.stdin.Close(); err != nil && !errors.Is(err, os.ErrClosed) {
		return err
	}
	select {
	case <-c.exited:
		return nil
	case <-time.After(patience):
		c.kill()
		return fmt.Errorf("%s did not end in %s:\n%s", c.command, patience, excerpt(c.output()))
	}
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // fails only if it has ended already
	<-c.exited
}

func (c *child) result(t testing.TB) Result {
	stdout, stderr := c.read("stdout"), c.read("stderr")
	return Result{
		Text:   NewText(t, c.command.String(), stdout+stderr),
		Stdout: stdout,
		Stderr: stderr,
		Code:   c.cmd.ProcessState.ExitCode(),
	}
}
