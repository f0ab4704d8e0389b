package fleet

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// retired is a condition on an agent a.
const retired = `EXISTS (SELECT 1 FROM retired_agents t WHERE t.agent_pool_id = a.agent_pool_id AND t.name = a.name)`

// Retire makes it safe to stop a pool's agents of one name: it fails if they have
// a job, and otherwise they get none again. They need not have joined yet.
func (s *Service) Retire(ctx context.Context, caller *access.Caller, poolID, name string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := tx.Lock(ctx, "agent_pools", poolID); err != nil {
			return err
		}
		p, err := authorizePool(ctx, tx, caller, poolID, access.ManageAgents)
		if err != nil {
			return err
		}
		if name == "" {
			return errs.Field("name", "is required")
		}
		if err := errs.CheckText("name", name, 255); err != nil {
			return err
		}
		busy, err := db.Select[string](ctx, tx, busyNames, p.ID)
		if err != nil {
			return err
		}
		if slices.Contains(busy, name) {
			return errs.New(errs.Conflict, "agent %q has a job: retire it when that is done", name)
		}
		err = tx.Exec(ctx, `INSERT INTO retired_agents (agent_pool_id, name, retired_at) VALUES ($1, $2, $3)
			ON CONFLICT (agent_pool_id, name) DO UPDATE SET retired_at = $3`, p.ID, name, tx.Now)
		if err != nil {
			return err
		}
		tx.Announce(DemandTopic(db.Ref(p.ID)))
		return p.record(ctx, tx, caller, "agent-pool.retire-agent", name)
	})
}

// Engage reports whether the agent may be given a job, and keeps it from being
// retired until the transaction ends.
func (a *Agent) Engage(ctx context.Context, tx *db.Tx) (bool, error) {
	if a.PoolID == "" {
		return true, nil
	}
	if err := tx.Lock(ctx, "agent_pools", string(a.PoolID)); err != nil {
		return false, err
	}
	found, err := db.Get[int](ctx, tx, `SELECT count(*) FROM retired_agents WHERE agent_pool_id = $1 AND name = $2`, a.PoolID, a.Name)
	if found > 0 || err != nil {
		return false, err
	}
	tx.Announce(DemandTopic(a.PoolID))
	return true, nil
}

// forgetRetirements frees the names that have been out of use for a day.
func forgetRetirements(ctx context.Context, tx *db.Tx) error {
	return tx.Exec(ctx, `DELETE FROM retired_agents WHERE retired_at < $1 AND NOT EXISTS
		(SELECT 1 FROM agents a WHERE a.agent_pool_id = retired_agents.agent_pool_id AND a.name = retired_agents.name)`, tx.Now.Add(-forgottenAfter))
}
