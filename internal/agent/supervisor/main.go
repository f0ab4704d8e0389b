package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/agent/cache"
	"github.com/headland-iac/headland/internal/agent/process"
	"github.com/headland-iac/headland/internal/agent/spool"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/logs"
)

// lastCall is how long a supervisor that was told to stop goes on delivering.
// What is left then waits in the spool for the next agent.
const lastCall = 10 * time.Second

// Main is a supervisor's process.
func Main() error {
	collectAsUsual()
	// Catching SIGPIPE lets the supervisor log on when the agent is gone.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	assignment, err := awaitAssignment()
	if errors.Is(err, io.EOF) {
		return nil // the agent has ended, and had no job to give
	} else if err != nil {
		return fmt.Errorf("reading the assignment, which only an agent can give: %w", err)
	}
	// Only now, so that a signal ends a spare and is not saved up for its job.
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer stop()
	if err := process.Adopt(); err != nil {
		return err
	}
	log := logs.New(os.Stderr, assignment.LogLevel, assignment.LogJSON)
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	return withSpool(ctx, assignment.Settings, assignment.SpoolDir, log, func(c *charge) agentproto.Outcome {
		if err := process.Mark(jobMarker(c.spool.Job)); err != nil {
			log.DebugContext(ctx, "the job's processes can be told by their environment only", "error", err)
		}
		context.AfterFunc(signalled, func() { c.orders.interrupt(errShutdown) })
		outcome := runJob(assignment, c)
		context.AfterFunc(signalled, func() { time.AfterFunc(lastCall, giveUp) })
		return outcome
	})
}

// charge is a spool that this process is in charge of, and its line to the server.
type charge struct {
	spool  *spool.Spool
	server *uplink.Client
	dir    runDir
	orders *orders
	log    *slog.Logger
	// keepLease starts the heartbeats.
	keepLease func()
}

// withSpool delivers a spool while work fills it, reports the outcome that work
// returns, and clears up.
func withSpool(ctx context.Context, settings Settings, dir string, log *slog.Logger, work func(*charge) agentproto.Outcome) error {
	s, err := spool.Open(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	log = log.With("run", s.Job.RunID, "phase", s.Job.Phase)
	server, err := uplink.New(settings.Server, "", log)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &charge{spool: s, server: server.ForJob(s.Job, s.Token), dir: newRunDir(settings.Home, s.Job), orders: newOrders(), log: log}
	c.keepLease = func() { go c.orders.follow(ctx, c.server, s.Job.Phase) }
	courier := s.StartCourier(ctx, c.server, settings.Home.Undelivered())

	outcome := work(c)
	courier.Seal()
	if err := s.Conclude(outcome); err != nil {
		log.WarnContext(ctx, "the outcome could not be spooled, and is delivered from memory", "error", err)
	}
	receipt, err := courier.Finish(ctx, outcome)
	if stranded := courier.Stranded(); stranded != nil {
		log.ErrorContext(ctx, "state is stranded", "error", stranded)
		outcome.Result = agentproto.Failed
	}
	if err != nil {
		return fmt.Errorf("delivering job %s: %w", s.Job.ID, err)
	}
	log.InfoContext(ctx, "job ended", "result", outcome.Result)
	if outcome.Keeps && !receipt.ApplyMayFollow {
		err = cache.RemoveTree(c.dir.path)
	}
	return errors.Join(err, s.Remove())
}

// Salvage finishes a job whose supervisor is gone. The caller holds the spool's lock.
func Salvage(ctx context.Context, settings Settings, dir string, log *slog.Logger) error {
	return withSpool(ctx, settings, dir, log, func(c *charge) agentproto.Outcome {
		c.keepLease()
		if outcome, err := c.spool.Outcome(); outcome != nil && err == nil {
			return *outcome
		}
		c.log.WarnContext(ctx, "a job's supervisor died; delivering what it left")
		process.KillMarked(jobMarker(c.spool.Job))
		if !c.spool.Started() {
			return notStarted()
		}
		if err := c.dir.clear(false); err != nil {
			c.log.WarnContext(ctx, "the job's directory could not be removed", "error", err)
		}
		reason := fmt.Sprintf("The job's supervisor on agent %q was killed, or its host restarted.", settings.AgentName)
		fmt.Fprintf(c.spool, "\n%s\n", reason)
		return agentproto.Outcome{Result: agentproto.Failed, Reason: reason, Incomplete: true}
	})
}

func notStarted() agentproto.Outcome {
	return agentproto.Outcome{Result: agentproto.Failed, Reason: "The job's supervisor ended before it had logged anything.", Incomplete: true}
}

// jobMarker is in the environment of all of a job's processes.
func jobMarker(job agentproto.Job) string { return "HEADLAND_JOB_ID=" + job.ID }
