package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

const jobsOfPools = ` FROM jobs j JOIN runs r ON r.id = j.run_id JOIN workspaces w ON w.id = j.workspace_id`

// occupancy is how a pool's slots are used. Those of agents that only apply are left out, as no plan can have them.
type occupancy struct{ slots, jobs, checks int }

func (s *Service) occupancy(ctx context.Context, poolID db.Ref) (o occupancy, _ error) {
	type lease struct {
		AgentID string `db:"agent_id"`
		Source  string `db:"source"`
	}
	leases, err := db.Select[lease](ctx, s.DB, `SELECT j.agent_id, r.source`+jobsOfPools+`
		WHERE j.lease_expires_at > 0 AND coalesce(w.agent_pool_id, '') = $1`, string(poolID))
	if err != nil {
		return o, err
	}
	agents, err := fleet.LiveAgents(ctx, s.DB, s.DB.Now(), poolID)
	onlyApplies := map[string]bool{}
	for _, a := range agents {
		if onlyApplies[a.ID] = slices.Equal(a.Profile.V.Accept, []agentproto.Phase{agentproto.Apply}); !onlyApplies[a.ID] {
			o.slots += a.Profile.V.Slots
		}
	}
	for _, l := range leases {
		if !onlyApplies[l.AgentID] {
			o.jobs++
		}
		if l.Source == AssessmentSource {
			o.checks++
		}
	}
	return o, err
}

// admitsCheck leaves half of a pool to people. A pool of one slot relies on GiveWay.
func (o occupancy) admitsCheck() bool { return o.checks < max(o.slots/2, 1) }

// GiveWay stops a check for drift in each full pool for which someone's job is waiting.
func (s *Service) GiveWay(ctx context.Context, now time.Time) error {
	pools, err := db.Select[db.Ref](ctx, s.DB, `SELECT DISTINCT w.agent_pool_id`+jobsOfPools+`
		WHERE j.status = 'queued' AND j.created_at < $1 AND NOT `+isAssessment, db.At(now.Add(-preference)))
	for _, poolID := range pools {
		if failed := s.giveWay(ctx, poolID); !errs.Is(failed, errs.NotFound) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (s *Service) giveWay(ctx context.Context, poolID db.Ref) error {
	if o, err := s.occupancy(ctx, poolID); err != nil || o.checks == 0 || o.jobs < o.slots {
		return err
	}
	latest, err := db.Find[job](ctx, s.DB, `SELECT j.*`+jobsOfPools+`
		WHERE j.lease_expires_at > 0 AND coalesce(w.agent_pool_id, '') = $1 AND `+isAssessment+` ORDER BY j.created_at DESC LIMIT 1`, string(poolID))
	if latest == nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return s.Supersede(ctx, tx, latest.WorkspaceID, latest.RunID, "It gave its agent up to a run that was waiting.")
	})
}
