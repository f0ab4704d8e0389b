package vcs_test

import (
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
)

func TestGitHubQuirks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		quirk forgetest.Quirk
		test  func(contract, *testing.T)
	}{
		"account":   {forgetest.ExpiryIsNow, contract.account},
		"requests":  {forgetest.NoMergeCommit, contract.requests},
		"obstacles": {forgetest.NoRulesets, contract.obstacles},
		"checks":    {forgetest.NoChecksPermission, contract.unreadableChecks},
	} {
		t.Run(name, func(t *testing.T) {
			f := forges.Start(t, forge.GitHub)
			f.Fake.Adopt(c.quirk)
			c.test(newContract(t, f, name), t)
		})
	}
}

func (c contract) unreadableChecks(t *testing.T) {
	c.repo.RequireChecks("ci", "headland/apply")
	c.repo.Open("change", "Change").Approve(forges.Reviewer)
	c.ready(t, 1, c.head, true, false, `"ci" has not passed, or is a check run, which takes the permission Checks`)
	lab.Check(t, c.SetStatus(t.Context(), c.repo.Name, c.head, forge.Status{Context: "ci", Outcome: forge.Success}))
	c.ready(t, 1, c.head, true, true, "")
}
