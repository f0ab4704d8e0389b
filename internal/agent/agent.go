// Package agent claims jobs from a server and starts a supervisor for each. It
// only ever calls out. The same code is `headland agent` and a server's
// built-in agent.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/agent/spool"
	"github.com/headland-iac/headland/internal/agent/supervisor"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/id"
)

// farewell bounds the calls that an agent makes on its way out.
const farewell = 3 * time.Second

// Config describes an agent.
type Config struct {
	supervisor.Settings
	Token  string
	Slots  int
	Accept []agentproto.Phase
	// Single makes the agent leave after one job.
	Single         bool
	RequireSandbox bool
	// GracePeriod, if known, is the time from being told to stop to being killed.
	GracePeriod time.Duration

	Log *slog.Logger
	// LogOutput receives the supervisors' logs.
	LogOutput io.Writer
}

// Agent is one member of a pool.
type Agent struct {
	Config
	id          string
	server      *uplink.Client
	engines     engine.Finder
	supervisors *supervisor.Launcher
	// slots holds one value for each job under way.
	slots chan struct{}
	jobs  sync.WaitGroup
	// waiting means that a claim is open.
	waiting atomic.Bool
	// lastMoment ends when engines must stop, to save their state within the grace period.
	lastMoment      context.Context
	reachLastMoment context.CancelFunc
}

// New checks the configuration and makes the data directory.
func New(config Config) (*Agent, error) {
	a := &Agent{Config: config, id: id.New("agent"), slots: make(chan struct{}, config.Slots)}
	a.supervisors = supervisor.NewLauncher(a.LogOutput)
	a.lastMoment, a.reachLastMoment = context.WithCancel(context.Background())
	if a.AgentName == "" {
		a.AgentName = a.id
	}
	if sandbox.ABI() == 0 && a.Slots > 0 {
		if a.RequireSandbox {
			return nil, errors.New("this kernel or OS has no Landlock, and --require-sandbox is set: use Linux 5.13 or later, with Landlock enabled and its system calls allowed")
		}
		a.Log.Warn("this kernel or OS has no Landlock, so runs are not sandboxed and can read all that this process can")
	}
	if _, err := engine.ReadInstallation(engine.ConfigFile()); err != nil {
		return nil, err
	}
	home, err := filepath.Abs(string(a.Home))
	if err != nil {
		return nil, err
	}
	a.Home = supervisor.Home(home)
	if err := errors.Join(os.MkdirAll(a.Home.Spools(), 0o700), os.MkdirAll(a.Home.Runs(), 0o700), os.MkdirAll(a.Home.Undelivered(), 0o700)); err != nil {
		return nil, fmt.Errorf("making the agent's data directory: %w", err)
	}
	a.server, err = uplink.New(a.Server, a.Token, a.Log)
	return a, err
}

// join introduces the agent to its server, and waits for one that is away.
func (a *Agent) join(ctx context.Context, presence agentproto.Presence) error {
	if _, err := a.server.Join(ctx, a.id, presence); err != nil {
		return a.explain(err)
	}
	a.Log.InfoContext(ctx, "agent joined", "name", a.AgentName, "slots", a.Slots, "sandbox", presence.Profile.Sandbox(), "engines", fmt.Sprint(presence.Profile.Engines))
	if len(presence.Profile.Engines) == 0 {
		a.Log.InfoContext(ctx, "neither tofu nor terraform is on PATH, so engines will come from the server")
	}
	return nil
}

// Run works until draining ends, then finishes its jobs and leaves. When ctx
// ends it leaves at once, and its jobs go on without it. It calls ready when it
// can take jobs. With no slots it only delivers the spools that it finds.
func (a *Agent) Run(ctx, draining context.Context, ready func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Spools come first: their tokens are their own, and work even if the agent's does not.
	found, err := spool.List(a.Home.Spools())
	if err := errors.Join(err, spool.Sweep(a.Home.Spools())); err != nil {
		return err
	}
	for _, dir := range found {
		a.adopt(ctx, dir)
	}
	claiming, stopClaiming := context.WithCancel(ctx)
	defer stopClaiming()
	defer context.AfterFunc(draining, func() {
		if stopClaiming(); a.GracePeriod > 0 {
			time.AfterFunc(a.GracePeriod-min(a.GracePeriod/2, time.Minute), a.reachLastMoment)
		}
	})()

	var announcing sync.WaitGroup
	if a.Slots == 0 {
		ready()
		<-claiming.Done()
	} else {
		presence := a.presence(claiming)
		if err = a.join(claiming, presence); err == nil {
			ready()
			announcing.Go(func() { a.announce(ctx, presence.Profile) })
			announcing.Go(func() { a.runErrands(ctx) })
			err = a.claimJobs(ctx, claiming)
		}
	}
	if claiming.Err() != nil {
		err = nil
	}
	if err != nil && len(a.slots) > 0 {
		a.Log.ErrorContext(ctx, "the agent takes no more jobs, and stops once those that it has are delivered", "error", err)
	}
	a.jobs.Wait()
	a.supervisors.Cool()
	abandoned := ctx.Err() != nil
	cancel()
	announcing.Wait()
	a.leave(context.WithoutCancel(ctx), abandoned)
	return err
}

func (a *Agent) leave(ctx context.Context, abandoned bool) {
	ctx, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	if !abandoned {
		a.dropKept(a.kept())
	}
	if err := a.server.Exit(ctx, a.id); err != nil {
		a.Log.DebugContext(ctx, "the server was not told that the agent leaves", "error", err)
	}
}

func (a *Agent) explain(err error) error {
	if uplink.Unknown(err) {
		return fmt.Errorf("%s refused the agent's token: %w; create one for the pool and set TFC_AGENT_TOKEN", a.Server.URL, err)
	}
	return err
}
