package browser_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestOverridingAPolicyAndApproving(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	s.Forbid("public")
	ws := s.NewWorkspace("app", lab.Attrs{"required-approvals": 1})
	ws.Upload(lab.Config(`resource "terraform_data" "bucket" { input = "public" }`))
	run := ws.CreateRun(tfe.RunCreateOptions{}).Await(tfe.RunPostPlanAwaitingDecision)

	s.tab.Open(runPath(ws, run)).See("A mandatory policy stopped this plan", "terraform_data.bucket may not be public").Inspect("run-policy-failed")
	s.tab.Click("Override the policy").See("to say why the policy is overridden")
	s.tab.Fill("Reason (an override needs one)", "It is the shop window").Click("Override the policy").See("Policy overridden by admin", "It is the shop window", "0 of 1 approvals")
	s.tab.Click("Apply once approved").See("The apply starts once it is approved")

	s.member("ann", ws, tfe.AccessWrite).Open(runPath(ws, run)).Inspect("run-needs-approval").Click("Approve").See("Approval given by ann", "1 added")
}
