package drift

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const (
	// keptResults is the length of a workspace's history.
	keptResults = 60
	// keptRuns is how many of those keep their plans, each of which holds the whole state.
	keptRuns = 2
	// readPatience is how long a plan that cannot be read is tried again.
	readPatience = time.Minute
)

// ended is a check whose run is over.
type ended struct {
	ResultID    string     `db:"id"`
	WorkspaceID string     `db:"workspace_id"`
	RunID       string     `db:"run_id"`
	Status      run.Status `db:"status"`
	Reason      string     `db:"status_reason"`
	At          db.Time    `db:"finished_at"`
}

// Settle records the results of the checks whose runs are over.
func (s *Service) Settle(ctx context.Context, now time.Time) error {
	over, err := db.Select[ended](ctx, s.DB, `SELECT a.id, a.workspace_id, a.run_id, r.status, r.status_reason, r.finished_at
		FROM assessments a JOIN runs r ON r.id = a.run_id WHERE a.finished_at = 0 AND r.finished_at > 0 ORDER BY r.finished_at`)
	for _, e := range over {
		if failed := s.settle(ctx, e, db.At(now)); failed != nil && !errs.Is(failed, errs.NotFound) {
			err = errors.Join(err, fmt.Errorf("recording %s: %w", e.ResultID, failed))
		}
	}
	return err
}

func (s *Service) settle(ctx context.Context, e ended, now db.Time) error {
	var found *findings
	var unread error
	if e.Status == run.PlannedAndFinished {
		if found, unread = s.examine(ctx, e.RunID); unread != nil && now < e.At.Add(readPatience) {
			return unread
		} else if unread != nil {
			e.Status, e.Reason = run.Errored, "Its plan could not be read. The server's log has the cause."
		}
	}
	return errors.Join(unread, s.DB.Write(ctx, func(tx *db.Tx) error {
		w, err := workspace.Acquire(ctx, tx, e.WorkspaceID)
		if err != nil {
			return err
		}
		r, err := load(ctx, tx, e.ResultID)
		if err != nil || r.Status != Pending {
			return err
		}
		r.FinishedAt = tx.Now
		tx.Announce(events.Topic(r.ID))
		switch unsettled, err := run.Unsettled(ctx, tx, w); {
		case err != nil:
			return err
		case e.Status == run.Canceled, e.Status == run.Discarded:
			return cancel(ctx, tx, r, e.Reason)
		case r.Outdated:
			return cancel(ctx, tx, r, "The workspace had a run or a new state meanwhile, which could pass for drift.")
		case unsettled != "":
			return cancel(ctx, tx, r, fmt.Sprintf("What it saw may be half done, because %s.", unsettled))
		}
		r.Reason = e.Reason
		return s.record(ctx, tx, w, r, found)
	}))
}

// cancel ends a check that does not count, and sees that another follows soon.
func cancel(ctx context.Context, tx *db.Tx, r *Result, reason string) error {
	r.Status, r.Reason = Canceled, reason
	return errs.First(
		results.Update(ctx, tx, r), prune(ctx, tx, r.WorkspaceID),
		tx.Exec(ctx, `UPDATE assessment_turns SET due_at = $2 WHERE workspace_id = $1 AND due_at > $2`, r.WorkspaceID, tx.Now.Add(secondTry)),
	)
}

// record makes a result the current one. found is nil if its plan failed.
func (s *Service) record(ctx context.Context, tx *db.Tx, w *workspace.Workspace, r *Result, found *findings) error {
	prior, err := findCurrent(ctx, tx, w.ID)
	if err != nil {
		return err
	}
	if prior == nil {
		prior = &Result{}
	}
	if undone, err := run.ReconciledSince(ctx, tx, w.ID, prior.CreatedAt); err != nil {
		return err
	} else if undone {
		prior.DriftDigest = "" // so the same drift is news if it has come back
	}
	r.Status, r.Current, r.Troubled, r.DriftDigest, r.ChecksDigest = Errored, true, true, prior.DriftDigest, prior.ChecksDigest
	if found != nil {
		r.Status, r.Counts.V, r.DriftDigest, r.ChecksDigest, r.Details = Finished, found.counts, found.driftDigest, found.checksDigest, &found.Details
		r.Troubled = r.Drifted() || found.counts.Failing() > 0
		sealed, err := seal.Value(s.Keys, r.ID, r.Details)
		if err != nil {
			return err
		}
		if err := tx.Exec(ctx, `INSERT INTO assessment_details (assessment_id, sealed_details) VALUES ($1, $2)`, r.ID, sealed); err != nil {
			return err
		}
	}
	return errs.First(
		tx.Exec(ctx, `UPDATE assessments SET is_current = FALSE WHERE id = $1`, prior.ID),
		results.Update(ctx, tx, r), s.announce(ctx, tx, w, r, prior), prune(ctx, tx, w.ID),
	)
}

// announce tells of each kind of trouble that is new, or not what it was.
func (s *Service) announce(ctx context.Context, tx *db.Tx, w *workspace.Workspace, r, prior *Result) (err error) {
	tell := func(trigger notify.Trigger, title string, lines []string) {
		news := notify.Assessment{Text: strings.Join(append([]string{r.Summary() + ":"}, lines...), "\n"), New: r.announced()}
		if prior.ID != "" {
			news.Prior = new(prior.announced())
		}
		err = errs.First(err, s.Notifications.AnnounceAssessment(ctx, tx, w, trigger, title, news))
	}
	if r.Status == Errored && prior.Status != Errored {
		tell(notify.AssessmentFailed, "Assessment Failed", []string{r.Reason})
	}
	if r.DriftDigest != "" && r.DriftDigest != prior.DriftDigest {
		tell(notify.Drifted, "Drift Detected", r.Details.driftedAddresses())
	}
	if r.ChecksDigest != "" && r.ChecksDigest != prior.ChecksDigest {
		tell(notify.CheckFailed, "Check Failed", r.Details.failingAddresses())
	}
	return err
}

func (r *Result) announced() notify.AssessmentResult {
	c := r.Counts.V
	return notify.AssessmentResult{
		ID: r.ID, Succeeded: r.Status == Finished, Drifted: r.Drifted(), AllChecksSucceeded: r.AllChecksSucceeded(), CreatedAt: r.CreatedAt,
		ResourcesDrifted: c.Drifted, ResourcesUndrifted: c.Undrifted,
		ChecksPassed: c.ChecksPassed, ChecksFailed: c.ChecksFailed, ChecksErrored: c.ChecksErrored, ChecksUnknown: c.ChecksUnknown,
	}
}

// AllChecksSucceeded reports whether the plan ended with no check failing.
func (r *Result) AllChecksSucceeded() bool { return r.Status == Finished && r.Counts.V.Failing() == 0 }

// prune bounds what a workspace keeps of its checks. The current one is always kept whole.
func prune(ctx context.Context, tx *db.Tx, workspaceID string) error {
	const past = ` WHERE workspace_id = $1 AND finished_at > 0 AND NOT is_current AND id NOT IN
		(SELECT id FROM assessments WHERE workspace_id = $1 ORDER BY created_at DESC LIMIT $2)`
	runIDs, err := db.Select[string](ctx, tx, `SELECT run_id FROM assessments`+past+` AND run_id <> ''`, workspaceID, keptRuns)
	for _, runID := range runIDs {
		err = errs.First(err, run.ForgetAssessment(ctx, tx, runID))
	}
	return errs.First(err,
		tx.Exec(ctx, `UPDATE assessments SET run_id = ''`+past+` AND run_id <> ''`, workspaceID, keptRuns),
		tx.Exec(ctx, `DELETE FROM assessments`+past, workspaceID, keptResults),
	)
}
