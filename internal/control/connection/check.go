package connection

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
)

// How long a check waits for an agent to take it, and then for its report.
const (
	takeWithin = time.Minute
	// startWithin replaces it where an agent must first be started, perhaps on a new node.
	startWithin  = 5 * time.Minute
	reportWithin = agentproto.ErrandTimeout + 30*time.Second
)

// Status is how far a check has got.
type Status string

// The statuses of a check.
const (
	Checking   Status = "checking"
	Passed     Status = "passed"
	Failed     Status = "failed"
	Unanswered Status = "unanswered" // no agent reported, so nothing is known
)

// Check is the latest try of a connection.
type Check struct {
	// CheckID tells its report from that of an earlier check.
	CheckID string `db:"check_id"`
	Status  Status `db:"check_status"`
	// Reason says why it is Unanswered.
	Reason      string                     `db:"check_reason"`
	CheckPoolID string                     `db:"check_pool_id"`
	AgentID     string                     `db:"check_agent_id"`
	AgentName   string                     `db:"check_agent_name"`
	Steps       db.JSON[[]agentproto.Step] `db:"check_steps"`
	RequestedAt db.Time                    `db:"check_requested_at"`
	Deadline    db.Time                    `db:"check_deadline"`
	FinishedAt  db.Time                    `db:"check_finished_at"`
}

func checkTopic(connectionID string) events.Topic { return events.Topic("check/" + connectionID) }

func errandTopic(poolID db.Ref) events.Topic { return events.Topic("errands/" + poolID) }

// lapse ends a check whose time is up. Whoever reads it does so, and no sweep is needed.
func (c *Check) lapse(now db.Time) {
	if c.Status != Checking || now < c.Deadline {
		return
	}
	c.abandon(c.Deadline, "No agent took the check in time: see that one is running and reaches the server, then check again.")
	if c.AgentID != "" {
		c.Reason = fmt.Sprintf("Agent %s took the check, but did not report: see its log, then check again.", c.AgentName)
	}
}

// StartCheck has an agent try a connection, which also enrols an LXD client. If
// poolID is nil, the agent is of the connection's own pool.
func (s *Service) StartCheck(ctx context.Context, caller *access.Caller, connectionID string, poolID *string) (*Connection, error) {
	return s.edit(ctx, caller, connectionID, func(tx *db.Tx, c *Connection) error {
		pool := c.PoolID
		if poolID != nil && db.Ref(*poolID) != pool {
			pool = db.Ref(*poolID)
			if err := c.checkPool(ctx, tx, caller, pool); err != nil {
				return err
			}
		}
		// Two at once would race to redeem a token that works only once.
		if c.Status == Checking && c.CheckPoolID == string(pool) {
			return nil
		}
		if err := c.startCheck(ctx, tx, pool); err != nil {
			return err
		}
		return errs.First(connections.Update(ctx, tx, c), c.record(ctx, tx, caller, "connection.check", string(pool)))
	})
}

// checkPool keeps checks out of a network in which the caller could start no run.
func (c *Connection) checkPool(ctx context.Context, r db.Reader, caller *access.Caller, poolID db.Ref) error {
	if poolID == "" {
		return nil
	}
	open, err := db.Find[bool](ctx, r, `SELECT organization_scoped
		OR EXISTS (SELECT 1 FROM workspaces WHERE agent_pool_id = $1) OR EXISTS (SELECT 1 FROM agent_pool_rules WHERE agent_pool_id = $1 AND allows)
		FROM agent_pools WHERE id = $1 AND organization_id = $2`, string(poolID), c.OrganizationID)
	switch {
	case err != nil:
		return err
	case open == nil:
		return errs.Field("agent-pool-id", "names %.60q, which is not in this organization", poolID)
	case !*open:
		return access.Explain(caller.Check(access.ManageAgents, c.scope()), "which it takes to use a pool that allows no workspace")
	}
	return nil
}

// startCheck replaces the check, and leaves the row to be saved. Where no agent could take it, it is over at once.
func (c *Connection) startCheck(ctx context.Context, tx *db.Tx, poolID db.Ref) error {
	wait, obstacle, err := prospect(ctx, tx, poolID)
	c.Check = Check{CheckID: id.New("check"), Status: Checking, CheckPoolID: string(poolID), RequestedAt: tx.Now, Deadline: tx.Now.Add(wait)}
	tx.Announce(checkTopic(c.ID))
	if obstacle != "" {
		c.abandon(tx.Now, obstacle)
		return err
	}
	tx.Announce(errandTopic(poolID))
	tx.Announce(fleet.DemandTopic(poolID))
	return err
}

func (c *Check) abandon(at db.Time, reason string) {
	c.Status, c.FinishedAt, c.Reason = Unanswered, at, reason
}

// prospect says how long to wait for an agent of a pool, or why none will come.
func prospect(ctx context.Context, tx *db.Tx, poolID db.Ref) (wait time.Duration, obstacle string, err error) {
	switch staffed, err := fleet.StaffedPools(ctx, tx, tx.Now); {
	case err != nil || slices.Contains(staffed, poolID):
		return takeWithin, "", err
	case poolID == "":
		return 0, "The built-in agent is off: start the server with --slots, or choose an agent pool, then check again.", nil
	}
	pool, err := db.Get[fleet.Pool](ctx, tx, `SELECT name, managed_by FROM agent_pools WHERE id = $1`, poolID)
	if pool.ManagedBy != "" { // its manager sees the check in the pool's demand
		return startWithin, "", err
	}
	return 0, fmt.Sprintf("Pool %q has no live agent: start one with `headland agent`, then check again.", pool.Name), err
}

// Watch is Get that waits a while for the check to leave a status.
func (s *Service) Watch(ctx context.Context, caller *access.Caller, connectionID string, while Status) (c *Connection, err error) {
	if while != "" && while != Checking {
		return nil, errs.New(errs.Invalid, "wait-while must be %s, not %.40q", Checking, while)
	}
	err = s.DB.Events.Await(ctx, checkTopic(connectionID), events.Hold, func() (done bool, err error) {
		c, err = s.Get(ctx, caller, connectionID)
		return err != nil || c.Status != while, err
	})
	return c, err
}
