package vcs_test

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

// These are the ways in which a change could get past a failure, or past a person.

var eager = lab.Attrs{"auto-apply": true, "auto-apply-run-trigger": true, "apply-before-merge": true}

// chained is empty workspaces that apply whatever they can, each after the one before.
func chained(t *testing.T, names ...string) (*project, []*lab.Workspace) {
	files := lab.Files{"empty/main.tf": ""}
	for _, name := range names {
		files[name+"/main.tf"] = ""
	}
	p := onFake(t, files)
	var workspaces []*lab.Workspace
	for _, name := range names {
		workspaces = append(workspaces, p.follow(name, eager))
	}
	p.chain(workspaces...)
	return p, workspaces
}

func TestRetryingASourceByItselfReleasesNothing(t *testing.T) {
	p, _ := chained(t, "test", "mid", "prod")
	commit := p.Commit("main", lab.Files{"test/main.tf": running("false"), "prod/main.tf": holding("new")})
	p.awaitRollout(commit, "halted: test failed, mid halted, prod halted")
	p.org.Server.Headland(nil).Fails("rollout", "apply", "--repo", p.Name, "--workspace", "test", "--auto-approve", "--quiet")
	lab.Equal(t, "the first rollout", p.rollouts(commit)[1].String(), "halted: test failed, mid superseded, prod halted")
}

func TestAFailedTriggeredRunHoldsBackTheNextCommit(t *testing.T) {
	p, workspaces := chained(t, "net", "test", "prod")
	p.awaitRollout(p.Commit("main", lab.Files{"test/main.tf": `
variable "command" { default = "true" }
resource "terraform_data" "a" {
  triggers_replace = var.command
  provisioner "local-exec" { command = var.command }
}`}), "succeeded: test applied, prod unchanged")
	workspaces[1].AddVar(lab.Var{Key: "command", Value: "false"})
	p.awaitRollout(p.Commit("main", lab.Files{"net/main.tf": holding("new"), "prod/main.tf": holding("new")}), "halted: net applied, test failed, prod halted")
	p.awaitRollout(p.Commit("main", lab.Files{"prod/main.tf": holding("newer")}), "halted: test failed, prod halted")
}

func TestWhatWasDiscardedIsNotAppliedByAnotherCommit(t *testing.T) {
	p, workspaces := chained(t, "test", "prod")
	prod := workspaces[1]
	p.awaitRollout(p.Commit("main", lab.Files{"prod/main.tf": holding("precious")}), "succeeded: prod applied")
	prod.Patch(lab.Attrs{"working-directory": "empty"}).OK()
	p.awaitRollout(p.Head("main"), "running: prod needs_approval")
	prod.LastRun().Action("discard").OK()
	again := p.awaitRollout(p.Commit("main", lab.Files{"test/main.tf": "# a remark"}), "running: test unchanged, prod needs_approval")
	lab.NewText(t, "the reason", again.Attributes.Steps[1].Reason).Has("nobody pushed this change")
}

func TestATagDoesNotOutrunItsBranch(t *testing.T) {
	p := onFake(t, lab.Files{"test/main.tf": "", "prod/main.tf": ""})
	p.Tag("v1", p.Head("main"))
	p.chain(p.follow("test", automatic), p.settled(p.link("prod", "prod", lab.Attrs{"tags-regex": `^v\d`}, automatic)))
	commit := p.Commit("main", lab.Files{"test/main.tf": running("false"), "prod/main.tf": holding("new")})
	p.awaitRollout(commit, "halted: test failed, prod halted")
	p.Tag("v2", commit)
	lab.Eventually(t, "the tag's rollout", func() bool { return len(p.rollouts(commit)) == 2 })
	p.awaitRollout(commit, "halted: test failed, prod halted")

	p.awaitRollout(p.Commit("main", lab.Files{"test/main.tf": holding("mended"), "prod/main.tf": holding("untagged")}), "succeeded: test applied, prod applied")
	lab.Equal(t, "prod's value", output(p.org.Workspace("prod"), "value"), "new")
}

func TestAnOrderForADependentAloneWaitsForAPerson(t *testing.T) {
	p, _ := chained(t, "test", "prod")
	commit := p.Commit("main", lab.Files{"test/main.tf": running("false"), "prod/main.tf": holding("new")})
	p.awaitRollout(commit, "halted: test failed, prod halted")
	p.org.Server.Headland(nil).Start("rollout", "apply", "--repo", p.Name, "--workspace", "prod", "--quiet").Await("an earlier rollout yet to finish")
	p.awaitRollout(commit, "running: prod needs_approval")
}

func TestATriggerThatIsAboutToFireIsTakenOver(t *testing.T) {
	p, _ := chained(t, "net", "test", "prod")
	gate := p.org.Server.NewGate()
	p.Commit("main", lab.Files{"net/main.tf": gated(gate), "prod/main.tf": holding("first")})
	gate.AwaitArrival()
	second := p.Commit("main", lab.Files{"prod/main.tf": holding("second")})
	p.awaitRollout(second, "running: net queued, test waiting, prod waiting")
	gate.Open()
	p.awaitRollout(second, "succeeded: net unchanged, test unchanged, prod applied")
}

func TestATriggerDoesNotApplyACommitWhosePlanFailed(t *testing.T) {
	p, workspaces := chained(t, "test", "prod")
	test, prod := workspaces[0], workspaces[1]
	prod.Patch(lab.Attrs{"auto-apply": false, "auto-apply-as-reviewed": true}).OK()
	p.awaitRollout(p.Commit("main", lab.Files{"prod/main.tf": `variable "missing" {}` + "\n" + holding("unreviewed")}), "halted: prod failed")
	prod.AddVar(lab.Var{Key: "missing", Value: "found"})
	test.Apply(lab.Files{"test/main.tf": holding("new")})
	lab.Eventually(t, "the triggered run", func() bool { return len(prod.Runs()) == 2 })
	prod.LastRun().Await(tfe.RunPlanned)
	lab.Equal(t, "whether it applies by itself", prod.LastRun().Read().AutoApply, false)
}

func TestACommentDoesNotSkipASourceThatMakesNoPlans(t *testing.T) {
	p, workspaces := chained(t, "test", "prod")
	workspaces[0].Patch(lab.Attrs{"speculative-enabled": false}).OK()
	request := p.approved("both", lab.Files{"test/main.tf": running("false"), "prod/main.tf": holding("new")})
	request.Comment(forges.Author, "headland apply")
	request.AwaitComment("`prod` comes after `test`, which this request changes")
}

func TestARequestsTriggerLeavesAloneWhatItHolds(t *testing.T) {
	p, workspaces := chained(t, "test", "prod")
	request := p.approved("both", lab.Files{"test/main.tf": holding("first"), "prod/main.tf": holding("kept")})
	request.Comment(forges.Author, "headland apply")
	p.awaitRollout(p.Head("both"), "succeeded: test applied, prod applied")
	p.awaitRollout(p.Commit("main", lab.Files{"prod/remark.tf": "# a remark"}), "running: prod queued")
	head := p.Commit("both", lab.Files{"test/main.tf": holding("second")})
	p.awaitStatus(head, "headland/ORG", forge.Success)
	request.Comment(forges.Author, "headland apply -w test")
	p.awaitRollout(head, "succeeded: test applied, prod skipped")
	lab.Equal(t, "prod's value", output(workspaces[1], "value"), "kept")
}

func TestACommentDoesNotOutrunAFailureOnTheBranch(t *testing.T) {
	p, _ := chained(t, "test", "prod")
	p.awaitRollout(p.Commit("main", lab.Files{"test/main.tf": running("false"), "prod/main.tf": holding("new")}), "halted: test failed, prod halted")
	request := p.approved("more", lab.Files{"prod/more.tf": "# more"})
	request.Comment(forges.Author, "headland apply")
	request.AwaitComment("`prod` comes after `test`, which has an earlier rollout yet to finish")
}

func TestARunThatWaitedForAHoldDoesNotUndoTheRequest(t *testing.T) {
	p, workspaces := chained(t, "test", "prod")
	prod, gate := workspaces[1], p.org.Server.NewGate()
	request := p.approved("database", lab.Files{"test/main.tf": gated(gate), "prod/main.tf": holding("database")})
	request.Comment(forges.Author, "headland apply")
	gate.AwaitArrival()
	waited := prod.CreateRun(tfe.RunCreateOptions{})
	gate.Open()
	p.awaitRollout(p.Head("database"), "succeeded: test applied, prod applied")
	request.Merge()
	waited.Await(tfe.RunPlanned)
	lab.Equal(t, "prod's value", output(prod, "value"), "database")
}

func TestARequestThatIsAimedElsewhereCannotApplyAndIsUndone(t *testing.T) {
	p, workspaces := chained(t, "prod")
	main := p.Head("main")
	p.Git("push", "origin", main+":refs/heads/unprotected")
	request := p.approved("change", lab.Files{"prod/main.tf": holding("new")})
	request.Comment(forges.Author, "headland apply")
	request.AwaitComment("| Applied |")

	p.forge.Fake.Retarget(t, p.Name, request.Number, "unprotected")
	request.AwaitComment("merged into `unprotected`")
	request.Comment(forges.Author, "headland apply -w prod")
	request.AwaitComment("applying before the merge is not allowed")
	request.Merge()
	request.AwaitComment("a plan that undoes it")
	p.awaitRollout(main, "running: prod needs_approval")
	lab.Equal(t, "who holds it", workspaces[0].Attr("held-by-merge-request"), "")
}

func TestResumingTakesTheRightToApplyInAllThatFollows(t *testing.T) {
	p, workspaces := chained(t, "test", "prod")
	halted := p.awaitRollout(p.Commit("main", lab.Files{"test/main.tf": running("false"), "prod/main.tf": holding("new")}), "halted: test failed, prod halted")
	team, err := p.org.API.Teams.Create(t.Context(), p.org.Name, tfe.TeamCreateOptions{Name: new("testers")})
	lab.Check(t, err)
	_, err = p.org.API.TeamAccess.Add(t.Context(), tfe.TeamAccessAddOptions{Access: new(tfe.AccessWrite), Team: team, Workspace: &tfe.Workspace{ID: workspaces[0].ID}})
	lab.Check(t, err)
	token, err := p.org.API.TeamTokens.Create(t.Context(), team.ID)
	lab.Check(t, err)
	p.org.Server.RequestAs(token.Token, http.MethodPost, "rollouts/"+halted.ID+"/actions/resume", nil).Refused(http.StatusForbidden).Has("cannot see").Lacks("prod")
}

func TestAPlanOrderedBeforeASyncSeesTheRequestGoesOn(t *testing.T) {
	t.Parallel()
	// The forge does not trust this server's certificate, so no event starts a sync. With no agent, no plan ends.
	deaf := lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "1h", "--slots", "0"}}
	p := newProject(t, forges.Start(t, forge.GitHub), deaf, lab.Files{"app/main.tf": "", "other/main.tf": ""})
	p.follow("app", nil)
	head := p.Commit("topic", lab.Files{"app/main.tf": holding("new")})
	order := lab.Attrs{"kind": "plan", "repository": p.Name, "merge-request": p.Open("topic", "A change").Number}
	p.org.Server.Request(http.MethodPost, p.org.Path("rollouts"), lab.Document("rollouts", order)).OK()

	p.follow("other", nil) // which syncs
	lab.Eventually(t, "the request's own plan", func() bool { return len(p.rollouts(head)) == 2 })
	for _, r := range p.rollouts(head) {
		lab.Equal(t, "a rollout", r.String(), "running: app queued")
	}
}
