package run_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

// scheduled returns a world whose workspace manages a resource, and has settings.
func scheduled(t *testing.T, database *db.DB, settings workspace.Settings) *world {
	w := newWorld(t, database)
	w.manage(1)
	must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, settings))
	return w
}

func (w *world) manage(resources int) {
	must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error {
		return tx.Exec(w.ctx, `UPDATE workspaces SET resource_count = $1 WHERE id = $2`, resources, w.ws)
	}))
}

func (w *world) sweepAndExpect(t *testing.T, at time.Time, runs int, outcome string) {
	t.Helper()
	must.Do(w.Runs.AutoDestroy(w.ctx, at))
	if got := w.workspace().DestroyOutcome; len(w.runs()) != runs || !strings.Contains(got, outcome) {
		t.Errorf("there are %d runs and the outcome is %q, want %d and %q", len(w.runs()), got, runs, outcome)
	}
}

func TestFixedTimeDestroysOnceHoweverManySweep(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		at := time.Now().Add(time.Hour)
		settings := workspace.Settings{DestroyAt: new(db.At(at))}
		w := scheduled(t, database, settings)
		w.sweepAndExpect(t, at.Add(-time.Second), 0, "")

		var servers sync.WaitGroup
		for range 4 {
			servers.Go(func() { must.Do(w.Runs.AutoDestroy(w.ctx, at)) })
		}
		servers.Wait()
		// A tool that keeps settings in step sends the same time again.
		must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, settings))
		w.sweepAndExpect(t, at.Add(time.Hour), 1, "Started run-")
		if r := w.runs()[0]; !r.Options.V.Destroy || !r.AutoApply {
			t.Errorf("the run is %+v", r)
		}
		entries := must.Get(w.Audit.List(w.ctx, w.admin, audit.Filter{Action: "workspace.auto-destroy"}, db.Page{Number: 1, Size: 10}))
		if entries.Total != 1 {
			t.Errorf("the audit trail has %+v", entries.Items)
		}
	})
}

func TestIdlePeriodStartsAgainWithEachState(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := scheduled(t, database, workspace.Settings{DestroyWhenIdle: new(org.Idle("2h"))})
		first := w.workspace().DestroyAt().Time()
		must.Do(w.Runs.Lock(w.ctx, w.admin, w.ws, ""))
		w.sweepAndExpect(t, first, 0, "locked by User admin")

		must.Do(w.push(w.admin, 1, false))
		must.Do(w.Runs.Unlock(w.ctx, w.admin, w.ws))
		w.manage(1)
		w.sweepAndExpect(t, first, 0, "")
		second := w.workspace().DestroyAt().Time()
		w.sweepAndExpect(t, second, 1, "Started run-")

		must.Do(w.Runs.Cancel(w.ctx, w.admin, w.runs()[0].ID, ""))
		w.sweepAndExpect(t, second.Add(time.Hour), 1, "")
		w.sweepAndExpect(t, second.Add(2*time.Hour), 2, "")
	})
}

func TestAutoDestroySaysWhyItStartsNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w, now := newWorld(t, database), time.Now()
		for _, c := range []struct {
			resources int
			settings  workspace.Settings
			want      string
		}{
			{0, workspace.Settings{}, "manages no resources"},
			{1, workspace.Settings{AllowDestroyPlan: new(false)}, "allow-destroy-plan"},
			{1, workspace.Settings{Mode: new(workspace.Local)}, "only keeps state"},
		} {
			w.newWorkspace()
			w.manage(c.resources)
			c.settings.DestroyAt = new(db.At(now))
			must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, c.settings))
			w.sweepAndExpect(t, now, 0, c.want)
		}
		w.ws = must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new("bare"), DestroyAt: new(db.At(now))})).ID
		w.manage(1)
		w.sweepAndExpect(t, now, 0, "upload one first")
	})
}

func TestCallingOffAnAutoDestroyDiscardsItsRun(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w, now := newWorld(t, database), time.Now()
		for name, settings := range map[string]workspace.Settings{
			"cleared":   {DestroyAt: new(db.Time(0))},
			"moved":     {DestroyAt: new(db.At(now.Add(time.Hour)))},
			"replaced":  {DestroyWhenIdle: new(org.Idle("1d"))},
			"forbidden": {AllowDestroyPlan: new(false)},
		} {
			for status, reach := range map[run.Status]func(){
				run.Pending:     func() {},
				run.PlanQueued:  func() {},
				run.Planning:    func() { w.start() },
				run.ApplyQueued: func() { w.succeed(w.start()) },
			} {
				w.newWorkspace()
				w.manage(1)
				must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{DestroyAt: new(db.At(now))}))
				if status == run.Pending {
					must.Do(w.Runs.Lock(w.ctx, w.admin, w.ws, ""))
				}
				w.sweepAndExpect(t, now, 1, "Started run-")
				reach()
				must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{Description: new("no reason to stop")}))
				w.expectStatus(t, status)

				outcome := must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, settings)).DestroyOutcome
				r := w.expectStatus(t, run.Discarded)
				if !strings.Contains(r.Reason, "because admin") || !strings.Contains(outcome, "Discarded "+r.ID) || w.workspace().HeldByRun() || w.claim() != nil {
					t.Errorf("%s while %s: the reason is %q, the outcome %q, and the lock %+v", name, status, r.Reason, outcome, w.workspace().Lock)
				}
			}
		}
	})
}

func TestProjectCallsOffAnAutoDestroyUnlessItIsApplying(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.manage(1)
		inherit := func(idle org.Idle) {
			must.Get(w.Organizations.UpdateProject(w.ctx, w.admin, w.workspace().ProjectID, org.ProjectSettings{DestroyWhenIdle: &idle}))
		}
		inherit("1h")
		w.sweepAndExpect(t, time.Now().Add(time.Hour), 1, "Started run-")
		inherit("2h")
		w.expectStatus(t, run.Discarded)

		w.sweepAndExpect(t, time.Now().Add(2*time.Hour), 2, "Started run-")
		w.succeed(w.start())
		w.start()
		inherit("")
		w.expectStatus(t, run.Applying)
		w.sweepAndExpect(t, time.Now(), 2, "already applying")
	})
}

// expectStatus checks the workspace's newest run, and returns it.
func (w *world) expectStatus(t *testing.T, want run.Status) run.Run {
	t.Helper()
	r := w.runs()[0]
	if r.Status != want {
		t.Fatalf("the run is %s, want %s", r.Status, want)
	}
	return r
}
