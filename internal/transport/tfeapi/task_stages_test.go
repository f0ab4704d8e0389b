package tfeapi

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/id"
)

// judge makes a run that a mandatory policy stops.
func (w *world) judge() {
	w.create("strict", "organizations/$org/policies", attrs(`"name": "strict", "kind": "opa", "query": "data.strict.deny", "enforcement-level": "mandatory"`))
	w.do("PUT policies/$strict/upload", "package strict\n\ndeny contains input.run.workspace.name if true")
	w.create("all", "organizations/$org/policy-sets", attrs(`"name": "all", "kind": "opa", "global": true, "overridable": true`))
	w.do("POST policy-sets/$all/relationships/policies", `{"data": [{"type": "policies", "id": "$strict"}]}`)
	runID := w.create("judged", "runs", attrs(`"auto-apply": true`, "workspace", "$ws")).ID
	w.plan()

	ctx, stop := context.WithCancel(w.t.Context())
	stopped := make(chan struct{})
	go func() { w.api.Queue.Run(ctx, slog.New(slog.DiscardHandler)); close(stopped) }()
	admin := must.Get(w.api.Identity.Authenticate(ctx, w.admin))
	for must.Get(w.api.Runs.Watch(ctx, admin, runID, run.PostPlanRunning)).Status == run.PostPlanRunning {
		continue
	}
	stop()
	<-stopped
	w.ids["stage"], w.ids["evaluation"], w.ids["outcome"] = id.Rename(runID, stagePrefix), id.Rename(runID, evaluationPrefix), id.Rename(runID, outcomePrefix)+".0"
}

func TestAStageFollowsItsRunThroughAnOverride(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		w.judge()
		expect := func(request, body string, phrases ...string) {
			t.Helper()
			answer := w.as(w.admin, request, body).Body.String()
			for _, phrase := range phrases {
				if !strings.Contains(answer, phrase) {
					t.Errorf("%s lacks %s: %s", request, phrase, answer)
				}
			}
		}
		const outcomes = "GET policy-evaluations/$evaluation/policy-set-outcomes"
		expect("GET task-stages/$stage?include=policy_evaluations", "", `"status":"awaiting_override"`, `"mandatory-failed":1`)
		expect(outcomes+"?filter[0][status]=failed&filter[0][enforcement_level]=mandatory", "", `"messages":["app"]`)
		expect(outcomes+"?filter[0][status]=failed&filter[0][enforcement_level]=advisory", "", `"data":[]`)
		expect("POST runs/$judged/actions/apply", "", "stopped by a mandatory policy")
		expect("POST task-stages/$stage/actions/override", `{"comment": " "}`, "comment is required")
		expect("POST task-stages/$stage/actions/override", `{"comment": "Agreed"}`, `"status":"passed"`)
		expect("GET runs/$judged", "", `"status":"apply_queued"`, `"policy-verdict":"overridden"`)
		expect("POST task-stages/$stage/actions/override", `{"comment": "Again"}`, "cannot override")
		expect("GET task-stages/"+id.Rename(w.ids["run"], stagePrefix), "", `"404"`)
	})
}
