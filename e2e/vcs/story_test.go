package vcs_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

// regions is examples/multi-region, applied.
type regions struct {
	*project
	test, prod *lab.Workspace
}

func newRegions(t *testing.T, f *forges.Forge, settings lab.Attrs) *regions {
	server := hooked()
	server.Postgres = f.Kind != forge.GitHub
	r := &regions{project: newProject(t, f, server, example(t))}
	r.test, r.prod = r.settled(r.link("test", "regions/test", nil, settings)), r.settled(r.link("prod", "regions/prod", nil, settings))
	r.test.Patch(lab.Attrs{"global-remote-state": true}).OK()
	r.prod.AddVar(lab.Var{Key: "headland_host", Value: r.org.Server.Host})
	r.prod.AddVar(lab.Var{Key: "organization", Value: r.org.Name})
	r.chain(r.test, r.prod)
	r.applyAll()
	return r
}

// version returns the example with another size of server for both regions, and another release for test.
func (r *regions) version(size, release string) lab.Files {
	files := example(r.t)
	for path, content := range files {
		files[path] = strings.NewReplacer("small", size, "1.0.0", release).Replace(content)
	}
	return files
}

func (r *regions) runs() []int { return []int{len(r.test.Runs()), len(r.prod.Runs())} }

func TestTwoRegionsApplyAfterTheMerge(t *testing.T) {
	t.Parallel()
	forges.Each(t, func(t *testing.T, f *forges.Forge) {
		r := newRegions(t, f, lab.Attrs{"auto-apply-as-reviewed": true})

		head := r.Commit("grow", r.version("medium", "1.0.0"))
		grow := r.Open("grow", "Grow the servers")
		r.awaitStatus(head, "headland/ORG", forge.Success)
		lab.Equal(t, "prod's status", r.awaitStatus(head, "headland/ORG/prod", forge.Success).Description, "Planned: 0 to add, 1 to change, 0 to destroy")
		grow.AwaitComment(row(r.prod, "Planned")).Has(row(r.test, "Planned"), `"small" -> "medium"`, "<details>")
		grow.Comment(forges.Reviewer, "headland apply")
		grow.AwaitComment("applying before the merge is not allowed")

		merged := grow.Merge()
		r.awaitRollout(merged, "succeeded: test applied, prod applied")
		r.awaitStatus(merged, "headland-apply/ORG", forge.Success)
		grow.AwaitComment(row(r.prod, "Applied")).Has(row(r.test, "Applied"), "merged into `main`")
		lab.Equal(t, "the runs: the first, the request's and the merge's", r.runs(), []int{3, 3})
		lab.Equal(t, "Headland's comments", len(grow.Comments(forges.Bot)), 1)
		if started, applied := r.prod.LastRun().Read().CreatedAt, r.test.LastRun().Read().StatusTimestamps.AppliedAt; started.Before(applied) {
			t.Errorf("prod's run was made at %v, before test had applied at %v", started, applied)
		}

		// Prod's plan on the request cannot know the release that test will output.
		head = r.Commit("release", r.version("large", "2.0.0"))
		release := r.Open("release", "Release 2")
		r.awaitStatus(head, "headland/ORG", forge.Success)
		merged = release.Squash()
		r.awaitRollout(merged, "running: test applied, prod needs_approval")
		release.AwaitComment("differs from the one that was reviewed").
			Has("module.service.terraform_data.server: update, with other values", "output.release: update, which the reviewed plan did not have")
		lab.Equal(t, "prod's release while it waits", output(r.prod, "release"), "1.0.0")
		r.prod.LastRun().Action("apply").OK()
		release.AwaitComment(row(r.prod, "Applied"))
		lab.Equal(t, "prod's release", output(r.prod, "release"), "2.0.0")

		direct := r.Commit("main", r.version("huge", "2.0.0"))
		r.awaitRollout(direct, "running: test needs_approval, prod waiting")
		r.test.LastRun().Reason().Has("no merge request showed")
		r.org.Server.Output().Lacks(f.Token)
	})
}

func TestTwoRegionsApplyBeforeTheMerge(t *testing.T) {
	t.Parallel()
	forges.Each(t, func(t *testing.T, f *forges.Forge) {
		r := newRegions(t, f, lab.Attrs{"apply-before-merge": true})
		head := r.Commit("release", r.version("medium", "2.0.0"))
		r.RequireChecks("headland/" + r.org.Name)
		request := r.Open("release", "Release 2")
		answers := func(login, comment, answer string) lab.Text {
			t.Helper()
			request.Comment(login, comment)
			return request.AwaitComment(answer)
		}
		r.awaitStatus(head, "headland/ORG", forge.Success)

		answers(forges.Author, "headland apply", "must be approved and ready to merge")
		request.Approve(forges.Reviewer)
		answers(forges.Reader, "headland apply", "needs write access")
		answers(forges.Author, "headland apply -w prod", "`prod` comes after `test`")
		answers(forges.Author, "headland apply -w staging", "No workspace `staging`")
		r.test.AddVar(lab.Var{Key: "NEW", Value: "1", Env: true})
		answers(forges.Author, "headland apply", "because of a change to its variables")
		lab.Equal(t, "the runs after the refusals", r.runs(), []int{2, 2})
		answers(forges.Author, "headland plan -w test", "planned again")
		request.AwaitComment(row(r.test, "Planned"))
		takeTime(request)

		answers(forges.Author, "Headland apply\r\n\r\nHere goes.", "differs from the one that was reviewed").Has(row(r.test, "Applied"), `"1.0.0" -> "2.0.0"`)
		lab.Equal(t, "the releases", []any{output(r.test, "release"), output(r.prod, "release")}, []any{"2.0.0", "1.0.0"})
		takeTime(request)
		answers(forges.Reviewer, "headland apply", row(r.prod, "Applied"))
		r.awaitStatus(head, "headland-apply/ORG", forge.Success)
		lab.Equal(t, "prod's release", output(r.prod, "release"), "2.0.0")

		other := r.test.CreateRun(tfe.RunCreateOptions{})
		other.Reason().Has("Waiting for merge request", "headland unlock")
		merged := request.Merge()
		other.Await(tfe.RunPlannedAndFinished)
		r.awaitRollout(merged, "succeeded: test unchanged, prod unchanged")
		lab.Eventually(t, "the comment to keep what was applied", func() bool {
			body := request.Comments(forges.Bot)[0].Body
			return strings.Contains(body, "`: merged into") && strings.Count(body, "| Applied |") == 2
		})
		lab.Equal(t, "who holds prod", r.prod.Attr("held-by-merge-request"), "")
		lab.Equal(t, "Headland's comments", len(request.Comments(forges.Bot)), 1)
	})
}

func TestACommentDoesNotConfirmADependentWhileItRunsItsSourceAgain(t *testing.T) {
	t.Parallel()
	r := newRegions(t, forges.Start(t, forge.GitHub), lab.Attrs{"apply-before-merge": true})
	files := r.version("medium", "2.0.0")
	files["regions/test/extra.tf"] = "variable \"extra\" { default = \"\" }\nresource \"terraform_data\" \"extra\" { input = var.extra }\n"
	request := r.approved("release", files)
	request.Comment(forges.Author, "headland apply")
	request.AwaitComment("differs from the one that was reviewed")

	r.test.AddVar(lab.Var{Key: "extra", Value: "changed"})
	request.Comment(forges.Author, "headland plan -w test")
	request.AwaitComment("planned again")
	request.AwaitComment(row(r.test, "Planned"))
	takeTime(request)
	request.Comment(forges.Author, "headland apply")
	request.AwaitComment("`prod` comes after `test`, which has not applied this request")
	lab.Equal(t, "prod's release", output(r.prod, "release"), "1.0.0")
}
