//go:build linux

package connections_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// nobody is an address at which nothing listens, in the suite's own network.
const nobody = "127.0.0.1:9"

func explainedWorkspace(t *testing.T, engine lab.Engine) *lab.Workspace {
	t.Helper()
	return lab.SharedServer(t).NewOrg().NewWorkspace("app", lab.Attrs{"engine": engine})
}

// failedPlan and failedApply return the log of the phase that fails.
func failedPlan(ws *lab.Workspace, files lab.Files) lab.Text {
	return ws.StartPlan(files).Await(tfe.RunErrored).Plan.Log()
}

func failedApply(ws *lab.Workspace, files lab.Files) lab.Text {
	run := ws.StartPlan(files).Await(tfe.RunPlanned)
	run.Action("apply").OK()
	return run.Await(tfe.RunErrored).Apply.Log()
}

// explained is how a log opens an explanation that is placed at the first line of main.tf with some code.
func explained(rule string, files lab.Files, code string) string {
	return "Explanation (" + rule + ") Where: " + lineWith(files, code)
}

func cautioned(rule string, files lab.Files, code string) string {
	return "Caution (" + rule + ") Where: " + lineWith(files, code)
}

func lineWith(files lab.Files, code string) string {
	before, _, _ := strings.Cut(files["main.tf"], code)
	return fmt.Sprintf("main.tf:%d,", strings.Count(before, "\n")+1)
}

func TestMistakesInTheInputsAreExplained(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := explainedWorkspace(t, engine)
		files := lab.Config("\nvariable \"region\" {}\n")
		failedPlan(ws, files).Has(explained("variable-missing", files, "region"), "headland var set region VALUE")

		source := map[lab.Engine]string{lab.Tofu: "registry.opentofu.org", lab.Terraform: "registry.terraform.io"}[engine] + "/hashicorp/null"
		failedPlan(ws, lab.Files{
			"main.tf":             `resource "null_resource" "it" {}`,
			".terraform.lock.hcl": fmt.Sprintf("\nprovider %q {\n  version = \"3.3.0\"\n  hashes = [\"h1:another\"]\n}\n", source),
		}).Has("Explanation (lock-hash-mismatch) Where: .terraform.lock.hcl:2, "+source, string(engine)+" providers lock")

		failedPlan(ws, lab.Config(`output "it" { value = tonumber("one") }`)).Has("Invalid function argument").Lacks("Explanation")
	})
}

func TestAGoodPlanWarnsOfWhatIsLoose(t *testing.T) {
	t.Parallel()
	ws := explainedWorkspace(t, lab.Tofu)
	// Only a plan tells that this argument forces a replacement.
	files := lab.Config(`
locals { now = timestamp() }
resource "random_pet" "it" { prefix = local.now }
`)
	ws.Apply(files).Plan.Log().Has(cautioned("provider-unpinned", files, "random_pet"), `version = "~> 3.9"`).Lacks("timestamp-forces")
	run := ws.StartPlan(files).Await(tfe.RunPlanned)
	run.Plan.Log().Has(cautioned("timestamp-forces-replacement", files, "timestamp()"), "its argument prefix comes from")
	run.Action("discard").OK()

	ws.StartPlan(lab.Config(`
terraform {
  required_providers { random = { version = "~> 3.9" } }
}
resource "random_pet" "it" {}
`)).Await(tfe.RunPlanned).Plan.Log().Lacks("Caution")
}

func TestWarningsAndExplanationsReachTheCLI(t *testing.T) {
	t.Parallel()
	cli, _ := lab.SharedServer(t).NewOrg().Init(lab.Client{Engine: lab.Terraform, Backend: lab.Cloud}, "app",
		lab.Config(`resource "terraform_data" "it" { triggers_replace = timestamp() }`))
	cli.OK("plan").Has("1 to add", "Caution (timestamp-forces-replacement) Where: main.tf:1")
	cli.Write(lab.Config(`variable "region" {}`))
	cli.Fails("plan").Has("Explanation (variable-missing) Where: main.tf:1, var.region")
}

func TestCheckNeedsNoServer(t *testing.T) {
	t.Parallel()
	cli := lab.HeadlandAlone(t, lab.Files{
		"live/main.tf":    "\uFEFFmodule \"job\" {\r\n  source = \"../job\"\r\n}\r\nmodule \"far\" { source = \"acme/far/aws\" }\r\n",
		"job/main.tf":     `resource "terraform_data" "it" { triggers_replace = timestamp() }`,
		"clean/main.tf":   `resource "terraform_data" "it" {}`,
		"broken/main.tf":  `resource "terraform_data" {`,
		"nothing/read.me": "",
	})
	cli.Run("check", "live").Exits(2).Has("Where: ../job/main.tf:1, module.job.terraform_data.it", "1 warning.", "Not checked: module.far")
	cli.Run("check", "live", "--json").Exits(2).Has(`[{"rule":"timestamp-forces-replacement","severity":"warning"`, `"file":"../job/main.tf","line":1`)
	cli.OK("check", "clean").Has("No warnings.")
	cli.OK("check", "clean", "--json", "--engine", "terraform").Has("[]")
	cli.Run("check", "broken").Exits(1).Has("main.tf:1").Lacks("No warnings")
	cli.Run("check", "nothing").Exits(1).Has("no configuration files")
}

func TestWrongChartRepositoriesAreExplained(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/charts/index.yaml" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintln(w, "apiVersion: v1\nentries: {}")
	}))
	defer site.Close()
	registry, private := lab.StartRegistry(t), lab.StartChartRepository(t)
	ws := explainedWorkspace(t, lab.Tofu)
	// The run trusts the registry's authority, and not the other's.
	ws.AddVar(lab.Var{Key: "SSL_CERT_FILE", Value: "registry.pem", Env: true})

	// Each is in a release of its own, so that one plan fails in every way.
	mistakes := []struct{ repository, rule string }{
		{site.URL + "/wrong", "chart-repository"},
		{"stable", "chart-repository"},
		{site.URL + "/charts", "chart-not-found"},
		{registry.URL, "chart-login"},
		{strings.Replace(registry.URL, "oci", "https", 1), "chart-oci-as-http"},
		{"http://" + nobody, "endpoint-unreachable"},
		{private.URL, "unknown-ca"},
	}
	config := helmVersion("3.1.2")
	for i, m := range mistakes {
		config += fmt.Sprintf(`resource "helm_release" "r%d" {
  name    = "explained"
  chart   = "demo"
  repository = %q
  version = "0.1.0"
}
`, i, m.repository)
	}
	planned := failedPlan(ws, lab.Files{"main.tf": config, "registry.pem": registry.CA})
	for i, m := range mistakes {
		planned.Matches(fmt.Sprintf(`Explanation \(%s\) Where: main.tf:\d+, helm_release.r%d `, m.rule, i))
	}
}

func TestAnUntrustedLXDClientIsExplained(t *testing.T) {
	t.Parallel()
	// A cluster's administrator is nobody to LXD.
	files := inCluster(t)(`
provider "restapi" {
  uri         = "https://` + lab.StartLXD(t).Address + `"
  insecure    = true
  cert_string = local.certificate
  key_string  = local.key
}
resource "restapi_object" "profile" {
  path      = "/1.0/profiles"
  object_id = "explained"
  data      = jsonencode({ name = "explained" })
}`)
	failedApply(explainedWorkspace(t, lab.Tofu), files).Has(explained("lxd-untrusted", files, "cert_string"))
}

func helmVersion(version string) string {
	return fmt.Sprintf("terraform {\n  required_providers { helm = { version = %q } }\n}\n", version)
}
