package run_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// pooled moves the world to a workspace of a new pool, and returns the pool.
func (w *world) pooled() string {
	pool := must.Get(w.Fleet.CreatePool(w.ctx, w.admin, "org", fleet.PoolSettings{Name: new("pool")})).ID
	w.agent.Token = must.Get(w.Fleet.CreateToken(w.ctx, w.admin, pool, identity.TokenOptions{})).Secret
	w.ws = must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new("pooled"), Mode: new(workspace.Agent), PoolID: &pool})).ID
	w.upload(w.admin, false)
	return pool
}

func (w *world) become(name string) {
	w.agent.AgentID = id.New("agent")
	must.Do(w.Fleet.Announce(w.ctx, w.agent, agentproto.Presence{Name: name}))
}

func TestDemandIsWhatAnAgentCouldClaim(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		pool, revision := w.pooled(), ""
		expect := func(when, want string) {
			t.Helper()
			d := must.Get(w.Fleet.Demand(t.Context(), w.admin, pool, revision))
			if got := fmt.Sprint(d.Queued, d.Busy, d.Idle, d.Retired); got != want || d.Revision == revision {
				t.Fatalf("%s, the demand is %s, want %s and a new revision", when, got, want)
			}
			revision = d.Revision
		}
		first := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{}))
		must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{}))
		expect("with one run behind another", "1 [] [] []")
		w.become("a")
		plan := w.start()
		expect("during the plan", "0 [a] [] []")
		w.succeed(plan)
		expect("awaiting approval", "0 [] [a] []")
		must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{PlanOnly: true}))
		expect("with a speculative plan", "1 [] [a] []")
		w.succeed(w.start())
		must.Do(w.Runs.Confirm(w.ctx, w.admin, first.ID, ""))
		apply := w.start()
		w.expireLeases()
		expect("with an apply that may only be cut off", "0 [a] [] []")
		if err := w.Fleet.Retire(w.ctx, w.admin, pool, "a"); !errs.Is(err, errs.Conflict) {
			t.Fatalf("retiring its agent gave %v", err)
		}
		w.succeed(apply)
		must.Do(w.Fleet.Retire(w.ctx, w.admin, pool, "a"))
		expect("once it has reported", "1 [] [] [a]")
	})
}

func TestAnAgentIsRetiredOrGetsAJobButNeverBoth(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		pool := w.pooled()
		must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{PlanOnly: true}))
		must.Do(w.Fleet.Retire(w.ctx, w.admin, pool, "late"))
		must.Do(w.Fleet.ForgetAgents(w.ctx))
		if w.become("late"); w.claim() != nil {
			t.Fatal("an agent that was retired before it joined got a job")
		}
		for i := range 40 {
			name := fmt.Sprint("racer-", i)
			w.become(name)
			must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{PlanOnly: true}))
			var racing sync.WaitGroup
			var refusal error
			racing.Go(func() { refusal = w.Fleet.Retire(w.ctx, w.admin, pool, name) })
			claimed := w.claim() != nil
			racing.Wait()
			if claimed != errs.Is(refusal, errs.Conflict) || !claimed && (refusal != nil || w.claim() != nil) {
				t.Fatalf("claimed: %t, and retiring gave %v", claimed, refusal)
			}
		}
	})
}
