package run_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/drift"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// settled applies the workspace's configuration, which leaves a state.
func (w *world) settled() {
	j := w.applying()
	must.Do(w.save(j, 1, w.current().Serial+1))
	w.succeed(j)
}

// assessed finishes a check's job with a plan, and returns its result.
func (w *world) assessed(resultID string, j *job, plan string) *drift.Result {
	must.Do(w.Runs.PutArtifact(w.ctx, j.token, agentproto.ArtifactPlanJSON, strings.NewReader(plan)))
	w.succeed(j)
	return w.result(resultID)
}

func (w *world) result(resultID string) *drift.Result {
	must.Do(w.Drift.Settle(w.ctx, time.Now()))
	return must.Get(w.Drift.Get(w.ctx, w.admin, resultID, ""))
}

func (w *world) checkNow() string { return must.Get(w.Drift.Check(w.ctx, w.admin, w.ws)).ID }

func (w *world) assess(plan string) *drift.Result { return w.assessed(w.checkNow(), w.start(), plan) }

func (w *world) count(rows string) int {
	return must.Get(db.Get[int](w.ctx, w.db, `SELECT count(*) FROM `+rows))
}

func driftedPlan(colour string, version int) string {
	return fmt.Sprintf(`{"resource_drift": [
		{"address": "a.edited", "change": {"actions": ["update"], "before": {"tags": [{"colour": "blue"}], "key": "first-secret", "version": 1},
			"after": {"tags": [{"colour": %[1]q}], "key": "second-secret", "version": %[2]d}, "before_sensitive": {"key": true}, "after_sensitive": {"key": true}}},
		{"address": "a.gone", "change": {"actions": ["delete"], "before": {"n": 1}}},
		{"address": "a.busy", "change": {"actions": ["update"], "before": {"version": 1}, "after": {"version": 2}}},
		{"address": "a.fresh", "change": {"actions": ["update"], "before": {"labels": null}, "after": {"labels": {}}}},
		{"address": "a.resized", "change": {"actions": ["update"], "before": {"size": 1, "version": 1}, "after": {"size": 1, "version": 2}}}
	], "resource_changes": [
		{"address": "a.edited", "mode": "managed", "change": {"actions": ["update"], "before": {"tags": [{"colour": %[1]q}], "key": "second-secret"},
			"after": {"tags": [{"colour": "blue"}], "key": "first-secret"}, "before_sensitive": {"key": true}, "after_sensitive": {"key": true}}},
		{"address": "a.gone", "mode": "managed", "change": {"actions": ["create"], "after": {"n": 1}}},
		{"address": "a.busy", "mode": "managed", "change": {"actions": ["no-op"]}},
		{"address": "a.fresh", "mode": "managed", "change": {"actions": ["no-op"]}},
		{"address": "a.resized", "mode": "managed", "change": {"actions": ["update"], "before": {"size": 1}, "after": {"size": 2}}}
	], "checks": [
		{"address": {"to_display": "check.up"}, "status": "pass"},
		{"address": {"to_display": "check.key"}, "status": "fail", "instances": [
			{"address": {"to_display": "check.key"}, "status": "fail", "problems": [{"message": "It is second-secret."}, {"message": "It is old."}]}]}
	]}`, colour, version)
}

func TestDriftIsWhatChangedOutsideAndARunWouldUndo(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.settled()
		first := w.assess(driftedPlan("red", 2))
		var got []string
		for _, r := range first.Details.Resources {
			got = append(got, fmt.Sprint(r.Kind, " ", r.Address))
			for _, a := range r.Attributes {
				got = append(got, fmt.Sprintf("  %s %s %s", a.Path, a.Before, a.After))
			}
		}
		got = append(got, fmt.Sprint(first.Details.Checks), fmt.Sprint(first.Counts.V))
		if diff := cmp.Diff([]string{
			"deleted a.gone", "changed a.edited", "  key (sensitive value) (sensitive value)", `  tags[0].colour "blue" "red"`,
			"unapplied a.resized", "  size 1 2", "tolerated a.busy", "  version 1 2",
			"[{check.key fail [(the message holds a sensitive value) It is old.]}]", "{2 3 1 1 0 0}",
		}, got); diff != "" {
			t.Error(diff)
		}
		if w.assess(driftedPlan("red", 3)).DriftDigest != first.DriftDigest {
			t.Error("a version that moves by itself makes the drift news again")
		}
		failing := w.checkNow()
		must.Get(w.Runs.Finish(w.ctx, w.start().token, agentproto.Outcome{Result: agentproto.Failed, Reason: "No route."}))
		if r := w.result(failing); r.Status != drift.Errored || r.Reason != "No route." || r.DriftDigest != first.DriftDigest {
			t.Errorf("a check that failed is %+v", r)
		}
		if w.assess(driftedPlan("green", 3)).DriftDigest == first.DriftDigest {
			t.Error("another value is no news")
		}
		if kept, listed := w.count(`runs WHERE plan_only`), len(w.runs()); kept != 2 || listed != 1 || w.result(first.ID).Details == nil {
			t.Errorf("%d checks have their runs, and %d runs are listed", kept, listed)
		}
	})
}

func TestAComputedValueThatAnUpdateLeavesUnknownIsNoDrift(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.settled()
		r := w.assess(`{
			"resource_drift": [{"address": "a.b", "change": {"actions": ["update"], "before": {"size": 1, "at": 1, "status": {"etag": "x"}}, "after": {"size": 1, "at": 2, "status": {"etag": "y"}}}}],
			"resource_changes": [{"address": "a.b", "mode": "managed", "change": {"actions": ["update"],
				"before": {"size": 1, "at": 2, "status": {"etag": "y"}}, "after": {"size": 2}, "after_unknown": {"at": true, "status": true}}}]}`)
		if r.Drifted() || r.Details.Resources[0].Kind != drift.Unapplied {
			t.Errorf("the check found %+v", r.Details)
		}
	})
}

func TestDriftThatComesBackAfterAnApplyIsNewsAgain(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.settled()
		w.assess(driftedPlan("red", 2))
		w.settled()
		// A check that fails hands on the digest with which the next is compared.
		failing := w.checkNow()
		must.Get(w.Runs.Finish(w.ctx, w.start().token, agentproto.Outcome{Result: agentproto.Failed, Reason: "No route."}))
		if w.result(failing).DriftDigest != "" {
			t.Error("drift that an apply undid still counts as told")
		}
	})
}

func TestDriftIsCheckedAndRevertedWithWhatWasApplied(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		if _, err := w.Drift.Check(w.ctx, w.admin, w.ws); !errs.Is(err, errs.Invalid) {
			t.Fatalf("checking before any apply: %v", err)
		}
		applied := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{AutoApply: new(true), Variables: []variable.Override{{Key: "size", Value: "3"}}}))
		w.succeed(w.start())
		j := w.start()
		must.Do(w.save(j, 1, 1))
		if _, err := w.Drift.Check(w.ctx, w.admin, w.ws); !errs.Is(err, errs.Conflict) {
			t.Fatalf("checking during an apply: %v", err)
		}
		w.succeed(j)
		w.upload(w.admin, false)
		must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{AutoApply: new(true), WorkingDirectory: new("moved")}))

		resultID, j := w.checkNow(), w.start()
		if w.workspace().Locked() || w.save(j, 1, 2) == nil {
			t.Error("a check holds the lock, or may write state")
		}
		w.assessed(resultID, j, driftedPlan("red", 2))
		revert := must.Get(w.Drift.Resolve(w.ctx, w.admin, resultID, drift.Revert, "tfe-api"))
		for _, r := range []*run.Run{w.run(j.RunID), revert} {
			if r.ConfigurationID != applied.ConfigurationID || len(r.Overrides) != 1 || r.AutoApply || r.WorkingDirectory != "" {
				t.Errorf("%q is not the applied run over again: %+v", r.Message, r)
			}
		}
		if _, err := w.Drift.Resolve(w.ctx, w.admin, resultID, drift.Accept, "tfe-api"); !errs.Is(err, errs.Conflict) {
			t.Errorf("a second remedy behind the first: %v", err)
		}
	})
}

func TestACheckThatAnApplyOvertakesDoesNotCount(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.settled()
		clean := w.assess("{}")
		resultID, j := w.checkNow(), w.start()
		w.settled()
		if r := w.assessed(resultID, j, driftedPlan("red", 2)); r.Status != drift.Canceled || r.Drifted() {
			t.Errorf("the check is %+v", r)
		}
		if current := must.Get(w.Drift.Current(w.ctx, w.admin, w.ws)); current.ID != clean.ID || !current.Outdated {
			t.Errorf("the current result is %+v", current)
		}
	})
}

func TestScheduledChecksAreSpreadAndYield(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w, now := newWorld(t, database), time.Now()
		for range 6 {
			w.newWorkspace()
			must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{AssessmentInterval: new("1h")}))
			w.settled()
		}
		must.Do(w.Drift.Schedule(w.ctx, now))
		if booked := w.count(`assessment_turns`); booked != 0 {
			t.Fatalf("%d workspaces have turns that nobody asked for", booked)
		}
		must.Get(w.Organizations.Update(w.ctx, w.admin, "org", org.Settings{AssessmentsEnforced: new(true)}))
		must.Do(w.Drift.Schedule(w.ctx, now))
		if moments := w.count(`(SELECT DISTINCT due_at FROM assessment_turns) t`); moments != 7 {
			t.Fatalf("7 workspaces are due at %d moments", moments)
		}
		for range 2 {
			must.Do(w.Drift.Schedule(w.ctx, now.Add(time.Hour)))
		}
		if queued := w.count(`jobs WHERE status = 'queued'`); queued != 4 {
			t.Fatalf("%d checks are queued", queued)
		}
		if counted := must.Get(w.Runs.Census(w.ctx))[run.PlanQueued]; counted != 0 {
			t.Errorf("the metrics count %d checks as runs", counted)
		}

		// Its free slots are of no use to a plan.
		applier := fleet.Credentials{AgentID: id.New("agent"), Token: w.agent.Token}
		must.Do(w.Fleet.Announce(w.ctx, applier, agentproto.Presence{Name: "applier", Profile: agentproto.Profile{Slots: 8, Accept: []agentproto.Phase{agentproto.Apply}}}))
		ahead := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{PlanOnly: true}))
		j := w.start()
		if j.RunID != ahead.ID {
			t.Fatal("a check went before someone's run")
		}
		w.succeed(j)
		if j = w.start(); w.claim() != nil {
			t.Fatal("checks fill the pool")
		}
		must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{}))
		must.Do(w.Runs.GiveWay(w.ctx, time.Now().Add(time.Minute)))
		if order := must.Get(w.Runs.Heartbeat(w.ctx, j.token, agentproto.Continue)); order != agentproto.Kill {
			t.Errorf("the check in the only slot is told to %s", order)
		}
	})
}

func TestTheIdentityTokenOfAnApplyStaysHiddenThroughManyChecks(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		must.Get(w.Variables.Create(w.ctx, w.admin, variable.Holder{WorkspaceID: db.Ref(w.ws)}, variable.Settings{
			Key: new("TFC_WORKLOAD_IDENTITY_AUDIENCE"), Value: new("cloud"), Category: new(variable.Environment),
		}))
		j := w.applying()
		token := must.Get(w.Runs.Start(w.ctx, j.token)).Access.Tokens[0]
		must.Do(w.save(j, 1, 1))
		w.succeed(j)
		// Each start of a job makes a token.
		w.checkNow()
		j = w.start()
		for range 32 {
			must.Get(w.Runs.Start(w.ctx, j.token))
		}
		if !slices.Contains(must.Get(w.Variables.FormerSecrets(w.ctx, w.db, w.ws, nil)), token) {
			t.Error("the tokens of plans pushed out the apply's")
		}
	})
}
