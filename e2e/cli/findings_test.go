package cli_test

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAFailureNamesTheVersionsThatChanged(t *testing.T) {
	t.Parallel()
	ws := newOrg(t).NewWorkspace("app", lab.Attrs{"engine": "terraform"})
	good := ws.Apply(lab.Config(`resource "terraform_data" "a" {}`))
	ws.StartPlan(lab.Config(`nonsense {}`)).Await(tfe.RunErrored).Plan.Log().Lacks("Explanation")

	ws.Patch(lab.Attrs{"engine": "tofu", "confirm-engine-change": true}).OK()
	failed := ws.StartPlan(lab.Config(`nonsense {}`)).Await(tfe.RunErrored)
	const change = "engine from Terraform 1.15.5 to OpenTofu 1.11.5"
	lab.Equal(t, "the version that failed", failed.Read().TerraformVersion, "1.11.5")
	failed.Plan.Log().Has("Explanation (versions-changed)", good.ID, change)
	ws.Org.Server.Request(http.MethodGet, "runs/"+failed.ID+"/findings", nil).OK().Text().Has(`"rule":"versions-changed"`, change)
	ws.Org.Server.Headland(nil).OK("runs", "show", failed.ID).Has(change)
}
