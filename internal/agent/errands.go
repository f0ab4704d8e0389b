package agent

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/agent/probe"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/credential"
)

// maxErrands is how many checks an agent makes at once. Most of a slow one is waiting.
const maxErrands = 8

// runErrands checks the connections that the server hands out, until ctx ends. The
// server gives those that are cut short to another agent.
func (a *Agent) runErrands(ctx context.Context) {
	var (
		errands errgroup.Group
		mu      sync.Mutex
		doing   []string
	)
	errands.SetLimit(maxErrands)
	defer func() { _ = errands.Wait() }() // none returns an error
	for ctx.Err() == nil {
		mu.Lock()
		ask := agentproto.ErrandRequest{Doing: slices.Clone(doing)}
		mu.Unlock()
		errand, err := a.server.TakeErrand(ctx, a.id, ask)
		if err != nil {
			pause(ctx, announceEvery) // a refusal is for the claim loop to act on
		}
		if errand == nil {
			continue
		}
		mu.Lock()
		doing = append(doing, errand.ID)
		mu.Unlock()
		errands.Go(func() error {
			a.runErrand(ctx, errand)
			mu.Lock()
			defer mu.Unlock()
			doing = slices.DeleteFunc(doing, func(errandID string) bool { return errandID == errand.ID })
			return nil
		})
	}
}

func (a *Agent) runErrand(ctx context.Context, errand *agentproto.Errand) {
	log := a.Log.With("organization", errand.Organization, "connection", errand.Connection)
	report := a.check(ctx, errand)
	if ctx.Err() != nil {
		return
	}
	_, failed := report.Failure()
	log.InfoContext(ctx, "connection checked", "passed", !failed)
	if err := a.server.ReportErrand(ctx, a.id, errand.ID, report); err != nil && ctx.Err() == nil {
		log.WarnContext(ctx, "the server refused the report of a check", "error", err)
		pause(ctx, brokenPause) // it will be offered again
	}
}

func (a *Agent) check(ctx context.Context, errand *agentproto.Errand) agentproto.CheckReport {
	var given credential.Credential
	if err := json.Unmarshal(errand.Credential, &given); err != nil || given == (credential.Credential{}) {
		return agentproto.CheckReport{Steps: []agentproto.Step{{
			Name: agentproto.StepResolve, Status: agentproto.StepFailed,
			Detail: "Agent " + a.AgentName + " does not know this kind of connection.", Fix: "Upgrade the agent to the server's version.",
		}}}
	}
	ctx, cancel := context.WithTimeout(ctx, agentproto.ErrandTimeout)
	defer cancel()
	return probe.Check(ctx, given, probe.Options{Agent: a.AgentName})
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
