package run

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/platform/db"
)

// lookAhead is how many queued jobs an agent considers.
const lookAhead = "50"

// nextFor picks the job that an agent should take, or returns nil.
func (s *Service) nextFor(ctx context.Context, agent *fleet.Agent, accept []agentproto.Phase) (*job, error) {
	type candidate struct {
		job
		Engine  agentproto.Engine `db:"engine"`
		Version string            `db:"engine_version"`
	}
	now := s.DB.Now()
	filter := new(db.Filter).Where("j.status = 'queued' AND coalesce(w.agent_pool_id, '') = ?", string(agent.PoolID)).
		Where(`j.preferred_agent_id = ? OR j.created_at < ?
			OR NOT EXISTS (SELECT 1 FROM agents a WHERE a.id = j.preferred_agent_id AND `+fleet.Live+`)`,
			agent.ID, now.Add(-preference), fleet.LiveSince(now))
	// Applies go first: they hold a workspace, and someone has approved them.
	queued, err := db.All[candidate](ctx, s.DB, `SELECT j.*, r.engine, r.engine_version
		FROM jobs j JOIN runs r ON r.id = j.run_id JOIN workspaces w ON w.id = j.workspace_id`,
		db.In(filter, "j.phase", accept), "j.phase, j.created_at LIMIT "+lookAhead)
	if err != nil {
		return nil, err
	}
	var peers []fleet.Agent
	for _, c := range queued {
		canDo := func(a fleet.Agent) bool {
			return a.Profile.V.CanDo(c.Phase, agentproto.Build{Engine: c.Engine, Version: c.Version})
		}
		if canDo(*agent) {
			return &c.job, nil
		}
		if peers == nil {
			if peers, err = fleet.LiveAgents(ctx, s.DB, now, agent.PoolID); err != nil {
				return nil, err
			}
		}
		// If nobody has its engine, the job is taken so that it can say what to install.
		if !slices.ContainsFunc(peers, canDo) {
			return &c.job, nil
		}
	}
	return nil, nil
}
