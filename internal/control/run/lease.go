package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
)

// maxAttempts stops a job that kills its agents from going through them all.
const maxAttempts = 4

// Heartbeat renews a job's lease, then waits a part of it for an order other
// than the one that the job knows.
func (s *Service) Heartbeat(ctx context.Context, token string, known agentproto.Order) (order agentproto.Order, err error) {
	j, err := s.jobOf(ctx, token)
	if err != nil {
		return "", err
	}
	// The first heartbeat follows the start at once, and has nothing to renew.
	if j.LeaseExpiresAt != 0 && j.LeaseExpiresAt < s.DB.Now().Add(s.config.Lease*7/8) {
		err = s.touchJob(ctx, j, func(tx *db.Tx, j *job) error {
			if j.LeaseExpiresAt != 0 {
				j.LeaseExpiresAt = tx.Now.Add(s.config.Lease)
			}
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	err = s.DB.Events.Await(ctx, events.Topic(j.RunID), min(s.config.Lease/4, events.Hold), func() (done bool, err error) {
		order, err = s.order(ctx, j.ID)
		return order != known, err
	})
	return order, err
}

func (s *Service) order(ctx context.Context, jobID string) (agentproto.Order, error) {
	// Every chunk of the log wakes the heartbeat, so this reads no more than it needs.
	type standing struct {
		job
		CancelRequestedAt db.Time `db:"cancel_requested_at"`
		ForceCanceledAt   db.Time `db:"force_canceled_at"`
	}
	j, err := db.Need[standing](ctx, s.DB, "job", `SELECT j.run_id, j.workspace_id, j.phase, j.status, j.last_state_id,
		r.cancel_requested_at, r.force_canceled_at FROM jobs j JOIN runs r ON r.id = j.run_id WHERE j.id = $1`, jobID)
	switch {
	case err != nil:
		return "", err
	case j.Status != jobRunning && (j.Phase == agentproto.Plan || j.ForceCanceledAt != 0):
		return agentproto.Kill, nil
	case j.CancelRequestedAt != 0:
		return agentproto.Interrupt, nil
	case j.Status == jobRunning:
		return agentproto.Continue, nil
	}
	// A lost apply that is back may go on for as long as nobody else wants the workspace.
	w, err := workspace.Load(ctx, s.DB, j.WorkspaceID)
	if err != nil {
		return "", err
	}
	if w.CurrentStateID == j.LastStateID && (!w.Locked() || w.HolderID == j.RunID) {
		return agentproto.Continue, nil
	}
	return agentproto.Interrupt, nil
}

// Sweeper ends the leases of jobs that have gone silent.
type Sweeper struct {
	service *Service
	// awakeSince and last bound the time for which sweeps have succeeded without a gap.
	awakeSince, last time.Time
}

// NewSweeper returns a Sweeper, to be called every Interval.
func (s *Service) NewSweeper() *Sweeper { return &Sweeper{service: s} }

// Interval is the time between sweeps.
func (w *Sweeper) Interval() time.Duration { return min(w.service.config.Lease/8, 2*time.Second) }

// Sweep does nothing until the server has been listening for a whole lease. A
// job cannot be blamed for the time in which the server was down, paused or
// without its database.
func (w *Sweeper) Sweep(ctx context.Context, now time.Time) error {
	s, now := w.service, now.Round(0) // the monotonic clock stands still while a host sleeps
	expired, err := db.Select[*job](ctx, s.DB, `SELECT * FROM jobs WHERE lease_expires_at > 0 AND lease_expires_at < $1`, db.At(now))
	if err != nil {
		return err
	}
	if now.Sub(w.last) > s.config.Lease/2 {
		w.awakeSince = now
	}
	if w.last = now; now.Sub(w.awakeSince) < s.config.Lease {
		return nil
	}
	var failures []error
	for _, j := range expired {
		err := s.changeJob(ctx, j, func(c *change, r *Run, j *job) error {
			if j.LeaseExpiresAt == 0 || j.LeaseExpiresAt >= db.At(now) {
				return nil
			}
			return c.lose(ctx, r, j, "It went silent.")
		})
		if err != nil && !errs.Is(err, errs.NotFound) {
			failures = append(failures, fmt.Errorf("ending the lease of job %s: %w", j.ID, err))
		}
	}
	if len(failures) > 0 && len(failures) == len(expired) {
		w.last = time.Time{} // if nothing can be written, neither could heartbeats
	}
	return errors.Join(failures...)
}

// lose deals with a job whose agent is gone. What has changed nothing is tried
// again. An apply that started never is, and holds its workspace.
func (c *change) lose(ctx context.Context, r *Run, j *job, cause string) error {
	if c.meter != nil {
		c.tx.OnCommit(func() { c.meter.Lost(j.Phase) })
	}
	switch {
	case r.Status == Applying:
		reason := fmt.Sprintf("The apply was lost: agent %q went silent. %s The workspace is held until the agent reports, or until you acknowledge the run.",
			j.AgentName, unrecordedHint(r))
		if err := c.end(ctx, r, fail, reason); err != nil {
			return err
		}
		c.hold(r, "its apply was lost")
		return errs.First(
			c.ws.Record(ctx, c.tx, c.caller, "run.lose", r.ID, "agent "+j.AgentName),
			c.announce(ctx, r, notify.NeedsAttention, "Lost Apply Needs Attention"),
		)
	case r.CancelRequestedAt != 0:
		return c.end(ctx, r, stop, r.Reason)
	case j.Fence >= maxAttempts:
		return c.end(ctx, r, fail, fmt.Sprintf("The %s was lost %d times, last on agent %q, and is not tried again. %s Check the agents' logs, memory and disks.",
			j.Phase, j.Fence, j.AgentName, cause))
	}
	reason := fmt.Sprintf("Agent %q was lost during the %s, which is queued again. %s", j.AgentName, j.Phase, cause)
	if err := errs.First(c.endJobs(ctx, r), c.note(ctx, r, reason), c.addJob(ctx, r, j.Fence+1)); err != nil || r.Status != Planning {
		return err
	}
	return c.move(ctx, r, retry, reason)
}
