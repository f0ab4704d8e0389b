package vcs

import (
	"context"
	"errors"

	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

// OnSync sets what a sync does, before the queue runs. One sync of a repository
// runs at a time. If it fails it is retried, and its error is the repository's Trouble.
func (s *Service) OnSync(work func(context.Context, *Link) error) { s.onSync = work }

// Wake has a sync begin after tx has committed. One that waits to retry goes at
// once, unless the forge has asked to be left alone.
func (s *Service) Wake(ctx context.Context, tx *db.Tx, repositoryID string) error {
	throttledUntil, err := db.Find[db.Time](ctx, tx, `SELECT throttled_until FROM repositories WHERE id = $1`, repositoryID)
	if throttledUntil == nil {
		return err
	}
	kinds, err := s.syncsOf(ctx, tx, repositoryID)
	for _, kind := range kinds {
		if err = errs.First(err, kind.Enqueue(ctx, tx, repositoryID, struct{}{})); err == nil && *throttledUntil <= tx.Now {
			err = kind.Hasten(ctx, tx, repositoryID)
		}
	}
	return err
}

func (s *Service) poll(ctx context.Context) error {
	return s.takeDue(ctx, "repositories", "poll_due_at", s.config.PollInterval, func(tx *db.Tx, repositoryID string) error {
		kinds, err := s.syncsOf(ctx, tx, repositoryID)
		for _, kind := range kinds {
			err = errs.First(err, enqueueIfIdle(ctx, tx, kind, repositoryID, struct{}{}))
		}
		return err
	})
}

// retryRepositories tries at once whatever an older credential may have failed at.
func (s *Service) retryRepositories(ctx context.Context, tx *db.Tx, connectionID string) error {
	repositoryIDs, err := db.Select[string](ctx, tx, `UPDATE repositories SET throttled_until = 0 WHERE connection_id = $1 RETURNING id`, connectionID)
	for _, repositoryID := range repositoryIDs {
		err = errs.First(err, s.hooks.Enqueue(ctx, tx, repositoryID, hookOrder{}), s.Wake(ctx, tx, repositoryID))
	}
	return err
}

func (s *Service) sync(ctx context.Context, job jobs.Job[struct{}]) error {
	r, err := LoadRepository(ctx, s.DB, job.Lane)
	if err != nil {
		return unlessGone(err)
	}
	var failure error
	if r.Followers > 0 { // else its merge requests are none of Headland's business
		failure = s.attempt(ctx, r, s.onSync)
	}
	if errors.Is(ctx.Err(), context.Canceled) { // the server is stopping
		return ctx.Err()
	}
	if failure == nil && r.Trouble == "" {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		var until db.Time
		if throttled, ok := errors.AsType[*forge.Throttled](failure); ok {
			until = tx.Now.Add(throttled.Wait)
		}
		return tx.Exec(ctx, `UPDATE repositories SET trouble = $2, throttled_until = $3 WHERE id = $1`, r.ID, explain(failure), until)
	})
	return errors.Join(failure, err, s.doubt(ctx, r.ConnectionID, failure))
}

func (s *Service) attempt(ctx context.Context, r *Repository, work func(context.Context, *Link) error) error {
	link, err := s.Link(ctx, r.ID)
	if err != nil {
		return err
	}
	return work(ctx, link)
}

// unlessGone lets a job end quietly if its row was deleted while it waited.
func unlessGone(err error) error {
	if errs.Is(err, errs.NotFound) {
		return nil
	}
	return err
}
