package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/sandbox"
)

const (
	maxLogLine = 64 << 10
	// maxInitOutput bounds what is kept of init's progress, to show if it fails.
	maxInitOutput = 1 << 20
)

// engineFailure is a command that ended badly. Unless it was killed, it has
// said why in the log.
type engineFailure struct {
	command string
	// summary is that of its first error.
	summary string
	state   *os.ProcessState
	// killed means that it had no chance to save its state.
	killed bool
}

func (f *engineFailure) Error() string {
	if f.killed {
		return fmt.Sprintf("the engine was killed or crashed during %s (%s): if nobody stopped it, check that the agent has enough memory", f.command, f.state)
	}
	return fmt.Sprintf("%s failed: %s", f.command, cmp.Or(f.summary, f.state.String()))
}

// invocation is one command of the engine.
type invocation struct {
	args []string
	// stdout defaults to the log.
	stdout func(io.Reader)
	// okay is an exit code that is no failure, besides zero.
	okay int
	next plumbing
}

// invoke runs the engine. Its standard error always goes to the log, which
// keeps TF_LOG apart from the results on its standard output.
func (j *job) invoke(ctx context.Context, in invocation) (exitCode int, err error) {
	var summary string
	toLog := j.toLog(func(line []byte) {
		if summary == "" && bytes.Contains(line, []byte("Error: ")) {
			summary = engine.ErrorSummary(line)
		}
	})
	c := command{
		Command: sandbox.Command{Path: j.binary.Path, Args: in.args, Env: j.env.list(), Dir: j.dir.join(j.workdir.Dir)},
		stdout:  in.stdout, stderr: toLog, next: in.next,
	}
	if in.stdout == nil {
		c.stdout, c.stderr = toLog, nil
	}
	began := time.Now()
	state, err := j.runner.run(ctx, c)
	if err != nil {
		return 0, err
	}
	j.log.DebugContext(ctx, "engine ran", "command", in.args[0], "duration", time.Since(began), "status", state.String())
	if code := state.ExitCode(); code == 0 || code == in.okay {
		return code, nil
	}
	status, _ := state.Sys().(syscall.WaitStatus)
	return 0, &engineFailure{command: in.args[0], summary: summary, state: state, killed: status.Signaled() || state.ExitCode() != 1}
}

// toLog returns a reader of output that masks it and adds it to the log, in
// whole lines so that two streams do not garble each other.
func (j *job) toLog(watch func(line []byte)) func(io.Reader) {
	return func(r io.Reader) {
		log := j.masker.Writer(j.spool)
		defer log.Close()
		eachLine(r, maxLogLine, func(line []byte) {
			if watch != nil {
				watch(line)
			}
			_, _ = log.Write(line) // a spool takes everything
		})
	}
}

// initialize installs providers and modules. What it prints speaks of the
// supervisor as a backend and would confuse, so it is shown only on failure.
func (j *job) initialize(ctx context.Context, next plumbing) error {
	j.say("Initializing plugins and modules...")
	var output []byte
	err := j.withSSHKey(func() error {
		_, err := j.invoke(ctx, invocation{
			args: []string{"init", "-input=false", "-lock=false"}, next: next,
			stdout: func(r io.Reader) { output, _ = io.ReadAll(io.LimitReader(r, maxInitOutput)) },
		})
		return err
	})
	if err != nil {
		j.toLog(nil)(bytes.NewReader(output))
	}
	return err
}

// arguments starts a plan's or an apply's command line. The server holds the
// workspace for the run, so the engine takes no lock.
func (j *job) arguments(command string, more ...string) []string {
	args := []string{command, "-input=false", "-lock=false"}
	if parallelism := j.env["TFE_PARALLELISM"]; parallelism != "" {
		args = append(args, "-parallelism="+parallelism)
	}
	return slices.Concat(args, more)
}
