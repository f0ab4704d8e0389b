package run_test

import (
	"slices"
	"testing"

	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestEachTurnOfARunIsAnnouncedOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		create := func(request run.Request) string { return must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, request)).ID }
		for name, c := range map[string]struct {
			play func()
			want []notify.Trigger
		}{
			"a lost apply that comes back": {
				func() { j := w.applying(); w.expireLeases(); w.succeed(j) },
				[]notify.Trigger{notify.Created, notify.Planning, notify.Applying, notify.Errored, notify.NeedsAttention, notify.Completed},
			},
			"a saved plan that is discarded": {
				func() {
					runID := create(run.Request{SavePlan: true})
					w.succeed(w.start())
					must.Do(w.Runs.Discard(w.ctx, w.admin, runID, ""))
				},
				[]notify.Trigger{notify.Created, notify.Planning, notify.NeedsAttention, notify.Completed},
			},
			"a plan that is canceled": {
				func() {
					runID, j := create(run.Request{}), w.start()
					must.Do(w.Runs.Cancel(w.ctx, w.admin, runID, ""))
					w.succeed(j)
				},
				[]notify.Trigger{notify.Created, notify.Planning, notify.Errored},
			},
			"a scheduled destroy": {
				func() {
					create(run.Request{Source: "tfe-auto-destroy", Destroy: true, AutoApply: new(true)})
					w.succeed(w.start())
					w.succeed(w.start())
				},
				[]notify.Trigger{notify.Created, notify.Planning, notify.Applying, notify.Completed, notify.AutoDestroyResults},
			},
		} {
			w.newWorkspace()
			listener := must.Get(w.Notifications.Create(w.ctx, w.admin, w.ws, notify.Settings{Name: &name, Destination: new(notify.Email), Triggers: &notify.Triggers}))
			// Nothing runs the queue here, so it needs no relay.
			must.Do(database.Write(w.ctx, func(tx *db.Tx) error { return tx.Exec(w.ctx, `UPDATE notification_configurations SET enabled = TRUE`) }))
			c.play()
			var got []notify.Trigger
			for _, pending := range must.Get(w.Notifications.Get(w.ctx, w.admin, listener.ID)).Pending {
				got = append(got, pending.Trigger)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s announced %q, want %q", name, got, c.want)
			}
		}
	})
}
