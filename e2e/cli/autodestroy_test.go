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

func TestWorkspaceCommandsShowAnAutoDestroyAndItsOrigin(t *testing.T) {
	t.Parallel()
	org := newOrg(t)
	headland, slug := org.Server.Headland(nil), org.Name+"/app"
	org.Server.Request("POST", org.Path("projects"), lab.Document("projects", lab.Attrs{"name": "previews", "auto-destroy-activity-duration": "14d"})).OK()
	headland.OK("workspace", "create", slug, "--project=previews").Has("Auto-destroy: at 2", "after 14d", "inherited from the project")

	ws := org.Workspace("app")
	ws.Patch(lab.Attrs{"auto-destroy-at": "2090-06-15T12:00:00Z"}).OK()
	headland.OK("workspace", "update", slug, "--auto-apply").Has("Auto-destroy: at 2090-06-1", "set on the workspace")
	ws.Patch(lab.Attrs{"auto-destroy-at": nil}).OK()
	headland.OK("workspace", "show", slug).Lacks("Auto-destroy")
}
