package run_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

// planned returns a run that waits for a person.
func (w *world) planned() string {
	r := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{}))
	w.succeed(w.start())
	return r.ID
}

func TestTriggerDoesNotApplyWhatWasDeclined(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		source := *w
		w.newWorkspace()
		must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{AutoApplyTriggered: new(true)}))
		must.Get(w.Workspaces.AddTrigger(w.ctx, w.admin, w.ws, source.ws))

		// The triggered run queues behind the plan that is then declined.
		declined := w.planned()
		w.succeed(source.applying())
		must.Do(w.Runs.Discard(w.ctx, w.admin, declined, ""))
		w.succeed(w.start())
		waiting := w.expectStatus(t, run.Planned)
		history := must.Get(w.Runs.History(w.ctx, w.admin, waiting.ID))
		if !slices.ContainsFunc(history, func(s run.Step) bool { return strings.Contains(s.Description, "declined in "+declined) }) {
			t.Errorf("the history is %+v", history)
		}

		must.Do(w.Runs.Confirm(w.ctx, w.admin, waiting.ID, ""))
		w.succeed(w.start())
		w.succeed(source.applying())
		w.succeed(w.start())
		w.expectStatus(t, run.ApplyQueued)
	})
}

func TestAutoDestroyDoesNotApplyWhatWasDeclined(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		now := time.Now()
		w := scheduled(t, database, workspace.Settings{DestroyAt: new(db.At(now))})
		must.Do(w.Runs.Discard(w.ctx, w.admin, w.planned(), ""))
		w.sweepAndExpect(t, now, 2, "Started run-")
		w.succeed(w.start())
		w.expectStatus(t, run.Planned)
		w.sweepAndExpect(t, now, 2, "needs confirmation")
	})
}

func TestEmptyPlanAcceptsOnlyWhatItsAuthorCouldHaveConfirmed(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		planner := &access.Caller{ID: "planner", Grants: access.Grants{w.ws: access.WorkspaceLevel(access.Plan).Permissions()}}
		for name, c := range map[string]struct {
			author, runner *access.Caller
			request        run.Request
			accepted       bool
		}{
			"a whole plan":        {w.admin, w.admin, run.Request{}, true},
			"a targeted plan":     {w.admin, w.admin, run.Request{Targets: []string{"a.b"}}, false},
			"a plan-only run":     {w.admin, w.admin, run.Request{PlanOnly: true}, false},
			"a planner's upload":  {planner, planner, run.Request{}, false},
			"someone else's plan": {w.admin, planner, run.Request{}, false},
		} {
			c.request.ConfigurationID = w.upload(c.author, true)
			must.Get(w.Runs.Create(w.ctx, c.runner, w.ws, c.request))
			must.Get(w.Runs.Finish(w.ctx, w.start().token, agentproto.Outcome{Result: agentproto.Succeeded}))
			if current := must.Get(configuration.Current(w.ctx, w.db, w.ws)); (current.ID == c.request.ConfigurationID) != c.accepted {
				t.Errorf("after %s, want accepted: %v", name, c.accepted)
			}
		}
	})
}
