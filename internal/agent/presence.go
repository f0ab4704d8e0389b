package agent

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agent/cache"
	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/agent/spool"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/buildinfo"
)

const (
	announceEvery = 10 * time.Second
	// keptCheck is how often an agent asks whether the plans that it keeps are
	// still wanted. They hold secrets, so they should not linger.
	keptCheck = time.Second
)

func (a *Agent) presence(ctx context.Context) agentproto.Presence {
	profile := agentproto.Profile{Version: buildinfo.Version(), Platform: runtime.GOOS + "_" + runtime.GOARCH, SandboxABI: sandbox.ABI(), Slots: a.Slots, Accept: a.Accept}
	for _, binary := range a.engines.Find(ctx) {
		if profile.Programs = append(profile.Programs, binary.SHA256); !slices.Contains(profile.Engines, binary.Build) {
			profile.Engines = append(profile.Engines, binary.Build)
		}
	}
	return agentproto.Presence{Name: a.AgentName, Profile: profile, Kept: a.kept()}
}

// announce tells the server that the agent lives, and what has changed since it was
// told its profile, until ctx ends. A claim shows as much, so an agent that waits for
// a job speaks only if it has news.
func (a *Agent) announce(ctx context.Context, told agentproto.Profile) {
	ticker := time.NewTicker(keptCheck)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if time.Since(last) < announceEvery && len(a.kept()) == 0 {
			continue
		}
		last = time.Now()
		presence := a.presence(ctx)
		if a.waiting.Load() && len(presence.Kept) == 0 && reflect.DeepEqual(presence.Profile, told) {
			continue
		}
		// A refusal is for the claim loop to act on.
		if welcome, err := a.server.Announce(ctx, a.id, presence); err == nil {
			told = presence.Profile
			a.dropKept(welcome.Drop)
		}
	}
}

// idle returns the run directories that no job is using, with their runs.
func (a *Agent) idle() map[string]string {
	// Directories first: a job's spool is there before its directory is.
	entries, _ := os.ReadDir(a.Home.Runs())
	runs := map[string]string{}
	for _, entry := range entries {
		runs[entry.Name()], _, _ = strings.Cut(entry.Name(), ".")
	}
	spools, err := spool.List(a.Home.Spools())
	if err != nil {
		return nil
	}
	for _, dir := range spools {
		if ticket, err := spool.ReadTicket(dir); err == nil {
			delete(runs, ticket.Job.Directory)
		}
	}
	return runs
}

func (a *Agent) kept() []string { return slices.Collect(maps.Values(a.idle())) }

func (a *Agent) dropKept(runIDs []string) {
	if len(runIDs) == 0 {
		return
	}
	for dir, runID := range a.idle() {
		if !slices.Contains(runIDs, runID) {
			continue
		}
		// Renamed first, so that an apply on an agent that shares the data
		// directory finds all of the plan or none.
		path := filepath.Join(a.Home.Runs(), dir)
		if os.Rename(path, path+".gone") == nil {
			path += ".gone"
		}
		if err := cache.RemoveTree(path); err != nil {
			a.Log.Warn("a run's directory could not be removed", "error", err)
		}
	}
}
