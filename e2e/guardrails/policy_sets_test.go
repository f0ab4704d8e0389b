//go:build linux

package guardrails_test

import (
	"net/url"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAPolicySetIsTriedAndPushed(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	org := server.NewOrg()
	org.NewWorkspace("app", nil)
	example, err := filepath.Abs("../../examples/policies")
	lab.Check(t, err)
	cli := server.Headland(lab.Files{
		"harmless.json":       `{"planned_values": {}}`,
		"harmful.json":        `{"resource_changes": [{"address": "aws_s3_bucket.logs", "type": "aws_s3_bucket", "change": {"actions": ["delete"]}}]}`,
		"state.json":          `{"format_version": "1.0", "values": {}}`,
		"broken/policies.hcl": `policy "p" { query = "data.a.deny" }`,
		"broken/a.rego":       "package a\n\ndeny contains x if true\n",
	})

	cli.OK("policy", "test", example, "--plan", "harmless.json").Has("2 passed", "A run would go on")
	cli.Run("policy", "test", example, "--plan", "harmful.json").Exits(2).Has("keep-data (mandatory): failed", "aws_s3_bucket.logs holds data")
	cli.Run("policy", "test", example, "--plan", "state.json").Exits(1).Has("is not a plan")

	slug := org.Name + "/baseline"
	cli.OK("policy", "push", slug, example, "--workspace", "app", "--overridable").Has("applies to 1 workspace")
	cli.Fails("policy", "push", slug, "broken", "--global").Has("a.rego:3: var x is unsafe")
	cli.OK("policy", "list", org.Name).Matches(`baseline +2 +1 workspace +yes +uploads +a.rego:3`)

	sets, err := org.API.PolicySets.List(t.Context(), org.Name, &tfe.PolicySetListOptions{
		Kind: tfe.OPA, Include: []tfe.PolicySetIncludeOpt{tfe.PolicySetCurrentVersion, tfe.PolicySetNewestVersion, tfe.PolicySetWorkspaces},
	})
	lab.Check(t, err)
	set := sets.Items[0]
	lab.Equal(t, "the version in force", set.CurrentVersion.Status, tfe.PolicySetVersionReady)
	lab.Equal(t, "the newest version", set.NewestVersion.Status, tfe.PolicySetVersionErrored)
	lab.Equal(t, "its workspace", set.Workspaces[0].Name, "app")

	page, browser := "/app/"+org.Name+"/settings/policies/"+set.ID, server.Browser()
	browser.Open(page).Page.Has("has not taken effect", "keep_data.rego", "In force")
	browser.Submit(page, url.Values{"global": {"true"}})
	version, err := org.API.PolicySetVersions.Create(t.Context(), set.ID)
	lab.Check(t, err)
	for range 2 { // as a client does whose first answer was lost
		lab.Check(t, org.API.PolicySetVersions.Upload(t.Context(), *version, example))
	}
	cli.OK("policy", "list", org.Name).Has("every workspace").Lacks("a.rego")
	cli.OK("policy", "delete", slug, "--yes")
}
