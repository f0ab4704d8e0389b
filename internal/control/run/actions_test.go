package run_test

import (
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
)

func TestForceCancelWaitsOutTheCoolOffOfACancel(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		w.applying()
		runID := w.runs()[0].ID
		must.Do(w.Runs.Cancel(w.ctx, w.admin, runID, ""))
		if r := w.run(runID); r.ForceCancelable(time.Now()) || !r.ForceCancelable(r.ForceCancelAt().Time()) {
			t.Errorf("force-cancel is not first offered at %s", r.ForceCancelAt().Time())
		}
		if err := w.Runs.ForceCancel(w.ctx, w.admin, runID, ""); !errs.Is(err, errs.Conflict) || w.run(runID).Status != run.Applying {
			t.Errorf("in the cool-off, force-cancel gave %v", err)
		}

		w.endCoolOffs()
		must.Do(w.Runs.Cancel(w.ctx, w.admin, runID, "")) // which starts no second one
		must.Do(w.Runs.ForceCancel(w.ctx, w.admin, runID, ""))
		if r := w.run(runID); r.Status != run.Canceled || r.ForceCancelable(time.Now()) || w.workspace().Locked() {
			t.Errorf("after a force-cancel the run is %s, and the lock is %+v", r.Status, w.workspace().Lock)
		}
	})
}
