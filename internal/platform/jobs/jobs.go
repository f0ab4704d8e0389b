// Package jobs carries out side effects, such as a call to another system, that
// must happen if a transaction commits and must not if it does not.
//
// A job is a row, so it survives a restart and any server may take it. It runs
// at least once: one that was cut off runs again. Plans and applies are not jobs
// in this sense, and have their own table.
package jobs

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const topic events.Topic = "queued-jobs"

// Queue holds the kinds of job that this server can run.
type Queue struct {
	db       *db.DB
	keys     *seal.Keys
	handlers map[string]handler
	lease    time.Duration
}

type handler struct {
	Policy
	// busy counts this server's attempts.
	busy *atomic.Int32
	work func(context.Context, *row) error
}

// New returns a Queue. Nothing runs until Run is called.
func New(database *db.DB, keys *seal.Keys) *Queue {
	return &Queue{db: database, keys: keys, handlers: map[string]handler{}, lease: usualLease}
}

// Policy bounds the attempts at a kind of job.
type Policy struct {
	// Timeout ends one attempt.
	Timeout time.Duration
	// Patience is the age after which a job that fails is given up.
	Patience time.Duration
	// Coalesce is for jobs that all do the same in a lane. An attempt first drops
	// those that wait behind it, whose work it is about to do.
	Coalesce bool
}

// Status is how far a job has come.
type Status struct {
	// ID is the same in every attempt.
	ID   string `db:"id"`
	Lane string `db:"lane"`
	// Attempts counts those that have begun.
	Attempts  int    `db:"attempts"`
	LastError string `db:"last_error"`
	// DueAt is when the next attempt may begin. During an attempt it is the end
	// of its lease.
	DueAt     db.Time `db:"due_at"`
	CreatedAt db.Time `db:"created_at"`
}

// Job is one piece of work.
type Job[T any] struct {
	Status
	Payload T
	// LastChance means that a failure of this attempt is not retried.
	LastChance bool
}

type row struct {
	Status
	Kind   string `db:"kind"`
	Sealed []byte `db:"sealed_payload"`

	lastChance bool
}

const columns = `id, kind, lane, sealed_payload, attempts, last_error, due_at, created_at`

// Kind is the jobs that share a handler.
type Kind[T any] struct {
	queue *Queue
	name  string
}

// Register adds a kind of job, before Run. Its name and the JSON of T are stored
// formats. An error from work is logged and kept in clear, so it must hold no
// secret; the job is then retried, unless the error is Final. An error with a
// method RetryAfter() time.Duration says when.
func Register[T any](q *Queue, name string, policy Policy, work func(context.Context, Job[T]) error) Kind[T] {
	k := Kind[T]{q, name}
	q.handlers[name] = handler{policy, new(atomic.Int32), func(ctx context.Context, r *row) error {
		job, err := k.open(r)
		if err != nil {
			return err
		}
		return work(ctx, job)
	}}
	return k
}

func (k Kind[T]) open(r *row) (Job[T], error) {
	payload, err := seal.Open[T](k.queue.keys, r.ID, r.Sealed)
	return Job[T]{Status: r.Status, Payload: payload, LastChance: r.lastChance}, err
}

// Enqueue adds a job, which runs once tx has committed. Its payload is encrypted.
//
// The jobs of a lane run one at a time and in order, so one that is being
// retried holds back the rest, and a dead receiver occupies only one worker.
// Transactions that overlap have no order, unless they share a lock.
func (k Kind[T]) Enqueue(ctx context.Context, tx *db.Tx, lane string, payload T) error {
	jobID := id.New("task")
	sealed, err := seal.Value(k.queue.keys, jobID, payload)
	if err != nil {
		return err
	}
	tx.Announce(topic)
	err = tx.Exec(ctx, `INSERT INTO queued_jobs (`+columns+`, position) VALUES ($1, $2, $3, $4, 0, '', $5, $5,
		(SELECT coalesce(max(position), 0) + 1 FROM queued_jobs WHERE kind = $2 AND lane = $3))`, jobID, k.name, lane, sealed, tx.Now)
	if err != nil {
		return fmt.Errorf("queuing a %s: %w", k.name, err)
	}
	return nil
}

// Unfinished returns the first jobs of each lane, in order.
func (k Kind[T]) Unfinished(ctx context.Context, r db.Reader, lanes []string, eachAtMost int) ([]Job[T], error) {
	filter := db.In(new(db.Filter), "lane", lanes).Where("kind = ?", k.name).
		Where("position < ? + (SELECT min(position) FROM queued_jobs head WHERE head.kind = j.kind AND head.lane = j.lane)", eachAtMost)
	rows, err := db.All[*row](ctx, r, `SELECT `+columns+` FROM queued_jobs j`, filter, "position")
	if err != nil {
		return nil, err
	}
	unfinished := make([]Job[T], len(rows))
	for i, r := range rows {
		if unfinished[i], err = k.open(r); err != nil {
			return nil, err
		}
	}
	return unfinished, nil
}

// Hasten makes due at once a lane that waits to retry, since its trouble may be over.
func (k Kind[T]) Hasten(ctx context.Context, tx *db.Tx, lane string) error {
	tx.Announce(topic)
	return tx.Exec(ctx, `UPDATE queued_jobs SET due_at = $3 WHERE kind = $1 AND lane = $2 AND due_at > $3 AND NOT leased`, k.name, lane, tx.Now)
}

// Drop forgets a lane's jobs. An attempt that is under way may still succeed.
func (k Kind[T]) Drop(ctx context.Context, tx *db.Tx, lane string) error {
	return tx.Exec(ctx, `DELETE FROM queued_jobs WHERE kind = $1 AND lane = $2`, k.name, lane)
}

// Final marks a failure that another attempt would only repeat.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }
