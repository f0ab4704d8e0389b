package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestOutputShowsEveryOutputWithItsType(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		// The CLI reads one page only, so there are more than a page can hold.
		const plain = 120
		var config strings.Builder
		for i := range plain {
			fmt.Fprintf(&config, "output \"n%d\" { value = %[1]d }\n", i)
		}
		config.WriteString(`
output "ports" { value = tomap({ http = 80 }) }
output "big" { value = 9007199254740993 }
output "password" {
  value     = "two\nlines"
  sensitive = true
}
`)
		files := lab.Config(config.String())
		cli, ws := newOrg(t).Init(client, "app", files)
		ws.Apply(files)

		cli.OK("output").Has("n119 = 119", `ports = tomap({ "http" = 80 })`, "password = <sensitive>")
		lab.Equal(t, "the sensitive output", cli.OK("output", "-raw", "password").Stdout, "two\nlines")
		var all map[string]any
		lab.Check(t, json.Unmarshal([]byte(cli.OK("output", "-json").Stdout), &all))
		lab.Equal(t, "number of outputs", len(all), plain+3)
		// go-tfe would round this through a float, so it is checked as sent.
		ws.Org.Server.Request(http.MethodGet, ws.Path("current-state-version-outputs"), nil).OK().Text().
			Has("9007199254740993").Lacks(`two\nlines`)
	})
}

func TestStateCommandsEditRemoteState(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		ws.Apply(lab.Config(pair))
		cli.OK("state", "list").Has("terraform_data.a", "terraform_data.b")
		var backup map[string]any
		lab.Check(t, json.Unmarshal([]byte(cli.OK("state", "pull").Stdout), &backup))
		lab.Equal(t, "pulled lineage", backup["lineage"], any(ws.State().Lineage))

		cli.OK("state", "mv", "terraform_data.a", "terraform_data.moved").Has("Successfully moved 1 object(s).")
		cli.OK("state", "rm", "terraform_data.b").Has("Successfully removed 1 resource instance(s).")
		manages(t, ws, "terraform_data.moved")

		backup["serial"] = ws.State().Serial + 1
		edited, err := json.Marshal(backup)
		lab.Check(t, err)
		cli.Write(lab.Files{"backup.json": string(edited)})
		cli.OK("state", "push", "backup.json")
		manages(t, ws, "terraform_data.a", "terraform_data.b")
		cli.OK("output").Has(`greeting = "hello"`)
		lab.Equal(t, "locked", ws.Read().Locked, false)
	})
}

func TestForcedPushReplacesAnUnrelatedState(t *testing.T) {
	t.Parallel()
	lab.Each(t, remoteClients, func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Files{"other.json": string(lab.NewState("theirs", 1, "pushed").Raw)})
		ws.PushState(lab.NewState("ours", 7, "original"))

		cli.Fails("state", "push", "other.json").Has("lineage")
		cli.OK("state", "push", "-force", "other.json")
		cli.OK("output").Has(`note = "pushed"`)
		lab.Equal(t, "versions kept", len(ws.StateHistory()), 2)
	})
}

// The cloud block drops -force on the way, so the user must be told another way.
func TestForcedPushThroughCloudIsRefusedWithAdvice(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Files{"other.json": string(lab.NewState("theirs", 1, "pushed").Raw)})
		ws.PushState(lab.NewState("ours", 7, "original"))

		cli.Fails("state", "push", "-force", "other.json").Has("lineage", "theirs", "force")
		outputs(t, ws, "note", "original")
	})
}

func TestImportCommandUsesTheWorkspacesVariables(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(`
variable "max" { type = number }
resource "random_integer" "port" {
  min = 1
  max = var.max
}
output "max" { value = var.max }
`))
		ws.AddVar(lab.Var{Key: "max", Value: "9000"})

		cli.OK("import", "-input=false", "random_integer.port", "8443,1,9000").Has("Import successful!")
		manages(t, ws, "random_integer.port")
		outputs(t, ws, "max", 9000.0)
		lab.Equal(t, "runs", len(ws.Runs()), 0)
	})
}

func TestImportBlockIsPlannedAndApplied(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(`
import {
  to = terraform_data.found
  id = "made-by-hand"
}
resource "terraform_data" "found" {}
`))
		cli.OK("apply", "-auto-approve").
			Has("Plan: 1 to import, 0 to add", "terraform_data.found will be imported", "Resources: 1 imported, 0 added")
		manages(t, ws, "terraform_data.found")
		lab.Equal(t, "resource-imports", ws.LastRun().Plan.Read().Attributes["resource-imports"], 1.0)
	})
}

func TestForceUnlockFreesALockedWorkspace(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		ws.Apply(lab.Config(pair))
		ws.Action("lock").OK()

		cli.Fails("state", "rm", "terraform_data.a").Has("Error acquiring the state lock", ws.Slug())
		cli.OK("force-unlock", "-force", ws.Slug()).Has("state has been successfully unlocked")
		cli.OK("state", "rm", "terraform_data.a").Has("Successfully removed 1")
	})
}

func TestInitMigratesLocalState(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		cli := org.Server.CLI(client.Engine, lab.Config(pair))
		cli.OK("apply", "-auto-approve").Has("Resources: 2 added")

		cli.Write(lab.Files{"backend.tf": org.Block(client.Backend, `name = "app"`)})
		cli.Start("init").Answer("yes").Wait().Exits(0).Has("existing state", "successfully initialized")
		manages(t, org.Workspace("app"), "terraform_data.a", "terraform_data.b")
		cli.OK("output").Has(`greeting = "hello"`)

		// The old state files are still in the directory, and are uploaded with it.
		cli.OK("plan", "-detailed-exitcode").Has("Running plan in", "No changes.")
	})
}

func TestLocalExecutionModeOnlyStoresState(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", provisioned("echo here > witness"))
		ws.Patch(lab.Attrs{"execution-mode": "local"}).OK()

		cli.OK("apply", "-auto-approve").Has("Apply complete! Resources: 2 added").Lacks("Running apply in")
		lab.Equal(t, "the file made by the apply", lab.ReadFile(t, cli.Dir, "witness"), "here\n")
		manages(t, ws, "terraform_data.first", "terraform_data.second")
		lab.Equal(t, "runs", len(ws.Runs()), 0)
		lab.Equal(t, "locked", ws.Read().Locked, false)
	})
}
