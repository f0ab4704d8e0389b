package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/headland-iac/headland/internal/agent/sandbox"
)

// Hook is a moment at which an administrator's program runs, if
// DATA-DIR/hooks/terraform-HOOK exists.
type Hook string

// The hooks, as tfc-agent names them.
const (
	PrePlan   Hook = "pre-plan"
	PostPlan  Hook = "post-plan"
	PreApply  Hook = "pre-apply"
	PostApply Hook = "post-apply"
)

const maxHookEnvironment = 1 << 20

// betweenHooks runs work after one hook and before another. The second runs
// even if the work failed or was canceled.
func (j *job) betweenHooks(ctx context.Context, before, after Hook, work func() error) error {
	err := j.hook(ctx, before)
	if err == nil {
		err = work()
	}
	afterErr := j.hook(j.orders.killed, after)
	if err == nil {
		return afterErr
	}
	if afterErr != nil && j.orders.killed.Err() == nil {
		j.say("Error: %v", afterErr)
	}
	return err
}

// hook runs in the sandbox, because it gets the run's variables and directory,
// and through those a run could make it do anything.
func (j *job) hook(ctx context.Context, hook Hook) error {
	program := filepath.Join(j.Home.hooks(), "terraform-"+string(hook))
	if _, err := os.Lstat(program); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	j.say("Running the %s hook...", hook)
	if err := errors.Join(j.workdir.Root.RemoveAll(hookEnvFile), j.workdir.Root.WriteFile(hookEnvFile, nil, 0o600)); err != nil {
		return err
	}
	limit := j.HookTimeouts[hook]
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the %s hook timed out after %s: raise TFC_AGENT_HOOK_TIMEOUT if it needs longer", hook, limit))
	defer cancel()
	policy := j.runner.policy
	policy.Read = append(slices.Clone(policy.Read), j.Home.hooks(), program)
	state, err := j.runner.run(ctx, command{
		Command: sandbox.Command{Path: program, Env: append(j.env.list(), "TFC_AGENT_ENV="+j.dir.join(hookEnvFile)), Dir: j.dir.join(j.workdir.Dir)},
		stdout:  j.masked(j.spool), hook: &policy,
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("the %s hook could not run; it must be an executable file: %w", hook, err)
	case !state.Success():
		return fmt.Errorf("the %s hook failed: %s", hook, state)
	}
	return j.readHookEnvironment(hook)
}

func (j *job) readHookEnvironment(hook Hook) error {
	// Not blocking, in case a pipe has taken the file's place.
	file, err := j.workdir.Root.OpenFile(hookEnvFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("reading what the %s hook wrote to TFC_AGENT_ENV: %w", hook, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxHookEnvironment+1))
	if err != nil {
		return err
	}
	entries, err := parseEnvironment(string(text))
	if err != nil {
		return fmt.Errorf("what the %s hook wrote to TFC_AGENT_ENV %w", hook, err)
	}
	j.env.set(entries...)
	j.pinEnvironment()
	j.masker.Add(likelySecrets(entries)...)
	return nil
}

func parseEnvironment(text string) ([]string, error) {
	if len(text) > maxHookEnvironment {
		return nil, errors.New("is larger than the limit of 1 MB")
	}
	var entries []string
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line = strings.TrimPrefix(strings.TrimLeft(strings.TrimSuffix(line, "\r"), " \t"), "export ")
		if line == "" || line[0] == '#' {
			continue
		}
		if key, _, ok := strings.Cut(line, "="); !ok || key == "" || strings.ContainsAny(key, " \t") || strings.ContainsRune(line, 0) {
			return nil, fmt.Errorf("is not KEY=value in line %d", i+1)
		}
		entries = append(entries, line)
	}
	return entries, nil
}
