package vcs_test

import (
	"os"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/forge"
)

func TestRolloutApplyAsksAtATerminalForEachPlanThatItHasShown(t *testing.T) {
	c := newCommanded(t, forge.GitHub)
	question := func(ws *lab.Workspace) string { return "perform these actions in " + ws.Slug() }

	apply := c.StartAtTerminal(rolloutOf("apply", "--tag=region", "--quiet")...).Await(question(c.test))
	apply.Output().Has("terraform_data.of_test will be created")
	apply.Answer("yes").Await(question(c.prod)).Answer("no").Await("is halted").Wait().Exits(1).Has("test * applied", "prod * discarded")

	c.StartAtTerminal("rollout", "resume", c.newestRollout()).Await(question(c.prod)).Signal(os.Interrupt).Await("is halted").Wait().Exits(1)

	resume := c.StartAtTerminal("rollout", "resume", c.newestRollout()).Await(question(c.prod))
	c.prod.LastRun().Action("apply").OK()
	result := resume.Await("has succeeded").Wait().Exits(0)
	result.Has("decided elsewhere", "prod | Apply complete")
	lab.Equal(t, "how often a plan that nothing interrupted is shown", strings.Count(result.Stdout, "will be created"), 1)
}

func TestAResumedRolloutShowsHowAPlanDepartsBeforeItAsks(t *testing.T) {
	c := newCommanded(t, forge.GitHub)
	c.dns.Patch(lab.Attrs{"auto-apply-as-reviewed": true}).OK()
	c.OK(rolloutOf("apply", "--auto-approve")...)
	c.repo.Commit("topic", lab.Files{"dns/record.tf": `resource "terraform_data" "record" { input = var.command }`})
	request := c.repo.Open("topic", "Add a record")
	request.AwaitComment("terraform_data.record")
	c.dns.AddVar(lab.Var{Key: "command", Value: "changed since the review"})
	request.Merge()
	request.AwaitComment("differs")
	c.dns.LastRun().Action("discard").OK()

	resume := c.StartAtTerminal("rollout", "resume", c.newestRollout()).Answer("yes").Await("has succeeded")
	resume.Wait().Exits(0).Matches("differs from the one that was reviewed: terraform_data.record: create, with other values than were reviewed do you want")
}
