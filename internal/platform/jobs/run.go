package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

const (
	// workers is for each kind, so that receivers that hang hold up no other.
	workers = 16
	// usualLease is how long the job of a server that was killed stays untouched.
	usualLease = 30 * time.Second
	// settleTime is what an attempt has to record its outcome.
	settleTime = 5 * time.Second

	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
)

// Run works until ctx ends, then interrupts its attempts and hands their jobs back.
func (q *Queue) Run(ctx context.Context, log *slog.Logger) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	for ctx.Err() == nil {
		job := q.await(ctx, log)
		if job == nil {
			continue
		}
		busy := q.handlers[job.Kind].busy
		busy.Add(1)
		attempts.Go(func() {
			defer q.db.Events.Publish(topic)
			defer busy.Add(-1)
			if err := q.attempt(ctx, log, job); err != nil {
				log.ErrorContext(ctx, "a background job's outcome was not recorded, so it will run again", "kind", job.Kind, "id", job.ID, "error", err)
			}
		})
	}
}

// await claims the next job, or returns nil after a while.
func (q *Queue) await(ctx context.Context, log *slog.Logger) (job *row) {
	_ = q.db.Events.Await(ctx, topic, time.Hour, func() (done bool, err error) {
		if job, err = q.claim(ctx); err != nil && ctx.Err() == nil {
			log.ErrorContext(ctx, "looking for background jobs failed", "error", err)
		}
		return job != nil, nil // so that a failure waits for the next look
	})
	return job
}

// claim leases the job that has been due longest, of those at the heads of their
// lanes. It looks before it writes, so an idle queue leaves SQLite's writer alone.
// Kinds that only a newer server knows are left to that one.
func (q *Queue) claim(ctx context.Context) (*row, error) {
	for {
		kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(q.handlers)), func(kind string) bool { return q.handlers[kind].busy.Load() >= workers })
		filter := db.In(new(db.Filter), "kind", kinds).Where("due_at <= ?", q.db.Now()).
			Where(`NOT EXISTS (SELECT 1 FROM queued_jobs ahead WHERE ahead.kind = j.kind AND ahead.lane = j.lane AND ahead.id <> j.id
				AND (ahead.position < j.position OR ahead.leased AND ahead.due_at > ?))`, q.db.Now())
		due, err := db.All[*row](ctx, q.db, `SELECT `+columns+` FROM queued_jobs j`, filter, "due_at LIMIT 1")
		if len(due) == 0 {
			return nil, err
		}
		policy := q.handlers[due[0].Kind].Policy
		job, err := db.Change(ctx, q.db, func(tx *db.Tx) (*row, error) { return due[0].lease(ctx, tx, policy, q.lease) })
		if err != nil && !errors.Is(err, errLaneBusy) {
			return nil, err
		}
		if job != nil { // else another server was quicker
			job.lastChance = q.db.Now() >= job.CreatedAt.Add(policy.Patience)
			return job, nil
		}
	}
}

var errLaneBusy = errors.New("another job of the lane is under way")

// lease begins an attempt, or returns nil if another server has.
func (r *row) lease(ctx context.Context, tx *db.Tx, policy Policy, term time.Duration) (*row, error) {
	job, err := db.Find[row](ctx, tx, `UPDATE queued_jobs SET attempts = attempts + 1, leased = TRUE, due_at = $3
		WHERE id = $1 AND attempts = $2 AND due_at <= $4 RETURNING `+columns, r.ID, r.Attempts, tx.Now.Add(term), tx.Now)
	if job == nil || !policy.Coalesce {
		return job, err
	}
	const others, running = `FROM queued_jobs WHERE kind = $1 AND lane = $2 AND id <> $3`, `(leased AND due_at > $4)`
	dropped, err := db.Select[db.Time](ctx, tx, `DELETE `+others+` AND NOT `+running+` RETURNING created_at`, job.Kind, job.Lane, job.ID, tx.Now)
	if err != nil {
		return nil, err
	}
	// Transactions that overlapped may each have put a job at the head.
	if rival, err := db.Find[string](ctx, tx, `SELECT id `+others+` AND `+running, job.Kind, job.Lane, job.ID, tx.Now); err != nil || rival != nil {
		return nil, errs.First(err, errLaneBusy)
	}
	// It stands for the newest of them, and has that one's patience.
	job.CreatedAt = slices.Max(append(dropped, job.CreatedAt))
	return job, tx.Exec(ctx, `UPDATE queued_jobs SET created_at = $2 WHERE id = $1`, job.ID, job.CreatedAt)
}

// attempt runs a job and records the outcome. The count of attempts fences it,
// in case its lease has run out meanwhile.
func (q *Queue) attempt(ctx context.Context, log *slog.Logger, job *row) error {
	failure := q.callLeased(ctx, job)
	_, final := errors.AsType[finalError](failure)
	stopping := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTime)
	defer cancel()
	log = log.With("kind", job.Kind, "lane", job.Lane, "attempt", job.Attempts, "error", failure)
	switch {
	case failure == nil:
		return q.remove(ctx, job)
	case stopping:
		return q.postpone(ctx, job, 0, job.LastError)
	case final || job.lastChance:
		log.ErrorContext(ctx, "a background job failed, and is given up")
		return q.remove(ctx, job)
	default:
		log.WarnContext(ctx, "a background job failed, and will be retried")
		return q.postpone(ctx, job, delay(job.Attempts, failure), fmt.Sprintf("%.1000s", errs.Scrub(failure.Error())))
	}
}

// callLeased renews a job's lease while it runs, and interrupts it if it was taken over or dropped.
func (q *Queue) callLeased(ctx context.Context, job *row) error {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	renewing.Go(func() {
		for sleep.For(ctx, q.lease/3) == nil {
			held, err := db.Change(ctx, q.db, func(tx *db.Tx) (*string, error) {
				return db.Find[string](ctx, tx, `UPDATE queued_jobs SET due_at = $3 WHERE id = $1 AND attempts = $2 RETURNING id`, job.ID, job.Attempts, tx.Now.Add(q.lease))
			})
			if held == nil && err == nil {
				interrupt()
			}
		}
	})
	return q.handlers[job.Kind].call(ctx, job)
}

// call turns a panic into a failure, or one bad job would stop each server in turn.
func (h handler) call(ctx context.Context, job *row) (err error) {
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return h.work(ctx, job)
}

func (q *Queue) remove(ctx context.Context, job *row) error {
	return q.db.Write(ctx, func(tx *db.Tx) error {
		tx.Announce(topic)
		return tx.Exec(ctx, `DELETE FROM queued_jobs WHERE id = $1 AND attempts = $2`, job.ID, job.Attempts)
	})
}

func (q *Queue) postpone(ctx context.Context, job *row, wait time.Duration, reason string) error {
	defer time.AfterFunc(wait, func() { q.db.Events.Publish(topic) })
	return q.db.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `UPDATE queued_jobs SET leased = FALSE, due_at = $3, last_error = $4 WHERE id = $1 AND attempts = $2`,
			job.ID, job.Attempts, tx.Now.Add(wait), reason)
	})
}

// delay is the wait after a failure, which may name its own.
func delay(attempts int, failure error) time.Duration {
	var told interface{ RetryAfter() time.Duration }
	if errors.As(failure, &told) && told.RetryAfter() > 0 {
		return told.RetryAfter()
	}
	return backoff(attempts)
}

// backoff doubles with each attempt. A quarter of it is random, so that jobs
// that failed together do not come back together.
func backoff(attempts int) time.Duration {
	wait := min(firstBackoff<<min(attempts-1, 20), maxBackoff)
	return wait - rand.N(wait/4)
}
