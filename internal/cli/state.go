package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/durable"
)

type stateCommands struct {
	List     stateList     `cmd:"" help:"List the versions of a workspace's state, newest first."`
	Pull     statePull     `cmd:"" help:"Download a state file."`
	Diff     stateDiff     `cmd:"" help:"Show what changed between two versions, with secrets hidden."`
	Rollback stateRollback `cmd:"" help:"Make a copy of an earlier version the current state."`
}

type stateList struct {
	Limit uint16 `short:"n" placeholder:"N" help:"Only the newest N."`
	inWorkspace
}

func (c *stateList) Run(ctx context.Context) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	versions, err := server.StateVersions(ctx, w.ID, int(c.Limit))
	if err != nil {
		return err
	}
	type listed struct {
		client.StateVersion
		Current bool `json:"current"`
	}
	result, authors := make([]listed, len(versions)), map[string]string{}
	table := console.Table{{"SERIAL", "VERSION", "STATUS", "BYTES", "CREATED", "BY"}}
	for i, v := range versions {
		author := cmp.Or(v.RunID, v.CreatedByID)
		if authors[author] == "" {
			authors[author] = nameOf(ctx, server, author)
		}
		result[i] = listed{v, v.ID == w.StateID}
		status := cmp.Or(when(result[i].Current, "current"), when(v.Status != "finalized", v.Status))
		table.Add(fmt.Sprint(v.Serial), v.ID, status, fmt.Sprint(v.Size), console.Time(v.CreatedAt), authors[author])
	}
	return printResult(c.output, result, table.Or(fmt.Sprintf("%s has no state yet.", w.Slug())))
}

// findVersion takes an identifier, a serial, or "current", which is also the default.
func findVersion(ctx context.Context, server *client.Client, w client.Workspace, name string) (v client.StateVersion, err error) {
	if name == "" || name == "current" {
		name = w.StateID
	}
	if name == "" {
		return v, fmt.Errorf("%s has no state yet", w.Slug())
	}
	missing := fmt.Errorf("%s has no state version %q: give a serial or an identifier from `headland state list`", w.Slug(), name)
	serial, notSerial := strconv.ParseInt(name, 10, 64)
	if notSerial != nil {
		if v, err = server.StateVersion(ctx, name); client.Refused(err, http.StatusNotFound) || err == nil && v.WorkspaceID != w.ID {
			return v, missing
		}
		return v, err
	}
	versions, err := server.StateVersions(ctx, w.ID, 0)
	if versions = slices.DeleteFunc(versions, func(v client.StateVersion) bool { return v.Serial != serial }); len(versions) == 0 {
		return v, cmp.Or(err, missing)
	}
	if len(versions) > 1 {
		var ids []string
		for _, v := range versions {
			ids = append(ids, fmt.Sprintf("%s (%s)", v.ID, console.Time(v.CreatedAt)))
		}
		return v, fmt.Errorf("%d versions have the serial %d: name one of %s", len(versions), serial, strings.Join(ids, ", "))
	}
	return versions[0], nil
}

type statePull struct {
	Version string `arg:"" optional:"" help:"A serial or an identifier. Default: the current version."`
	Output  string `short:"o" type:"path" placeholder:"FILE" help:"Write a file that only you can read, in place of standard output."`
	consent
	inWorkspace
}

func (c *statePull) Run(ctx context.Context) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	v, err := findVersion(ctx, server, w, c.Version)
	if err != nil {
		return err
	}
	download := func(to io.Writer) error { return server.DownloadState(ctx, v.ID, to) }
	if c.Output == "" || c.Output == "-" {
		if console.IsTerminal(os.Stdout) {
			return download(&console.Filter{W: os.Stdout})
		}
		return download(os.Stdout)
	}
	if existing, err := os.Lstat(c.Output); err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, and would be replaced: redirect standard output to it", c.Output)
	} else if err == nil {
		if err := c.confirm("Replace %s?", c.Output); err != nil {
			return err
		}
	}
	if err := durable.Write(c.Output, 0o600, download); err != nil {
		return err
	}
	return printResult(c.output, v, fmt.Sprintf("Wrote serial %d of %s to %s.", v.Serial, w.Slug(), c.Output))
}

type stateRollback struct {
	Version string `arg:"" help:"A serial or an identifier."`
	consent
	inWorkspace
}

func (c *stateRollback) Run(ctx context.Context) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	old, err := findVersion(ctx, server, w, c.Version)
	if err != nil {
		return err
	}
	if old.ID == w.StateID {
		return fmt.Errorf("serial %d is the current state of %s already", old.Serial, w.Slug())
	}
	if err := c.confirm("Roll the state of %s back to serial %d, of %s?\n  No infrastructure changes, and what was created since will no longer be tracked.\n  `headland state diff current %s` shows the difference.",
		w.Slug(), old.Serial, console.Time(old.CreatedAt), c.Version); err != nil {
		return err
	}
	restored, err := rollBackUnderLock(ctx, server, w, old)
	if err != nil {
		return err
	}
	return printResult(c.output, restored, fmt.Sprintf("The state of %s is now serial %d, a copy of serial %d.", w.Slug(), restored.Serial, old.Serial))
}

func rollBackUnderLock(ctx context.Context, server *client.Client, w client.Workspace, old client.StateVersion) (restored client.StateVersion, err error) {
	// A first signal, a closed terminal or a closed pipe must not leave the lock behind.
	interrupted, abandoned := stopSignals()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	defer context.AfterFunc(interrupted, func() { note("Finishing, so as to unlock the workspace. Interrupt again to leave it locked.") })()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(abandoned, cancel)()

	// Even the caller's own lock is refused: it may be that of an apply on their machine.
	locked, err := server.Lock(ctx, w.ID, fmt.Sprintf("Rolling back to serial %d", old.Serial))
	if client.Refused(err, http.StatusConflict) {
		return restored, fmt.Errorf("%w: try again once that is over, or after `headland workspace unlock %s`", err, w.Slug())
	} else if err != nil {
		return restored, fmt.Errorf("locking %s: %w", w.Slug(), err)
	}
	if locked.StateID == w.StateID {
		restored, err = server.RollBack(ctx, w.ID, old.ID)
	} else {
		err = errors.New("a new state was written meanwhile, so nothing was rolled back: look at `headland state list` again")
	}
	if _, stuck := server.Patient().Unlock(ctx, w.ID, false); stuck != nil && !client.Refused(stuck, http.StatusConflict) {
		err = errors.Join(err, fmt.Errorf("%sthe workspace is still locked (%w): run `headland workspace unlock %s`", when(err == nil, "the state was rolled back, but "), stuck, w.Slug()))
	}
	return restored, err
}
