package tracker

import (
	"context"
	"errors"
	"time"

	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

// noteNews is the rollouts' listener.
func (s *Service) noteNews(ctx context.Context, tx *db.Tx, r *rollout.Rollout) error {
	switch {
	case r.RequestID != "":
		return s.owe(ctx, tx, r.RepositoryID, r.RequestID)
	case r.Kind != rollout.Apply || r.CommitID == "":
		return nil
	}
	landed, err := db.Select[string](ctx, tx, `SELECT id FROM merge_requests WHERE landed_in = $1`, r.ID)
	for _, subjectID := range append(landed, r.ID) {
		err = errs.First(err, s.owe(ctx, tx, r.RepositoryID, subjectID))
	}
	return err
}

// owe has a forge told how a request or a rollout stands. A repository's reports
// share one job, so a forge that hangs takes up one worker.
func (s *Service) owe(ctx context.Context, tx *db.Tx, repositoryID, subjectID string) error {
	err := tx.Exec(ctx, `INSERT INTO due_reports (subject_id, repository_id, revision) VALUES ($1, $2, 1)
		ON CONFLICT (subject_id) DO UPDATE SET revision = due_reports.revision + 1`, subjectID, repositoryID)
	if err != nil {
		return err
	}
	// Hastened, or one request that refuses its comment would delay the others'.
	return errs.First(s.reports.Enqueue(ctx, tx, repositoryID, struct{}{}), s.reports.Hasten(ctx, tx, repositoryID))
}

// reporter speaks to one repository's forge.
type reporter struct {
	*Service
	link         *vcs.Link
	organization *org.Organization
}

func (s *Service) report(ctx context.Context, job jobs.Job[struct{}]) error {
	if wait := s.quietFor(job.Lane); wait > 0 {
		return &forge.Throttled{Wait: wait}
	}
	link, err := s.VCS.Link(ctx, job.Lane)
	if errs.Is(err, errs.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	o, err := org.Load(ctx, s.DB, link.OrganizationID)
	if err == nil {
		err = reporter{s, link, o}.reportAll(ctx)
	}
	if throttled, ok := errors.AsType[*forge.Throttled](err); ok {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.quietUntil[link.ID] = time.Now().Add(throttled.Wait)
	}
	return err
}

func (s *Service) quietFor(repositoryID string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := time.Until(s.quietUntil[repositoryID])
	if wait <= 0 {
		delete(s.quietUntil, repositoryID)
	}
	return wait
}

func (p reporter) reportAll(ctx context.Context) error {
	type due struct {
		SubjectID string `db:"subject_id"`
		Revision  int    `db:"revision"`
	}
	all, trouble := db.Select[due](ctx, p.DB, `SELECT subject_id, revision FROM due_reports WHERE repository_id = $1 ORDER BY subject_id`, p.link.ID)
	for _, d := range all {
		err := p.reportOn(ctx, d.SubjectID)
		if err == nil || errors.Is(err, forge.ErrNotFound) || errs.Is(err, errs.NotFound) {
			err = p.DB.Write(ctx, func(tx *db.Tx) error {
				return tx.Exec(ctx, `DELETE FROM due_reports WHERE subject_id = $1 AND revision = $2`, d.SubjectID, d.Revision)
			})
		}
		if isThrottled(err) {
			return err
		}
		trouble = errs.First(trouble, err)
	}
	return trouble
}

func (p reporter) reportOn(ctx context.Context, subjectID string) error {
	switch {
	case p.link.Forge == nil:
		return nil
	case rollout.IsID(subjectID):
		return p.reportPush(ctx, subjectID)
	}
	r, err := db.Need[request](ctx, p.DB, "merge request", `SELECT * FROM merge_requests WHERE id = $1`, subjectID)
	if err != nil {
		return err
	}
	rollouts, err := p.rolloutsOf(ctx, r)
	if err != nil {
		return err
	}
	// The comment first, so that whoever sees a status pass finds its plan.
	if err = p.comment(ctx, r, rollouts); isThrottled(err) {
		return err
	}
	return errs.First(p.markRequest(ctx, r, rollouts), err)
}

func (p reporter) rolloutURL(rolloutID string) string {
	return p.siteURL + permalink.Rollout(p.link.Organization, rolloutID)
}

// stepURL is the page of a step's run, if it has one.
func (p reporter) stepURL(step *rollout.Step) string {
	if step.RunID == "" {
		return p.rolloutURL(step.RolloutID)
	}
	return p.siteURL + permalink.Run(p.link.Organization, step.Workspace, step.RunID)
}
