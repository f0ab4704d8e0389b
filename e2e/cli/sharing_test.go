package cli_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

const sharedNote = "only for those allowed"

// newProducer returns a workspace whose state has the output "note".
func newProducer(org *lab.Org) *lab.Workspace {
	ws := org.NewWorkspace("network", nil)
	ws.PushState(lab.NewState("network", 1, sharedNote))
	return ws
}

// consuming returns a configuration that repeats the note of another workspace.
func consuming(org *lab.Org, workspace string) lab.Files {
	return lab.Config(fmt.Sprintf(`
data "terraform_remote_state" "other" {
  backend = "remote"
  config = {
    hostname     = %q
    organization = %q
    workspaces   = { name = %q }
  }
}
output "note" { value = data.terraform_remote_state.other.outputs.note }
`, org.Server.Host, org.Name, workspace))
}

// cannotRead also checks for a reason: after a bare 404 the engine would go on
// as if the other workspace had no state.
func cannotRead(consumer, producer *lab.Workspace) {
	consumer.StartApply(consuming(producer.Org, producer.Name)).Await(tfe.RunErrored).Plan.Log().
		Has(producer.Name).Matches("shar(e|ing)").Lacks(sharedNote)
}

func TestStateIsPrivateUntilItIsSharedGlobally(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		org := newOrg(t)
		producer, consumer := newProducer(org), org.NewWorkspace("app", lab.Attrs{"engine": engine})
		lab.Equal(t, "shared by default", producer.Read().GlobalRemoteState, false)
		cannotRead(consumer, producer)

		producer.Patch(lab.Attrs{"global-remote-state": true}).OK()
		consumer.Apply(consuming(org, producer.Name))
		outputs(t, consumer, "note", sharedNote)
	})
}

func TestStateIsSharedWithListedConsumersOnly(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		producer, listed, other := newProducer(org), org.NewWorkspace("listed", nil), org.NewWorkspace("other", nil)
		consumers := []*tfe.Workspace{{ID: listed.ID}}
		lab.Check(t, org.API.Workspaces.AddRemoteStateConsumers(t.Context(), producer.ID,
			tfe.WorkspaceAddRemoteStateConsumersOptions{Workspaces: consumers}))
		list, err := org.API.Workspaces.ListRemoteStateConsumers(t.Context(), producer.ID, nil)
		lab.Check(t, err)
		lab.Equal(t, "consumers", names(list), []string{"listed"})

		listed.Apply(consuming(org, producer.Name))
		outputs(t, listed, "note", sharedNote)
		cannotRead(other, producer)

		lab.Check(t, org.API.Workspaces.RemoveRemoteStateConsumers(t.Context(), producer.ID,
			tfe.WorkspaceRemoveRemoteStateConsumersOptions{Workspaces: consumers}))
		cannotRead(listed, producer)
	})
}

func TestGlobalSharingStopsAtTheOrganization(t *testing.T) {
	t.Parallel()
	producer := newProducer(newOrg(t))
	producer.Patch(lab.Attrs{"global-remote-state": true}).OK()

	newWorkspace(t, nil).StartApply(consuming(producer.Org, producer.Name)).Await(tfe.RunErrored).Plan.Log().
		Has("Error:", "terraform_remote_state").Lacks(sharedNote)
}

// The remote backend creates any workspace that it cannot find.
func TestReadingAMissingWorkspaceDoesNotCreateIt(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.StartApply(consuming(ws.Org, "misspelt")).Await(tfe.RunErrored).Plan.Log().Has("Error:", "misspelt")
	ws.Org.Server.Request(http.MethodGet, ws.Org.Path("workspaces/misspelt"), nil).Refused(http.StatusNotFound)
}

func TestUserReadsRemoteStateFromALocalConfiguration(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		org := newOrg(t)
		cli := org.Server.CLI(engine, consuming(org, newProducer(org).Name))
		cli.OK("apply", "-auto-approve").Has(`note = "` + sharedNote + `"`)
	})
}
