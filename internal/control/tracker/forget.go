package tracker

import (
	"context"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// reportMemory is how long what a forge was told is remembered. Forgetting costs at most a repeated call.
const reportMemory = 30 * 24 * time.Hour

// Forget drops the statuses and the excerpts of plans that no report is likely to need again.
func (s *Service) Forget(ctx context.Context, now time.Time) error {
	before := db.At(now.Add(-reportMemory))
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return errs.First(
			tx.Exec(ctx, `DELETE FROM commit_statuses WHERE posted_at < $1
				AND commit_id NOT IN (SELECT head_commit FROM merge_requests WHERE state = 'open')
				AND commit_id NOT IN (SELECT commit_id FROM rollouts WHERE finished_at = 0)`, before),
			tx.Exec(ctx, `DELETE FROM plan_excerpts WHERE EXISTS (SELECT 1 FROM runs r WHERE r.id = plan_excerpts.run_id
				AND (r.plan_removed_at > 0 OR r.finished_at > 0 AND r.finished_at < $1))`, before))
	})
}
