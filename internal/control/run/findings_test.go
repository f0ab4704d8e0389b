package run_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestAHarmfulPlanWaitsForAPerson(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		plan := func(findings ...agentproto.Finding) string {
			r := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{AutoApply: new(true)}))
			must.Get(w.Runs.Finish(w.ctx, w.start().token, agentproto.Outcome{Result: agentproto.Succeeded, HasChanges: true, Findings: findings}))
			return r.ID
		}
		mild := agentproto.Finding{Rule: "mild", Severity: agentproto.Warning}
		plan(mild)
		w.succeed(w.start())
		w.expectStatus(t, run.Applied)

		held := plan(mild, agentproto.Finding{Rule: "grave", Severity: agentproto.Warning, HoldsAutoApply: true})
		if r := w.run(held); r.Status != run.Planned || r.AutoApply || !strings.Contains(r.Reason, `"grave"`) {
			t.Fatalf("the run is %s, because %q", r.Status, r.Reason)
		}

		must.Do(w.Runs.Confirm(w.ctx, w.admin, held, ""))
		failure := agentproto.Finding{Rule: "why", Cause: strings.Repeat("x", 1<<20)}
		must.Get(w.Runs.Finish(w.ctx, w.start().token, agentproto.Outcome{Result: agentproto.Failed, Findings: []agentproto.Finding{failure}}))
		var got []string
		for _, f := range must.Get(w.Runs.Findings(w.ctx, w.admin, held)) {
			if got = append(got, string(f.Phase)+" "+string(f.Severity)+" "+f.Rule); len(f.Cause) > 2<<10 {
				t.Errorf("a cause of %d bytes was kept", len(f.Cause))
			}
		}
		if diff := cmp.Diff([]string{"apply error why", "plan warning mild", "plan warning grave"}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestOnlyARunThatEndsWellIsTheBaseline(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		// end returns the run, and the baseline that it was given.
		end := func(request run.Request, result agentproto.Result, version string) (string, agentproto.Baseline) {
			r, j := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, request)), w.claim()
			spec := must.Get(w.Runs.Start(w.ctx, j.token))
			must.Get(w.Runs.Finish(w.ctx, j.token, agentproto.Outcome{Result: result, Components: []agentproto.Component{{Name: "engine", Version: version}}}))
			return r.ID, spec.Baseline
		}
		end(run.Request{}, agentproto.Succeeded, "0")
		good, _ := end(run.Request{}, agentproto.Succeeded, "1")
		end(run.Request{PlanOnly: true}, agentproto.Succeeded, "2")
		end(run.Request{}, agentproto.Failed, "3")
		_, got := end(run.Request{}, agentproto.Failed, "4")
		if diff := cmp.Diff(agentproto.Baseline{RunID: good, Components: []agentproto.Component{{Name: "engine", Version: "1"}}}, got); diff != "" {
			t.Error(diff)
		}
	})
}
