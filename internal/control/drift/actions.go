package drift

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Check starts a check now, whether or not the workspace has them on a schedule.
// If one is under way, it returns that.
func (s *Service) Check(ctx context.Context, caller *access.Caller, workspaceID string) (*Result, error) {
	return db.Change(ctx, s.DB, func(tx *db.Tx) (*Result, error) {
		w, err := workspace.Edit(ctx, tx, caller, workspaceID, access.QueuePlan)
		if err != nil {
			return nil, err
		}
		r, err := s.start(ctx, tx, w)
		if err != nil {
			return nil, err
		}
		return r, w.Record(ctx, tx, caller, "assessment.create", r.ID, "")
	})
}

// start refuses with Conflict for now, and with Invalid until someone does something.
// Either comes before it has written anything.
func (s *Service) start(ctx context.Context, tx *db.Tx, w *workspace.Workspace) (*Result, error) {
	if pending, err := findPending(ctx, tx, w.ID); pending != nil || err != nil {
		return pending, err
	}
	if why, err := run.Unsettled(ctx, tx, w); why != "" || err != nil {
		return nil, errs.First(err, errs.New(errs.Conflict, "%s, so a check could take that work for drift: try again once it is unlocked", why))
	}
	runID, err := s.Runs.StartAssessment(ctx, tx, w)
	if err != nil {
		return nil, err
	}
	r := newResult(tx, w, runID)
	if err := results.Insert(ctx, tx, r); err != nil {
		return nil, err
	}
	return load(ctx, tx, r.ID)
}

func newResult(tx *db.Tx, w *workspace.Workspace, runID string) *Result {
	return &Result{ID: id.New("asmtres"), WorkspaceID: w.ID, RunID: runID, StateID: w.CurrentStateID, Status: Pending, CreatedAt: tx.Now}
}

// Remedy is a way to be rid of drift.
type Remedy string

// The remedies.
const (
	Revert Remedy = "revert" // the infrastructure is made to match the configuration
	Accept Remedy = "accept" // the state is made to match the infrastructure
)

// Remediable reports whether the result shows drift that may still be there.
func (r *Result) Remediable() bool { return r.Current && r.Drifted() && !r.Outdated }

// Resolve starts the run that remedies a result's drift. source is the run's.
func (s *Service) Resolve(ctx context.Context, caller *access.Caller, resultID string, remedy Remedy, source string) (*run.Run, error) {
	seen, err := s.authorize(ctx, caller, resultID)
	if err != nil {
		return nil, err
	}
	runID, err := db.Change(ctx, s.DB, func(tx *db.Tx) (string, error) {
		w, err := workspace.Edit(ctx, tx, caller, seen.WorkspaceID, access.QueuePlan)
		if err != nil {
			return "", err
		}
		r, err := load(ctx, tx, resultID)
		switch {
		case err != nil:
			return "", err
		case !r.Drifted():
			return "", errs.New(errs.Conflict, "there is nothing to %s, since %s shows no drift", remedy, r.ID)
		case !r.Remediable():
			return "", errs.New(errs.Conflict, "%s is out of date, since workspace %s has had a run, a new state or a later check: check it again", r.ID, w.Slug())
		}
		request := run.Request{Message: "Reverting drift", Source: source}
		if remedy == Accept {
			request.Message, request.RefreshOnly = "Accepting drift into the state", true
		}
		runID, err := s.Runs.Repeat(ctx, tx, caller, w, request)
		if err != nil {
			return "", err
		}
		return runID, w.Record(ctx, tx, caller, "assessment."+string(remedy), r.ID, runID)
	})
	if err != nil {
		return nil, err
	}
	return s.Runs.Get(ctx, caller, runID)
}
