package browser_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestCheckingForDriftAndRevertingIt(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws, dir := s.NewWorkspace("app", nil), s.Server.ExchangeDir()
	const config = `
variable "colour" { default = "green" }
variable "api_key" { default = "" }
resource "local_file" "motd" {
  filename = %q
  content  = "hello"
}
resource "terraform_data" "light" { input = { colour = var.colour, header = "Bearer ${var.api_key}" } }
check "open" {
  assert {
    condition     = var.colour == "green"
    error_message = "The light is not green for ${var.api_key}."
  }
}`
	ws.Apply(lab.Config(fmt.Sprintf(config, filepath.Join(dir, "motd"))))
	lab.Files{"motd": "changed by hand"}.Write(t, dir)
	ws.AddVar(lab.Var{Key: "colour", Value: "red"})
	ws.AddVar(lab.Var{Key: "api_key", Value: marker, Sensitive: true})

	tab := s.open(ws, "drift").See("Not checked for drift yet").Click("Check now").See("1 resource drifted, 1 check failing", "local_file.motd")
	tab.Click("terraform_data.light").See("input.colour", `"red"`).Inspect("drift").HTML().Lacks(marker)
	tab.Click("Home").See("1 resource drifted").Inspect("home-drift")
	s.open(ws).Click("See the last check for drift").Click("Revert the drift").See("Reverting drift", "1 to add", "Confirm and apply")
}
