package supervisor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agent/process"
	"github.com/headland-iac/headland/internal/agent/sandbox"
)

// How long a command's output is awaited once it has ended. Only a process that
// it left in the background can keep the pipes open.
const (
	engineLinger = 5 * time.Second
	hookLinger   = 100 * time.Millisecond
)

// plumbing is how a command's two output streams are read.
type plumbing int

const (
	apart    plumbing = iota + 1
	together          // through one pipe, which keeps their order
)

// box is a sandbox that waits for its command, and the pipes of its output.
type box struct {
	*sandbox.Process
	plumbing       plumbing
	stdout, stderr *os.File
}

func newBox(policy sandbox.Policy, p plumbing) (*box, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	b := box{plumbing: p}
	var outWriter, errWriter *os.File
	if b.stdout, outWriter, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer outWriter.Close()
	if b.stderr, errWriter, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer errWriter.Close()
	if p == together {
		errWriter = outWriter
	}
	b.Process, err = sandbox.Prepare(self, policy, outWriter, errWriter)
	return &b, err
}

// runner runs a job's commands, one at a time.
type runner struct {
	policy sandbox.Policy
	// granted can be read besides, by the commands that are yet to start.
	granted []string
	orders  *orders
	grace   time.Duration
	// spare starts up while something else is going on, so that the next
	// command need not wait for it.
	spare *box
	used  []*box
	pumps sync.WaitGroup
}

// command is one program to run.
type command struct {
	sandbox.Command
	// stdout and stderr each read a stream to its end. With no stderr, stdout reads both.
	stdout, stderr func(io.Reader)
	// next, if set, is the plumbing of the command that will follow.
	next plumbing
	// hook, if set, is the policy of a hook, which may leave processes running
	// until the job ends.
	hook *sandbox.Policy
}

// warm prepares the spare. If that fails, so will the command that needs it.
func (r *runner) warm(p plumbing) {
	if spare, err := newBox(r.policy, p); err == nil {
		r.spare = spare
	}
}

// grant lets the commands that follow read and execute a path, such as an entry of the cache.
func (r *runner) grant(path string) { r.granted = append(r.granted, path) }

// run runs c to its end. When ctx ends it is interrupted, and killed if it is
// still there after the grace period.
func (r *runner) run(ctx context.Context, c command) (*os.ProcessState, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	b, err := r.take(c)
	if err != nil {
		return nil, fmt.Errorf("making the sandbox: %w", err)
	}
	r.used = append(r.used, b)
	c.Read = r.granted
	if err := b.Start(c.Command); err != nil {
		return nil, fmt.Errorf("starting %s: %w", c.Path, err)
	}
	drained := r.drain(b, c)
	if c.next != 0 && r.spare == nil {
		r.warm(c.next)
	}
	ended := make(chan struct{})
	go r.stopOnOrder(ctx, b, c, ended)
	state, err := b.Wait()
	close(ended)
	if c.hook != nil {
		select {
		case <-drained:
		case <-time.After(hookLinger):
		}
		return state, err
	}
	deadline := time.Now().Add(engineLinger)
	_, _, _ = b.Kill(), b.stdout.SetReadDeadline(deadline), b.stderr.SetReadDeadline(deadline) // all three may be gone already
	<-drained
	return state, err
}

func (r *runner) take(c command) (*box, error) {
	p := apart
	if c.stderr == nil {
		p = together
	}
	if c.hook != nil {
		return newBox(*c.hook, p)
	}
	if b := r.spare; b != nil && b.plumbing == p {
		r.spare = nil
		return b, nil
	}
	return newBox(r.policy, p)
}

func (r *runner) drain(b *box, c command) <-chan struct{} {
	drained := make(chan struct{})
	r.pumps.Go(func() {
		defer close(drained)
		var both sync.WaitGroup
		for pipe, read := range map[*os.File]func(io.Reader){b.stdout: c.stdout, b.stderr: c.stderr} {
			both.Go(func() {
				defer pipe.Close()
				if read != nil {
					read(pipe)
				}
				_, _ = io.Copy(io.Discard, pipe) // a reader that gave up must not block the command
			})
		}
		both.Wait()
	})
	return drained
}

func (r *runner) stopOnOrder(ctx context.Context, b *box, c command, ended <-chan struct{}) {
	select {
	case <-ended:
		return
	case <-ctx.Done():
	}
	// A hook has no state to save. The signals fail only for a process that has ended.
	if c.hook == nil && r.orders.killed.Err() == nil {
		_ = b.Interrupt()
		select {
		case <-ended:
			return
		case <-time.After(r.grace):
		case <-r.orders.killed.Done():
		}
	}
	_ = b.Kill()
}

// close ends every process of the job, and waits for the last of their output.
func (r *runner) close() {
	if r.spare != nil {
		r.spare.Discard()
	}
	deadline := time.Now().Add(engineLinger)
	for _, b := range r.used {
		_, _ = b.stdout.SetReadDeadline(deadline), b.stderr.SetReadDeadline(deadline) // most are closed already
	}
	process.KillDescendants()
	r.pumps.Wait()
}

// eachLine calls visit with each line of r. A line longer than limit comes in pieces.
func eachLine(r io.Reader, limit int, visit func([]byte)) {
	lines := bufio.NewReaderSize(r, 64<<10)
	var line []byte
	for {
		piece, err := lines.ReadSlice('\n')
		line = append(line, piece...)
		unfinished := errors.Is(err, bufio.ErrBufferFull)
		if len(line) > 0 && (!unfinished || len(line) >= limit) {
			visit(line)
			line = line[:0]
		}
		if err != nil && !unfinished {
			return
		}
	}
}
