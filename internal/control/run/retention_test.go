package run_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// applyWhole leaves a run with an archive, a plan, two logs and a state.
func (w *world) applyWhole(serial int64) *run.Run {
	w.upload(w.admin, false)
	r := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{AutoApply: new(true)}))
	plan := w.start()
	must.Do(w.Runs.AppendLog(w.ctx, plan.token, 0, []byte("planning")))
	must.Do(w.Runs.PutArtifact(w.ctx, plan.token, agentproto.ArtifactPlanJSON, strings.NewReader(`{"format_version": "1.2"}`)))
	w.succeed(plan)
	apply := w.start()
	must.Do(w.Runs.AppendLog(w.ctx, apply.token, 0, []byte("applying")))
	must.Do(w.save(apply, 1, serial))
	w.succeed(apply)
	return w.run(r.ID)
}

func (w *world) logOf(r *run.Run, phase agentproto.Phase) string {
	var log strings.Builder
	must.Do(w.Runs.ReadLog(w.ctx, r.ID, phase, run.LogRange{}, &log))
	return log.String()
}

func (w *world) trashed() []string {
	return must.Get(db.Select[string](w.ctx, w.db, `SELECT prefix FROM blob_trash`))
}

func TestRetentionRemovesOldLogsAndPlansAndSaysSo(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w, keep, later := newWorld(t, database), run.Retention{Logs: time.Hour, Plans: time.Hour}, time.Now().Add(2*time.Hour)
		old, last := w.applyWhole(1), w.applyWhole(2)
		must.Do(w.Runs.Expire(w.ctx, run.Retention{}, later))
		must.Do(w.Runs.Expire(w.ctx, keep, time.Now()))
		if got := w.trashed(); len(got) > 0 {
			t.Fatalf("%v was removed before its time", got)
		}

		for range 2 {
			must.Do(w.Runs.Expire(w.ctx, keep, later))
		}
		if got := w.trashed(); len(got) != 3 {
			t.Errorf("trashed %v, want two logs and a plan", got)
		}
		for _, phase := range []agentproto.Phase{agentproto.Plan, agentproto.Apply} {
			if got := w.logOf(old, phase); strings.Count(got, "The log was removed on") != 1 || strings.Contains(got, "ing") {
				t.Errorf("the old %s log is %q", phase, got)
			}
		}
		if _, err := w.Runs.PlanJSON(w.ctx, w.admin, old.ID); !errs.Is(err, errs.NotFound) || !strings.Contains(err.Error(), "The plan was removed on") {
			t.Errorf("reading the old plan: %v", err)
		}
		if must.Get(w.Runs.Review(w.ctx, w.admin, old.ID)) != nil || must.Get(w.Runs.Review(w.ctx, w.admin, last.ID)) == nil {
			t.Error("only the current run should have a plan to review")
		}
		if got := w.logOf(last, agentproto.Apply); !strings.Contains(got, "applying") {
			t.Errorf("the current run's log is %q", got)
		}
	})
}

func TestRetentionKeepsTheArchivesThatAWorkspaceNeeds(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.applyWhole(1)
		inForce := w.applyWhole(2).ConfigurationID
		inHand := w.upload(w.admin, false)
		must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{}))
		w.upload(w.admin, false)
		current := w.upload(w.admin, false)
		w.upload(w.admin, true)

		must.Do(w.Runs.Expire(w.ctx, run.Retention{Archives: time.Hour}, time.Now().Add(2*time.Hour)))
		var kept []string
		for _, v := range must.Get(w.Configurations.List(w.ctx, w.admin, w.ws, db.Page{Number: 1, Size: 100})).Items {
			if v.Status != configuration.Archived {
				kept = append(kept, v.ID)
			}
		}
		if want := []string{current, inHand, inForce}; !slices.Equal(kept, want) || len(w.trashed()) != 4 {
			t.Errorf("kept %v, want %v; trashed %v", kept, want, w.trashed())
		}
	})
}

func TestRetentionSparesWhatAHaltedRolloutNeedsToResume(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		reviewed := w.applyWhole(1)
		w.applyWhole(2)
		tables := must.Get(db.Schema(w.ctx, db.Latest()))
		insert := func(table string, values map[string]any) {
			layout := tables[slices.IndexFunc(tables, func(l db.Layout) bool { return l.Name == table })]
			zero := map[string]any{"TEXT": "", "BYTEA": []byte{0}, "BOOLEAN": false, "INTEGER": 0, "BIGINT": 0}
			var row db.Row
			for _, c := range layout.Columns {
				row = append(row, cmp.Or(values[c.Name], zero[c.Type]))
			}
			must.Do(database.Write(w.ctx, func(tx *db.Tx) error { return tx.Load(w.ctx, layout, []db.Row{row}) }))
		}
		insert("vcs_connections", map[string]any{"id": "vcs", "organization_id": reviewed.OrganizationID})
		insert("repositories", map[string]any{"id": "repo", "connection_id": "vcs"})
		insert("rollouts", map[string]any{"id": "ro", "organization_id": reviewed.OrganizationID, "repository_id": "repo", "status": "halted", "finished_at": 1})
		insert("rollout_steps", map[string]any{
			"id": "step", "rollout_id": "ro", "workspace_id": w.ws, "configuration_version_id": reviewed.ConfigurationID, "reviewed_run_id": reviewed.ID,
		})
		expire := func() []string {
			must.Do(w.Runs.Expire(w.ctx, run.Retention{Plans: time.Hour, Archives: time.Hour}, time.Now().Add(2*time.Hour)))
			return w.trashed()
		}
		if got := expire(); len(got) != 1 { // the archive that the world began with
			t.Errorf("trashed %v of a rollout that can be resumed", got)
		}
		must.Do(database.Write(w.ctx, func(tx *db.Tx) error { return tx.Exec(w.ctx, `UPDATE rollouts SET status = 'superseded'`) }))
		if got := expire(); len(got) != 3 {
			t.Errorf("trashed %v, want its plan and its archive too", got)
		}
	})
}

func TestReportsAreForgottenAMonthAfterTheirRun(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.applyWhole(1)
		unfinished := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{}))
		must.Do(database.Write(w.ctx, func(tx *db.Tx) error {
			return tx.Exec(w.ctx, `INSERT INTO plan_excerpts SELECT id, $1 FROM runs`, []byte("excerpt"))
		}))
		after := func(days time.Duration) []string {
			must.Do(w.Tracker.Forget(w.ctx, time.Now().Add(days*24*time.Hour)))
			return must.Get(db.Select[string](w.ctx, database, `SELECT run_id FROM plan_excerpts`))
		}
		if early, late := after(29), after(31); len(early) != 2 || !slices.Equal(late, []string{unfinished.ID}) {
			t.Errorf("left %v, and then %v", early, late)
		}
	})
}
