package vcs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

// commanded is a repository of three workspaces, test, prod after it, and dns beside them, and the commands for it.
type commanded struct {
	*lab.CLI
	t               *testing.T
	server          *lab.Server
	repo            *forges.Repository
	test, prod, dns *lab.Workspace
}

// regionThatRuns is a configuration whose apply runs the variable `command`.
const regionThatRuns = `
variable "command" { default = "true" }
resource "terraform_data" "%s" {
  provisioner "local-exec" { command = var.command }
}
`

func newCommanded(t *testing.T, kind forge.Kind) *commanded {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "200ms"}})
	org, files := server.NewOrg(), lab.Files{}
	for _, name := range []string{"test", "prod", "dns"} {
		files[name+"/main.tf"] = fmt.Sprintf(regionThatRuns, "of_"+name)
	}
	c := &commanded{CLI: server.Headland(nil), t: t, server: server, repo: forges.Start(t, kind).NewRepository(t, "infra", files)}
	follow := c.repo.FollowedIn(org)
	c.test = follow("test", lab.Attrs{"tag-names": []string{"region"}})
	c.prod = follow("prod", lab.Attrs{"tag-names": []string{"region"}})
	c.dns = follow("dns", nil)
	_, err := org.API.RunTriggers.Create(t.Context(), c.prod.ID, tfe.RunTriggerCreateOptions{Sourceable: &tfe.Workspace{ID: c.test.ID}})
	lab.Check(t, err)
	return c
}

// rolloutOf is the command line that starts a rollout of the repository.
func rolloutOf(kind string, flags ...string) []string {
	return append([]string{"rollout", kind, "--repo", "acme/infra"}, flags...)
}

func (c *commanded) newestRollout() string {
	var list []struct{ ID string }
	lab.Check(c.t, json.Unmarshal([]byte(c.OK("rollout", "list", "--json", "--limit=1").Stdout), &list))
	return list[0].ID
}

func TestRolloutPlanShowsEveryWorkspaceAndExitsAsARunDoes(t *testing.T) {
	c := newCommanded(t, forge.Gitea)
	commit := c.repo.Head("main")[:8]

	c.Run(rolloutOf("plan")...).Exits(2).Has("plan of acme/infra at "+commit, "has succeeded",
		"test | # terraform_data.of_test will be created", "dns | # terraform_data.of_dns will be created", "prod * planned +1 ~0 -0")
	c.Run(rolloutOf("plan", "--tag=region", "--quiet")...).Exits(2).Has("test * planned", "prod planned +1 ~0 -0 run-").Lacks("dns", "|")
	c.OK(rolloutOf("apply", "--auto-approve", "-w", c.dns.Slug())...).Matches(`dns \| apply complete.* dns \* applied \+1`).Lacks("prod")

	var result struct {
		Status string
		Steps  []struct{ State string }
	}
	lab.Check(t, json.Unmarshal([]byte(c.OK(rolloutOf("plan", "-w", "dns", "--json")...).Stdout), &result))
	lab.Equal(t, "the result", fmt.Sprint(result), "{succeeded [{unchanged}]}")

	c.repo.Commit("topic", lab.Files{"dns/record.tf": `resource "terraform_data" "record" {}`})
	number := fmt.Sprint(c.repo.Open("topic", "Add a \x1b]0;title\arecord").Number)
	c.Run(rolloutOf("plan", "--mr", number, "-w", "dns")...).Exits(2).Has("request "+number, "terraform_data.record will be created")
	c.OK("rollout", "show", c.newestRollout()).Has("Request: "+number+" Add a", "Branch: topic", "Author: alice").Lacks("\x1b")
	c.OK("rollout", "list", "--kind=apply", "--commit", commit, "-w", "dns").Has("apply succeeded", "Change 1").Lacks("plan")
	c.OK("rollout", "list", "--status=halted").Has("No rollouts")

	fork := c.repo.Fork(forges.Reader)
	head := fork.Commit("patch", lab.Files{"dns/patch.tf": `resource "terraform_data" "patch" {}`})
	number = fmt.Sprint(fork.Open("patch", "A patch").Number)
	c.Fails(rolloutOf("plan", "--mr", number, "-w", "dns")...).Has("comes from a fork", head)
	c.Run(rolloutOf("plan", "--mr", number, "-w", "dns", "--allow", head)...).Exits(2).Has("terraform_data.patch will be created")

	for complaint, args := range map[string][]string{
		"no such request":         rolloutOf("plan", "--mr=99"),
		"those start at 1":        rolloutOf("plan", "--mr=0"),
		`"nowhere"`:               rolloutOf("apply", "-w", "nowhere"),
		"no matching workspace":   rolloutOf("apply", "--tag=region=mars"),
		"within one organization": rolloutOf("apply", "-w", "a/test", "-w", "b/prod"),
		`repository "acme/other"`: {"rollout", "plan", "--repo=acme/other"},
		"starts with ro-":         {"rollout", "show", "run-1"},
		"nothing to resume":       {"rollout", "resume", c.newestRollout()},
	} {
		c.Fails(args...).Has(complaint)
	}
}

func TestRolloutApplyHaltsAtAFailureAndIsResumed(t *testing.T) {
	c := newCommanded(t, forge.GitHub)
	broken := c.test.AddVar(lab.Var{Key: "command", Value: "echo the disk is full; exit 1"})

	c.Fails(rolloutOf("apply", "--auto-approve")...).Has("prod * waiting: Waiting for test.", "(local-exec): the disk is full", "test * failed",
		"prod * halted: Not started, because test did not apply.", "dns * applied", "`headland rollout resume "+c.newestRollout())

	lab.Check(t, c.test.Org.API.Variables.Delete(t.Context(), c.test.ID, broken))
	c.OK("rollout", "resume", c.newestRollout()).Matches(`test \* applied.* prod \| apply complete.* has succeeded`).Has("dns * applied").Lacks("dns |", "disk is full")
}

func TestRolloutApplyWithoutATerminalWaitsForApprovalElsewhere(t *testing.T) {
	c := newCommanded(t, forge.GitHub)

	apply := c.Start(rolloutOf("apply", "--tag=region")...).Await("test * approve it")
	first := c.test.LastRun()
	apply.Output().Has("headland runs apply "+first.ID, c.server.URL+"/app/"+c.test.Slug()+"/runs/"+first.ID).Lacks("Enter a value")
	c.Start("rollout", "watch", c.newestRollout()).Await("test * approve it").Signal(os.Interrupt).Wait().Exits(130).Has("The rollout goes on")

	c.server.Restart()
	first.Action("apply").OK()
	apply.Await("prod * approve it")
	c.prod.LastRun().Action("apply").OK()
	lab.Equal(t, "the applies' logs", strings.Count(apply.Wait().Exits(0).Stdout, "Apply complete"), 2)
}

func TestInterruptingARolloutStopsAllOfItsRuns(t *testing.T) {
	c := newCommanded(t, forge.GitHub)
	gate := c.server.NewGate()
	c.test.AddVar(lab.Var{Key: "command", Value: gate.Command()})
	c.test.Patch(lab.Attrs{"auto-apply": true}).OK()

	apply := c.Start(rolloutOf("apply")...).Await("dns * needs approval")
	gate.AwaitArrival()
	apply.Signal(os.Interrupt).Wait().Exits(1).Has("Stopping the rollout's runs", "test * discarded", "dns * discarded", "prod * halted", "is halted")
	gate.AwaitDeparture()
	lab.Equal(t, "the locks", []bool{c.test.Read().Locked, c.dns.Read().Locked}, []bool{false, false})
	lab.Equal(t, "the runs in prod", len(c.prod.Runs()), 0)
}
