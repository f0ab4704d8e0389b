package cli_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// The tests in this file take go-tfe through the queries that no CLI flow
// reaches, so that each has run on both databases.

// got fails the test by panicking, which lets it wrap any call.
func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func labels[T any](items []*T, name func(*T) string) []string {
	all := []string{}
	for _, item := range items {
		all = append(all, name(item))
	}
	return all
}

func TestProjectHoldsWorkspacesUntilTheyMove(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, api := t.Context(), org.API
		project := got(api.Projects.Create(ctx, org.Name, tfe.ProjectCreateOptions{Name: "Network"}))
		got(api.Projects.Update(ctx, project.ID, tfe.ProjectUpdateOptions{Name: new("Core Network")}))
		ws := got(api.Workspaces.Create(ctx, org.Name, tfe.WorkspaceCreateOptions{Name: new("app"), Project: project}))
		org.NewWorkspace("elsewhere", nil)

		found := got(api.Projects.List(ctx, org.Name, &tfe.ProjectListOptions{Name: "core network"}))
		lab.Equal(t, "the projects", labels(found.Items, func(p *tfe.Project) string { return p.Name }), []string{"Core Network"})
		inside := got(api.Workspaces.List(ctx, org.Name, &tfe.WorkspaceListOptions{ProjectID: project.ID}))
		lab.Equal(t, "its workspaces", names(inside), []string{"app"})
		org.Server.Request("DELETE", "projects/"+project.ID, nil).Refused(422).Has("holds 1 workspace:")

		got(api.Workspaces.UpdateByID(ctx, ws.ID, tfe.WorkspaceUpdateOptions{Project: got(api.Organizations.Read(ctx, org.Name)).DefaultProject}))
		lab.Check(t, api.Projects.Delete(ctx, project.ID))
		org.Server.Request("GET", "projects/"+project.ID, nil).Refused(404)
	})
}

func TestTagsAreAddedSearchedAndRemoved(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, api := t.Context(), org.API.Workspaces
		one, two := org.NewWorkspace("one", nil), org.NewWorkspace("two", nil)
		lab.Check(t, api.AddTags(ctx, one.ID, tfe.WorkspaceAddTagsOptions{Tags: []*tfe.Tag{{Name: "web"}, {Name: "old"}}}))
		web := got(api.ListTags(ctx, one.ID, &tfe.WorkspaceTagListOptions{Query: new("web")})).Items[0]
		lab.Check(t, api.AddTags(ctx, two.ID, tfe.WorkspaceAddTagsOptions{Tags: []*tfe.Tag{{ID: web.ID}}}))
		got(api.AddTagBindings(ctx, two.ID, tfe.WorkspaceAddTagBindingsOptions{TagBindings: []*tfe.TagBinding{{Key: "env", Value: "prod"}}}))
		search := func(options tfe.WorkspaceListOptions) []string {
			return names(got(api.List(ctx, org.Name, &options)))
		}
		lab.Equal(t, "tagged web", search(tfe.WorkspaceListOptions{Tags: "web", Sort: "-name"}), []string{"two", "one"})
		lab.Equal(t, "not tagged old", search(tfe.WorkspaceListOptions{ExcludeTags: "old"}), []string{"two"})
		lab.Equal(t, "in prod", search(tfe.WorkspaceListOptions{TagBindings: []*tfe.TagBinding{{Key: "env", Value: "prod"}}}), []string{"two"})
		lab.Equal(t, "in test", len(search(tfe.WorkspaceListOptions{TagBindings: []*tfe.TagBinding{{Key: "env", Value: "test"}}})), 0)

		lab.Check(t, api.RemoveTags(ctx, one.ID, tfe.WorkspaceRemoveTagsOptions{Tags: []*tfe.Tag{{Name: "old"}}}))
		lab.Equal(t, "what is left", one.Read().TagNames, []string{"web"})
		lab.Check(t, api.DeleteAllTagBindings(ctx, two.ID))
		lab.Equal(t, "the bindings left", len(got(api.ListTagBindings(ctx, two.ID))), 0)
	})
}

func TestPoolIsListedByWhatItAdmitsAndDeletedWhenUnused(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, api := t.Context(), org.API
		ws, _ := org.NewWorkspace("app", nil), org.NewWorkspace("other", nil)
		pool := got(api.AgentPools.Create(ctx, org.Name, tfe.AgentPoolCreateOptions{
			Name: new("rack"), OrganizationScoped: new(false), AllowedWorkspaces: []*tfe.Workspace{{ID: ws.ID}},
		}))
		count := func(options tfe.AgentPoolListOptions) int {
			return len(got(api.AgentPools.List(ctx, org.Name, &options)).Items)
		}
		lab.Equal(t, "the pools open to app, other and the project", []int{
			count(tfe.AgentPoolListOptions{AllowedWorkspacesName: "app"}),
			count(tfe.AgentPoolListOptions{AllowedWorkspacesName: "other"}),
			count(tfe.AgentPoolListOptions{AllowedProjectsName: "Default Project"}),
		}, []int{1, 0, 0})
		got(api.AgentTokens.Create(ctx, pool.ID, tfe.AgentTokenCreateOptions{Description: new("first")}))
		lab.Equal(t, "its listed token", got(api.AgentTokens.List(ctx, pool.ID)).Items[0].Token, "")

		ws.Patch(lab.Attrs{"execution-mode": "agent", "agent-pool-id": pool.ID}).OK()
		ws.Patch(lab.Attrs{"agent-pool-id": "apool-unknown"}).Refused(422).Has("agent-pool-id")
		org.Server.Request("DELETE", "agent-pools/"+pool.ID, nil).Refused(422).Has(ws.ID)
		ws.Patch(lab.Attrs{"execution-mode": "remote"}).OK()
		lab.Check(t, api.AgentPools.Delete(ctx, pool.ID))
	})
}

func TestRunIsFoundInEveryListAndDeletedWithItsOrganization(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, api := t.Context(), org.API
		ws, gate := org.NewWorkspace("app", nil), org.Server.NewGate()
		run := ws.StartApply(provisioned(gate.Command()))
		gate.AwaitArrival()
		runID := func(r *tfe.Run) string { return r.ID }
		lab.Equal(t, "the queue", labels(got(api.Organizations.ReadRunQueue(ctx, org.Name, tfe.ReadRunQueueOptions{})).Items, runID), []string{run.ID})
		lab.Equal(t, "the runs that apply", labels(got(api.Runs.List(ctx, ws.ID, &tfe.RunListOptions{Status: "applying"})).Items, runID), []string{run.ID})
		lab.Equal(t, "the running count", got(api.Organizations.ReadCapacity(ctx, org.Name)).Running, 1)
		lab.Equal(t, "the busy workspaces", got(api.Workspaces.List(ctx, org.Name, &tfe.WorkspaceListOptions{CurrentRunStatus: "applying"})).TotalCount, 1)
		lab.Equal(t, "the organizations", got(api.Organizations.List(ctx, &tfe.OrganizationListOptions{Query: org.Name})).TotalCount, 1)
		org.Server.Request("DELETE", "organizations/"+org.Name, nil).Refused(409).Has(run.ID)

		gate.Open()
		run.Await(tfe.RunApplied)
		lab.Equal(t, "its history", labels(got(api.RunEvents.List(ctx, run.ID, nil)).Items, func(e *tfe.RunEvent) string { return e.Action }),
			[]string{"created", "plan_queued", "planning", "planned", "confirmed", "apply_queued", "applying", "applied"})
		version := got(api.ConfigurationVersions.List(ctx, ws.ID, nil)).Items[0]
		lab.Equal(t, "the archive's first bytes", got(api.ConfigurationVersions.Download(ctx, version.ID))[:2], []byte{0x1f, 0x8b})
		lab.Check(t, api.Organizations.Delete(ctx, org.Name))
		org.Server.Request("GET", "runs/"+run.ID, nil).Refused(404)
	})
}
