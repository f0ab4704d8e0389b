package vcs_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

// approved opens a request for some files, approves it and waits for its plans.
func (p *project) approved(branch string, files lab.Files) *forges.Request {
	p.t.Helper()
	head := p.Commit(branch, files)
	request := p.Open(branch, "Change "+branch)
	request.Approve(forges.Reviewer)
	p.awaitStatus(head, "headland/ORG", forge.Success)
	return request
}

// takeTime stands for reading. Headland notes that a plan is shown a moment after
// it is, and has done so by the time that it answers another comment.
func takeTime(request *forges.Request) {
	request.Comment(forges.Reviewer, "headland wait")
	request.AwaitComment("`headland wait` is no command")
}

func TestACommentCannotApplyAPlanThatIsYounger(t *testing.T) {
	p := onFake(t, lab.Files{"app/main.tf": holding("old")})
	app := p.follow("app", lab.Attrs{"apply-before-merge": true})
	request := p.approved("change", lab.Files{"app/main.tf": holding("read")})
	p.forge.Outage()
	request.Comment(forges.Reviewer, "headland apply")
	p.Commit("change", lab.Files{"app/main.tf": holding("slipped in")})
	p.forge.Recover()
	request.AwaitComment("The plans are younger than that comment")
	lab.Equal(t, "whether there is state", app.HasState(), false)
}

func TestAChangeThatWasWithdrawnIsNotApplied(t *testing.T) {
	p := onFake(t, lab.Files{"staging/main.tf": holding("old"), "prod/main.tf": holding("old")})
	staging, prod := p.follow("staging", lab.Attrs{"apply-before-merge": true}), p.follow("prod", lab.Attrs{"apply-before-merge": true})
	p.applyAll()
	request := p.approved("both", lab.Files{"staging/main.tf": holding("new"), "prod/main.tf": holding("new")})
	p.awaitStatus(p.Commit("both", lab.Files{"prod/main.tf": holding("old")}), "headland/ORG", forge.Success)
	request.Approve(forges.Reviewer)

	request.Comment(forges.Author, "headland apply")
	request.AwaitComment("| Applied |").Lacks("`prod`")
	lab.Equal(t, "the values", []any{output(staging, "value"), output(prod, "value")}, []any{"new", "old"})
}

func TestARequestHoldsItsWorkspaceAndAnotherIsPlannedOnTheNewBase(t *testing.T) {
	p := onFake(t, lab.Files{"app/main.tf": holding("old")})
	app := p.follow("app", lab.Attrs{"apply-before-merge": true})
	p.applyAll()
	a := p.approved("a", lab.Files{"app/a.tf": `resource "terraform_data" "a" {}`})
	b := p.approved("b", lab.Files{"app/b.tf": `resource "terraform_data" "b" {}`})

	b.Comment(forges.Author, "headland apply")
	b.AwaitComment("| Applied |")
	a.Comment(forges.Author, "headland apply")
	a.AwaitComment("`app` is held by `merge request 2")

	base := b.Merge()
	a.AwaitComment("at " + base[:8])
	a.AwaitComment("| Planned | 0 | 0 | 0 | 1 |")
	p.awaitRollout(base, "succeeded: app unchanged")
	takeTime(a)
	a.Comment(forges.Author, "headland apply")
	a.AwaitComment("| Applied |")
	lab.Equal(t, "the resources", app.State().Addresses(), []string{"terraform_data.a", "terraform_data.b", "terraform_data.it"})
}

func TestAPlanOfAnOlderStateIsRefused(t *testing.T) {
	p := onFake(t, lab.Files{"app/main.tf": holding("old")})
	app := p.follow("app", lab.Attrs{"apply-before-merge": true})
	request := p.approved("change", lab.Files{"app/main.tf": holding("new")})
	p.applyAll()
	request.Comment(forges.Author, "headland apply")
	request.AwaitComment("because of a change to its state")
	lab.Equal(t, "who holds it", app.Attr("held-by-merge-request"), "")
}

func TestLettingGoPlansTheBranchAndAppliesNothing(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]func(*forges.Request){
		"close":  (*forges.Request).Close,
		"unlock": func(r *forges.Request) { r.Comment(forges.Reviewer, "headland unlock") },
	}, func(t *testing.T, letGo func(*forges.Request)) {
		p := newProject(t, forges.Start(t, forge.GitLab), hooked(), lab.Files{"app/main.tf": holding("old")})
		app := p.follow("app", lab.Attrs{"apply-before-merge": true, "auto-apply": true})
		request := p.approved("change", lab.Files{"app/main.tf": holding("new")})
		request.Comment(forges.Author, "headland apply")
		request.AwaitComment("| Applied |")

		letGo(request)
		request.AwaitComment("a plan that undoes it waits for approval")
		p.awaitRollout(p.Head("main"), "running: app needs_approval")
		lab.Equal(t, "the value while it waits", output(app, "value"), "new")
		app.LastRun().Action("apply").OK()
		app.LastRun().Await(tfe.RunApplied)
		lab.Equal(t, "the value", output(app, "value"), "old")
	})
}
