package cli_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

const echoRegion = `
variable "region" {}
output "region" { value = var.region }
`

// setOf makes a variable set in which the variable region is the set's name.
func setOf(t *testing.T, org *lab.Org, options tfe.VariableSetCreateOptions) *tfe.VariableSet {
	t.Helper()
	if options.Global == nil {
		options.Global = new(false)
	}
	set := got(org.API.VariableSets.Create(t.Context(), org.Name, &options))
	got(org.API.VariableSetVariables.Create(t.Context(), set.ID, &tfe.VariableSetVariableCreateOptions{
		Key: new("region"), Value: options.Name, Category: new(tfe.CategoryTerraform),
	}))
	return set
}

func TestVariableSetsWinInHCPsOrder(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, sets, ws := t.Context(), org.API.VariableSets, org.NewWorkspace("app", nil)
		project := ws.Read().Project
		add := func(name string, priority bool, owner *tfe.Project, reach string) {
			options := tfe.VariableSetCreateOptions{Name: &name, Priority: &priority, Global: new(reach == "global")}
			if owner != nil {
				options.Parent = &tfe.Parent{Project: owner}
			}
			switch set := setOf(t, org, options); reach {
			case "project":
				lab.Check(t, sets.ApplyToProjects(ctx, set.ID, tfe.VariableSetApplyToProjectsOptions{Projects: []*tfe.Project{project}}))
			case "workspace":
				lab.Check(t, sets.ApplyToWorkspaces(ctx, set.ID, &tfe.VariableSetApplyToWorkspacesOptions{Workspaces: []*tfe.Workspace{{ID: ws.ID}}}))
			}
			lab.Equal(t, "the winners", labels(got(org.API.Variables.ListAll(ctx, ws.ID, nil)).Items, func(v *tfe.Variable) string { return v.Value }), []string{name})
		}
		// Each beats all before it. The names sort the other way but for the first two.
		add("b", false, nil, "global")
		add("a", false, nil, "global")
		add("c", false, nil, "project")
		add("d", false, nil, "workspace")
		add("e", false, project, "project")
		add("f", false, project, "workspace")
		ws.AddVar(lab.Var{Key: "region", Value: "own"})
		ws.Apply(lab.Config(echoRegion))
		outputs(t, ws, "region", "own")

		add("g", true, project, "workspace")
		add("h", true, project, "project")
		add("i", true, nil, "workspace")
		add("j", true, nil, "project")
		add("k", true, nil, "global")
		ws.CreateRun(tfe.RunCreateOptions{AutoApply: new(true), Variables: []*tfe.RunVariable{{Key: "region", Value: `"run"`}}}).Await(tfe.RunApplied)
		outputs(t, ws, "region", "k")
		org.Server.Request("GET", ws.Path("all-vars?include=overwritten"), nil).OK().Text().
			Has(`priority variable set \"k\", which is global, wins, since a priority set beats all else`, "among priority sets the broadest wins")
	})
}

func TestProjectsSetStaysInItsProject(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, sets, ws := t.Context(), org.API.VariableSets, org.NewWorkspace("app", nil)
		set := setOf(t, org, tfe.VariableSetCreateOptions{Name: new("team secrets"), Parent: &tfe.Parent{Project: ws.Read().Project}})
		toApp := &tfe.VariableSetApplyToWorkspacesOptions{Workspaces: []*tfe.Workspace{{ID: ws.ID}}}
		lab.Check(t, sets.ApplyToWorkspaces(ctx, set.ID, toApp))
		lab.Equal(t, "the sets before the move", got(sets.ListForWorkspace(ctx, ws.ID, nil)).TotalCount, 1)

		elsewhere := got(org.API.Projects.Create(ctx, org.Name, tfe.ProjectCreateOptions{Name: "elsewhere"}))
		got(org.API.Workspaces.UpdateByID(ctx, ws.ID, tfe.WorkspaceUpdateOptions{Project: elsewhere}))
		lab.Equal(t, "the variables after it", len(got(org.API.Variables.ListAll(ctx, ws.ID, nil)).Items), 0)
		lab.Equal(t, "applying it again fails", sets.ApplyToWorkspaces(ctx, set.ID, toApp) != nil, true)
	})
}
