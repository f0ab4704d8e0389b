package vcs_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

var automatic = lab.Attrs{"auto-apply": true}

func TestFiftyWorkspacesShareOneHookAndOneFetch(t *testing.T) {
	t.Parallel()
	files := lab.Files{"modules/shared/main.tf": `locals { version = 1 }`}
	for i := range 50 {
		files[fmt.Sprintf("w%d/main.tf", i)] = `module "shared" { source = "../modules/shared" }`
	}
	p := newProject(t, forges.Start(t, forge.Gitea), hooked(), files)
	var workspaces []*lab.Workspace
	for i := range 50 {
		name := fmt.Sprint("w", i)
		workspaces = append(workspaces, p.link(name, name, nil, nil))
	}
	for _, w := range workspaces {
		p.settled(w)
	}
	lab.Check(t, p.org.API.Workspaces.DeleteByID(t.Context(), workspaces[0].ID))

	commit := p.Commit("main", lab.Files{"modules/shared/main.tf": `locals { version = 2 }`})
	lab.Equal(t, "the status", p.awaitStatus(commit, "headland-apply/ORG", forge.Success).Description, "Workspaces no changes: 49")
	lab.Equal(t, "hooks, fetches of two commits, and rollouts", []int{len(p.Hooks()), p.Fetches(), len(p.rollouts(commit))}, []int{1, 2, 1})
}

func TestACommitRunsExactlyTheWorkspacesThatItAffects(t *testing.T) {
	uses := func(module string) string { return fmt.Sprintf(`module "m" { source = %q }`, module) }
	p := onFake(t, lab.Files{
		"a/main.tf": uses("../modules/outer"), "a/moves.tf": "# moves", "b/main.tf": uses("../modules/other"), "c/main.tf": "", "d/main.tf": "",
		"modules/outer/main.tf": uses("../inner"), "modules/inner/main.tf": "", "modules/other/main.tf": "",
	})
	for _, name := range []string{"a", "b", "c"} {
		p.follow(name, nil)
	}
	p.follow("d", lab.Attrs{"trigger-patterns": []string{"/**/*.json"}})

	p.awaitRollout(p.Commit("main", lab.Files{"modules/inner/main.tf": "# changed", "d/main.tf": "# no match"}), "succeeded: a unchanged")
	p.awaitRollout(p.Commit("main", lab.Files{"data/list.json": "[]"}), "succeeded: d unchanged")

	// One push, in which a payload would show neither the old end of the move nor the early commit.
	p.Commit("batch", lab.Files{"c/main.tf": "# early"})
	p.Commit("batch", lab.Files{"b/moves.tf": "# moves"}, "a/moves.tf")
	for range 28 {
		p.Git("commit", "--allow-empty", "-m", "Nothing")
	}
	p.Git("push", "origin", "HEAD:main")
	p.awaitRollout(p.Head("main"), "succeeded: a unchanged, b unchanged, c unchanged")
}

func TestAFailureHaltsWhatDependsOnItUntilItIsResumed(t *testing.T) {
	p := onFake(t, lab.Files{"test/main.tf": "", "prod/main.tf": "", "edge/main.tf": "", "dns/main.tf": ""})
	test, prod, edge := p.follow("test", automatic), p.follow("prod", nil), p.follow("edge", lab.Attrs{"auto-apply-run-trigger": true})
	p.follow("dns", automatic)
	p.chain(test, prod, edge)
	commit := p.Commit("main", lab.Files{"test/main.tf": running(`test "$MENDED"`), "prod/main.tf": holding("new"), "dns/main.tf": holding("new")})
	halted := p.awaitRollout(commit, "halted: dns applied, test failed, prod halted, edge halted")
	p.awaitStatus(commit, "headland-apply/ORG", forge.Failure)
	resume := func() lab.Response {
		return p.org.Server.Request(http.MethodPost, "rollouts/"+halted.ID+"/actions/resume", nil)
	}

	// A run that someone starts meanwhile must not bring the commit out of turn.
	prod.CreateRun(tfe.RunCreateOptions{}).Await(tfe.RunPlannedAndFinished)

	test.AddVar(lab.Var{Key: "MENDED", Value: "yes", Env: true})
	resume().OK()
	p.awaitRollout(commit, "running: dns applied, test applied, prod needs_approval, edge waiting")
	prod.LastRun().Action("discard").OK()
	p.awaitRollout(commit, "halted: dns applied, test applied, prod discarded, edge halted")
	resume().OK()
	prod.LastRun().Await(tfe.RunPlanned).Action("apply").OK()
	p.awaitRollout(commit, "succeeded: dns applied, test applied, prod applied, edge unchanged")
	p.awaitStatus(commit, "headland-apply/ORG", forge.Success)
	lab.Equal(t, "edge's runs", len(edge.Runs()), 1)
	resume().Refused(http.StatusConflict).Has("nothing to resume")
}

func TestALaterCommitTakesOverWhatIsLeft(t *testing.T) {
	p := onFake(t, lab.Files{"test/main.tf": "", "prod/main.tf": ""})
	test, prod := p.follow("test", automatic), p.follow("prod", automatic)
	p.chain(test, prod)
	first := p.Commit("main", lab.Files{"test/main.tf": running("false"), "prod/main.tf": holding("first")})
	p.awaitRollout(first, "halted: test failed, prod halted")

	second := p.Commit("main", lab.Files{"prod/main.tf": holding("second")})
	p.awaitRollout(second, "halted: test failed, prod halted")
	old := p.awaitRollout(first, "superseded: test failed, prod superseded")
	p.org.Server.Request(http.MethodPost, "rollouts/"+old.ID+"/actions/resume", nil).Refused(http.StatusConflict)

	p.awaitRollout(p.Commit("main", lab.Files{"test/main.tf": holding("mended")}), "succeeded: test applied, prod applied")
	lab.Equal(t, "prod's value and runs", []any{output(prod, "value"), len(prod.Runs())}, []any{"second", 1})
	p.awaitRollout(p.Commit("main", lab.Files{"test/main.tf": holding("mended") + "# a remark"}), "succeeded: test unchanged, prod skipped")
}

func TestANewerCommitSupersedesAllButAnApply(t *testing.T) {
	p := onFake(t, lab.Files{"app/main.tf": ""})
	app, gate := p.follow("app", nil), p.org.Server.NewGate()
	first := p.Commit("main", lab.Files{"app/main.tf": holding("first")})
	waiting := app.LastRun().Await(tfe.RunPlanned)

	second := p.Commit("main", lab.Files{"app/main.tf": gated(gate)})
	waiting.Await(tfe.RunDiscarded).Reason().Has("Superseded by commit " + second[:8])
	p.awaitRollout(first, "superseded: app superseded")
	app.LastRun().Await(tfe.RunPlanned).Action("apply").OK()
	gate.AwaitArrival()

	third := p.Commit("main", lab.Files{"app/main.tf": holding("third")})
	p.awaitRollout(third, "running: app queued")
	gate.Open()
	p.awaitRollout(second, "succeeded: app applied")
	p.awaitRollout(third, "running: app needs_approval")
}

func TestPlainGitIsPolledForBranchesAndTags(t *testing.T) {
	t.Parallel()
	f, server := forges.Start(t, forge.Gitea), lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "100ms"}}
	says := running(`echo "[$TFC_CONFIGURATION_VERSION_GIT_BRANCH|$TFC_CONFIGURATION_VERSION_GIT_TAG|$TFC_CONFIGURATION_VERSION_GIT_COMMIT_SHA]"`)
	p := newProject(t, f, server, lab.Files{"main.tf": says})
	p.connect(lab.Attrs{"service-provider": "git", "http-url": f.URL, "username": forges.Bot, "oauth-token-string": f.Token})
	troubled := func(w *lab.Workspace, want string) {
		t.Helper()
		lab.Eventually(t, "the trouble "+want, func() bool { return w.Attr("vcs-trouble") == want })
	}
	first := p.Head("main")

	branch := p.link("branch", "", nil, lab.Attrs{"auto-apply": true, "queue-all-runs": true})
	branch.LastRun().Await(tfe.RunApplied).Apply.Log().Has("[main||" + first + "]")

	tagged := p.link("tagged", "", lab.Attrs{"tags-regex": `^v\d`}, automatic)
	troubled(tagged, `No tag matches "^v\\d" yet.`)
	second := p.Commit("side", lab.Files{"README": "second"})
	p.Git("tag", "v1.9", first)
	p.Git("tag", "v1.10", second)
	p.Git("tag", "w2", first)
	p.Git("push", "--atomic", "origin", "--tags")
	tagged.LastRun().Await(tfe.RunApplied).Apply.Log().Has("[|v1.10|" + second + "]")
	troubled(tagged, "")

	side := p.link("side", "", lab.Attrs{"branch": "side"}, nil)
	lab.Eventually(t, "the first fetch", func() bool { return side.Read().CurrentConfigurationVersion != nil })
	p.DeleteBranch("side")
	troubled(side, `The repository has no branch "side": push it, or choose another in the workspace's settings.`)
	lab.Equal(t, "runs, and hooks", []int{len(branch.Runs()), len(tagged.Runs()), len(side.Runs()), len(p.Hooks())}, []int{1, 1, 0, 0})
}

func TestARolloutOutlivesItsServer(t *testing.T) {
	p, workspaces := chained(t, "test", "prod")
	gate := p.org.Server.NewGate()
	commit := p.Commit("main", lab.Files{"test/main.tf": gated(gate), "prod/main.tf": holding("new")})
	gate.AwaitArrival()
	p.org.Server.Kill()
	gate.Open()
	gate.AwaitDeparture()
	p.org.Server.Start()
	p.awaitRollout(commit, "succeeded: test applied, prod applied")
	p.awaitStatus(commit, "headland-apply/ORG", forge.Success)
	lab.Equal(t, "the runs", []int{len(workspaces[0].Runs()), len(workspaces[1].Runs())}, []int{1, 1})
}

func TestSubmodulesComeOnlyToAWorkspaceThatAsksForThem(t *testing.T) {
	p := onFake(t, lab.Files{"main.tf": `module "lib" { source = "./lib" }`, ".gitmodules": "[submodule \"lib\"]\n\tpath = lib\n\turl = ../lib.git\n"})
	lib := p.forge.NewRepository(t, "lib", lab.Config(holding("shared")))
	p.Git("update-index", "--add", "--cacheinfo", "160000,"+lib.Head("main")+",lib")
	p.Git("commit", "-m", "Add the submodule")
	p.Git("push", "origin", "HEAD:main")

	atOnce := lab.Attrs{"auto-apply": true, "queue-all-runs": true}
	with, without := p.link("with", "", lab.Attrs{"ingress-submodules": true}, atOnce), p.link("without", "", nil, atOnce)
	with.LastRun().Await(tfe.RunApplied)
	lab.Equal(t, "the resources", with.State().Addresses(), []string{"module.lib.terraform_data.it"})
	without.LastRun().Await(tfe.RunPlannedAndFinished)
}
