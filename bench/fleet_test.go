package bench_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
)

// BenchmarkFleet times a job from POST runs until an agent has it, in a pool of 10 idle
// agents and in one of 1,000. Then it measures the CPU of the server that holds the 1,000.
func BenchmarkFleet(b *testing.B) {
	few, many := newFleet(b, 10), newFleet(b, 1000)
	sideBySide(b, "10-agents", few.queueAndClaim, "1000-agents", many.queueAndClaim)
	// Every held call ends and is made again within this time.
	b.ReportMetric(idleCPU(b, many.ws.Org.Server, events.Hold), "idle-cpu-%")
}

// A fleet is agents that make the calls of real ones, each on connections of its own, and do no job.
type fleet struct {
	b       *testing.B
	ws      *lab.Workspace
	version *tfe.ConfigurationVersion
	claimed chan struct{}
}

func newFleet(b *testing.B, size int) *fleet {
	// No lease runs out, so no job comes round again.
	server := lab.StartServer(b, lab.ServerConfig{Args: []string{"--slots", "0", "--lease", "1h"}})
	pool := server.NewOrg().NewPool("pool")
	f := &fleet{b: b, ws: pool.NewWorkspace("app", nil), claimed: make(chan struct{}, 1)}
	f.version = f.ws.Upload(tenResources)

	var calls sync.WaitGroup
	b.Cleanup(calls.Wait)
	// Agents that call at the same moment would cost less, so their calls are spread evenly.
	pace := time.NewTicker(events.Hold / time.Duration(size))
	defer pace.Stop()
	for range size {
		<-pace.C
		client, err := uplink.New(uplink.Address{URL: server.URL, CAFile: server.CAFile()}, pool.Token.Token, slog.New(slog.DiscardHandler))
		lab.Check(b, err)
		a := idleAgent{client, id.New("agent")}
		_, err = client.Join(b.Context(), a.id, a.presence())
		lab.Check(b, err)
		calls.Go(func() { a.claim(b.Context(), f.claimed) })
		calls.Go(func() { a.awaitErrands(b.Context()) })
	}
	return f
}

func (f *fleet) queueAndClaim() {
	f.ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: f.version, PlanOnly: new(true)})
	select {
	case <-f.claimed:
	case <-time.After(time.Minute):
		f.b.Fatal("no agent claimed the job")
	}
}

// idleAgent ignores errors: its client repeats a call until the benchmark ends.
type idleAgent struct {
	*uplink.Client
	id string
}

var bothPhases = []agentproto.Phase{agentproto.Plan, agentproto.Apply}

func (a idleAgent) presence() agentproto.Presence {
	return agentproto.Presence{Name: a.id, Profile: agentproto.Profile{
		Version: "bench", Platform: "linux_amd64", Slots: 1, Accept: bothPhases, Engines: []agentproto.Build{{Engine: agentproto.OpenTofu, Version: "1.11.5"}},
	}}
}

func (a idleAgent) claim(ctx context.Context, claimed chan<- struct{}) {
	for ctx.Err() == nil {
		if job, _ := a.Claim(ctx, a.id, agentproto.Claim{Token: id.NewSecret(agentproto.JobTokenPrefix), Accept: bothPhases}); job != nil {
			claimed <- struct{}{}
		}
	}
}

func (a idleAgent) awaitErrands(ctx context.Context) {
	for ctx.Err() == nil {
		_, _ = a.TakeErrand(ctx, a.id, agentproto.ErrandRequest{})
	}
}
