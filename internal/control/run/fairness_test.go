package run_test

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/id"
)

// flood queues speculative plans in a new workspace.
func (w *world) flood(organization, name string, plans int) {
	w.ws = must.Get(w.Workspaces.Create(w.ctx, w.admin, organization, workspace.Settings{Name: &name})).ID
	w.upload(w.admin, false)
	for range plans {
		must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{PlanOnly: true}))
	}
}

// serve does jobs one at a time, and returns their workspaces.
func (w *world) serve(count int) string {
	var served []string
	for range count {
		j := w.start()
		served = append(served, w.run(j.RunID).Workspace)
		w.succeed(j)
	}
	return strings.Join(served, " ")
}

func TestAFloodStarvesNobody(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		must.Get(w.Organizations.Create(w.ctx, w.admin, org.Settings{Name: new("other")}))
		expect := func(when, want string) {
			t.Helper()
			if got := w.serve(len(strings.Fields(want))); got != want {
				t.Fatalf("%s: served %q, want %q", when, got, want)
			}
		}

		w.flood("org", "a", 5)
		w.flood("org", "b", 2)
		w.flood("other", "x", 3)
		expect("organizations take turns, and so do the workspaces of each", "a x b x a x b a")

		w.flood("org", "c", 1)
		expect("a newcomer waits for one job of each workspace, and does not jump the line", "a c a")

		w.flood("other", "slow", 2)
		held := w.start()
		w.flood("org", "d", 2)
		expect("an organization that holds a slot lets others have the next", "d d slow")
		w.succeed(held)
	})
}

func TestAFailureCountsUntilAnotherRunTakesItsPlace(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		page := db.Page{Number: 1, Size: 1}
		expect := func(when string, failures int, current run.Status) {
			t.Helper()
			listed := func(status run.Status) int {
				return must.Get(w.Workspaces.List(w.ctx, w.admin, "org", workspace.Filter{RunStatuses: []string{string(status)}}, page)).Total
			}
			if got := must.Get(w.Runs.Failures(w.ctx, w.admin, "org", page)).Total; got != failures || listed(run.Errored) != failures || listed(current) != 1 {
				t.Errorf("%s: %d failures, want %d; %d workspaces errored and %d %s", when, got, failures, listed(run.Errored), listed(current), current)
			}
		}
		fail := func(request run.Request) {
			must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, request))
			must.Get(w.Runs.Finish(w.ctx, w.start().token, agentproto.Outcome{Result: agentproto.Failed}))
		}

		fail(run.Request{})
		expect("after a failure", 1, run.Errored)
		apply := w.applying()
		expect("during the next run", 0, run.Applying)
		w.succeed(apply)
		fail(run.Request{PlanOnly: true})
		expect("after a speculative failure", 0, run.Applied)
	})
}

func TestSignsOfLifeAreWrittenTogether(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		seen := func() db.Time {
			return must.Get(db.Get[db.Time](w.ctx, w.db, `SELECT last_seen_at FROM agents WHERE id = $1`, w.agent.AgentID))
		}
		// writtenAtOnce has an agent announce itself after some seconds of silence.
		writtenAtOnce := func(silence db.Time, profile agentproto.Profile) bool {
			w.agent = fleet.Credentials{AgentID: id.New("agent"), Token: w.agent.Token}
			must.Do(w.Fleet.Announce(w.ctx, w.agent, agentproto.Presence{}))
			must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error {
				return tx.Exec(w.ctx, `UPDATE agents SET last_seen_at = $1`, tx.Now-silence*1e6)
			}))
			before := seen()
			must.Do(w.Fleet.Announce(w.ctx, w.agent, agentproto.Presence{Profile: profile}))
			atOnce := seen() > before
			if must.Do(w.Fleet.RecordPresence(w.ctx)); seen() == before {
				t.Errorf("after %d s of silence, the announcement was never written", silence)
			}
			return atOnce
		}
		if writtenAtOnce(5, agentproto.Profile{}) {
			t.Error("a mere sign of life had a transaction of its own")
		}
		if !writtenAtOnce(5, agentproto.Profile{Slots: 2}) || !writtenAtOnce(30, agentproto.Profile{}) {
			t.Error("a new profile, or an agent that was nearly given up, had to wait")
		}
	})
}

func TestAClaimIsASignOfLife(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		live := func() int { return must.Get(fleet.CountLive(w.ctx, w.db, w.db.Now()))[""] }
		must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error {
			return tx.Exec(w.ctx, `UPDATE agents SET last_seen_at = $1`, fleet.LiveSince(tx.Now))
		}))
		if live() != 0 {
			t.Fatal("a silent agent counts as live")
		}
		must.Get(w.Runs.Claim(w.ctx, w.agent, agentproto.Claim{Token: id.NewSecret(agentproto.JobTokenPrefix)}))
		if must.Do(w.Fleet.RecordPresence(w.ctx)); live() != 1 {
			t.Error("an agent that claims counts as silent")
		}
	})
}
