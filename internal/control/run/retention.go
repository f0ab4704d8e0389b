package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Retention is how long things are kept after their run has ended. Zero is for good.
type Retention struct {
	Logs, Plans, Archives time.Duration
}

// Expire removes what has outlived its retention and is no longer needed. The runs
// themselves stay, and so does every state.
func (s *Service) Expire(ctx context.Context, keep Retention, now time.Time) error {
	return errors.Join(
		s.expire(ctx, keep.Logs, now, oldRuns+` AND r.log_removed_at = 0`, removeLog),
		s.expire(ctx, keep.Plans, now, oldRuns+` AND r.plan_removed_at = 0 AND `+unreviewed, removePlan),
		s.expire(ctx, keep.Archives, now, oldArchives(), removeArchive))
}

// oldRuns leaves out a workspace's current run and a lost one that holds its lock, which people
// still look at, and checks for drift, which are deleted whole.
const oldRuns = `SELECT r.id, r.workspace_id FROM runs r JOIN workspaces w ON w.id = r.workspace_id
	WHERE r.finished_at > 0 AND r.finished_at < $1 AND r.id <> w.current_run_id AND r.id <> w.lock_holder_id AND NOT ` + isAssessment

// resumable is the condition that rollout o may yet start runs. A halted one has a finished_at.
const resumable = `o.status IN ('running', 'halted')`

// unreviewed is the condition that no plan may yet be compared with that of run r.
const unreviewed = `r.request_id NOT IN (SELECT id FROM merge_requests WHERE state = 'open')
	AND r.id NOT IN (SELECT reviewed_run_id FROM runs WHERE finished_at = 0)
	AND r.id NOT IN (SELECT s.reviewed_run_id FROM rollout_steps s JOIN rollouts o ON o.id = s.rollout_id WHERE ` + resumable + `)`

// oldArchives leaves out a workspace's current version, which triggers and new runs use, the
// one in force, which checks for drift use, and those that a run or a rollout has or had in hand.
func oldArchives() string {
	return `SELECT v.id, v.workspace_id FROM configuration_versions v WHERE v.status = 'uploaded' AND v.finished_at < $1
		AND (v.speculative OR v.provisional OR EXISTS (SELECT 1 FROM configuration_versions n WHERE n.workspace_id = v.workspace_id
			AND n.created_at > v.created_at AND n.status = 'uploaded' AND NOT n.speculative AND NOT n.provisional))
		AND v.id <> coalesce((SELECT r.configuration_version_id FROM runs r WHERE r.workspace_id = v.workspace_id AND ` + lastInForce() + `), '')
		AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.workspace_id = v.workspace_id AND r.finished_at = 0 AND r.configuration_version_id = v.id)
		AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.workspace_id = v.workspace_id AND r.finished_at >= $1 AND r.configuration_version_id = v.id)
		AND NOT EXISTS (SELECT 1 FROM rollout_steps s JOIN rollouts o ON o.id = s.rollout_id
			WHERE s.workspace_id = v.workspace_id AND s.configuration_version_id = v.id AND ` + resumable + `)`
}

type expired struct {
	ID          string `db:"id"`
	WorkspaceID string `db:"workspace_id"`
}

type remover func(ctx context.Context, tx *db.Tx, w *workspace.Workspace, id string) error

// expire removes each row that a query finds, if it still does once the workspace is locked.
func (s *Service) expire(ctx context.Context, keep time.Duration, now time.Time, query string, remove remover) error {
	if keep == 0 {
		return nil
	}
	before := db.At(now.Add(-keep))
	for {
		batch, err := db.Select[expired](ctx, s.DB, query+` LIMIT 500`, before)
		if len(batch) == 0 {
			return err
		}
		for _, e := range batch {
			err := s.DB.Write(ctx, func(tx *db.Tx) error {
				w, err := workspace.Acquire(ctx, tx, e.WorkspaceID)
				if errs.Is(err, errs.NotFound) {
					return nil
				} else if err != nil {
					return err
				}
				if still, err := db.Find[expired](ctx, tx, `SELECT * FROM (`+query+`) AS due WHERE id = $2`, before, e.ID); still == nil {
					return err
				}
				return remove(ctx, tx, w, e.ID)
			})
			if err != nil {
				return fmt.Errorf("applying retention to %s: %w", e.ID, err)
			}
		}
	}
}

// removeLog leaves a note in the place of each log, which every reader of logs then shows.
func removeLog(ctx context.Context, tx *db.Tx, _ *workspace.Workspace, runID string) error {
	removed, err := db.Select[chunk](ctx, tx, `DELETE FROM log_chunks WHERE run_id = $1 RETURNING phase, content_blob`, runID)
	if err != nil {
		return err
	}
	noted := map[agentproto.Phase]bool{}
	for _, c := range removed {
		if !noted[c.Phase] {
			noted[c.Phase] = true
			err = appendChunk(ctx, tx, chunk{RunID: runID, Phase: c.Phase, Note: "[" + removal("log", tx.Now) + "]"})
		}
		if err := errs.First(err, blob.Trash(ctx, tx, string(c.Blob))); err != nil {
			return err
		}
	}
	return tx.Exec(ctx, `UPDATE runs SET log_removed_at = $2 WHERE id = $1`, runID, tx.Now)
}

// removePlan keeps the providers' schemas, by which the differences between states hide secrets.
func removePlan(ctx context.Context, tx *db.Tx, _ *workspace.Workspace, runID string) error {
	keys, err := db.Select[string](ctx, tx, `DELETE FROM job_artifacts WHERE name <> $1 AND job_id IN (SELECT id FROM jobs WHERE run_id = $2)
		RETURNING content_blob`, agentproto.ArtifactSchemas, runID)
	for _, key := range keys {
		err = errs.First(err, blob.Trash(ctx, tx, key))
	}
	return errs.First(err, tx.Exec(ctx, `UPDATE runs SET plan_removed_at = $2 WHERE id = $1`, runID, tx.Now))
}

func removeArchive(ctx context.Context, tx *db.Tx, w *workspace.Workspace, versionID string) error {
	return configuration.Archive(ctx, tx, access.System(), w, versionID)
}

func removal(what string, at db.Time) string {
	return fmt.Sprintf("The %s was removed on %s, since it was older than this server keeps them.", what, at.Time().Format(time.DateOnly))
}

// PlanRemoval says that retention has taken the run's plan, or returns "".
func (r *Run) PlanRemoval() string {
	if r.PlanRemovedAt == 0 || r.Progress(agentproto.Plan).Status != PhaseFinished {
		return ""
	}
	return removal("plan", r.PlanRemovedAt)
}
