package run

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Pulse sums up a run for someone who watches it. Each part changes whenever
// what it stands for does, and means nothing else.
type Pulse struct {
	// Stage stands for the status, its reason and what can be done.
	Stage string `db:"stage"`
	// History stands for the steps, and Output for the logs and the ledger.
	History string `db:"history"`
	Output  string `db:"output"`
}

// Pulse returns a run's, having waited a while for it to differ from known.
func (s *Service) Pulse(ctx context.Context, caller *access.Caller, runID string, known Pulse) (pulse Pulse, err error) {
	err = s.DB.Events.Await(ctx, events.Topic(runID), events.Hold, func() (bool, error) {
		r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
		if err == nil {
			err = s.explain(ctx, r)
		}
		if err != nil {
			return false, err
		}
		pulse, err = db.Get[Pulse](ctx, s.DB, `SELECT
			(SELECT CAST(count(*) AS TEXT) FROM run_events WHERE run_id = $1) AS history,
			CAST((SELECT coalesce(max(end_offset), 0) FROM log_chunks WHERE run_id = $1 AND phase = 'plan')
				+ (SELECT coalesce(max(end_offset), 0) FROM log_chunks WHERE run_id = $1 AND phase = 'apply')
				+ (SELECT count(*) FROM job_ledger l JOIN jobs j ON j.id = l.job_id WHERE j.run_id = $1) AS TEXT) AS output`, runID)
		var holds string
		if r.HoldsLost() {
			holds = r.ID
		}
		pulse.Stage = id.Derive("stage", string(r.Status), r.Reason, holds)
		return pulse != known, err
	})
	return pulse, err
}
