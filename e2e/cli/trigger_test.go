package cli_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func trigger(t *testing.T, from, to *lab.Workspace) error {
	t.Helper()
	_, err := to.Org.API.RunTriggers.Create(t.Context(), to.ID, tfe.RunTriggerCreateOptions{Sourceable: &tfe.Workspace{ID: from.ID}})
	return err
}

const alwaysChanges = `resource "terraform_data" "a" { input = timestamp() }`

func TestApplyStartsOneRunInEachDependent(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		network, empty := org.NewWorkspace("network", nil), org.NewWorkspace("empty", nil)
		cluster, app := org.NewWorkspace("cluster", lab.Attrs{"auto-apply-run-trigger": true}), org.NewWorkspace("app", lab.Attrs{"auto-apply": true})
		for _, link := range [][2]*lab.Workspace{{network, cluster}, {network, empty}, {cluster, app}} {
			lab.Check(t, trigger(t, link[0], link[1]))
		}
		cluster.Upload(lab.Config(alwaysChanges))
		app.Upload(lab.Config(alwaysChanges))

		network.StartApply(provisioned("exit 1")).Await(tfe.RunErrored)
		lab.Equal(t, "the runs after a failure", len(cluster.Runs()), 0)
		source := network.Apply(lab.Config(alwaysChanges))
		cluster.LastRun().Await(tfe.RunApplied)
		app.LastRun().Await(tfe.RunPlanned)
		lab.Equal(t, "the runs", []int{len(cluster.Runs()), len(app.Runs()), len(empty.Runs())}, []int{1, 1, 0})
		org.Server.Request("GET", "runs/"+source.ID+"/run-events", nil).Text().
			Has(cluster.LastRun().ID+" in "+cluster.ID, "Started nothing in "+empty.ID).Lacks("in cluster", "in empty")

		waiting := got(org.API.Runs.ListForOrganization(t.Context(), org.Name, &tfe.RunListForOrganizationOptions{
			StatusGroup: "non_final", Operation: "plan_and_apply,destroy", WorkspaceNames: "app,network", Basic: "triggered by",
		}))
		lab.Equal(t, "what waits", labels(waiting.Items, func(r *tfe.Run) string { return r.ID }), []string{app.LastRun().ID})
	})
}

func TestCycleOfTriggersIsRefusedWithItsPath(t *testing.T) {
	t.Parallel()
	org := newOrg(t)
	a, b, c := org.NewWorkspace("a", nil), org.NewWorkspace("b", nil), org.NewWorkspace("c", nil)
	lab.Check(t, trigger(t, a, b))
	lab.Check(t, trigger(t, b, c))
	for path, link := range map[string][2]*lab.Workspace{"c -> a -> b -> c": {c, a}, "a -> a": {a, a}, "already been taken": {a, b}} {
		err := trigger(t, link[0], link[1])
		if err == nil {
			t.Fatalf("%s was accepted", path)
		}
		lab.NewText(t, "the refusal", err.Error()).Has(path)
	}
}

func TestCommentIsKeptAsItWasWritten(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	run := ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
	const body = "<b>looks 'fine'</b>\n$1 ?"
	comment := got(ws.Org.API.Comments.Create(t.Context(), run.ID, tfe.CommentCreateOptions{Body: body}))
	lab.Equal(t, "the comment", got(ws.Org.API.Comments.Read(t.Context(), comment.ID)).Body, body)
	lab.Equal(t, "the list", labels(got(ws.Org.API.Comments.List(t.Context(), run.ID)).Items, func(c *tfe.Comment) string { return c.Body }), []string{body})
}
