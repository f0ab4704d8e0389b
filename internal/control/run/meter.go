package run

import (
	"context"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Meter is told what happens to runs on this server, once it is committed.
type Meter interface {
	Started(poolID db.Ref, phase agentproto.Phase, waited time.Duration)
	Ended(phase agentproto.Phase, status PhaseStatus, took time.Duration)
	Lost(phase agentproto.Phase)
}

// measure passes on how a phase has moved. Checks for drift are left out, as they wait by design.
func (c *change) measure(r *Run, phase agentproto.Phase, before Progress) {
	if c.meter == nil || r.Source == AssessmentSource {
		return
	}
	switch now, poolID := r.Progress(phase), c.ws.PoolID; {
	case before.Status == PhaseQueued && now.Status == PhaseRunning:
		c.tx.OnCommit(func() { c.meter.Started(poolID, phase, now.StartedAt.Time().Sub(now.QueuedAt.Time())) })
	case before.Status == PhaseRunning && now.Status.Final():
		c.tx.OnCommit(func() { c.meter.Ended(phase, now.Status, now.EndedAt.Time().Sub(now.StartedAt.Time())) })
	}
}

// PoolLoad is the work that waits for a pool, and who is there to take it.
type PoolLoad struct {
	// PoolID is empty for the built-in agents.
	PoolID db.Ref  `db:"pool_id"`
	Queued int     `db:"queued"`
	Oldest db.Time `db:"oldest"`
	Agents int     `db:"agents"`
}

// Load returns that of every pool on the site which has a queued job or a live agent, for monitoring.
func (s *Service) Load(ctx context.Context) ([]PoolLoad, error) {
	queues, err := db.Select[PoolLoad](ctx, s.DB, `SELECT w.agent_pool_id AS pool_id, count(*) AS queued, min(j.created_at) AS oldest
		FROM jobs j JOIN runs r ON r.id = j.run_id JOIN workspaces w ON w.id = j.workspace_id
		WHERE j.status = 'queued' AND r.source <> $1 GROUP BY w.agent_pool_id`, AssessmentSource)
	if err != nil {
		return nil, err
	}
	agents, err := fleet.CountLive(ctx, s.DB, s.DB.Now())
	for i, queue := range queues {
		queues[i].Agents = agents[queue.PoolID]
		delete(agents, queue.PoolID)
	}
	for poolID, count := range agents {
		queues = append(queues, PoolLoad{PoolID: poolID, Agents: count})
	}
	return queues, err
}

// HeldByLost counts the workspaces that a lost apply holds.
func (s *Service) HeldByLost(ctx context.Context) (int, error) {
	return db.Get[int](ctx, s.DB, `SELECT count(*) FROM workspaces w JOIN runs r ON r.id = w.lock_holder_id WHERE w.lock_holder_id <> '' AND r.finished_at > 0`)
}
