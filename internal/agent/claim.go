package agent

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/spool"
	"github.com/headland-iac/headland/internal/agent/supervisor"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/filelock"
	"github.com/headland-iac/headland/internal/platform/id"
)

// adoptedCheck is how often an agent looks whether a supervisor that is not its
// child has ended.
const adoptedCheck = 250 * time.Millisecond

// brokenPause is how long an agent claims nothing after it had to hand a job back.
const brokenPause = 10 * time.Second

// claimJobs claims a job whenever a slot is free, until claiming ends.
func (a *Agent) claimJobs(ctx, claiming context.Context) error {
	for {
		select {
		case a.slots <- struct{}{}:
		case <-claiming.Done():
			return nil
		}
		ticket, err := a.claim(claiming)
		if ticket == nil {
			<-a.slots
			return a.explain(err)
		}
		a.jobs.Go(func() {
			defer func() { <-a.slots }()
			a.supervise(ctx, *ticket)
		})
		if a.Single {
			return nil
		}
	}
}

func (a *Agent) claim(ctx context.Context) (*spool.Ticket, error) {
	claim := agentproto.Claim{Token: id.NewSecret(agentproto.JobTokenPrefix), Accept: a.Accept}
	a.waiting.Store(true)
	defer a.waiting.Store(false)
	for {
		job, err := a.server.Claim(ctx, a.id, claim)
		if job == nil && ctx.Err() != nil {
			// The server may have given a job just as the call was dropped.
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
			job, _ = a.server.Claim(last, a.id, agentproto.Claim{Token: claim.Token})
			cancel()
			err = ctx.Err()
		}
		if refusal, ok := errors.AsType[*uplink.Refusal](err); ok && refusal.Status == http.StatusNotFound {
			_, err = a.server.Announce(ctx, a.id, a.presence(ctx)) // it was silent for so long that it was forgotten
		}
		if job != nil {
			return &spool.Ticket{Job: *job, Token: claim.Token}, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// supervise hands a job to a supervisor, and sees that its spool is delivered
// whatever becomes of that.
func (a *Agent) supervise(ctx context.Context, ticket spool.Ticket) {
	log := a.Log.With("run", ticket.Job.RunID, "phase", ticket.Job.Phase)
	custody, lock, err := spool.Create(a.Home.Spools(), ticket)
	if err != nil {
		log.ErrorContext(ctx, "the job is handed back, because its spool could not be made", "error", err)
		_, _ = a.server.ForJob(ticket.Job, ticket.Token).Finish(ctx, agentproto.Outcome{ // or its lease runs out
			Result: agentproto.Failed, Reason: "It could not write to its data directory: " + err.Error() + ".",
		})
		// With its slot held, so that a sound agent gets the job.
		pause(ctx, brokenPause)
		return
	}
	defer a.keep(custody)()
	dir := custody.Dir
	assignment := supervisor.Assignment{Settings: a.Settings, SpoolDir: dir, Engines: a.engines.Find(ctx)}
	if assignment.Installation, err = engine.ReadInstallation(engine.ConfigFile()); err != nil {
		assignment.Obstacle = "on the agent, " + err.Error()
	}
	ended, err := a.supervisors.Launch(assignment, lock)
	if !a.Single {
		a.supervisors.Warm()
	}
	if err == nil {
		select {
		case err = <-ended:
		case <-ctx.Done():
			return
		}
	}
	if err != nil {
		log.WarnContext(ctx, "a supervisor failed", "error", err)
		a.settle(ctx, dir)
	}
}

// adopt looks after a spool that an earlier agent left. It takes a slot if one is free.
func (a *Agent) adopt(ctx context.Context, dir string) {
	custody, err := spool.Adopt(dir)
	if err != nil {
		return // another agent has it, or it has just been delivered
	}
	release := func() {}
	select {
	case a.slots <- struct{}{}:
		release = func() { <-a.slots }
	default:
	}
	a.jobs.Go(func() {
		defer release()
		defer a.keep(custody)()
		a.settle(ctx, dir)
	})
}

// settle waits for a spool's supervisor to end, and delivers what it left.
func (a *Agent) settle(ctx context.Context, dir string) {
	lock, err := spool.Lock(dir)
	for ; errors.Is(err, filelock.ErrHeld); lock, err = spool.Lock(dir) {
		select {
		case <-time.After(adoptedCheck):
		case <-ctx.Done():
			return
		}
	}
	if err == nil {
		defer lock.Close()
		// The process ID in it is no longer one that may be signalled.
		err = errors.Join(lock.Truncate(0), supervisor.Salvage(ctx, a.Settings, dir, a.Log))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
		a.Log.ErrorContext(ctx, "a spool could not be delivered, and is kept for the next start", "spool", dir, "error", err)
	}
}

// keep holds a spool in custody until the returned function is called. If the
// grace period runs out meanwhile, it has the engine stop and save its state.
func (a *Agent) keep(custody spool.Custody) (release func()) {
	stop := context.AfterFunc(a.lastMoment, func() {
		lock, err := spool.Lock(custody.Dir)
		if err == nil {
			_ = lock.Close()
		}
		if pid, pidErr := spool.Supervisor(custody.Dir); errors.Is(err, filelock.ErrHeld) && pidErr == nil {
			a.Log.Warn("the grace period is ending, so a job is interrupted", "spool", custody.Dir)
			_ = syscall.Kill(pid, syscall.SIGTERM) // it may just have ended
		}
	})
	return func() {
		stop()
		_ = custody.Close()
	}
}
