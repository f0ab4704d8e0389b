package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const commitSource = "tfe-configuration-version"

// Conductor orders the runs of a rollout.
type Conductor interface {
	// Moved is told, in the transaction that causes it, that one of its runs has news.
	Moved(ctx context.Context, tx *db.Tx, r *Run) error
	// Orders reports whether a rollout starts a workspace's run itself, so that no trigger need.
	Orders(ctx context.Context, r db.Reader, rolloutID, workspaceID string) (bool, error)
}

// Conduct sets the conductor, before any run is made.
func (s *Service) Conduct(conductor Conductor) { s.conductor = conductor }

// Part is a run's place in a rollout. Its zero value is that of any other run.
type Part struct {
	RolloutID string `db:"rollout_id"`
	// RequestID is the merge request whose hold on the workspace lets the run pass.
	RequestID string `db:"request_id"`
	// ReviewedRunID is the plan that a merge request showed, if one did.
	ReviewedRunID string     `db:"reviewed_run_id"`
	Comparison    Comparison `db:"comparison"`
}

// Cue describes a run that a rollout starts.
type Cue struct {
	Part
	Message   string
	AutoApply bool
	// Triggered means that the run follows an apply, and brings no commit.
	Triggered bool
	// Withheld says why the run waits for a person against its workspace's settings.
	Withheld string
}

// StartPart starts a run in a workspace that tx has acquired, with no check of permission.
func (s *Service) StartPart(ctx context.Context, tx *db.Tx, caller *access.Caller, w *workspace.Workspace, version *configuration.Version, cue Cue) (string, error) {
	runID, request := id.New("run"), Request{Message: cue.Message, Source: commitSource, AutoApply: &cue.AutoApply, part: cue.Part}
	if cue.Triggered {
		request.Source = triggerSource
	}
	return runID, s.begin(tx, w, caller).do(ctx, func(c *change) error {
		if err := s.insert(ctx, c, runID, version, request); err != nil || cue.Withheld == "" {
			return err
		}
		return c.remember(ctx, &Run{ID: runID}, "withheld", cue.Withheld)
	})
}

// Supersede ends a run, unless it has begun to apply.
func (s *Service) Supersede(ctx context.Context, tx *db.Tx, workspaceID, runID, why string) error {
	return s.changeIn(ctx, tx, access.System(), workspaceID, func(c *change) error {
		r, err := load(ctx, tx, runID)
		if err != nil || !r.Status.Allows(recall) {
			return err
		}
		return c.end(ctx, r, recall, why)
	})
}

// ConfirmFor is Confirm for someone whose right to it was checked elsewhere.
func (s *Service) ConfirmFor(ctx context.Context, tx *db.Tx, caller *access.Caller, workspaceID, runID, comment string) error {
	return s.changeIn(ctx, tx, caller, workspaceID, func(c *change) error {
		r, err := load(ctx, tx, runID)
		if err != nil {
			return err
		}
		return errs.First(c.confirm(ctx, r, comment), c.ws.Record(ctx, tx, caller, "run.confirm", r.ID, comment))
	})
}

// Hold keeps a workspace that tx has acquired for the runs of one merge request.
func (s *Service) Hold(ctx context.Context, tx *db.Tx, caller *access.Caller, w *workspace.Workspace, requestID, name string) error {
	if string(w.HeldByRequest) == requestID {
		return nil
	}
	w.HeldByRequest, w.HeldByName = db.Ref(requestID), name
	return errs.First(w.Save(ctx, tx), w.Record(ctx, tx, caller, "workspace.hold", w.ID, name))
}

// Release undoes Hold, and lets the runs that waited go on. They could undo what
// the request applied, so all but those of its merge's rollout then need a person.
func (s *Service) Release(ctx context.Context, tx *db.Tx, caller *access.Caller, w *workspace.Workspace, mergeRolloutID string) error {
	return s.begin(tx, w, caller).do(ctx, func(c *change) error {
		waiting, err := db.Select[*Run](ctx, tx, selectRuns+` WHERE r.workspace_id = $1 AND r.status = $2 AND r.auto_apply`, w.ID, Pending)
		for _, r := range waiting {
			if r.RolloutID == "" || r.RolloutID != mergeRolloutID {
				why := fmt.Sprintf("Not applied automatically, because it waited for %s, and could undo that.", w.HeldByName)
				err = errs.First(err, c.leaveUnapplied(ctx, r, why), runs.Update(ctx, tx, r))
			}
		}
		name := w.HeldByName
		w.HeldByRequest, w.HeldByName = "", ""
		return errs.First(err, w.Save(ctx, tx), w.Record(ctx, tx, caller, "workspace.release", w.ID, name))
	})
}

// barred reports whether another's merge request holds the run's workspace.
func (r *Run) barred(holder db.Ref) bool { return holder != "" && string(holder) != r.RequestID }

// Outdated names what has changed in a workspace since a plan was made, if anything has.
func (s *Service) Outdated(ctx context.Context, tx *db.Tx, w *workspace.Workspace, runID string) (string, error) {
	r, err := load(ctx, tx, runID)
	switch {
	case err != nil:
		return "", err
	case r.BaseStateID != w.CurrentStateID:
		return "state", nil
	case r.Engine != w.Engine || r.WorkingDirectory != w.WorkingDirectory || r.PluginDirectory != w.PluginDirectory:
		return "settings", nil
	}
	then, err := keptVariables[variable.Definition](ctx, s, tx, r.ID, "workspace")
	if err != nil {
		return "", err
	}
	now, err := s.Variables.Snapshot(ctx, tx, w)
	if err != nil || slices.Equal(then, now) {
		return "", err
	}
	return "variables", nil
}

// tellConductor passes on the news of a run that is part of a rollout.
func (c *change) tellConductor(ctx context.Context, r *Run) error {
	if r.RolloutID == "" {
		return nil
	}
	return c.conductor.Moved(ctx, c.tx, r)
}
