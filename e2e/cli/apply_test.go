package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestCLITakesAConfigurationFromPlanToDestroy(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		planApplyDestroy(t, newOrg(t), client)
	})
	lab.Cases(t, map[string]lab.ServerConfig{
		"postgres":   {Postgres: true},
		"plain HTTP": {Scheme: "http"},
	}, func(t *testing.T, config lab.ServerConfig) {
		planApplyDestroy(t, lab.StartServer(t, config).NewOrg(), tofuCloud)
	})
}

func planApplyDestroy(t *testing.T, org *lab.Org, client lab.Client) {
	cli, ws := org.Init(client, "app", lab.Config(pair))
	lab.Equal(t, "engine of the new workspace", ws.Attr("engine"), string(client.Engine))

	cli.Run("plan", "-detailed-exitcode").Exits(2).
		Has("Running plan in", "/app/"+ws.Slug()+"/runs/run-").
		Has("terraform_data.a will be created", "Plan: 2 to add, 0 to change, 0 to destroy.").
		Lacks(`"@level"`)
	lab.Equal(t, "state exists after a plan", ws.HasState(), false)

	cli.Start("apply").Answer("yes").Wait().Exits(0).
		Has("Do you want to perform these actions in workspace").
		Has("terraform_data.a: Creating...", "terraform_data.b: Creating...", "terraform_data.a: Creation complete").
		Has("Apply complete! Resources: 2 added, 0 changed, 0 destroyed.", `greeting = "hello"`).
		Lacks(`"@level"`)
	manages(t, ws, "terraform_data.a", "terraform_data.b")

	cli.OK("plan", "-detailed-exitcode").Has("No changes.")
	cli.OK("apply").Has("No changes.").Lacks("Enter a value")
	ws.LastRun().Await(tfe.RunPlannedAndFinished)

	cli.OK("destroy", "-auto-approve").Has("Plan: 0 to add, 0 to change, 2 to destroy.", "2 destroyed")
	manages(t, ws)
	lab.Equal(t, "locked at the end", ws.Read().Locked, false)
}

func TestAnsweringNoDiscardsTheRun(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		cli.Start("apply").Answer("no").Wait().Exits(1).Has("Plan: 2 to add", "Apply discarded.")

		run := ws.LastRun().Await(tfe.RunDiscarded)
		lab.Equal(t, "status of the apply", run.Apply.Read().Attr("status"), "unreachable")
		lab.Equal(t, "state exists", ws.HasState(), false)
		lab.Equal(t, "locked", ws.Read().Locked, false)
	})
}

func TestCloudPromptBeatsTheWorkspacesAutoApply(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		ws.Patch(lab.Attrs{"auto-apply": true}).OK()
		cli.Start("apply").Answer("no").Wait().Exits(1).Has("Apply discarded.")
		lab.Equal(t, "state exists", ws.HasState(), false)
	})
}

func TestRemoteBackendLeavesConfirmingToAnAutoApplyWorkspace(t *testing.T) {
	t.Parallel()
	lab.Each(t, remoteClients, func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		ws.Patch(lab.Attrs{"auto-apply": true}).OK()
		cli.OK("apply", "-auto-approve").Has("Apply complete! Resources: 2 added")
	})
}

func TestTargetAndReplaceReachTheEngine(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		cli.OK("apply", "-auto-approve", "-target=terraform_data.a").Has("Resources: 1 added, 0 changed, 0 destroyed.")
		manages(t, ws, "terraform_data.a")

		cli.OK("apply", "-auto-approve", "-replace=terraform_data.a").
			Has("terraform_data.a will be replaced, as requested", "Resources: 2 added, 0 changed, 1 destroyed.")
	})
}

func TestRefreshOnlyRecordsDriftAndChangesNothing(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		file := filepath.Join(org.Server.ExchangeDir(), "note")
		files := lab.Config(fmt.Sprintf(`resource "local_file" "note" {
  filename = %q
  content  = "kept"
}
`, file))
		cli, ws := org.Init(client, "app", files)
		ws.Apply(files)
		lab.Check(t, os.Remove(file))

		cli.OK("plan", "-refresh=false").Has("No changes.")
		cli.OK("apply", "-refresh-only", "-auto-approve").
			Has("local_file.note has been deleted", "Resources: 0 added, 0 changed, 0 destroyed.")
		manages(t, ws)
		if _, err := os.Stat(file); err == nil {
			t.Error("a refresh-only run made the file again")
		}
	})
}

// backend "remote" refuses these flags before it calls the server.
func TestCommandLineVariablesBeatTheWorkspaces(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Files{
			"main.tf": `
variable "flag" { type = string }
variable "file" { type = list(number) }
variable "env" { type = string }
variable "kept" { type = string }
output "all" { value = [var.flag, var.file, var.env, var.kept] }
`,
			"given.tfvars": "file = [1, 2]\n",
		})
		ws.AddVar(lab.Var{Key: "flag", Value: "from the workspace"})
		ws.AddVar(lab.Var{Key: "kept", Value: "from the workspace"})
		cli.Env = append(cli.Env, "TF_VAR_env=from the shell")

		const flag = `say "${it}" \ twice`
		cli.OK("apply", "-auto-approve", "-var", "flag="+flag, "-var-file=given.tfvars").Has("Apply complete!")
		outputs(t, ws, "all", []any{flag, []any{1.0, 2.0}, "from the shell", "from the workspace"})
	})
}

func TestSavedPlanIsShownAndAppliedOnce(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		const secret = "marker-in-a-saved-plan"
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair+`
variable "password" { sensitive = true }
resource "terraform_data" "c" { triggers_replace = var.password }
`))
		ws.AddVar(lab.Var{Key: "password", Value: secret, Sensitive: true})

		cli.OK("plan", "-out=saved").Has("Plan: 3 to add", "Saved the plan to: saved")
		run := ws.LastRun().Await(tfe.RunPlannedAndSaved)
		lab.Equal(t, "locked by a saved plan", ws.Read().Locked, false)

		cli.OK("show", "saved").Has("terraform_data.a will be created", `input = "first"`, "(sensitive value)").Lacks(secret)
		cli.OK("show", "-json", "saved").Has(`"resource_changes"`, `"terraform_data.b"`)
		run.Plan.Get("json-output-redacted").Text().Has(`"provider_schemas"`).Lacks(secret)

		cli.OK("apply", "saved").Has("Apply complete! Resources: 3 added")
		cli.Fails("apply", "saved").Has("Saved plan is already applied")
	})
}

func TestSavedPlanIsDiscardedOnceStateMovesOn(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		cli.OK("plan", "-out=saved").Has("Plan: 2 to add")
		saved := ws.LastRun()
		ws.Apply(lab.Config(`resource "terraform_data" "other" {}`))

		saved.Await(tfe.RunDiscarded).Reason().Has("state")
		cli.Fails("apply", "saved").Has("Saved plan is discarded")
		saved.Action("apply").Refused(http.StatusConflict).Has("discarded")
		manages(t, ws, "terraform_data.other")
	})
}

func TestFailedPlanShowsTheEnginesError(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(`output "broken" { value = terraform_data.missing.id }`))
		cli.Fails("apply", "-auto-approve").Has("Error: Reference to undeclared resource", "on main.tf line 1")

		run := ws.LastRun().Await(tfe.RunErrored)
		lab.Equal(t, "status of the plan", run.Plan.Read().Attr("status"), "errored")
		lab.Equal(t, "status of the apply", run.Apply.Read().Attr("status"), "unreachable")
		lab.Equal(t, "locked", ws.Read().Locked, false)
	})
}

func TestFailedApplyKeepsWhatItMade(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		files := provisioned("echo the disk is $((40 + 60)) percent full; exit 3")
		cli, ws := newOrg(t).Init(client, "app", files)
		cli.Fails("apply", "-auto-approve").
			Has("terraform_data.first: Creation complete", "the disk is 100 percent full").
			Has("Error: local-exec provisioner error", "exit status 3").
			Lacks("Apply complete!")
		ws.LastRun().Await(tfe.RunErrored)

		ws.StartPlan(files).Await(tfe.RunPlanned).Plan.Log().
			Has("terraform_data.second is tainted", "Plan: 1 to add, 0 to change, 1 to destroy.").
			Lacks("terraform_data.first will be created")
	})
}

func TestApplyLogReachesTheCLIWhileItIsWritten(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		gate := org.Server.NewGate()
		// The engine prints the command too, so the output must differ from it.
		cli, ws := org.Init(client, "app", provisioned("echo step $((1 + 1)); "+gate.Command()+"; echo step $((1 + 2))"))

		apply := cli.Start("apply", "-auto-approve").Await("step 2")
		lab.Equal(t, "status", ws.LastRun().Read().Status, tfe.RunApplying)
		gate.Open()
		apply.Wait().Exits(0).Has("step 3", "Apply complete!")
	})
}

func TestRealProvidersApplyAndThenPlanNothing(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		dir := org.Server.ExchangeDir()
		cli, ws := org.Init(client, "app", lab.Config(fmt.Sprintf(`
resource "random_pet" "host" {}
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "tls_self_signed_cert" "cert" {
  private_key_pem       = tls_private_key.key.private_key_pem
  validity_period_hours = 24
  allowed_uses          = ["server_auth"]
  subject { common_name = random_pet.host.id }
}
resource "local_file" "cert" {
  filename = "%s/cert.pem"
  content  = tls_self_signed_cert.cert.cert_pem
}
output "cert" { value = tls_self_signed_cert.cert.cert_pem }
`, dir)))

		cli.OK("apply", "-auto-approve").Has("Apply complete! Resources: 4 added").Lacks("BEGIN PRIVATE KEY")
		lab.Equal(t, "the certificate", cli.OK("output", "-raw", "cert").Stdout, lab.ReadFile(t, dir, "cert.pem"))

		cli.OK("plan", "-detailed-exitcode", "-out=saved").Has("No changes.")
		cli.OK("plan", "-destroy", "-out=saved").Has("4 to destroy")
		cli.OK("show", "saved").Has("tls_private_key.key will be destroyed").Lacks("BEGIN PRIVATE KEY")
		manages(t, ws, "local_file.cert", "random_pet.host", "tls_private_key.key", "tls_self_signed_cert.cert")
	})
}
