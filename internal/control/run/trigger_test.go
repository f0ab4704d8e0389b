package run_test

import (
	"runtime"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestFinishingApplyDoesNotDeadlockWithAChangeOfDefaults(t *testing.T) {
	t.Parallel()
	database := must.Get(db.OpenPostgres(t.Context(), testpg.URL(t)))
	defer database.Close()
	w := newWorld(t, database)
	source, apply := w.workspace(), w.applying()
	w.newWorkspace()
	must.Get(w.Workspaces.AddTrigger(w.ctx, w.admin, w.ws, source.ID))

	// These are the locks of Inherit, where the dependent's identifier sorts first.
	finished := make(chan error, 1)
	err := database.Write(w.ctx, func(tx *db.Tx) error {
		must.Do(errs.First(org.HoldDefaults(w.ctx, tx, source.OrganizationID), tx.Lock(w.ctx, "workspaces", w.ws)))
		go func() {
			_, err := w.Runs.Finish(w.ctx, apply.token, agentproto.Outcome{Result: agentproto.Succeeded})
			finished <- err
		}()
		const waiting = `SELECT count(*) FROM pg_stat_activity WHERE $1 = ANY (pg_blocking_pids(pid))`
		for self := must.Get(db.Get[int](w.ctx, tx, `SELECT pg_backend_pid()`)); must.Get(db.Get[int](w.ctx, database, waiting, self)) == 0; {
			runtime.Gosched()
		}
		return tx.Lock(w.ctx, "workspaces", source.ID)
	})
	if err := errs.First(err, <-finished); err != nil || len(w.runs()) != 1 {
		t.Errorf("%d runs were triggered: %v", len(w.runs()), err)
	}
}
