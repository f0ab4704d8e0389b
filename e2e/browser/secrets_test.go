package browser_test

import (
	"net/http"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAVariablesOldValueStaysHidden(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	variable := ws.Path("vars/" + ws.AddVar(lab.Var{Key: "key", Value: marker, Sensitive: true}))
	rotate := func(value string) {
		s.Server.Request(http.MethodPatch, variable, lab.Document("vars", lab.Attrs{"value": value})).OK()
	}
	files := lab.Config(`
variable "key" {}
resource "terraform_data" "each" { for_each = toset([var.key]) }
resource "terraform_data" "kept" {
  input = { header = "Bearer ${var.key}", (var.key) = true }
  lifecycle { ignore_changes = [input] }
}
output "now" { value = var.key }
output "kept" { value = terraform_data.kept.output }
`)
	ws.Apply(files)
	first := "state/" + ws.Read().CurrentStateVersion.ID
	rotate("the-second-value")
	for _, page := range []string{"", first} {
		s.open(ws, page).See("kept", `each["***"]`).HTML().Lacks(marker)
	}

	// Only the state knows the first value by now.
	ws.Apply(files)
	rotate("the-third-value")
	ws.Apply(files)
	s.Server.Request(http.MethodDelete, variable, nil).OK()
	run := plan(ws, "Remove it all", lab.Config(""))
	for _, page := range []string{runPath(ws, run), runPath(ws, run) + "/log/plan", "/app/acme/workspaces/app", "/app/acme/workspaces/app/" + first} {
		s.tab.Open(page).See("kept").HTML().Lacks(marker, "the-second-value", "the-third-value")
	}
}

func TestAProvidersCopiesOfSecretsAreHidden(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	ws.Apply(lab.Config(`
resource "terraform_data" "echo" {
  input = { pin = sensitive(314159265), map = sensitive({ "the-secret-key" = 1 }), password = sensitive("hunter2222"), plain = "in the open" }
}
resource "terraform_data" "link" { input = "db://app:${terraform_data.echo.output.password}@host" }
`))
	run := plan(ws, "Remove it all", lab.Config(""))
	for _, page := range []string{runPath(ws, run), "/app/acme/workspaces/app/state/" + ws.Read().CurrentStateVersion.ID} {
		s.tab.Open(page).HTML().Has("in the open").Lacks("314159265", "the-secret-key", "hunter2222")
	}
}
