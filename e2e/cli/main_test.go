// Package cli_test is the suite `cli`: the built server, driven by real OpenTofu
// and Terraform, by go-tfe and by plain HTTP.
package cli_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// newOrg returns an organization on the shared server.
func newOrg(t *testing.T) *lab.Org {
	t.Helper()
	return lab.SharedServer(t).NewOrg()
}

// newWorkspace returns a workspace in an organization of its own.
func newWorkspace(t *testing.T, attrs lab.Attrs) *lab.Workspace {
	t.Helper()
	return newOrg(t).NewWorkspace("app", attrs)
}

// eachDatabase marks the core of the suite, which runs on PostgreSQL too.
func eachDatabase(t *testing.T, test func(*testing.T, *lab.Org)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, newOrg(t))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, lab.StartServer(t, lab.ServerConfig{Postgres: true}).NewOrg())
	})
}

var (
	tofuCloud     = lab.Client{Engine: lab.Tofu, Backend: lab.Cloud}
	cloudClients  = []lab.Client{tofuCloud, {Engine: lab.Terraform, Backend: lab.Cloud}}
	remoteClients = []lab.Client{{Engine: lab.Tofu, Backend: lab.Remote}, {Engine: lab.Terraform, Backend: lab.Remote}}
)

// manages checks which resources the current state holds. Give them sorted.
func manages(t *testing.T, ws *lab.Workspace, addresses ...string) {
	t.Helper()
	lab.Equal(t, "resources in the state of "+ws.Name, ws.State().Addresses(), addresses)
}

// outputs checks one output in the current state.
func outputs(t *testing.T, ws *lab.Workspace, name string, want any) {
	t.Helper()
	lab.Equal(t, "output "+name, ws.State().Outputs[name].Value, want)
}

// pair is the configuration for tests that need something, anything, to apply.
const pair = `
resource "terraform_data" "a" { input = "first" }
resource "terraform_data" "b" { input = "second" }
output "greeting" { value = "hello" }
`

// echo makes an output of a variable.
const echo = `
variable "word" { type = string }
output "word" { value = var.word }
`

// provisioned returns a configuration that creates terraform_data.first, then
// runs a shell command for terraform_data.second.
func provisioned(command string) lab.Files {
	return lab.Config(fmt.Sprintf(`
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = %q }
}
`, command))
}

// heldAt returns a configuration whose plan waits at the gate.
func heldAt(gate *lab.Gate) lab.Files {
	return lab.Config(`resource "terraform_data" "held" { input = ` + gate.Expression() + " }\n")
}
