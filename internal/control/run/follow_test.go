package run_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestQuickFailureIsNotShownToItsCLIBeforeTheApplyIs(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		j := w.applying()
		must.Get(w.Runs.Finish(w.ctx, j.token, agentproto.Outcome{Result: agentproto.Failed}))
		failed := w.run(j.RunID)
		must.Do(w.Runs.NoteFollower(w.ctx, w.admin, failed))
		got := []run.Status{failed.ShownToCLI(w.admin).Status, failed.ShownToCLI(&access.Caller{ID: "other"}).Status, w.run(j.RunID).ShownToCLI(w.admin).Status}
		if diff := cmp.Diff([]run.Status{run.Applying, run.Errored, run.Errored}, got); diff != "" {
			t.Error(diff)
		}
	})
}
