package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	maxOutput    = 128 * size.MB
	maxComplaint = 16 * size.KB
)

// A setting is a line of Git's configuration. It is passed in the environment,
// which other users cannot read.
type setting struct{ key, value string }

var settings = []setting{
	{"core.hooksPath", os.DevNull},
	{"core.attributesFile", os.DevNull},
	{"gc.auto", "0"},
	{"maintenance.auto", "false"},
	{"fetch.unpackLimit", "1"}, // a pack arrives whole or not at all
	{"protocol.version", "2"},
	{"http.followRedirects", "false"},
	{"pack.threads", "2"},
	{"pack.windowMemory", "64m"},
	{"repack.writeBitmaps", "false"},
	{"gc.writeCommitGraph", "false"},
}

// A command is one run of Git.
type command struct {
	args     []string
	stdin    string
	settings []setting
	// detached means that the command needs no cache.
	detached bool
	// lock is inherited, so that a Git that outlives the server still holds it.
	lock *os.File
}

// A failure is a Git that ran and did not succeed.
type failure struct {
	verb      string
	status    int
	complaint string
}

func (f *failure) Error() string {
	return fmt.Sprintf("git %s ended with status %d: %s", f.verb, f.status, f.complaint)
}

// ErrTimeout matches the error of a Git that was stopped for taking too long, which it may not do again.
var ErrTimeout = errors.New("git did not finish in time")

type lateness struct{ error }

func (l lateness) Unwrap() []error { return []error{l.error, ErrTimeout} }

// saidNo reports whether Git gave the status by which it answers a question with no.
func saidNo(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.status == 1
}

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, command{args: args})
}

// run returns what Git printed, even if it failed.
func (r *Repo) run(ctx context.Context, c command) (string, error) {
	if err := r.store.CheckGit(ctx); err != nil {
		return "", err
	}
	p := r.prepare(ctx, c)
	defer p.stop(nil)
	output := &capped{limit: maxOutput, full: func() { p.stop(maxOutput.Exceeded("the repository's list of files or refs")) }}
	p.Stdin, p.Stdout = strings.NewReader(c.stdin), output
	err := p.explain(p.Run())
	return output.text.String(), err
}

// A process is a command that is ready to start. Its owner must call stop.
type process struct {
	*exec.Cmd
	ctx       context.Context
	stop      context.CancelCauseFunc
	complaint capped
}

func (r *Repo) prepare(ctx context.Context, c command) *process {
	timeout := r.store.limits.Timeout
	ctx, release := context.WithTimeoutCause(ctx, timeout, lateness{errs.New(errs.Invalid, "git %s did not finish within the limit of %s", c.args[0], timeout)})
	ctx, cancel := context.WithCancelCause(ctx)
	p := &process{Cmd: exec.CommandContext(ctx, "git", c.args...), ctx: ctx, complaint: capped{limit: maxComplaint}}
	p.stop = func(cause error) { cancel(cause); release() }

	gitDir := r.gitDir()
	if c.detached {
		gitDir = os.DevNull
	}
	p.Dir, p.Stderr = "/", &p.complaint
	p.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_DIR=" + gitDir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=http:git",
	}
	all := slices.Concat(settings, c.settings)
	p.Env = append(p.Env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(all)))
	for i, s := range all {
		p.Env = append(p.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	if c.lock != nil {
		p.ExtraFiles = []*os.File{c.lock}
	}
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
	p.WaitDelay = 5 * time.Second
	return p
}

// explain turns the result of waiting for the process into its cause.
func (p *process) explain(err error) error {
	if cause := context.Cause(p.ctx); cause != nil {
		return cause
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &failure{verb: p.Args[1], status: exit.ExitCode(), complaint: oneLine(p.complaint.text.String())}
	}
	return err
}

// capped keeps the start of what is written to it.
type capped struct {
	text  bytes.Buffer
	limit size.Bytes
	full  func()
}

func (c *capped) Write(p []byte) (int, error) {
	room := int(c.limit) - c.text.Len()
	c.text.Write(p[:min(room, len(p))])
	if len(p) > room && c.full != nil {
		c.full()
	}
	return len(p), nil
}

// oneLine makes a stranger's text fit for a message or a row.
func oneLine(text string) string {
	words := strings.FieldsFunc(errs.Scrub(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return fmt.Sprintf("%.500s", strings.Join(words, " "))
}

// CheckGit reports whether the server has a Git that can merge without a work
// tree. Every method that needs Git checks this itself.
func (s *Store) CheckGit(ctx context.Context) error {
	if s.gitFound.Load() {
		return nil
	}
	const need = "following a repository needs Git 2.38 or later on the server's PATH"
	cmd := exec.CommandContext(ctx, "git", "version")
	cmd.Env = []string{"LC_ALL=C"}
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return errs.New(errs.Invalid, "%s, and there is none", need)
	}
	if err != nil {
		return fmt.Errorf("asking Git for its version: %w", cmp.Or(ctx.Err(), err))
	}
	var major, minor int
	if _, err := fmt.Sscanf(string(output), "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return errs.New(errs.Invalid, "%s, which has %s", need, oneLine(string(output)))
	}
	s.gitFound.Store(true)
	return nil
}
