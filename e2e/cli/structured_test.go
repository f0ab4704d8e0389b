package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

const failingCheck = `
check "soft" {
  assert {
    condition     = var.word == ""
    error_message = "Only a warning."
  }
}`

func once(t *testing.T, result lab.Result, phrases ...string) {
	t.Helper()
	text := regexp.MustCompile(`\x1b\[[0-9;]*m`).ReplaceAllString(result.String(), "")
	for _, phrase := range phrases {
		if count := strings.Count(text, phrase); count != 1 {
			t.Errorf("%q appears %d times in:\n%s", phrase, count, text)
		}
	}
}

func TestStructuredOutputShowsEachPlanOnce(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		cli, ws := newOrg(t).Init(lab.Client{Engine: engine, Backend: lab.Cloud}, "app", withSecrets(1))
		ws.Patch(lab.Attrs{"structured-run-output-enabled": true}).OK()
		ws.AddVar(lab.Var{Key: "word", Value: "hunter2-hunter2", Sensitive: true})
		cli.Write(lab.Files{"more.tf": `variable "word" {}` + "\n" + `resource "terraform_data" "word" { input = "say ${var.word}" }`})

		result := cli.OK("apply", "-auto-approve")
		once(t, result, "random_password.db will be created", "Plan: 4 to add", "Changes to Outputs:", "Apply complete!", `"say ***"`)
		result.Has("+ private_key_pem = (sensitive value)", "+ release = 1")
		ws.LastRun().Plan.Log().Lacks("will be created", "Plan:", "{")
		secrets := append(secretsIn(ws.State()), "hunter2", `"b-1"`)

		cli.Write(lab.Files{"check.tf": failingCheck})
		once(t, cli.OK("plan"), "No changes.", "Only a warning.", "tls_private_key.host: Refreshing state")

		cli.Write(withSecrets(2))
		result = cli.Run("plan", "-detailed-exitcode").Exits(2)
		once(t, result, "random_password.db must be replaced", "# forces replacement", "Plan: 2 to add, 1 to change, 1 to destroy")
		result.Has(`~ "release" = "1" -> "2"`).Lacks(secrets...).Lacks("(sensitive 0)", "(sensitive 1)")
		ws.LastRun().Plan.Get("json-output-redacted").OK().Text().Has(`"sensitive":true`).Lacks(secrets...)

		cli.Write(withSecrets(1))
		cli.Write(lab.Files{"check.tf": `output "late" { value = "here" }`})
		result = cli.OK("plan")
		once(t, result, "Changes to Outputs:", `"here"`)
		result.Lacks("No changes.", "Plan:")

		cli.Write(lab.Files{"check.tf": `output "late" { value = local.missing }`})
		once(t, cli.Fails("plan"), "Error: Reference to undeclared local value", "on check.tf line 1")

		cli.Write(lab.Files{"check.tf": ""})
		destroy := cli.Start("destroy", "-auto-approve")
		destroy.Await("To view this run in a browser")
		ws.Patch(lab.Attrs{"structured-run-output-enabled": false}).OK() // too late for this run
		result = destroy.Wait().Exits(0)
		once(t, result, "tls_private_key.host will be destroyed", "Plan: 0 to add, 0 to change, 4 to destroy", "4 destroyed")
		result.Lacks(secrets...)
	})
}

func TestOtherClientsOfAStructuredWorkspaceGetTheDiffInTheLog(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		cli, ws := newOrg(t).Init(lab.Client{Engine: engine, Backend: lab.Remote}, "app", lab.Config(pair))
		ws.Patch(lab.Attrs{"structured-run-output-enabled": true}).OK()
		once(t, cli.OK("plan"), "terraform_data.a will be created", "Plan: 2 to add")
		once(t, ws.Org.Server.Headland(lab.Config(pair)).Run("run", "--workspace="+ws.Slug(), "--plan-only").Exits(2), "terraform_data.a will be created")
		ws.Apply(lab.Config(pair)).Plan.Log().Has("terraform_data.a will be created")
	})
}

func TestAPlanWithNoSchemasCanBeShown(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		cli, ws := newOrg(t).Init(lab.Client{Engine: engine, Backend: lab.Cloud}, "app", withSecrets(1))
		ws.Apply(withSecrets(1))
		secrets, run := secretsIn(ws.State()), ws.Apply(withSecrets(2))
		run.Plan.Get("json-output-redacted").OK().Text().Lacks(`"sensitive":true`).Lacks(secrets...)
		cli.Write(lab.Files{"bookmark": `{"remote_plan_format": 1, "run_id": "` + run.ID + `", "hostname": "` + ws.Org.Server.Host + `"}`})
		cli.OK("show", "bookmark").Has("random_password.db must be replaced", "~ result = (sensitive value)", "# forces replacement", "~ release = 1 -> 2")
	})
}

func TestSchemasAreFetchedOnceForALockFile(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{})
	ws := server.NewOrg().NewWorkspace("app", nil)
	// plan makes a saved plan, which has schemas, and returns what the agent has cached.
	plan := func(files lab.Files, wanted string) (cached []os.FileInfo) {
		run := ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(files), SavePlan: new(true)}).Await(tfe.RunPlannedAndSaved)
		run.Plan.Get("json-output-redacted").OK().Text().Has(wanted)
		names, _ := filepath.Glob(filepath.Join(server.DataDir, "*", "schemas", "*"))
		for _, name := range names {
			info, err := os.Stat(name)
			lab.Check(t, err)
			cached = append(cached, info)
		}
		return cached
	}
	lab.Equal(t, "the files for no provider", len(plan(lab.Config(pair), "terraform_data")), 0)
	first := plan(lab.Config(`resource "random_pet" "a" {}`), "The character to separate words")
	second := plan(lab.Config(`resource "random_password" "a" { length = 8 }`), `"sensitive":true`)
	if len(first) != 1 || len(second) != 1 || !os.SameFile(first[0], second[0]) {
		t.Errorf("the cache went from %v to %v", first, second)
	}
	lab.Equal(t, "the files for two sets of providers", len(plan(withSecrets(1), "private_key_pem")), 2)
}

func diagnostics(ws *lab.Workspace, run *lab.Run) (found []lab.Attrs) {
	var document struct {
		Data []struct{ Attributes lab.Attrs }
	}
	ws.Org.Server.Request(http.MethodGet, "runs/"+run.ID+"/diagnostics", nil).OK().Decode(&document)
	for _, d := range document.Data {
		found = append(found, d.Attributes)
	}
	return found
}

func TestDiagnosticsReachTheAPIAsData(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
			ws := org.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
			ws.AddVar(lab.Var{Key: "word", Value: "hunter2-hunter2", Sensitive: true})
			const word = "variable \"word\" {}\n"

			found := diagnostics(ws, ws.StartPlan(lab.Config(word+"nonsense {}")).Await("errored"))
			last := found[len(found)-1]
			lab.Equal(t, "init's error", []any{last["command"], last["summary"], last["line"], last["snippet"]}, []any{"init", "Unsupported block type", 2.0, "nonsense {}"})

			found = diagnostics(ws, ws.StartApply(lab.Config(word+failingCheck+`
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo ${var.word}; exit 3" }
}`)).Await("errored"))
			first, last := found[0], found[len(found)-1]
			lab.Equal(t, "the plan's warning", []any{first["phase"], first["severity"], first["detail"]}, []any{"plan", "warning", "Only a warning."})
			for _, d := range found {
				if d["severity"] == "error" {
					last = d
				}
			}
			lab.Equal(t, "the apply's error", []any{last["phase"], last["address"], last["line"]}, []any{"apply", "terraform_data.a", 10.0})
			lab.NewText(t, "its detail", last["detail"].(string)).Has("echo ***; exit 3").Lacks("hunter2")

			for _, flags := range []string{"-parallelism=2", "-no-color"} {
				id := ws.AddVar(lab.Var{Key: "TF_CLI_ARGS_plan", Value: flags, Env: true})
				found = diagnostics(ws, ws.StartPlan(lab.Config(word+`resource "terraform_data" "b" {
  lifecycle {
    precondition {
      condition     = var.word == ""
      error_message = "Not ${var.word}."
    }
  }
}`)).Await("errored"))
				// OpenTofu goes on with a diff of the two operands.
				found[0]["values"], _, _ = strings.Cut(found[0]["values"].(string), "\n")
				lab.Equal(t, "the plan's errors with "+flags, found, []lab.Attrs{{
					"phase": "plan", "command": "plan", "severity": "error", "summary": "Resource precondition failed", "detail": "Not ***.",
					"file": "main.tf", "line": 5.0, "snippet": `      condition     = var.word == ""`, "snippet-line": 5.0, "values": `var.word is "***"`,
				}})
				org.Server.Request(http.MethodDelete, ws.Path("vars/"+id), nil).OK()
			}
		})
	})
}
