package run_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

func (w *world) log(runID string, phase agentproto.Phase, want run.LogRange) string {
	var log bytes.Buffer
	must.Do(w.Runs.ReadLog(w.ctx, runID, phase, want, &log))
	return log.String()
}

func TestLogReadsTheSameInPiecesOfAnySize(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		j := w.applying()
		for _, chunk := range []struct {
			offset int64
			text   string
		}{{0, "one "}, {0, "one "}, {2, "e two\x03"}, {0, "on"}, {8, "three"}} {
			must.Do(w.Runs.AppendLog(w.ctx, j.token, chunk.offset, []byte(chunk.text)))
		}
		if err := w.Runs.AppendLog(w.ctx, j.token, 99, []byte("gap")); !errs.Is(err, errs.Conflict) {
			t.Errorf("a gap gave %v", err)
		}
		if got := w.log(j.RunID, agentproto.Apply, run.LogRange{}); got != "\x02one two three" {
			t.Errorf("the open log is %q", got)
		}
		w.succeed(j)
		for limit := int64(1); limit < 17; limit++ {
			var got string
			for piece := "."; piece != ""; got += piece {
				piece = w.log(j.RunID, agentproto.Apply, run.LogRange{Offset: int64(len(got)), Limit: limit})
			}
			if got != "\x02one two three\x03" {
				t.Errorf("in pieces of %d the log is %q", limit, got)
			}
		}
	})
}

func TestTimeInWhichTheServerWasAwayCostsNoLease(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		j, sweeper, back := w.applying(), w.Runs.NewSweeper(), time.Now().Add(100*lease)
		var got []run.Status
		for _, now := range []time.Time{time.Now(), back, back.Add(lease * 2 / 5), back.Add(lease * 4 / 5), back.Add(lease * 6 / 5)} {
			must.Do(sweeper.Sweep(w.ctx, now))
			got = append(got, w.run(j.RunID).Status)
		}
		if diff := cmp.Diff([]run.Status{run.Applying, run.Applying, run.Applying, run.Applying, run.Errored}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestPlanThatKeepsLosingItsAgentGivesUp(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		runID, directories := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{})).ID, map[string]bool{}
		for range 4 {
			j := w.start()
			directories[j.Directory] = true
			w.expireLeases()
			if _, err := w.Runs.OpenConfiguration(w.ctx, j.token); !errs.Is(err, errs.Unauthenticated) {
				t.Errorf("a fenced job read its configuration: %v", err)
			}
		}
		if r := w.run(runID); r.Status != run.Errored || !strings.Contains(r.Reason, "lost 4 times") || len(directories) != 4 || w.workspace().Locked() {
			t.Errorf("the run is %s (%s) after attempts in %v", r.Status, r.Reason, directories)
		}
	})
}

func TestLedgerIsWholeHoweverItsBatchesOverlap(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		j := w.applying()
		var ledger []agentproto.LedgerEntry
		var want []run.Unrecorded
		for _, name := range strings.Fields("a b c d e") {
			entry := agentproto.LedgerEntry{Address: "t." + name, Action: agentproto.Create, Stage: agentproto.Completed, ID: name}
			ledger, want = append(ledger, entry), append(want, run.Unrecorded{LedgerEntry: entry})
		}
		for _, batch := range [][2]int{{0, 1}, {0, 3}, {0, 2}, {2, 4}, {4, 5}} {
			must.Do(w.Runs.AppendLedger(w.ctx, j.token, batch[0], ledger[batch[0]:batch[1]]))
		}
		w.expireLeases()
		if diff := cmp.Diff(want, must.Get(w.Runs.Unrecorded(w.ctx, w.admin, j.RunID)).Resources); diff != "" {
			t.Error(diff)
		}

		must.Do(w.save(j, 1, 1))
		w.succeed(j)
		if left := must.Get(w.Runs.Unrecorded(w.ctx, w.admin, j.RunID)).Resources; len(left) > 0 || w.run(j.RunID).Status != run.Applied || w.workspace().Locked() {
			t.Errorf("once it came back the run is %s, with %v unrecorded", w.run(j.RunID).Status, left)
		}
	})
}

func TestLateStateNeverDisplacesAnotherWriter(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		for meanwhile, happen := range map[string]func(){
			"a user locks":           func() { must.Do(w.Runs.Lock(w.ctx, w.admin, w.ws, "")) },
			"another apply starts":   func() { w.applying() },
			"another apply finishes": func() { j := w.applying(); must.Do(w.save(j, 1, 1)); w.succeed(j) },
		} {
			w.newWorkspace()
			late := w.applying()
			w.expireLeases()
			must.Do(w.Runs.Acknowledge(w.ctx, w.admin, late.RunID, ""))
			happen()
			before := w.current().ID
			must.Do(w.save(late, 1, 100))
			w.succeed(late)
			kept, r := must.Get(w.Runs.Unrecorded(w.ctx, w.admin, late.RunID)).RecoverableStateID, w.run(late.RunID)
			if w.current().ID != before || kept == "" || r.Status != run.Errored || !strings.Contains(r.Reason, kept) {
				t.Errorf("when %s: state %q became %q, %q is kept, and the run is %s (%s)", meanwhile, before, w.current().ID, kept, r.Status, r.Reason)
			}
		}
	})
}

func TestEveryDeedIsAuditedAndNoRefusedOne(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		j := w.applying()
		if err := w.Runs.Lock(w.ctx, w.admin, w.ws, ""); !errs.Is(err, errs.Conflict) {
			t.Errorf("locking under an apply gave %v", err)
		}
		must.Do(w.save(j, 1, 1))
		must.Do(w.Runs.Cancel(w.ctx, w.admin, j.RunID, ""))
		want := []string{
			"Headland token.create", "admin organization.create", "admin workspace.create", "admin configuration-version.create", "admin run.create",
			"apply of " + j.RunID + " state-version.create", "admin run.cancel",
		}
		if diff := cmp.Diff(want, must.Get(db.Select[string](w.ctx, database, `SELECT actor_name || ' ' || action FROM audit_events ORDER BY created_at`))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestLostApplyThatReportsNothingStillHoldsItsWorkspace(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		j := w.applying()
		w.expireLeases()
		must.Get(w.Runs.Finish(w.ctx, j.token, agentproto.Outcome{Result: agentproto.Failed, Incomplete: true}))
		if r := w.run(j.RunID); !r.HoldsLost() || !strings.Contains(r.Reason, "acknowledge") {
			t.Errorf("the lock is %q's, and the run says: %s", r.LockHolderID, r.Reason)
		}
	})
}

func TestJobGoesToTheAgentThatHasItsEngine(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		bare, equipped := w.agent, w.agent
		equipped.AgentID = id.New("agent")
		must.Do(w.Fleet.Announce(w.ctx, equipped, agentproto.Presence{Profile: agentproto.Profile{
			Accept: []agentproto.Phase{agentproto.Plan}, Engines: []agentproto.Build{{Engine: agentproto.OpenTofu, Version: "1.11.5"}},
		}}))
		must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{AutoApply: new(true)}))
		if w.claim() != nil {
			t.Fatal("the agent with no engine got the plan")
		}
		w.agent = equipped
		w.succeed(w.start())
		if w.agent = bare; w.claim() == nil {
			t.Error("the apply, which no agent can do, waits instead of failing with a reason")
		}
	})
}
