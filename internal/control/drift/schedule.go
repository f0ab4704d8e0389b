package drift

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	// backlog is how many checks may wait for the agents of one pool. The rest wait
	// as rows, so that they neither grow stale nor make a pool scale without end.
	backlog = 4
	// secondTry is how soon a workspace that was busy has another turn.
	secondTry = 5 * time.Minute
	// bookingBatch keeps the transaction short when a whole organization is switched on.
	bookingBatch = 500
)

// isWatched is the condition that workspace w has checks on a schedule.
const isWatched = `w.execution_mode <> 'local'
	AND (w.assessments_enabled OR w.organization_id IN (SELECT id FROM organizations WHERE assessments_enforced))`

// nextTurn gives each workspace a moment of its own in every interval, so that
// checks stay spread out however they were switched on or held up.
func nextTurn(workspaceID string, interval time.Duration, after db.Time) db.Time {
	sum, period := sha256.Sum256([]byte(workspaceID)), db.Time(0).Add(interval)
	phase := db.Time(binary.BigEndian.Uint64(sum[:])>>1) % period
	return after + period - (after-phase)%period
}

// Timetable is when a workspace is checked.
type Timetable struct {
	// Interval is zero if it has no checks on a schedule.
	Interval time.Duration
	Next     db.Time
}

// Timetable returns a workspace's.
func (s *Service) Timetable(ctx context.Context, caller *access.Caller, workspaceID string) (Timetable, error) {
	w, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.ReadRuns)
	if err != nil {
		return Timetable{}, err
	}
	interval := s.intervalOf(w.AssessmentInterval)
	due, err := db.Find[db.Time](ctx, s.DB, `SELECT coalesce((SELECT due_at FROM assessment_turns WHERE workspace_id = w.id AND booked_interval = $2), 0)
		FROM workspaces w WHERE w.id = $1 AND `+isWatched, w.ID, int64(interval))
	if due == nil {
		return Timetable{}, err
	}
	return Timetable{interval, cmp.Or(*due, nextTurn(w.ID, interval, s.DB.Now()))}, nil
}

func (s *Service) intervalOf(own time.Duration) time.Duration { return cmp.Or(own, s.interval) }

// Schedule starts the checks whose turn has come by now, as far as their pools have room.
func (s *Service) Schedule(ctx context.Context, now time.Time) error {
	if err := errs.First(s.book(ctx, db.At(now)), s.hasten(ctx, db.At(now))); err != nil {
		return err
	}
	due, err := db.Select[string](ctx, s.DB, `WITH
		due AS (SELECT w.id, coalesce(w.agent_pool_id, '') AS pool, row_number() OVER (PARTITION BY w.agent_pool_id ORDER BY t.due_at) AS place
			FROM assessment_turns t JOIN workspaces w ON w.id = t.workspace_id WHERE t.due_at <= $1 AND `+isWatched+`),
		waiting AS (SELECT coalesce(w.agent_pool_id, '') AS pool, count(*) AS checks
			FROM assessments a JOIN runs r ON r.id = a.run_id JOIN workspaces w ON w.id = a.workspace_id
			WHERE a.finished_at = 0 AND r.status = 'plan_queued' GROUP BY w.agent_pool_id)
		SELECT due.id FROM due LEFT JOIN waiting ON waiting.pool = due.pool WHERE due.place + coalesce(waiting.checks, 0) <= $2 ORDER BY due.place`,
		db.At(now), backlog)
	for _, workspaceID := range due {
		failed := s.DB.Write(ctx, func(tx *db.Tx) error { return s.takeTurn(ctx, tx, workspaceID, db.At(now)) })
		if failed != nil && !errs.Is(failed, errs.NotFound) {
			// Or it would stay at the head of its pool's line.
			postponed := s.DB.Write(ctx, func(tx *db.Tx) error { return moveTurn(ctx, tx, workspaceID, db.At(now).Add(secondTry)) })
			err = errors.Join(err, fmt.Errorf("checking workspace %s for drift: %w", workspaceID, failed), postponed)
		}
	}
	return err
}

// book gives a turn to the workspaces that have none, or whose interval has changed.
func (s *Service) book(ctx context.Context, now db.Time) error {
	type unbooked struct {
		ID       string        `db:"id"`
		Interval time.Duration `db:"assessment_interval"`
	}
	batch, err := db.Select[unbooked](ctx, s.DB, `SELECT w.id, w.assessment_interval FROM workspaces w LEFT JOIN assessment_turns t ON t.workspace_id = w.id
		WHERE `+isWatched+` AND coalesce(t.booked_interval, 0) <> coalesce(nullif(w.assessment_interval, 0), $1) LIMIT $2`, int64(s.interval), bookingBatch)
	if len(batch) == 0 {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		for _, w := range batch {
			interval := s.intervalOf(w.Interval)
			err := tx.Exec(ctx, `INSERT INTO assessment_turns (workspace_id, booked_interval, due_at)
				SELECT id, CAST($2 AS BIGINT), CAST($3 AS BIGINT) FROM workspaces WHERE id = $1
				ON CONFLICT (workspace_id) DO UPDATE SET booked_interval = excluded.booked_interval, due_at = excluded.due_at`,
				w.ID, int64(interval), nextTurn(w.ID, interval, now))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// hasten brings forward the turn of workspaces whose trouble a run may have ended.
func (s *Service) hasten(ctx context.Context, now db.Time) error {
	mended, err := db.Select[string](ctx, s.DB, `SELECT w.id FROM assessments a JOIN workspaces w ON w.id = a.workspace_id
		JOIN assessment_turns t ON t.workspace_id = w.id WHERE a.is_current AND a.troubled AND w.lock_holder_id = '' AND t.due_at > $1 AND `+isOutdated+`
		AND NOT EXISTS (SELECT 1 FROM assessments later WHERE later.workspace_id = w.id AND later.created_at > a.created_at) LIMIT $2`, now, bookingBatch)
	if len(mended) == 0 {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) (err error) {
		for _, workspaceID := range mended {
			err = errs.First(err, moveTurn(ctx, tx, workspaceID, now))
		}
		return err
	})
}

func moveTurn(ctx context.Context, tx *db.Tx, workspaceID string, to db.Time) error {
	return tx.Exec(ctx, `UPDATE assessment_turns SET due_at = $2 WHERE workspace_id = $1`, workspaceID, to)
}

// takeTurn starts a check and books the next in one transaction, so that
// however many servers keep the schedule, it starts once.
func (s *Service) takeTurn(ctx context.Context, tx *db.Tx, workspaceID string, now db.Time) error {
	w, err := workspace.Acquire(ctx, tx, workspaceID)
	if err != nil {
		return err
	}
	due, err := db.Find[string](ctx, tx, `SELECT w.id FROM assessment_turns t JOIN workspaces w ON w.id = t.workspace_id
		WHERE w.id = $1 AND t.due_at <= $2 AND `+isWatched, w.ID, now)
	if due == nil {
		return err
	}
	next := nextTurn(w.ID, s.intervalOf(w.AssessmentInterval), now)
	switch _, err = s.start(ctx, tx, w); {
	case errs.Is(err, errs.Conflict):
		next, err = min(next, now.Add(secondTry)), nil
	case errs.Is(err, errs.Invalid):
		err = skip(ctx, tx, w, err)
	}
	return errs.First(err, moveTurn(ctx, tx, w.ID, next))
}

// skip leaves the reason why a workspace cannot be checked in its history.
func skip(ctx context.Context, tx *db.Tx, w *workspace.Workspace, why error) error {
	r := newResult(tx, w, "")
	r.Status, r.Reason, r.FinishedAt = Canceled, fmt.Sprintf("Skipped, because %v.", why), tx.Now
	return errs.First(results.Insert(ctx, tx, r), prune(ctx, tx, w.ID))
}
