package vcs_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

func TestARequestIsToldWhatIsWrongWithIt(t *testing.T) {
	t.Parallel()
	forges.Each(t, func(t *testing.T, f *forges.Forge) {
		p := newProject(t, f, hooked(), lab.Files{"app/main.tf": holding("old"), "README": "Infrastructure"})
		p.follow("app", nil)

		head := p.Commit("change", lab.Files{"README": "Only words"})
		request := p.Open("change", "Change")
		lab.Equal(t, "the status", p.awaitStatus(head, "headland/ORG", forge.Success).Description, "No workspace is affected")
		lab.Equal(t, "the comments on a request that affects nothing", len(request.Comments(forges.Bot)), 0)

		p.awaitStatus(p.Commit("change", nil, "app"), "headland/ORG", forge.Failure)
		request.AwaitComment(`has no directory "app"`)

		p.awaitStatus(p.ForcePush("change", lab.Files{"app/main.tf": `output "x" { value = var.undeclared }`}), "headland/ORG", forge.Failure)
		request.AwaitComment("main.tf:1: Reference to undeclared input variable").Has("force-pushed")

		p.Commit("change", lab.Files{"app/main.tf": `variable "size" {}`})
		request.AwaitComment("No value for required variable").Has("Cause: ", "In: main.tf:1, var.size", "Fix: ")

		head = p.Commit("change", lab.Files{"app/main.tf": holding("mine")})
		p.awaitStatus(head, "headland/ORG", forge.Success)
		p.Commit("main", lab.Files{"app/main.tf": holding("theirs")})
		p.awaitStatus(head, "headland/ORG", forge.Failure)
		p.awaitStatus(head, "headland/ORG/app", forge.Failure)
		request.AwaitComment("conflicts with main in app/main.tf").Lacks("mine")

		p.DeleteBranch("change")
		request.AwaitComment("branch `change` was deleted")
		lab.Equal(t, "Headland's comments", len(request.Comments(forges.Bot)), 1)
	})
}

func TestAForkRunsOnlyTheCommitThatWasAllowed(t *testing.T) {
	t.Parallel()
	forges.Each(t, func(t *testing.T, f *forges.Forge) {
		p := newProject(t, f, hooked(), lab.Files{"app/main.tf": holding("old")})
		app, fork := p.follow("app", nil), p.Fork(forges.Reader)
		first := fork.Commit("change", lab.Files{"app/main.tf": holding("first")})
		request := fork.Open("change", "Change")
		request.AwaitComment("headland allow " + first)
		p.awaitStatus(first, "headland/ORG", forge.Pending)

		request.Comment(forges.Reader, "headland allow "+first)
		request.AwaitComment("needs write access")
		request.Comment(forges.Reviewer, "headland plan")
		request.AwaitComment("cannot be planned as it is")
		request.Comment(forges.Reviewer, "headland allow "+first[:12])
		request.AwaitComment("must name the request's head in full")
		lab.Equal(t, "the runs before it is allowed", len(app.Runs()), 0)

		request.Comment(forges.Reviewer, "headland allow "+first)
		p.awaitStatus(first, "headland/ORG", forge.Success)
		second := fork.Commit("change", lab.Files{"app/main.tf": holding("second")})
		request.AwaitComment("headland allow " + second)
		lab.Equal(t, "the runs after another commit", len(app.Runs()), 1)

		// A person's own plan may be of any part, and so does not pass the whole.
		p.org.Server.Headland(nil).Run("rollout", "plan", "--repo", p.Name, "--mr", fmt.Sprint(request.Number), "--allow", second).Exits(2)
		p.awaitStatus(second, "headland/ORG/app", forge.Success)
		takeTime(request)
		lab.Equal(t, "the whole", p.Statuses(second)["headland/"+p.org.Name].Outcome, forge.Pending)
		p.org.Server.Request(http.MethodGet, p.org.Path("audit-events"), nil).OK().Text().Has("merge-request.allow", forges.Reviewer+" at "+p.Name)
	})
}

func TestALargePlanFitsItsCommentAndKeepsItsSecrets(t *testing.T) {
	const marked, unmarked = "marked-s3cret-value", "unmarked-s3cret-value"
	configuration := func(count int, text string) string {
		return fmt.Sprintf(`
variable "marked" { sensitive = true }
variable "unmarked" {}
resource "terraform_data" "a" { input = { one = var.marked, two = "Bearer ${var.unmarked}", text = %[2]q } }
resource "terraform_data" "doomed" { count = %[1]d }
resource "terraform_data" "many" {
  count = 150
  input = join("\n", [for i in range(20) : "line ${i} of %[2]s, ünïcödé"])
}`, count, text)
	}
	p := onFake(t, lab.Files{"app/main.tf": configuration(1, "before")})
	app := p.follow("app", nil)
	app.AddVar(lab.Var{Key: "marked", Value: marked})
	app.AddVar(lab.Var{Key: "unmarked", Value: unmarked, Sensitive: true})
	p.applyAll()

	comment := p.approved("change", lab.Files{"app/main.tf": configuration(0, "after")}).AwaitComment("| Planned | **1** | 0 | 151 | 0 |")
	comment.Has("This is only a part", `"before" -> "after"`).Lacks(marked, unmarked, p.forge.Token)
	if text := comment.String(); strings.Index(text, "destroy terraform_data.doomed[0]") > strings.Index(text, "| Workspace |") {
		t.Errorf("the destruction does not come first:\n%.1000s", text)
	}
}

func TestAForgeThatRefusesDelaysOnlyItsReports(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]func(*forges.Forge){
		"down":          func(f *forges.Forge) { f.Outage() },
		"rate-limiting": func(f *forges.Forge) { f.RateLimit() },
	}, func(t *testing.T, refuse func(*forges.Forge)) {
		p := newProject(t, forges.Start(t, forge.GitHub), hooked(), lab.Files{"test/main.tf": holding("old"), "prod/main.tf": holding("old")})
		p.chain(p.follow("test", lab.Attrs{"auto-apply": true}), p.follow("prod", lab.Attrs{"auto-apply": true}))
		gate := p.org.Server.NewGate()
		commit := p.Commit("main", lab.Files{"test/main.tf": gated(gate), "prod/main.tf": holding("new")})
		gate.AwaitArrival()
		refuse(p.forge)
		gate.Open()
		p.awaitRollout(commit, "succeeded: test applied, prod applied")
		if status := p.Statuses(commit)["headland-apply/"+p.org.Name]; status.Outcome == forge.Success {
			t.Fatalf("a status got through: %+v", status)
		}
		p.forge.Recover()
		p.awaitStatus(commit, "headland-apply/ORG", forge.Success)
	})
}

// Each comment is a delivery, and they overlap with each other and with a poll every 100 ms.
func TestManyWakeUpsMakeOneRunAndOneComment(t *testing.T) {
	t.Parallel()
	server := hooked()
	server.Postgres, server.Args = true, append(server.Args, "--vcs-poll-interval", "100ms")
	p := newProject(t, forges.Start(t, forge.GitLab), server, lab.Files{"app/main.tf": holding("old")})
	app := p.follow("app", lab.Attrs{"auto-apply": true})
	head := p.Commit("change", lab.Files{"app/main.tf": holding("new")})
	request := p.Open("change", "Change")
	chat := func() {
		for range 20 {
			request.Comment(forges.Reviewer, "Looks good")
		}
	}
	chat()
	p.awaitStatus(head, "headland/ORG", forge.Success)
	request.DeleteComment(request.Comments(forges.Bot)[0].ID)
	request.Merge()
	chat()
	request.AwaitComment("| Applied |")
	app.LastRun().Await(tfe.RunApplied)
	lab.Equal(t, "runs and comments", []int{len(app.Runs()), len(request.Comments(forges.Bot))}, []int{2, 1})
}

// gated is a configuration whose apply waits at a gate.
func gated(gate *lab.Gate) string { return running(gate.Command()) }

func running(command string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"command\" {\n  provisioner \"local-exec\" { command = %q }\n}\n", command)
}
