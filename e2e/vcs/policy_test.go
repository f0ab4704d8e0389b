package vcs_test

import (
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/forge"
)

func TestARequestShowsThePolicyThatStopsIt(t *testing.T) {
	p := onFake(t, lab.Files{"app/main.tf": holding("private")})
	app := p.follow("app", lab.Attrs{"auto-apply": true})
	p.org.Forbid("public")

	head := p.Commit("open", lab.Files{"app/main.tf": holding("public")})
	request := p.Open("open", "Open it up")
	p.awaitStatus(head, "headland/ORG/app", forge.Failure)
	request.AwaitComment("baseline/inputs (mandatory): failed").Has("terraform_data.it may not be public", "<details>")

	merged := request.Merge()
	p.awaitRollout(merged, "running: app needs_approval")
	request.AwaitComment("Needs an override")
	p.org.Server.Headland(nil).OK("runs", "override", app.LastRun().ID, "--reason", "It is the shop window")
	p.awaitRollout(merged, "succeeded: app applied")
	request.AwaitComment(row(app, "Applied")).Has("Policies, overridden:")
}
