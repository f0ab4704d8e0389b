package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func tag(t *testing.T, ws *lab.Workspace, names ...string) {
	t.Helper()
	var options tfe.WorkspaceAddTagsOptions
	for _, name := range names {
		options.Tags = append(options.Tags, &tfe.Tag{Name: name})
	}
	lab.Check(t, ws.Org.API.Workspaces.AddTags(t.Context(), ws.ID, options))
}

func bind(t *testing.T, ws *lab.Workspace, key, value string) {
	t.Helper()
	_, err := ws.Org.API.Workspaces.AddTagBindings(t.Context(), ws.ID, tfe.WorkspaceAddTagBindingsOptions{
		TagBindings: []*tfe.TagBinding{{Key: key, Value: value}},
	})
	lab.Check(t, err)
}

func TestWorkspaceCommandsManageASetOfWorkspaces(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		tag(t, org.NewWorkspace("app-dev", nil), "app", "eu")
		tag(t, org.NewWorkspace("billing", nil), "eu")

		// With a prefix, the CLI's names for the workspaces leave it out.
		selector, app := `tags = ["app", "eu"]`, "app-"
		if client.Backend == lab.Remote {
			selector, app = `prefix = "app-"`, ""
		}
		cli := org.Server.CLI(client.Engine, lab.Files{
			"backend.tf": org.Block(client.Backend, selector),
			"main.tf":    pair + `output "workspace" { value = terraform.workspace }`,
		})
		listed := func() []string { return strings.Fields(cli.OK("workspace", "list").Stdout) }
		cli.OK("init").Has("successfully initialized")

		cli.OK("workspace", "new", app+"empty").Has("Created and switched to workspace")
		cli.OK("workspace", "new", app+"prod").Has("Created and switched to workspace")
		lab.Equal(t, "workspaces", listed(), []string{app + "dev", app + "empty", "*", app + "prod"})
		cli.OK("apply", "-auto-approve").Has("Resources: 2 added")
		outputs(t, org.Workspace("app-prod"), "workspace", "app-prod")

		cli.OK("workspace", "select", app+"dev").Has("Switched to workspace")
		cli.OK("workspace", "delete", app+"empty").Has("Deleted workspace")
		cli.Fails("workspace", "delete", app+"prod").Has("Workspace is not empty")
		cli.OK("workspace", "delete", "-force", app+"prod").Has("Deleted workspace")
		lab.Equal(t, "workspaces", listed(), []string{"*", app + "dev"})
	})
}

// Only Terraform has key-value tags.
func TestKeyValueTagsSelectWorkspaces(t *testing.T) {
	t.Parallel()
	org := newOrg(t)
	bind(t, org.NewWorkspace("web", nil), "env", "prod")
	bind(t, org.NewWorkspace("sandbox", nil), "env", "dev")

	cli := org.Server.CLI(lab.Terraform, lab.Files{"backend.tf": org.Block(lab.Cloud, `tags = { env = "prod" }`)})
	cli.OK("init").Has("successfully initialized")
	cli.OK("workspace", "new", "api").Has("Created and switched to workspace")
	lab.Equal(t, "workspaces", strings.Fields(cli.OK("workspace", "list").Stdout), []string{"*", "api", "web"})

	bindings, err := org.API.Workspaces.ListTagBindings(t.Context(), org.Workspace("api").ID)
	lab.Check(t, err)
	var got []string
	for _, binding := range bindings {
		got = append(got, binding.Key+"="+binding.Value)
	}
	lab.Equal(t, "tags of the new workspace", got, []string{"env=prod"})
}

func TestInitCreatesTheNamedProjectOnce(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		for _, name := range []string{"web", "api"} {
			block := org.Block(lab.Cloud, `name = "`+name+`"`+"\n"+`project = "Platform Team"`)
			org.Server.CLI(client.Engine, lab.Files{"backend.tf": block}).OK("init").Has("successfully initialized")
		}

		projects, err := org.API.Projects.List(t.Context(), org.Name, &tfe.ProjectListOptions{Name: "Platform Team"})
		lab.Check(t, err)
		if len(projects.Items) != 1 {
			t.Fatalf("%d projects have the name, want 1", len(projects.Items))
		}
		for _, name := range []string{"web", "api"} {
			lab.Equal(t, "project of "+name, org.Workspace(name).Read().Project.ID, projects.Items[0].ID)
		}
	})
}

func TestInitNamesAnUnknownOrganization(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		absent := lab.Org{Server: lab.SharedServer(t), Name: "no-such-org"}
		cli := absent.Server.CLI(client.Engine, lab.Files{"backend.tf": absent.Block(client.Backend, `name = "app"`)})
		cli.Fails("init").Has(`"no-such-org"`, "not found")
		absent.Server.Request(http.MethodGet, absent.Path("workspaces"), nil).Refused(http.StatusNotFound)
	})
}

func TestWorkingDirectoryReachesModulesBesideIt(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		ws := org.NewWorkspace("app", lab.Attrs{"engine": client.Engine, "working-directory": "envs/prod"})
		cli := org.Server.CLI(client.Engine, lab.Files{
			"envs/prod/backend.tf": org.Block(client.Backend, `name = "app"`),
			"envs/prod/main.tf":    `module "pair" { source = "../../modules/pair" }`,
			"modules/pair/main.tf": pair,
			"not-a-root-module.tf": "this would not parse",
		})
		cli.Dir += "/envs/prod"

		cli.OK("init").Has("successfully initialized")
		cli.OK("apply", "-auto-approve").Has("Resources: 2 added")
		manages(t, ws, "module.pair.terraform_data.a", "module.pair.terraform_data.b")
	})
}
