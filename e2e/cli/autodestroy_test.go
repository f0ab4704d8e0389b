package cli_test

import (
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestWorkspaceIsDestroyedAtItsTime(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("preview", nil)
		ws.Apply(lab.Config(pair))
		read := func() *tfe.Workspace { return got(org.API.Workspaces.ReadByID(t.Context(), ws.ID)) }
		lab.Equal(t, "the resources before", read().ResourceCount, 2)

		got(org.API.Workspaces.UpdateByID(t.Context(), ws.ID, tfe.WorkspaceUpdateOptions{AutoDestroyAt: tfe.NullableTime(time.Now())}))
		lab.Eventually(t, "the destroy run", func() bool { return len(ws.Runs()) > 1 })
		destroy := ws.LastRun().Await(tfe.RunApplied)
		lab.Equal(t, "the resources after", read().ResourceCount, 0)
		lab.Equal(t, "the run's comments", len(got(org.API.Runs.Read(t.Context(), destroy.ID)).Comments), 0)
		org.Server.Request("GET", "organizations/"+org.Name+"/audit-events?filter[action]=workspace.auto-destroy", nil).Text().Has("Started " + destroy.ID)
	})
}
