package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/issuer"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
)

const (
	// preference is how long an apply is kept for the agent that planned it.
	preference     = 2 * time.Second
	minTokenLength = 30
)

// Claim waits a while for a job and leases it to the agent. It returns nil if
// none came.
func (s *Service) Claim(ctx context.Context, credentials fleet.Credentials, claim agentproto.Claim) (*agentproto.Job, error) {
	agent, err := s.Fleet.Attend(ctx, credentials)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(claim.Token, agentproto.JobTokenPrefix) || len(claim.Token) < minTokenLength {
		return nil, errs.Field("token", "must start with %s and have at least %d characters", agentproto.JobTokenPrefix, minTokenLength)
	}
	var j *job
	held := false
	err = s.DB.Events.AwaitTurn(ctx, placeOf(agent, claim.Accept), events.Hold, func() (done bool, err error) {
		if j, err = findJobByToken(ctx, s.DB, claim.Token); j != nil || err != nil || len(claim.Accept) == 0 {
			return true, err
		}
		// Again each time, so that a revoked token gets no job from a held call.
		if held {
			agent, err = s.Fleet.Authenticate(ctx, credentials)
		}
		if held = true; err != nil || agent.ExitedAt != 0 {
			return true, err
		}
		j, err = s.leaseNext(ctx, agent, claim)
		return j != nil, err
	})
	if j == nil || err != nil {
		return nil, err
	}
	return s.offer(ctx, j)
}

func (s *Service) leaseNext(ctx context.Context, agent *fleet.Agent, claim agentproto.Claim) (*job, error) {
	for {
		next, err := s.nextFor(ctx, agent, claim.Accept)
		if next == nil {
			return nil, err
		}
		var leased *job
		err = s.touchJob(ctx, &next.job, func(tx *db.Tx, j *job) error {
			switch engaged, err := agent.Engage(ctx, tx); {
			case !engaged:
				return errs.First(err, events.ErrIneligible)
			case j.Status != jobQueued:
				return nil
			}
			j.Status, j.AgentID, j.AgentName, leased = jobClaimed, agent.ID, agent.Name, j
			j.TokenHash, j.LeaseExpiresAt = db.Ref(id.Hash(claim.Token)), tx.Now.Add(s.config.Lease)
			tx.Announce(agentTopic(agent.ID)) // this call may be dead, and a repeat of it waiting
			return next.noteTurn(ctx, tx, agent)
		})
		switch {
		case db.IsDuplicate(err): // a repeat of this claim got there first
			return findJobByToken(ctx, s.DB, claim.Token)
		case errs.Is(err, errs.NotFound):
		case err != nil:
			return nil, err
		case leased != nil:
			return leased, nil
		}
	}
}

func (s *Service) offer(ctx context.Context, j *job) (*agentproto.Job, error) {
	// A plan that is tried again must not share a directory with its first
	// attempt, which may only be paused.
	attempt, err := db.Get[int](ctx, s.DB, `SELECT max(fence) FROM jobs WHERE run_id = $1 AND phase = 'plan'`, j.RunID)
	directory := j.RunID
	if attempt > 1 {
		directory = fmt.Sprintf("%s.%d", j.RunID, attempt)
	}
	return &agentproto.Job{ID: j.ID, RunID: j.RunID, Phase: j.Phase, Fence: j.Fence, Directory: directory, Lease: s.config.Lease}, err
}

// Over returns those of runIDs that are final or gone.
func (s *Service) Over(ctx context.Context, runIDs []string) ([]string, error) {
	var over []string
	for batch := range slices.Chunk(runIDs, 500) {
		open, err := db.All[string](ctx, s.DB, `SELECT id FROM runs`, db.In(new(db.Filter).Where("finished_at = 0"), "id", batch), "id")
		if err != nil {
			return nil, err
		}
		over = append(over, slices.DeleteFunc(slices.Clone(batch), func(runID string) bool { return slices.Contains(open, runID) })...)
	}
	return over, nil
}

// Start marks a claimed job as running, and says what it is to do.
func (s *Service) Start(ctx context.Context, token string) (*agentproto.Spec, error) {
	spec, err := s.startJob(ctx, token)
	if !errors.Is(err, issuer.ErrNoKey) {
		return spec, err
	}
	if err := s.Issuer.Begin(ctx); err != nil {
		return nil, err
	}
	return s.startJob(ctx, token)
}

func (s *Service) startJob(ctx context.Context, token string) (spec *agentproto.Spec, err error) {
	j, err := s.jobOf(ctx, token)
	if err != nil {
		return nil, err
	}
	err = s.changeJob(ctx, j, func(c *change, r *Run, j *job) (err error) {
		switch j.Status {
		case jobClaimed:
			j.Status, j.LastStateID, j.LeaseExpiresAt = jobRunning, c.ws.CurrentStateID, c.tx.Now.Add(s.config.Lease)
			if j.Phase == agentproto.Plan {
				r.BaseStateID, r.PlanJobID = c.ws.CurrentStateID, j.ID
			}
			if err := errs.First(jobs.Update(ctx, c.tx, j), c.move(ctx, r, start, "On agent "+j.AgentName)); err != nil {
				return err
			}
		case jobRunning:
		default:
			return errs.New(errs.Conflict, "the job was withdrawn, and run %s is %s", r.ID, r.Status)
		}
		if spec, err = s.specify(ctx, c, r, j); err != nil {
			return err
		}
		return s.noteSecrets(ctx, c.tx, spec, j.Phase)
	})
	if err != nil {
		return nil, err
	}
	return spec, s.addFormerSecrets(ctx, spec, j.ID)
}

// noteSecrets remembers what a job may copy into its plan or state. A run keeps its
// own variables, but not its connections, so theirs are noted for a plan too.
func (s *Service) noteSecrets(ctx context.Context, tx *db.Tx, spec *agentproto.Spec, phase agentproto.Phase) error {
	given := spec.Access.AsVariables()
	if phase == agentproto.Apply {
		given = append(given, spec.Variables...)
		// Under keys of their own, or frequent plans would push out a token that is valid and in the state.
		for _, token := range (agentproto.Access{Tokens: spec.Access.Tokens}).AsVariables() {
			token.Key = "apply's " + token.Key
			given = append(given, token)
		}
	}
	if len(given) == 0 {
		return nil
	}
	return s.Variables.NoteApplied(ctx, tx, spec.WorkspaceID, given)
}

// addFormerSecrets names only what the job's state holds anyway, so that a plan
// learns no credential that was kept from it.
func (s *Service) addFormerSecrets(ctx context.Context, spec *agentproto.Spec, jobID string) error {
	former, err := s.Variables.FormerSecrets(ctx, s.DB, spec.WorkspaceID, append(spec.Access.AsVariables(), spec.Variables...))
	if err != nil || len(former) == 0 {
		return err
	}
	j, err := loadJob(ctx, s.DB, jobID)
	if err != nil {
		return err
	}
	spec.FormerSecrets, err = s.States.Holding(ctx, j.LastStateID, former)
	return err
}

func (s *Service) specify(ctx context.Context, c *change, r *Run, j *job) (*agentproto.Spec, error) {
	spec := &agentproto.Spec{
		Organization: c.ws.Organization, Workspace: c.ws.Name, WorkspaceID: c.ws.ID, Project: c.ws.Project, ProjectID: c.ws.ProjectID,
		ServerHosts: s.config.ServerHosts, Engine: agentproto.Build{Engine: r.Engine, Version: r.EngineVersion}, Pin: r.EnginePin.V,
		WorkingDirectory: r.WorkingDirectory, PluginDirectory: r.PluginDirectory, Options: r.Options.V, HasState: j.LastStateID != "", PlanOnly: r.PlanOnly,
		Git:         agentproto.Git{Branch: r.Ingress.V.Branch, Commit: r.Ingress.V.Commit, Tag: r.Ingress.V.Tag},
		WantSchemas: r.SavePlan || r.Options.V.Structured || r.Source == AssessmentSource,
		Timeout:     cmp.Or(c.ws.PlanTimeout, s.config.PlanTimeout), CancelGrace: s.config.CancelGrace, MaxLog: int64(s.config.MaxLog),
	}
	if j.Phase == agentproto.Apply {
		plan, err := loadJob(ctx, c.tx, r.PlanJobID)
		if err != nil {
			return nil, err
		}
		spec.PlannedIn, spec.Timeout = plan.Directory, cmp.Or(c.ws.ApplyTimeout, s.config.ApplyTimeout)
	}
	inputs, err := s.inputs(ctx, c.tx, r.ID)
	if err != nil {
		return nil, err
	}
	if spec.SSHKey, err = s.SSHKeys.Value(ctx, c.tx, c.ws.SSHKeyID); err != nil {
		return nil, err
	}
	if spec.Access, err = s.Connections.Access(ctx, c.tx, c.ws, r.ID, j.Phase); err != nil {
		return nil, err
	}
	if spec.Baseline, err = s.baseline(ctx, c.tx, c.ws.ID); err != nil {
		return nil, err
	}
	if spec.Variables, err = inputs.For(j.Phase, r.PlanOnly); err != nil {
		return nil, err
	}
	workload := issuer.Workload{Workspace: c.ws, RunID: r.ID, Phase: j.Phase, PlanOnly: r.PlanOnly, Timeout: spec.Timeout, Variables: spec.Variables}
	if j.Phase == agentproto.Plan && !r.PlanOnly {
		if workload.ApplyVariables, err = inputs.For(agentproto.Apply, false); err != nil {
			return nil, err
		}
	}
	spec.Access, err = s.Issuer.Grant(ctx, c.tx, j.caller(), workload, spec.Access)
	return spec, err
}
