package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const autoDestroySource = "tfe-auto-destroy"

// AutoDestroy starts a destroy run in each workspace whose time has come by now.
// The run and the end of that time are one transaction, so however many servers
// sweep, it starts once.
func (s *Service) AutoDestroy(ctx context.Context, now time.Time) error {
	due, err := workspace.DueForDestruction(ctx, s.DB, db.At(now))
	for _, workspaceID := range due {
		failed := s.change(ctx, access.System(), workspaceID, func(c *change) error { return s.autoDestroy(ctx, c, db.At(now)) })
		if failed != nil && !errs.Is(failed, errs.NotFound) {
			err = errors.Join(err, fmt.Errorf("destroying workspace %s on schedule: %w", workspaceID, failed))
		}
	}
	return err
}

func (s *Service) autoDestroy(ctx context.Context, c *change, now db.Time) error {
	w := c.ws
	switch {
	case !w.DestroyArmed:
		return nil
	case w.DestroyAt() > now:
		w.DestroyNotBefore = w.DestroyAt()
		return w.Save(ctx, c.tx)
	case w.DestroyWhenIdle != "" && w.Locked():
		// Queued now, it would destroy whatever the holder is about to make.
		if outcome := fmt.Sprintf("Waiting, because the workspace is locked by %s.", w.Holder()); outcome != w.DestroyOutcome {
			return c.noteDestruction(ctx, outcome)
		}
		return nil
	}
	outcome, err := s.startDestruction(ctx, c)
	if err != nil {
		return err
	}
	w.Rearm(now)
	return c.noteDestruction(ctx, outcome)
}

// startDestruction returns what it did, or why it could not.
func (s *Service) startDestruction(ctx context.Context, c *change) (string, error) {
	if c.ws.ResourceCount == 0 && !c.ws.Locked() {
		return "Started no run, because the workspace manages no resources.", nil
	}
	request := Request{Message: "Destroying at the time that was set", Source: autoDestroySource, Destroy: true, AutoApply: new(true)}
	if c.ws.DestroyWhenIdle != "" {
		request.Message = fmt.Sprintf("Destroying after %s without a change of state", c.ws.DestroyWhenIdle)
	}
	version, err := c.configurationFor(ctx, "")
	if err = errs.First(request.check(c.ws), err); errs.Is(err, errs.Invalid) {
		return fmt.Sprintf("Could not start a destroy run: %v.", err), nil
	} else if err != nil {
		return "", err
	}
	runID := id.New("run")
	return fmt.Sprintf("Started %s.", runID), s.insert(ctx, c, runID, version, request)
}

// RecallDestruction is a workspace.Recaller.
func (s *Service) RecallDestruction(ctx context.Context, tx *db.Tx, caller *access.Caller, w *workspace.Workspace, why string) error {
	open, err := db.Select[*Run](ctx, tx, selectRuns+` WHERE r.workspace_id = $1 AND r.finished_at = 0 AND r.source = $2 ORDER BY r.created_at`, w.ID, autoDestroySource)
	if len(open) == 0 {
		return err
	}
	return s.begin(tx, w, caller).do(ctx, func(c *change) error {
		var outcomes []string
		for _, r := range open {
			if !r.Status.Allows(recall) {
				outcomes = append(outcomes, fmt.Sprintf("Left %s to go on, since it was already applying when %s.", r.ID, why))
				continue
			}
			if err := c.end(ctx, r, recall, fmt.Sprintf("Discarded, because %s.", why)); err != nil {
				return err
			}
			outcomes = append(outcomes, fmt.Sprintf("Discarded %s, because %s.", r.ID, why))
		}
		return c.noteDestruction(ctx, strings.Join(outcomes, " "))
	})
}

func (c *change) noteDestruction(ctx context.Context, outcome string) error {
	c.ws.DestroyOutcome = outcome
	return errs.First(c.ws.Save(ctx, c.tx), c.ws.Record(ctx, c.tx, c.caller, "workspace.auto-destroy", c.ws.ID, outcome))
}
