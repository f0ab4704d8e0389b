package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
)

// A Command is what a prepared process becomes.
type Command struct {
	Path string   // not looked up in PATH
	Args []string // after the program's name
	Env  []string // the whole environment
	Dir  string   // empty for that of the parent
	Read []string // adds to the policy what was not known when the process was prepared
}

// A Process is a sandbox and, once started, the command in it. Call either
// Start, once, or Discard. The other methods can be called at any time.
type Process struct {
	process      *os.Process
	instructions *os.File
	encoder      *gob.Encoder
	status       *os.File

	ended   chan struct{}
	state   *os.ProcessState
	waitErr error
}

// Prepare starts self, a binary that has this package, in a process group of its
// own. The process starts up and waits for [Process.Start], so the
// time that this takes can overlap other work. On Linux it is killed when the
// calling process dies.
func Prepare(self string, p Policy, stdout, stderr *os.File) (*Process, error) {
	proc := &Process{ended: make(chan struct{})}
	if err := proc.spawn(self, stdout, stderr); err != nil {
		proc.closePipes()
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	proc.encoder = gob.NewEncoder(proc.instructions)
	if err := proc.encoder.Encode(p); err != nil {
		proc.Discard()
		return nil, fmt.Errorf("sending the sandbox policy: %w", err)
	}
	return proc, nil
}

func (p *Process) spawn(self string, stdout, stderr *os.File) error {
	var stdin, childInstructions, childStatus *os.File
	defer func() { closeAll(stdin, childInstructions, childStatus) }()
	var err error
	if stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	if childInstructions, p.instructions, err = os.Pipe(); err != nil {
		return err
	}
	if p.status, childStatus, err = os.Pipe(); err != nil {
		return err
	}
	attr := &os.ProcAttr{
		Env:   []string{}, // nil would pass on ours
		Files: []*os.File{stdin, stdout, stderr, instructionsFD: childInstructions, statusFD: childStatus},
		Sys:   childAttributes(),
	}

	started := make(chan error)
	go func() {
		// The death signal comes when the thread that started the child ends, so
		// that thread is reserved for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var err error
		p.process, err = os.StartProcess(self, []string{self, subcommand}, attr)
		started <- err
		if err == nil {
			p.state, p.waitErr = p.process.Wait()
			close(p.ended)
		}
	}()
	return <-started
}

// Start turns the process into c, and returns once c is running. After an error
// the process has ended and needs no further call.
func (p *Process) Start(c Command) error {
	sendErr := p.encoder.Encode(c)
	report, readErr := io.ReadAll(p.status)
	p.closePipes()

	reason, reachedExec := strings.CutPrefix(string(report), aboutToExec)
	if reachedExec && reason == "" && readErr == nil {
		return nil
	}
	if errors.Is(readErr, os.ErrClosed) {
		return errors.New("the sandbox was already started or discarded")
	}
	p.Discard()
	if reason != "" {
		return errors.New(reason)
	}
	return errors.Join(fmt.Errorf("the sandbox ended before it ran %s (%v)", c.Path, p.state), sendErr, readErr)
}

// Wait waits for the process to end. As with [os.Process.Wait], an unsuccessful
// exit is not an error.
func (p *Process) Wait() (*os.ProcessState, error) {
	<-p.ended
	return p.state, p.waitErr
}

// Interrupt sends SIGINT to the process alone: an engine stops its providers
// itself, once it has saved their results. It does nothing after the end.
func (p *Process) Interrupt() error {
	if err := p.process.Signal(os.Interrupt); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Kill sends SIGKILL to the process group. Right after Wait, it ends what the
// command has left behind there. An empty group is not an error.
func (p *Process) Kill() error {
	if err := syscall.Kill(-p.process.Pid, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
		return os.NewSyscallError("kill", err)
	}
	return nil
}

// Discard ends and reaps a process that is not needed. It is harmless after the
// process has ended, so it can be deferred.
func (p *Process) Discard() {
	_ = p.process.Kill() // fails only if it has ended
	p.closePipes()
	<-p.ended
}

func (p *Process) closePipes() { closeAll(p.instructions, p.status) }

// closeAll closes files that have nothing to flush, and may be nil or closed.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
