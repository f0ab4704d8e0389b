package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
)

type jobStatus string

const (
	jobQueued  jobStatus = "queued"
	jobClaimed jobStatus = "claimed" // leased, and has done nothing yet
	jobRunning jobStatus = "running" // leased
	jobDone    jobStatus = "done"    // reported within its lease
	// jobFenced was running when it lost its lease. It may still deliver.
	jobFenced jobStatus = "fenced"
	// jobWithdrawn never started, and never may.
	jobWithdrawn jobStatus = "withdrawn"
)

// job is one attempt at one phase of a run.
type job struct {
	ID          string           `db:"id"`
	RunID       string           `db:"run_id"`
	WorkspaceID string           `db:"workspace_id"`
	Phase       agentproto.Phase `db:"phase"`
	Fence       int              `db:"fence"`
	Status      jobStatus        `db:"status"`
	// PreferredAgentID is, for an apply, the agent that has the plan's directory.
	// For a plan it is the agent that offers to keep it.
	PreferredAgentID string `db:"preferred_agent_id"`
	AgentID          string `db:"agent_id"`
	AgentName        string `db:"agent_name"`
	TokenHash        db.Ref `db:"token_hash"`
	// LeaseExpiresAt is zero unless the job is claimed or running.
	LeaseExpiresAt db.Time `db:"lease_expires_at"`

	// These two let a repeated delivery be recognized.
	LogReceived    int64 `db:"log_received"`
	StatesReceived int   `db:"states_received"`
	// LastStateID is the state that the job started from, or last made current.
	LastStateID string `db:"last_state_id"`
	// LedgerSaved is the number of ledger entries that came before that state.
	LedgerSaved        int    `db:"ledger_saved"`
	RecoverableStateID string `db:"recoverable_state_id"`
	// Incomplete means that the job may have changed more than that state shows.
	Incomplete bool `db:"incomplete"`
	// Directory is the absolute path at which a plan was made.
	Directory  string  `db:"directory"`
	CreatedAt  db.Time `db:"created_at"`
	ReportedAt db.Time `db:"reported_at"`
}

var jobs = db.NewTable[job]("jobs", `id run_id workspace_id phase fence status preferred_agent_id agent_id agent_name token_hash
	lease_expires_at log_received states_received last_state_id ledger_saved recoverable_state_id incomplete directory created_at reported_at`)

func loadJob(ctx context.Context, r db.Reader, jobID string) (*job, error) {
	return db.Need[job](ctx, r, "job", `SELECT * FROM jobs WHERE id = $1`, jobID)
}

func findJobByToken(ctx context.Context, r db.Reader, token string) (*job, error) {
	return db.Find[job](ctx, r, `SELECT * FROM jobs WHERE token_hash = $1`, id.Hash(token))
}

func (s *Service) jobOf(ctx context.Context, token string) (*job, error) {
	j, err := findJobByToken(ctx, s.DB, token)
	if j == nil && err == nil {
		return nil, errs.New(errs.Unauthenticated, "the job is not known to this server: its workspace may have been deleted")
	}
	return j, err
}

// runningJobOf is jobOf for what needs a lease.
func (s *Service) runningJobOf(ctx context.Context, token string) (*job, error) {
	j, err := s.jobOf(ctx, token)
	if err == nil && j.Status != jobRunning {
		return nil, errs.New(errs.Unauthenticated, "the job's lease has ended")
	}
	return j, err
}

// AuthenticateJob returns a running job as a caller of the public API.
func (s *Service) AuthenticateJob(ctx context.Context, token string) (*access.Caller, error) {
	j, err := s.runningJobOf(ctx, token)
	if err != nil {
		return nil, err
	}
	w, err := workspace.Load(ctx, s.DB, j.WorkspaceID)
	if err != nil {
		return nil, err
	}
	caller := j.caller()
	caller.Run, err = w.RunGrant(ctx, s.DB)
	return caller, err
}

func (j *job) caller() *access.Caller {
	return &access.Caller{ID: j.RunID, Name: fmt.Sprintf("%s of %s", j.Phase, j.RunID)}
}

// changeJob is change for a job and its run, as they are once the workspace is held.
func (s *Service) changeJob(ctx context.Context, j *job, work func(*change, *Run, *job) error) error {
	return s.change(ctx, j.caller(), j.WorkspaceID, j.afresh(ctx, work))
}

func (j *job) afresh(ctx context.Context, work func(*change, *Run, *job) error) func(*change) error {
	return func(c *change) error {
		j, err := loadJob(ctx, c.tx, j.ID)
		if err != nil {
			return err
		}
		r, err := load(ctx, c.tx, j.RunID)
		if err != nil {
			return err
		}
		return work(c, r, j)
	}
}

// touchJob is a lighter changeJob, for what cannot move a run.
func (s *Service) touchJob(ctx context.Context, j *job, work func(*db.Tx, *job) error) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := tx.Lock(ctx, "workspaces", j.WorkspaceID); err != nil {
			return err
		}
		j, err := loadJob(ctx, tx, j.ID)
		if err != nil {
			return err
		}
		if err := work(tx, j); err != nil {
			return err
		}
		return jobs.Update(ctx, tx, j)
	})
}

func poolTopic(poolID db.Ref) events.Topic { return events.Topic("jobs of " + poolID) }

func agentTopic(agentID string) events.Topic { return events.Topic("jobs for " + agentID) }

// enqueue puts a run's next phase before the agents.
func (c *change) enqueue(ctx context.Context, r *Run) error {
	if err := errs.First(c.move(ctx, r, enqueue, ""), c.addJob(ctx, r, 1)); err != nil {
		return err
	}
	// A CLI shows nothing but the log while the job waits.
	staffed, err := fleet.StaffedPools(ctx, c.tx, c.tx.Now)
	if err != nil || slices.Contains(staffed, c.ws.PoolID) {
		return err
	}
	return c.note(ctx, r, waitingForAgent(c.ws.Pool, false))
}

func (c *change) addJob(ctx context.Context, r *Run, fence int) error {
	j := &job{ID: id.New("job"), RunID: r.ID, WorkspaceID: r.WorkspaceID, Phase: r.phase(), Fence: fence, Status: jobQueued, CreatedAt: c.tx.Now}
	if j.Phase == agentproto.Apply {
		plan, err := loadJob(ctx, c.tx, r.PlanJobID)
		if err != nil {
			return err
		}
		j.PreferredAgentID = plan.PreferredAgentID
		c.tx.Announce(agentTopic(j.PreferredAgentID))
	}
	c.tx.Announce(poolTopic(c.ws.PoolID))
	c.tx.Announce(fleet.DemandTopic(c.ws.PoolID))
	return jobs.Insert(ctx, c.tx, j)
}

// endJobs takes the lease from a run's job, or the job from the queue.
func (c *change) endJobs(ctx context.Context, r *Run) error {
	c.tx.Announce(r.topic())
	c.tx.Announce(fleet.DemandTopic(c.ws.PoolID))
	return c.tx.Exec(ctx, `UPDATE jobs SET lease_expires_at = 0, incomplete = (status = 'running'),
		status = CASE status WHEN 'running' THEN 'fenced' ELSE 'withdrawn' END
		WHERE run_id = $1 AND status IN ('queued', 'claimed', 'running')`, r.ID)
}
