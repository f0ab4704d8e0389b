package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// awkward holds values that quoting, templating or trimming would alter.
var awkward = map[string]string{
	"pem":          "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIU+/0=\nZm9yIHRlc3Rz\n-----END CERTIFICATE-----\n",
	"heredoc":      "<<EOT\nnot the end\nEOT\nafter it",
	"quotes":       `"double" 'single' ` + "`back`",
	"backslashes":  `C:\new\table\u0041\\`,
	"templates":    "${x} $${y} $$${z} %{if a} %%{b} $ %",
	"shell":        "$(id) $HOME; a=b # c",
	"line_endings": "dos\r\nmac\runix\n\n",
	"padding":      " \t both ends \t ",
	"control":      "\x01\x02\x03\x1b[31m\x7f",
	"unicode":      "naïve 日本語 🌊 \u2028\ufeff",
	"looks_typed":  "007",
	"looks_null":   "null",
	"looks_json":   `{"a": [1, "<b>&"]}`,
	"long":         strings.Repeat("0123456789", 10_000),
	"empty":        "",
}

func TestVariablesArriveByteForByte(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		eachDatabase(t, func(t *testing.T, org *lab.Org) {
			ws := org.NewWorkspace("app", lab.Attrs{"engine": engine})
			dir := org.Server.ExchangeDir()
			var config, script strings.Builder
			declare := func(name, value string) {
				ws.AddVar(lab.Var{Key: name, Value: value})
				fmt.Fprintf(&config, "variable %q {}\noutput %[1]q {\n value = var.%[1]s\n sensitive = true\n}\n", name)
			}
			for name, value := range awkward {
				declare(name, value)
				ws.AddVar(lab.Var{Key: "V_" + name, Value: value, Env: true})
				fmt.Fprintf(&script, `printf '%%s' "$V_%s" > '%s/%[1]s'; `, name, dir)
			}
			declare("nul", "no environment\x00can hold this")
			files := provisioned(script.String())
			files["variables.tf"] = config.String()
			ws.Apply(files)

			got := ws.State().Outputs
			for name, want := range awkward {
				lab.Equal(t, "Terraform variable "+name, got[name].Value, any(want))
				lab.Equal(t, "environment variable "+name, lab.ReadFile(t, dir, name), want)
			}
			lab.Equal(t, "Terraform variable nul", got["nul"].Value, "no environment\x00can hold this")
		})
	})
}

func TestHCLVariablesKeepTheirTypes(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		values := map[string]struct {
			hcl  string
			want any
		}{
			"number":    {"42", 42.0},
			"list":      {`["a", true]`, []any{"a", true}},
			"object":    {"{\r\n  port = 80\r\n}\r\n", map[string]any{"port": 80.0}},
			"commented": {`"kept" # and no newline`, "kept"},
			"heredoc":   {" <<EOT\nline one\n  line two\nEOT", "line one\n  line two\n"},
			"indented":  {"<<-EOT\n    a\n    b\n    EOT\n", "a\nb\n"},
		}
		ws := newWorkspace(t, lab.Attrs{"engine": engine})
		var config strings.Builder
		for name, value := range values {
			ws.AddVar(lab.Var{Key: name, Value: value.hcl, HCL: true})
			fmt.Fprintf(&config, "variable %q {}\noutput %[1]q { value = var.%[1]s }\n", name)
		}
		ws.Apply(lab.Config(config.String()))

		got := ws.State().Outputs
		for name, value := range values {
			lab.Equal(t, name, got[name].Value, value.want)
		}
	})
}

func TestRunVariablesBeatWorkspaceVariablesWhichBeatFiles(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	files := lab.Files{
		"main.tf":               echo,
		"terraform.tfvars":      `word = "terraform.tfvars"`,
		"zzzz.auto.tfvars":      `word = "late file"`,
		"~~~~.auto.tfvars.json": `{"word": "later file"}`,
	}
	ws.AddVar(lab.Var{Key: "word", Value: "workspace"})
	ws.AddVar(lab.Var{Key: "undeclared", Value: "only a warning"})
	ws.Apply(files)
	outputs(t, ws, "word", "workspace")

	ws.CreateRun(tfe.RunCreateOptions{
		AutoApply: new(true),
		Variables: []*tfe.RunVariable{{Key: "word", Value: `"run"`}},
	}).Await(tfe.RunApplied)
	outputs(t, ws, "word", "run")

	ws.Apply(files)
	outputs(t, ws, "word", "workspace")
}

func TestRunKeepsTheValuesThatItWasPlannedWith(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := newWorkspace(t, lab.Attrs{"engine": engine})
		word := ws.AddVar(lab.Var{Key: "word", Value: "planned"})
		region := ws.AddVar(lab.Var{Key: "REGION", Value: "planned", Env: true})
		files := provisioned(`echo "region is $REGION"`)
		files["echo.tf"] = echo
		run := ws.StartPlan(files).Await(tfe.RunPlanned)

		for _, id := range []string{word, region} {
			_, err := ws.Org.API.Variables.Update(t.Context(), ws.ID, id, tfe.VariableUpdateOptions{Value: new("changed")})
			lab.Check(t, err)
		}
		run.Action("apply").OK()
		run.Await(tfe.RunApplied).Apply.Log().Has("region is planned")
		outputs(t, ws, "word", "planned")
	})
}

func TestSensitiveVariableIsWriteOnly(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		const secret = "marker-of-a-sensitive-variable"
		ws := org.NewWorkspace("app", nil)
		created := ws.PostVar(lab.Var{Key: "PASSWORD", Value: secret, Env: true, Sensitive: true})
		created.Text().Lacks(secret)
		path := ws.Path("vars/" + created.Resource().ID)
		patch := func(attrs lab.Attrs) lab.Response {
			return org.Server.Request(http.MethodPatch, path, lab.Document("vars", attrs))
		}

		patch(lab.Attrs{"sensitive": false}).Refused(http.StatusUnprocessableEntity).Has("sensitive")
		patch(lab.Attrs{"description": "leaves the value alone"}).OK().Text().Lacks(secret)
		for _, target := range []string{path, ws.Path("vars"), ws.Path("all-vars")} {
			org.Server.Request(http.MethodGet, target, nil).OK().Text().Has("PASSWORD").Lacks(secret)
		}

		dir := org.Server.ExchangeDir()
		ws.Apply(provisioned(`echo "it is $PASSWORD" | tee '` + dir + `/seen'`)).Apply.Log().Has("it is ***").Lacks(secret)
		lab.Equal(t, "what the run saw", lab.ReadFile(t, dir, "seen"), "it is "+secret+"\n")
	})
}

func TestDeletedVariableIsMissedByTheNextRun(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	lab.Check(t, ws.Org.API.Variables.Delete(t.Context(), ws.ID, ws.AddVar(lab.Var{Key: "word", Value: "gone"})))
	ws.StartApply(lab.Config(echo)).Await(tfe.RunErrored).Plan.Log().Has("No value for required variable", `"word"`)
}

func TestBadVariableIsRefusedByName(t *testing.T) {
	t.Parallel()
	type refusal struct {
		v    lab.Var
		says string
	}
	lab.Cases(t, map[string]refusal{
		"no key":             {lab.Var{Value: "x"}, "key"},
		"space in the key":   {lab.Var{Key: "two words"}, "key"},
		"equals in the key":  {lab.Var{Key: "A=B", Env: true}, "key"},
		"duplicate":          {lab.Var{Key: "taken"}, "key"},
		"invalid HCL":        {lab.Var{Key: "list", Value: `["open"`, HCL: true}, "HCL"},
		"two HCL values":     {lab.Var{Key: "one", Value: "1\nother = 2", HCL: true}, "HCL"},
		"NUL in environment": {lab.Var{Key: "CUT", Value: "a\x00b", Env: true}, "value"},
		"TF_WORKSPACE":       {lab.Var{Key: "TF_WORKSPACE", Value: "other", Env: true}, "TF_WORKSPACE"},
		"TF_CLOUD_":          {lab.Var{Key: "TF_CLOUD_ORGANIZATION", Value: "other", Env: true}, "TF_CLOUD_ORGANIZATION"},
		"TF_CLI_CONFIG_FILE": {lab.Var{Key: "TF_CLI_CONFIG_FILE", Value: "mine.tfrc", Env: true}, "TF_CLI_CONFIG_FILE"},
		"local backend":      {lab.Var{Key: "TF_FORCE_LOCAL_BACKEND", Value: "0", Env: true}, "TF_FORCE_LOCAL_BACKEND"},
		"hidden destroy":     {lab.Var{Key: "TF_CLI_ARGS_plan", Value: "-destroy", Env: true}, "-destroy"},
	}, func(t *testing.T, c refusal) {
		ws := newWorkspace(t, nil)
		ws.AddVar(lab.Var{Key: "taken"})
		ws.PostVar(c.v).Refused(http.StatusUnprocessableEntity, http.StatusConflict).Has(c.says)
	})
}

func TestLogsMaskTheSecretsOfTheState(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := lab.StartServer(t, lab.ServerConfig{}).NewOrg().NewWorkspace("app", lab.Attrs{"engine": engine})
		config := func(length int) lab.Files {
			return lab.Config(fmt.Sprintf(`
				resource "random_password" "db" {
				  length  = %d
				  special = false
				}
				resource "terraform_data" "app" { input = { host = "db.example.com", password = random_password.db.result } }
				resource "terraform_data" "reader" {
				  triggers_replace = %[1]d
				  input            = terraform_data.app.output
				  provisioner "local-exec" {
				    when    = destroy
				    command = "echo leaving ${self.output.password}"
				  }
				}
				output "password" {
				  value     = random_password.db.result
				  sensitive = true
				}`, length))
		}
		ws.Apply(config(20))
		old := ws.State().Outputs["password"].Value.(string)
		run := ws.Apply(config(32))
		run.Plan.Log().Has(`"***"`, "db.example.com").Lacks(old)
		run.Apply.Log().Has("Apply complete!").Lacks(old)
	})
}
