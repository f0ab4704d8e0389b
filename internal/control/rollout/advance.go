package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

// Moved is part of run.Conductor. The rest of the rollout moves in a job of its
// own, so that nothing about it can fail the transaction that records a run's outcome.
func (s *Service) Moved(ctx context.Context, tx *db.Tx, r *run.Run) error {
	tx.Announce((&Rollout{ID: r.RolloutID}).topic())
	if !r.Status.Final() && r.Status != run.AwaitingOverride && r.Status != run.Planned && r.Status != run.Applying {
		return nil
	}
	return s.advances.Enqueue(ctx, tx, r.RolloutID, r.RolloutID)
}

// Orders is part of run.Conductor. A step that has had its turn is left to the trigger.
func (s *Service) Orders(ctx context.Context, r db.Reader, rolloutID, workspaceID string) (bool, error) {
	found, err := db.Find[string](ctx, r, `SELECT id FROM rollout_steps WHERE rollout_id = $1 AND workspace_id = $2 AND run_id = '' AND skipped = ''`, rolloutID, workspaceID)
	return found != nil, err
}

func (s *Service) advance(ctx context.Context, job jobs.Job[string]) error {
	r, err := Load(ctx, s.db, job.Payload)
	if errs.Is(err, errs.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var trouble error // with one plan, which is no reason to hold up the others
	for _, step := range r.Steps {
		if step.RunStatus == run.Planned && step.Comparison == run.ToCompare {
			trouble = errs.First(trouble, s.runs.Compare(ctx, step.RunID))
		}
	}
	return errs.First(trouble, s.db.Write(ctx, func(tx *db.Tx) error {
		if err := org.HoldDefaults(ctx, tx, r.OrganizationID); err != nil {
			return err
		}
		_, err := s.proceed(ctx, tx, r.ID)
		return err
	}))
}

// proceed starts the steps whose turn has come, and brings the rollout's status up to date.
func (s *Service) proceed(ctx context.Context, tx *db.Tx, rolloutID string) (*Rollout, error) {
	r, err := Load(ctx, tx, rolloutID)
	if err != nil {
		return nil, err
	}
	earlier, name := make(map[string]*Step, len(r.Steps)), func(s *Step) string { return s.Workspace }
	outrunning := sync.OnceValues(func() ([]string, error) { return r.outrunning(ctx, tx) })
	for _, step := range r.Steps {
		sources := step.sourcesAmong(earlier)
		step.resolve(sources, name) // again, since a source may just have been skipped
		earlier[step.WorkspaceID] = step
		if step.State != Waiting || slices.ContainsFunc(sources, func(source *Step) bool { return source.State.Open() }) {
			continue
		}
		ahead, err := outrunning()
		if slices.Contains(ahead, step.WorkspaceID) {
			step.Caution = cmp.Or(step.Caution, Outrunning)
		}
		if err := errs.First(err, s.start(ctx, tx, r, step), steps.Update(ctx, tx, step)); err != nil {
			return nil, err
		}
		step.resolve(sources, name)
	}
	if status := r.standing(); status != r.Status {
		r.Status, r.FinishedAt = status, cmp.Or(r.FinishedAt, tx.Now)
		if status == Running {
			r.FinishedAt = 0
		}
		if err := rollouts.Update(ctx, tx, r); err != nil {
			return nil, err
		}
	}
	tx.Announce(r.topic())
	return r, s.listener(ctx, tx, r)
}

// Outrunning is the one caution that is decided anew at each step's turn.
const Outrunning = "Not applied automatically, because a workspace before this one has an earlier rollout yet to finish."

// outrunning returns the workspaces in which the rollout would get ahead of a
// source's part in an earlier one, which it could not take over. Someone who asks for
// an apply, by an order or a comment, has decided that for themselves.
func (r *Rollout) outrunning(ctx context.Context, tx *db.Tx) ([]string, error) {
	if r.Kind == Plan || r.AutoApply || r.BeforeMerge() {
		return nil, nil
	}
	open, err := unfinished(ctx, tx, r.RepositoryID, "")
	owed := owedBy(slices.DeleteFunc(open, func(other *Rollout) bool { return other.ID == r.ID || other.CreatedAt > r.CreatedAt }))
	if len(owed) == 0 {
		return nil, err
	}
	graph, err := LoadGraph(ctx, tx, r.RepositoryID)
	return graph.Downstream(slices.Collect(maps.Keys(owed))...), err
}

// start gives a step its run, or the reason why it has none.
func (s *Service) start(ctx context.Context, tx *db.Tx, r *Rollout, step *Step) error {
	if step.Triggered && !step.fired {
		step.SkippedFor = "Neither its files nor what it depends on changed."
		return nil
	}
	w, err := workspace.Acquire(ctx, tx, step.WorkspaceID)
	if err != nil {
		return err
	}
	version, err := r.configurationOf(ctx, tx, step)
	switch {
	case err != nil:
		return err
	case version == nil || w.Mode == workspace.Local:
		step.SkippedFor = "The workspace has no configuration, or runs locally."
	case string(w.RepositoryID) != r.RepositoryID:
		step.SkippedFor = "The workspace no longer follows the repository."
	case step.Triggered && r.BeforeMerge() && string(w.HeldByRequest) == r.RequestID:
		step.SkippedFor = "The request holds the workspace, whose own files could undo what it applied."
	case version.Status != configuration.Uploaded:
		step.Problem = "Its configuration version is " + string(version.Status) + "."
	default:
		if r.Kind == Apply && !r.BeforeMerge() {
			if err := configuration.Accept(ctx, tx, version.ID); err != nil {
				return err
			}
		}
		step.RunID, err = s.runs.StartPart(ctx, tx, &access.Caller{ID: r.CreatedByID, Name: r.CreatedByName}, w, version, r.cue(step, w, version))
	}
	return err
}

func (r *Rollout) configurationOf(ctx context.Context, tx *db.Tx, step *Step) (*configuration.Version, error) {
	if step.Triggered {
		return configuration.Current(ctx, tx, step.WorkspaceID)
	}
	return configuration.Load(ctx, tx, step.ConfigurationID)
}

// cue decides who confirms a step's plan, by the settings as they are at its turn.
func (r *Rollout) cue(step *Step, w *workspace.Workspace, version *configuration.Version) run.Cue {
	cue := run.Cue{Part: run.Part{RolloutID: r.ID, ReviewedRunID: step.ReviewedRunID}, Triggered: step.Triggered, Withheld: step.Caution}
	cue.Message = cmp.Or(version.Ingress.V.RequestTitle, version.Ingress.V.Message, "Commit "+version.CommitID)
	if r.BeforeMerge() && !step.Triggered {
		cue.RequestID = r.RequestID
	}
	if step.Triggered {
		cue.Message = "Triggered in rollout " + r.ID
	}
	switch {
	case r.Kind == Plan, step.Caution != "":
	case step.Triggered:
		cue.AutoApply = w.AutoApplyTriggered
	case r.AutoApply, w.AutoApply && !r.BeforeMerge():
		cue.AutoApply = true
	case r.BeforeMerge(), w.ApplyAsReviewed:
		cue.Comparison = run.ToCompare
	}
	return cue
}

// Resume runs again the steps that failed or were discarded. What they halted follows.
func (s *Service) Resume(ctx context.Context, caller *access.Caller, rolloutID string) (View, error) {
	seen, err := s.Get(ctx, caller, rolloutID)
	if err != nil {
		return View{}, err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := org.HoldDefaults(ctx, tx, seen.OrganizationID); err != nil {
			return err
		}
		r, err := Load(ctx, tx, rolloutID)
		if err != nil {
			return err
		}
		if err := r.checkResume(caller); err != nil {
			return err
		}
		for _, step := range r.Steps {
			if step.retries() {
				step.RunID = ""
				err = errs.First(err, steps.Update(ctx, tx, step))
			}
		}
		if err == nil {
			_, err = s.proceed(ctx, tx, r.ID)
		}
		return errs.First(err, r.record(ctx, tx, caller, "rollout.resume"))
	})
	if err != nil {
		return View{}, err
	}
	return s.Get(ctx, caller, rolloutID)
}

func (s *Step) retries() bool {
	return s.RunID != "" && s.SupersededBy == "" && (s.State == Failed || s.State == Discarded)
}

func (r *Rollout) checkResume(caller *access.Caller) error {
	found := false
	for _, step := range r.Steps {
		// One that waits for nothing has lost its source's workspace.
		restarts := step.retries() || step.State == Waiting && step.Reason == ""
		if found = found || restarts; !restarts && (step.State != Blocked || step.Triggered) {
			continue
		}
		if !caller.Can(access.ReadRuns, step.scope(r)) {
			return errs.New(errs.Forbidden, "rollout %s has yet to run in a workspace that you cannot see", r.ID)
		}
		if err := caller.Check(r.Kind.Permission(), step.scope(r)); err != nil {
			return err
		}
	}
	switch {
	case found:
		return nil
	case r.Status == Halted:
		return errs.New(errs.Conflict, "rollout %s has no run to try again: push a commit that mends it, or start a new rollout", r.ID)
	default:
		return errs.New(errs.Conflict, "rollout %s has nothing to resume: its status is %s", r.ID, r.Status)
	}
}
