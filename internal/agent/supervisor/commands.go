package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/agentproto"
)

const (
	maxLogLine = 64 << 10
	// maxEvent bounds one line of -json output. The line with the outputs is the longest.
	maxEvent = 256 << 20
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
	// name is what users know the command as, if not its first argument.
	name string
	// stdout defaults to the log.
	stdout func(io.Reader)
	// okay is an exit code that is no failure, besides zero.
	okay int
	next plumbing
	// quiet drops the standard error of a command whose failure does not matter.
	quiet bool
}

// invoke runs the engine. Its standard error goes to the log, which
// keeps TF_LOG apart from the results on its standard output.
func (j *job) invoke(ctx context.Context, in invocation) (exitCode int, err error) {
	var summary string
	name := cmp.Or(in.name, in.args[0])
	toLog := j.scanned(name, j.spool, func(d agentproto.Diagnostic) {
		if summary == "" && d.Severity == agentproto.Error {
			summary, _, _ = strings.Cut(d.Summary, "\n")
		}
	})
	if in.quiet {
		toLog = func(io.Reader) {}
	}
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
	return 0, &engineFailure{command: name, summary: summary, state: state, killed: status.Signaled() || state.ExitCode() != 1}
}

// narrate is invoke for a command with -json, whose events become the usual text.
func (j *job) narrate(ctx context.Context, in invocation, narrator *engine.Narrator) (exitCode int, err error) {
	log, name := j.masker.Writer(j.spool), in.args[0]
	defer log.Close()
	narrator.Text, narrator.Masker = log, j.masker
	narrator.Colour = !strings.Contains(j.env["TF_CLI_ARGS"]+j.env["TF_CLI_ARGS_"+name], "-no-color")
	narrator.Diagnosed = func(d agentproto.Diagnostic) { j.diagnosed(name, d.Rewrite(j.masker.String)) }
	in.stdout = func(r io.Reader) { eachLine(r, maxEvent, narrator.Line) }
	exitCode, err = j.invoke(ctx, in)
	narrator.Close()
	if failure, ok := errors.AsType[*engineFailure](err); ok {
		failure.summary = cmp.Or(narrator.FirstError, failure.summary)
	}
	return exitCode, err
}

// masked returns a reader of output that masks it and passes it on, in whole
// lines so that two streams do not garble each other.
func (j *job) masked(dest io.Writer) func(io.Reader) {
	return func(r io.Reader) {
		out := j.masker.Writer(dest)
		defer out.Close()
		eachLine(r, maxLogLine, func(line []byte) {
			_, _ = out.Write(line) // a spool takes everything
		})
	}
}

// scanned is masked for the engine's text, whose diagnostics it keeps and shows to watch.
func (j *job) scanned(command string, dest io.Writer, watch func(agentproto.Diagnostic)) func(io.Reader) {
	return func(r io.Reader) {
		scanner := engine.Scanner{Found: func(d agentproto.Diagnostic) {
			j.diagnosed(command, d)
			watch(d)
		}}
		defer scanner.Close()
		j.masked(io.MultiWriter(&scanner, dest))(r)
	}
}

// diagnosed keeps a diagnostic that has been masked.
func (j *job) diagnosed(command string, d agentproto.Diagnostic) {
	j.diagnosing.Lock()
	defer j.diagnosing.Unlock()
	d.Command = command
	j.outcome.Diagnostics.Add(d)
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
