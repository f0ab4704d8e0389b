package fleet

import (
	"context"
	"crypto/subtle"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// How long an agent may be silent. It announces itself every ten seconds or, while it
// waits for a job, makes a claim every twenty.
const (
	seenPrecision  = 5 * time.Second
	unknownAfter   = 35 * time.Second
	erroredAfter   = unknownAfter + 5*time.Minute
	forgottenAfter = 24 * time.Hour
)

// Status is an agent's condition, in HCP Terraform's words.
type Status string

// The statuses of an agent.
const (
	Idle    Status = "idle"
	Busy    Status = "busy"
	Unknown Status = "unknown" // silent, and may return
	Errored Status = "errored" // silent for too long
	Exited  Status = "exited"
)

// Agent is one agent process.
type Agent struct {
	ID string `db:"id"`
	// PoolID is empty for a built-in agent.
	PoolID     db.Ref                      `db:"agent_pool_id"`
	Name       string                      `db:"name"`
	Profile    db.JSON[agentproto.Profile] `db:"profile"`
	Address    string                      `db:"address"`
	CreatedAt  db.Time                     `db:"created_at"`
	LastSeenAt db.Time                     `db:"last_seen_at"`
	ExitedAt   db.Time                     `db:"exited_at"`

	Status Status `db:"-"`
	Jobs   []Work `db:"-"`
}

// Work is a job that an agent holds.
type Work struct {
	AgentID string           `db:"agent_id" json:"-"`
	JobID   string           `db:"id" json:"id"`
	RunID   string           `db:"run_id" json:"run-id"`
	Phase   agentproto.Phase `db:"phase" json:"phase"`
}

func (a *Agent) status(now db.Time) Status {
	switch {
	case a.ExitedAt != 0:
		return Exited
	case a.LastSeenAt.Add(erroredAfter) < now:
		return Errored
	case a.LastSeenAt.Add(unknownAfter) < now:
		return Unknown
	case len(a.Jobs) > 0:
		return Busy
	default:
		return Idle
	}
}

// BuiltInToken is the token of this server's own agent. It is never stored.
func (s *Service) BuiltInToken() string { return s.builtInToken }

// Credentials are what an agent's call carries.
type Credentials struct {
	AgentID, Token, Address string
}

func (s *Service) poolOf(ctx context.Context, secret string) (db.Ref, error) {
	if subtle.ConstantTimeCompare([]byte(secret), []byte(s.builtInToken)) == 1 {
		return "", nil
	}
	token, err := identity.Verify(ctx, s.db, secret)
	if err != nil {
		return "", err
	}
	if token.PoolID == "" {
		return "", errs.New(errs.Unauthenticated, "this is a user's token, and an agent needs the token of an agent pool")
	}
	return token.PoolID, nil
}

// Authenticate returns the agent that makes a call, which must have announced itself.
func (s *Service) Authenticate(ctx context.Context, c Credentials) (*Agent, error) {
	poolID, err := s.poolOf(ctx, c.Token)
	if err != nil {
		return nil, err
	}
	agent, err := loadAgent(ctx, s.db, c.AgentID)
	if err == nil && agent.PoolID != poolID {
		return nil, errs.Missing("agent", c.AgentID)
	}
	return agent, err
}

var agentIDPattern = lazyre.New(`^agent-[A-Za-z0-9]{16}$`)

// Announce registers an agent, or notes that it still lives.
func (s *Service) Announce(ctx context.Context, c Credentials, presence agentproto.Presence) error {
	poolID, err := s.poolOf(ctx, c.Token)
	if err != nil {
		return err
	}
	if !agentIDPattern.MatchString(c.AgentID) {
		return errs.New(errs.Invalid, "%.60q is not an agent's identifier", c.AgentID)
	}
	if err := errs.CheckText("name", presence.Name, 255); err != nil {
		return err
	}
	known, err := loadAgent(ctx, s.db, c.AgentID)
	switch {
	case errs.Is(err, errs.NotFound):
	case err != nil:
		return err
	case known.PoolID != poolID:
		return errs.New(errs.Conflict, "agent %s belongs to another pool", c.AgentID)
	case known.LastSeenAt.Add(seenPrecision) > s.db.Now():
		return nil
	case known.canWait(s.db.Now(), c.Address, presence.Profile):
		s.roll.note(known.ID)
		return nil
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if known == nil {
			tx.Announce(DemandTopic(poolID))
		}
		return tx.Exec(ctx, `INSERT INTO agents (id, agent_pool_id, name, profile, address, created_at, last_seen_at, exited_at)
			VALUES ($1, $2, $3, $4, $5, $6, $6, 0) ON CONFLICT (id) DO UPDATE SET profile = $4, address = $5, last_seen_at = $6`,
			c.AgentID, poolID, presence.Name, db.JSON[agentproto.Profile]{V: presence.Profile}, c.Address, tx.Now)
	})
}

// Exit notes that an agent left of its own accord.
func (s *Service) Exit(ctx context.Context, c Credentials) error {
	agent, err := s.Authenticate(ctx, c)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		tx.Announce(DemandTopic(agent.PoolID))
		return tx.Exec(ctx, `UPDATE agents SET exited_at = $1 WHERE id = $2`, tx.Now, agent.ID)
	})
}

// Agents lists the agents of a pool that were seen since a time, newest first.
func (s *Service) Agents(ctx context.Context, caller *access.Caller, poolID string, since db.Time, page db.Page) (db.List[Agent], error) {
	if _, err := authorizePool(ctx, s.db, caller, poolID, access.BrowseOrganization); err != nil {
		return db.List[Agent]{}, err
	}
	filter := new(db.Filter).Where("agent_pool_id = ? AND last_seen_at >= ?", poolID, since)
	list, err := db.Paged[Agent](ctx, s.db, `SELECT * FROM agents`, filter, "created_at DESC", page)
	if err != nil {
		return list, err
	}
	return list, observe(ctx, s.db, s.db.Now(), list.Pointers()...)
}

// Agent returns an agent of a pool.
func (s *Service) Agent(ctx context.Context, caller *access.Caller, agentID string) (*Agent, error) {
	agent, _, err := authorizeAgent(ctx, s.db, s.db.Now(), caller, agentID, access.BrowseOrganization)
	return agent, err
}

// DeleteAgent forgets an agent that is neither idle nor busy.
func (s *Service) DeleteAgent(ctx context.Context, caller *access.Caller, agentID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		agent, pool, err := authorizeAgent(ctx, tx, tx.Now, caller, agentID, access.ManageAgents)
		if err != nil {
			return err
		}
		if agent.Status == Idle || agent.Status == Busy {
			return errs.New(errs.Invalid, "agent %q is %s: stop it first", agent.Name, agent.Status)
		}
		if err := tx.Exec(ctx, `DELETE FROM agents WHERE id = $1`, agent.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: pool.OrganizationID, Action: "agent.delete", ResourceID: agent.ID, Detail: agent.Name})
	})
}

// ForgetAgents removes agents that have been gone for a day.
func (s *Service) ForgetAgents(ctx context.Context) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := tx.Exec(ctx, `DELETE FROM agents WHERE last_seen_at < $1`, tx.Now.Add(-forgottenAfter)); err != nil {
			return err
		}
		return forgetRetirements(ctx, tx)
	})
}

// Live is a condition on an agent a: it can be expected to claim work. Its
// argument is LiveSince.
const Live = `a.exited_at = 0 AND a.last_seen_at > ? AND NOT ` + retired

// LiveSince is the argument of Live.
func LiveSince(now db.Time) db.Time { return now.Add(-unknownAfter) }

// StaffedPools lists the pools that have a live agent. The built-in agents are
// the pool with the empty identifier.
func StaffedPools(ctx context.Context, r db.Reader, now db.Time) ([]db.Ref, error) {
	return db.All[db.Ref](ctx, r, `SELECT DISTINCT a.agent_pool_id FROM agents a`, new(db.Filter).Where(Live, LiveSince(now)), "1")
}

// CountLive counts the live agents of each pool that has some.
func CountLive(ctx context.Context, r db.Reader, now db.Time) (map[db.Ref]int, error) {
	pools, err := db.All[db.Ref](ctx, r, `SELECT a.agent_pool_id FROM agents a`, new(db.Filter).Where(Live, LiveSince(now)), "1")
	counts := map[db.Ref]int{}
	for _, poolID := range pools {
		counts[poolID]++
	}
	return counts, err
}

// LiveAgents returns the agents of a pool that can be expected to claim work.
func LiveAgents(ctx context.Context, r db.Reader, now db.Time, poolID db.Ref) ([]Agent, error) {
	return db.All[Agent](ctx, r, `SELECT * FROM agents a`, new(db.Filter).Where(Live, LiveSince(now)).Where("coalesce(a.agent_pool_id, '') = ?", string(poolID)), "a.id")
}

// EnginesWith lists the engines of which a live agent, built in or in the
// organization, has the version.
func EnginesWith(ctx context.Context, r db.Reader, now db.Time, organizationID, version string) ([]agentproto.Engine, error) {
	filter := new(db.Filter).Where(Live, LiveSince(now)).Where("p.id IS NULL OR p.organization_id = ?", organizationID)
	profiles, err := db.All[string](ctx, r, `SELECT DISTINCT a.profile FROM agents a LEFT JOIN agent_pools p ON p.id = a.agent_pool_id`, filter, "1")
	if err != nil {
		return nil, err
	}
	var engines []agentproto.Engine
	for _, text := range profiles {
		var profile db.JSON[agentproto.Profile]
		if err := profile.Scan(text); err != nil {
			return nil, err
		}
		for _, build := range profile.V.Engines {
			if build.Satisfies(agentproto.Build{Engine: build.Engine, Version: version}) && !slices.Contains(engines, build.Engine) {
				engines = append(engines, build.Engine)
			}
		}
	}
	return engines, nil
}

func loadAgent(ctx context.Context, r db.Reader, agentID string) (*Agent, error) {
	return db.Need[Agent](ctx, r, "agent", `SELECT * FROM agents WHERE id = $1`, agentID)
}

func authorizeAgent(ctx context.Context, r db.Reader, now db.Time, caller *access.Caller, agentID string, p access.Permission) (*Agent, *Pool, error) {
	agent, err := loadAgent(ctx, r, agentID)
	if err != nil {
		return nil, nil, err
	}
	pool, err := authorizePool(ctx, r, caller, string(agent.PoolID), p)
	if err != nil {
		return nil, nil, access.Through(err, "agent", agentID)
	}
	return agent, pool, observe(ctx, r, now, agent)
}

// observe fills in the jobs and statuses of agents.
func observe(ctx context.Context, r db.Reader, now db.Time, agents ...*Agent) error {
	byID, ids := db.Index(agents, func(a *Agent) string { return a.ID })
	held, err := db.All[Work](ctx, r, `SELECT id, agent_id, run_id, phase FROM jobs`,
		db.In(new(db.Filter).Where("lease_expires_at > 0"), "agent_id", ids), "created_at")
	for _, work := range held {
		byID[work.AgentID].Jobs = append(byID[work.AgentID].Jobs, work)
	}
	for _, agent := range agents {
		agent.Status = agent.status(now)
	}
	return err
}
