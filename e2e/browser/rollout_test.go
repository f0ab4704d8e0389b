package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

var withForge = lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "200ms"}}

// boxes returns the graph's, each as its name, its words and its tone.
func boxes(tab *chrome.Tab) []string {
	return chrome.Eval[[]string](tab, `[...document.querySelectorAll(".graph g")].map(g =>
		[...g.querySelectorAll("text")].map(e => e.textContent).reverse().concat(g.classList[1]).join(" "))`)
}

func TestARolloutUpdatesItsPageAndIsResumed(t *testing.T) {
	s := newScene(t, withForge)
	tab := s.tab.Open("/app/acme").Click("Rollouts").See("No rollouts yet").Gone("New rollout")
	gate, files := s.Server.NewGate(), lab.Files{}
	for _, name := range []string{"test", "prod-eu", "prod-us"} {
		files[name+"/main.tf"] = `
variable "command" { default = "true" }
resource "terraform_data" "service" {
  provisioner "local-exec" { command = var.command }
}`
	}
	repo := forges.Start(t, forge.GitLab).NewRepository(t, "infra", files)
	repo.Git("commit", "--allow-empty", "-m", "Bring up <b>the</b> service")
	repo.Git("push", "origin", "HEAD:main")
	commit, follow := repo.Head("main"), repo.FollowedIn(s.Org)
	test := follow("test", lab.Attrs{"auto-apply": true})
	eu, us := follow("prod-eu", lab.Attrs{"auto-apply": true}), follow("prod-us", nil)
	for _, region := range []*lab.Workspace{eu, us} {
		_, err := s.API.RunTriggers.Create(t.Context(), region.ID, tfe.RunTriggerCreateOptions{Sourceable: &tfe.Workspace{ID: test.ID}})
		lab.Check(t, err)
	}
	broken := test.AddVar(lab.Var{Key: "command", Value: gate.Command() + "; exit 1"})

	tab.Open("/app/acme/rollouts").Click("New rollout").Inspect("new-rollout").Fill("Merge request", "!27").Click("Start rollout").Marked("Merge request")
	tab.Click("Apply").Fill("Only these workspaces", "test, mars").Click("Start rollout").Marked("Only these workspaces")
	tab.Fill("Only these workspaces", "").Click("Start rollout")
	tab.See("Bring up <b>the</b> service", "Applying in test…", "Waiting for test.", commit[:8]).Inspect("rollout-running")
	lab.Equal(t, "the graph", boxes(tab), []string{"test Applying busy", "prod-eu Waiting neutral", "prod-us Waiting neutral"})
	page := tab.URL()

	gate.Open()
	tab.See("Halted in test", "Not started, because test did not apply.").Inspect("rollout-halted")
	lab.Equal(t, "the graph", boxes(tab), []string{"test Failed bad", "prod-eu Halted warning", "prod-us Halted warning"})
	reader := s.member("reader", eu, tfe.AccessRead).Open(page).See("2 workspaces that you cannot see", "a workspace that you cannot see did not apply")
	reader.HTML().Lacks("Resume", "prod-us", test.LastRun().ID)

	lab.Check(t, s.API.Variables.Delete(t.Context(), test.ID, broken))
	tab.Click("Resume").See("Needs approval in prod-us", "2 applied").Inspect("rollout-approval")
	lab.Equal(t, "where a box leads", chrome.Eval[string](tab, `document.querySelector("#box-2").href.baseVal`), runPath(us, us.LastRun()))
	tab.Click("Review prod-us").See("from a commit", commit[:8], "Author alice", "Branch main").Click("Confirm and apply").See("1 added")
	tab.Click("ro-").See("Applied in 3 workspaces").Gone("Resume")

	repo.Commit("main", lab.Files{"prod-us/cache.tf": `resource "terraform_data" "cache" {}`})
	tab.Click("Rollouts").Click("Change 2").See("Needs approval in prod-us")
	repo.Commit("main", lab.Files{"prod-us/queue.tf": `resource "terraform_data" "queue" {}`})
	tab.See("Superseded before it was done").Inspect("rollout-superseded").Click("See the rollout that took over").See("Change 3", "Needs approval in prod-us")

	tab.Click("Rollouts").See("Change 2", "3 applied").Inspect("rollouts").Choose("Status", "Succeeded").Gone("Change 2")
	tab.Open(tab.URL()).See("Bring up").Gone("Change 3").Fill("Commit", "none").See("Nothing matches")
	s.open(us, "runs").See("from a commit · " + commit[:8]).Inspect("runs-of-commits")
}

func TestAPlanThatDepartsFromTheReviewedOneShowsHow(t *testing.T) {
	s := newScene(t, withForge)
	repo := forges.Start(t, forge.Gitea).NewRepository(t, "infra", lab.Files{"shop/main.tf": `
variable "size" { default = "small" }
variable "workers" { default = 1 }
variable "password" { default = "" }`})
	ws := repo.FollowedIn(s.Org)("shop", lab.Attrs{"auto-apply-as-reviewed": true})
	ws.AddVar(lab.Var{Key: "password", Value: marker, Sensitive: true})
	repo.Commit("topic", lab.Files{"shop/service.tf": `
resource "terraform_data" "network" {}
resource "terraform_data" "database" { input = { size = var.size, password = var.password } }
resource "terraform_data" "worker" { count = var.workers }`})
	request := repo.Open("topic", "Launch the shop")
	reviewed := ws.LastRun().Await(tfe.RunPlannedAndFinished)
	request.AwaitComment("terraform_data.database")

	size := ws.AddVar(lab.Var{Key: "size", Value: "large"})
	workers := ws.AddVar(lab.Var{Key: "workers", Value: "0"})
	request.Merge()
	lab.Eventually(t, "the run of the merge", func() bool { return len(ws.Runs()) == 2 })
	tab := s.tab.Open("/app/acme/rollouts?kind=apply").Click("Launch the shop").See("differs from the one that was reviewed", "Needs approval in shop")
	page := tab.URL()
	tab.Click("Review shop").See("2 differences from the reviewed plan", "terraform_data.database has other values than were reviewed",
		`size = "small"`, "terraform_data.worker[0] was reviewed as “add”, and is no longer planned", "Planned now: no change", fmt.Sprintf("%d: Launch the shop", request.Number))
	tab.Inspect("run-departs").HTML().Lacks(marker)
	departing := ws.LastRun()
	s.Server.Request(http.MethodGet, "runs/"+departing.ID+"/departures", nil).OK().Text().
		Has(`"address":"terraform_data.worker[0]","reviewed-action":"create","planned-action":null`).Lacks("large", "network", marker)
	s.Server.Request(http.MethodGet, "runs/"+departing.ID, nil).OK().Text().Has(`"comparison":"different"`, reviewed.ID, `"type":"rollouts"`)
	s.Server.Request(http.MethodGet, "runs/"+reviewed.ID+"/departures", nil).Refused(http.StatusConflict)

	again := func(workerCount string) *chrome.Tab {
		_, err := s.API.Variables.Update(t.Context(), ws.ID, workers, tfe.VariableUpdateOptions{Value: &workerCount})
		lab.Check(t, err)
		ws.LastRun().Action("discard").OK()
		return tab.Open(page).Click("Resume")
	}
	again("30").Click("Review shop").See("30 differences").Click("Show more differences (5 left)").Gone("Show more differences")
	tab.Click("terraform_data.worker[9] was not in").See("Reviewed: no change", "Planned now: add").Inspect("run-departs-widely")

	lab.Check(t, s.API.Variables.Delete(t.Context(), ws.ID, size))
	again("1").See("Applied in shop").Click("shop").See("As reviewed", "The changes are those that were reviewed in "+reviewed.ID).Gone("from the reviewed plan")
}
