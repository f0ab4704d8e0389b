package run

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
)

// lookAhead is how many queued jobs an agent considers.
const lookAhead = "50"

// candidate is a queued job, with the engine that it needs.
type candidate struct {
	job
	OrganizationID string                  `db:"organization_id"`
	Engine         agentproto.Engine       `db:"engine"`
	Version        string                  `db:"engine_version"`
	Pin            db.JSON[agentproto.Pin] `db:"engine_pin"`
	Check          bool                    `db:"is_check"`
}

// suits reports whether an agent can do the job with an engine of its own or one of those held.
func (c candidate) suits(agent agentproto.Profile, held []mirror.Artifact) bool {
	wanted, program := agentproto.Build{Engine: c.Engine, Version: c.Version}, c.Pin.V.Program
	return slices.Contains(agent.Accept, c.Phase) && (agent.Has(wanted, program) || slices.ContainsFunc(held, func(a mirror.Artifact) bool {
		return a.Platform == agent.Platform && a.Build().Satisfies(wanted) && (program == "" || program == a.Program)
	}))
}

// placeOf puts an agent in line with those for which nextFor would pick the same job,
// but for an apply that prefers it.
func placeOf(agent *fleet.Agent, accept []agentproto.Phase) events.Place {
	p := agent.Profile.V
	return events.Place{Topic: poolTopic(agent.PoolID), Kind: fmt.Sprint(accept, p.Accept, p.Platform, p.Engines, p.Programs), Own: agentTopic(agent.ID)}
}

// nextFor picks the job that an agent should take, or returns nil.
func (s *Service) nextFor(ctx context.Context, agent *fleet.Agent, accept []agentproto.Phase) (*candidate, error) {
	now := s.DB.Now()
	filter := new(db.Filter).Where("j.status = 'queued' AND coalesce(w.agent_pool_id, '') = ?", string(agent.PoolID)).
		Where(`j.preferred_agent_id = ? OR j.created_at < ?
			OR NOT EXISTS (SELECT 1 FROM agents a WHERE a.id = j.preferred_agent_id AND `+fleet.Live+`)`,
			agent.ID, now.Add(-preference), fleet.LiveSince(now))
	queued, err := db.All[candidate](ctx, s.DB, selectCandidates, db.In(filter, "j.phase", accept), fairOrder+" LIMIT "+lookAhead)
	if err != nil {
		return nil, err
	}
	heldEngines := sync.OnceValues(func() ([]mirror.Artifact, error) { return mirror.HeldEngines(ctx, s.DB) })
	liveAgents := sync.OnceValues(func() ([]fleet.Agent, error) { return fleet.LiveAgents(ctx, s.DB, now, agent.PoolID) })
	occupied := sync.OnceValues(func() (occupancy, error) { return s.occupancy(ctx, agent.PoolID) })
	for _, c := range queued {
		if c.Check {
			if o, err := occupied(); err != nil || !o.admitsCheck() {
				return nil, err
			}
		}
		// A plan that has waited for the agents which need no download is worth one.
		mayFetch := c.Phase == agentproto.Plan && !s.config.Offline && c.CreatedAt < now.Add(-preference)
		if mayFetch || c.suits(agent.Profile.V, nil) {
			return &c, nil
		}
		held, err := heldEngines()
		if err != nil {
			return nil, err
		}
		if c.suits(agent.Profile.V, held) {
			return &c, nil
		}
		peers, err := liveAgents()
		if err != nil {
			return nil, err
		}
		// If it suits nobody, the job is taken so that its engine is fetched, or said to be missing.
		if !slices.ContainsFunc(peers, func(a fleet.Agent) bool { return c.suits(a.Profile.V, held) }) {
			return &c, nil
		}
	}
	return nil, nil
}
