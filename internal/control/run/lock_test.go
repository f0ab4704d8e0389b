package run_test

import (
	"crypto/md5"
	"fmt"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
)

func (w *world) announce(serial int64, content string, force bool) string {
	return must.Get(w.States.Create(w.ctx, w.admin, w.ws, func(*state.Upload) (state.Claim, error) {
		return state.Claim{Serial: &serial, MD5: fmt.Sprintf("%x", md5.Sum([]byte(content))), Force: force}, nil
	})).ID
}

func TestUploadURLDiesWithTheLockThatItWasMadeUnder(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		old, _ := stateFile(3)
		must.Do(w.Runs.Lock(w.ctx, w.admin, w.ws, ""))
		must.Do(w.push(w.admin, 10, false))
		abandoned := w.announce(3, old, true)
		if err := w.States.Complete(w.ctx, abandoned, strings.NewReader("{}")); !errs.Is(err, errs.Invalid) {
			t.Errorf("other content gave %v", err)
		}
		must.Do(w.Runs.Unlock(w.ctx, w.admin, w.ws))
		must.Do(w.Runs.Lock(w.ctx, w.admin, w.ws, ""))
		if err := w.States.Complete(w.ctx, abandoned, strings.NewReader(old)); !errs.Is(err, errs.Conflict) || w.current().Serial != 10 {
			t.Errorf("the old URL gave %v, and the serial is %d", err, w.current().Serial)
		}
	})
}

func TestFileThatIsNoStateSwitchesOffNoGuard(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		const errorPage = `{"errors": []}`
		must.Do(w.Runs.Lock(w.ctx, w.admin, w.ws, ""))
		must.Do(w.push(w.admin, 1, false))
		must.Do(w.States.Complete(w.ctx, w.announce(2, errorPage, false), strings.NewReader(errorPage)))
		must.Do(w.Runs.Unlock(w.ctx, w.admin, w.ws))
		if lineage := w.current().Lineage; lineage != "one" {
			t.Errorf("the lineage became %q", lineage)
		}
		if err := w.Workspaces.SafeDelete(w.ctx, w.admin, w.ws); !errs.Is(err, errs.Conflict) {
			t.Errorf("safe delete gave %v", err)
		}
	})
}

func TestWorkspaceCannotTurnLocalUnderARun(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w, local := newWorld(t, database), workspace.Settings{Mode: new(workspace.Local)}
		r := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{}))
		if _, err := w.Workspaces.Update(w.ctx, w.admin, w.ws, local); err == nil || !strings.Contains(err.Error(), r.ID) {
			t.Errorf("got %v", err)
		}
		must.Do(w.Runs.Cancel(w.ctx, w.admin, r.ID, ""))
		must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, local))
	})
}
