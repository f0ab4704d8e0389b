//go:build linux

package faults_test

import (
	"encoding/base64"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agentproto"
)

const (
	password = "marker-4fQ9-of-the-password"
	keyLine1 = "markerFirstLineOfTheKey7Hq2"
	keyLine2 = "markerSecondLineOfTheKey9Zt4"
	pemKey   = "-----BEGIN MARKER-----\n" + keyLine1 + "\n" + keyLine2 + "\n-----END MARKER-----\n"
)

// markers returns what must never be seen, down to a half of the password.
func markers() []string {
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s))[:24] }
	return []string{password[:12], password[12:], keyLine1, keyLine2, encode(password), encode(pemKey[24:])}
}

func addSecrets(ws *lab.Workspace) *lab.Workspace {
	for name, value := range map[string]string{"password": password, "key": pemKey} {
		ws.AddVar(lab.Var{Key: name, Value: value, Sensitive: true})
		ws.AddVar(lab.Var{Key: strings.ToUpper(name), Value: value, Env: true, Sensitive: true})
	}
	return ws
}

// careless returns a configuration that prints the secrets in every way that
// people do by accident. It does not mark its variables as sensitive.
func careless() lab.Files {
	files := scripted(`
echo "plain [$PASSWORD]"
echo "lines [$KEY]"
echo "base64 [$(printf %s "$PASSWORD" | base64)]"
echo "basic $(printf user:%s "$PASSWORD" | base64)"
printf %s "$KEY" | base64
printf 'split [%s' "$(echo "$PASSWORD" | cut -c-12)"; sleep 0.2; echo "$(echo "$PASSWORD" | cut -c13-)]"
echo "$KEY" | while read -r line; do echo "$line"; sleep 0.1; done
env`)
	files["secrets.tf"] = `
variable "password" {}
variable "key" {}
resource "terraform_data" "keyed" {
  for_each = toset([var.password])
  input    = { key = var.key, encoded = base64encode(var.password), json = jsonencode(var.key) }
}
output "password" { value = var.password }
output "key" { value = var.key }`
	return files
}

func TestSecretsAreMaskedHoweverTheyArePrinted(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		lab.Each(t, []string{"off", "trace"}, func(t *testing.T, level string) {
			ws := addSecrets(lab.SharedServer(t).NewOrg().NewWorkspace("app", lab.Attrs{"engine": engine}))
			ws.AddVar(lab.Var{Key: "TF_LOG", Value: level, Env: true})
			run := ws.Apply(careless())
			run.Plan.Log().Has("***").Lacks(markers()...).Lacks("hlr_", agentproto.JobTokenPrefix)
			log := run.Apply.Log().Has("plain [***]", "base64 [***", "split [***]").Lacks(markers()...).Lacks("hlr_", agentproto.JobTokenPrefix)
			if level == "trace" {
				log.Has("[TRACE]")
			}
			lab.Equal(t, "the output in the state", ws.State().Outputs["key"].Value, pemKey)
		})
	})
}

func TestSecretsAreMaskedInErrors(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := addSecrets(lab.SharedServer(t).NewOrg().NewWorkspace("app", lab.Attrs{"engine": engine}))
		ws.AddVar(lab.Var{Key: "size", Value: "not a number"})
		const password, key = "variable \"password\" {}\n", "variable \"key\" {}\n"
		for _, config := range []string{
			password + key + `variable "size" { type = number }`,
			key + `variable "password" { type = number }`,
			password + `variable "key" { type = list(string) }`,
			password + key + `output "a" { value = [tonumber(var.password), tonumber(var.key)] }`,
			password + key + `output "a" { value = file(var.password) }`,
			password + key + `resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo '${var.key}' ${var.password}; exit 1" }
}`,
		} {
			run := ws.StartApply(lab.Config(config)).Await(tfe.RunErrored)
			lab.NewText(t, "the logs", run.Plan.Log().String()+run.Apply.Log().String()).Has("Error:").Lacks(markers()...)
			for _, path := range []string{"", "/run-events"} {
				ws.Org.Server.Request(http.MethodGet, "runs/"+run.ID+path, nil).OK().Text().Lacks(markers()...)
			}
		}
	})
}

func TestRunsOwnTokenIsMasked(t *testing.T) {
	t.Parallel()
	ws := lab.SharedServer(t).NewOrg().NewWorkspace("app", nil)
	ws.Apply(scripted(`cat "$TF_CLI_CONFIG_FILE"`)).Apply.Log().Has(`token = "***"`).Lacks("hlr_")
}

func TestMarkerSecretsAreInNoLogDatabaseFileOrBlob(t *testing.T) {
	t.Parallel()
	s := newScene(t, ownServer(t, "--log-level", "debug")).interpose().startAgent("--log-level", "trace")
	addSecrets(s.ws).AddVar(lab.Var{Key: "TF_LOG", Value: "trace", Env: true})
	s.ws.Apply(careless())
	addSecrets(s.pool.Org.NewWorkspace("built-in", nil)).Apply(careless())
	// An apply that is cut short leaves a ledger, and a plan that waits leaves its directory.
	files, gate := careless(), s.server.NewGate()
	files["script.sh"] += "\n" + gate.Command()
	s.run = addSecrets(s.pool.NewWorkspace("cut-short", nil)).StartApply(files)
	gate.AwaitArrival()
	s.agent.Host.Find("apply").Signal(os.Kill)
	s.run.Await(tfe.RunErrored)
	s.server.Request(http.MethodGet, "runs/"+s.run.ID+"/unrecorded-resources", nil).OK().Text().Lacks(markers()...)
	addSecrets(s.pool.NewWorkspace("waiting", nil)).StartPlan(careless()).Await(tfe.RunPlanned)

	secrets := append(markers(), s.server.Token, s.pool.Token.Token)
	for _, call := range s.proxy.Calls(agentproto.RouteStart) {
		secrets = append(secrets, call.Token())
	}
	s.agent.Signal(syscall.SIGTERM).Wait().Exits(0).Has("level=DEBUG").Lacks(secrets...)
	awaitTidy(t, filepath.Join(s.server.DataDir, "agent"))
	s.server.Kill() // which leaves the write-ahead log to be searched too
	s.server.Output().Lacks(secrets...)
	for _, dir := range []string{s.server.DataDir, s.agent.DataDir} {
		lab.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				lab.NewText(t, path, lab.ReadFile(t, path)).Lacks(secrets...)
			}
			return err
		}))
	}
}

func TestVariablesCanDifferBetweenPlanAndApply(t *testing.T) {
	t.Parallel()
	ws := hooked(t, map[string]string{
		"pre-plan":  `echo "role [$ROLE] deploy key [$DEPLOY_KEY]"`,
		"pre-apply": `echo "role [$ROLE] deploy key [$DEPLOY_KEY]"`,
	})
	ws.AddVar(lab.Var{Key: "ROLE", Value: "writer", PlanValue: "reader", Env: true})
	ws.AddVar(lab.Var{Key: "DEPLOY_KEY", Value: "granted", ApplyOnly: true, Env: true})
	ws.AddVar(lab.Var{Key: "account", Value: "production", PlanValue: "audit"})
	ws.AddVar(lab.Var{Key: "licence", Value: "bought", ApplyOnly: true})
	files := lab.Config(`
variable "account" {}
variable "licence" { default = "none" }
resource "terraform_data" "a" { input = "${var.account} ${var.licence}" }`)

	ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(files), PlanOnly: new(true)}).Await(tfe.RunPlannedAndFinished).Plan.Log().
		Has("role [reader] deploy key []", `"audit none"`)
	// A plan file fixes its input variables, so a plan that can be applied has the apply's.
	run := ws.Apply(files)
	run.Plan.Log().Has("role [reader] deploy key []", `"production bought"`)
	run.Apply.Log().Has("role [writer] deploy key [granted]")
}
