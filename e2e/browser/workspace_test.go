package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
)

func greeting(word string) lab.Files {
	return lab.Config(`output "greeting" { value = "` + word + `" }`)
}

func TestRollingBackTheState(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	for _, word := range []string{"one", "two", "three"} {
		ws.Apply(greeting(word))
	}
	tab := s.open(ws).Click("State").See("Current").Inspect("state-history").Click("Serial 3").See(`"two" → "three"`)
	tab.Choose("Compared with", "Serial 1").See(`"one" → "three"`)

	tab.Click("State").Click("Serial 1").Click("Roll back to this version").See(`"three" → "one"`).Inspect("rollback")
	ws.Apply(greeting("four"))
	tab.Click("Roll back").See("The state changed while you were deciding", `"four" → "one"`)
	ws.Action("lock").OK()
	tab.Open(tab.URL()).See("Unlock it first").Inspect("rollback-locked")
	ws.Action("unlock").OK()
	tab.Open(tab.URL()).Click("Roll back").See("The state is rolled back, as serial 5")
	lab.Equal[any](t, "the output", ws.State().Outputs["greeting"].Value, "one")
	lab.Equal(t, "whether the workspace is locked", ws.Read().Locked, false)
}

func TestAReaderIsOfferedNothingToChange(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws, run := s.changing(lab.Tofu)
	s.NewWorkspace("hidden", nil)
	tab := s.member("reader", ws, tfe.AccessRead).See("0 Needs approval", "Nothing needs you", "Waiting for someone else's approval").Inspect("home-reader")
	tab.Text().Lacks("New workspace")

	tab.Click("Rotate the database password").See("forces replacement", "It waits for someone who may apply").Inspect("run-reader")
	tab.HTML().Lacks(marker)
	for _, page := range []string{runPath(ws, run), "/app/acme/workspaces/shop-prod", "/app/acme/workspaces/shop-prod/variables", "/app/acme/settings", "/app/acme/settings/teams"} {
		forms := chrome.Eval[[]string](tab.Open(page), `[...document.querySelectorAll("main form[method=post] button")].map(b => b.textContent)`)
		lab.Equal(t, "the buttons on "+page, forms, nil)
	}
	tab.Click("Workspaces").See("shop-prod").Text().Lacks("hidden")

	refusal := chrome.Eval[int](tab, `fetch("`+runPath(ws, run)+`/decision", {method: "POST", body: "verb=confirm"}).then(r => r.status)`)
	lab.Equal(t, "the answer to a confirmation all the same", refusal, http.StatusForbidden)
	tab.Open("/app/acme/workspaces/hidden").See("was not found, or you may not see it").Inspect("not-found")
	lab.Equal(t, "the requests that failed", len(tab.Problems()), 2)
	lab.Equal(t, "the run's status", run.Read().Status, tfe.RunPlanned)
	s.tab.Open("/app/acme/settings/audit").Fill("Who", "reader").Fill("Action", "refuse").See("2 events", runPath(ws, run)+"/decision: may not apply").Inspect("audit")
}

func TestFindingWorkspaces(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	tab := s.tab.Open("/app/acme/settings/projects").Click("New project").Fill("Name", "Platform").Click("Create project")
	tab.See("The project is created").Fill("Tags", "team=platform").Click("Save").See("The project is saved")
	tab.Open("/app/acme/new-workspace").Fill("Name", "network").Choose("Project", "Platform").Click("Create workspace").See("team=platform")
	s.NewWorkspace("billing", lab.Attrs{"tag-names": []string{"prod"}}).Apply(greeting("hello"))
	plan(s.NewWorkspace("shop", lab.Attrs{"tag-names": []string{"prod"}, "description": "The storefront."}), "First", before)

	names := func() []string {
		return chrome.Eval[[]string](tab, `[...document.querySelectorAll("#results :is(h2, .title)")].map(e => e.textContent)`)
	}
	lab.Equal(t, "all of them", func() []string { tab.Click("Workspaces").See("shop").Inspect("workspaces"); return names() }(),
		[]string{"Default Project", "billing", "shop", "Platform", "network"})
	tab.Fill("Tags", "prod").Gone("network").Choose("Status", "Needs approval").Gone("billing").Open(tab.URL())
	lab.Equal(t, "what the URL keeps", []string{tab.Value("Tags"), tab.Value("Status"), strings.Join(names(), " ")}, []string{"prod", "approval", "Default Project shop"})
	tab.Fill("Name", "nothing-like-it").See("Nothing matches")
	tab.Click("Runs").See("First").Inspect("runs").Click("Home").See("1 Needs approval").Inspect("home")
}

func TestAWorkspacesSettings(t *testing.T) {
	s := newScene(t, lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32"}})
	ws := s.NewWorkspace("app", nil)
	s.NewWorkspace("network", nil)
	ws.Apply(before)

	tab := s.open(ws).Fill("Lock the workspace", "Maintenance").Click("Lock").See("Locked by admin", "Maintenance").Inspect("overview-locked").Click("Unlock").See("is unlocked")

	tab.Click("Settings").Fill("Plan time-out", "soon").Click("Apply automatically").Click("Save").Marked("Plan time-out").See("“Plan time-out” must")
	tab.Fill("Plan time-out", "90m").Fill("Tags", "prod\nregion = eu").Click("Save").See("The settings are saved").Inspect("workspace-settings")
	lab.Equal(t, "the settings", []any{ws.Read().AutoApply, ws.Attr("plan-timeout"), tab.Value("Tags")}, []any{true, "1h30m0s", "prod\nregion=eu"})

	tab.Click("Triggers and sharing").Click("Add a source").Fill("Workspace", "app").Click("Add trigger").Marked("Workspace").See("would make a cycle")
	tab.Fill("Workspace", "network").Click("Add trigger").See("The trigger is added").Click("network").Click("Save").See("The sharing is saved").Inspect("triggers")
	s.Server.Request(http.MethodGet, ws.Path("relationships/remote-state-consumers"), nil).OK().Text().Has(`"name":"network"`)

	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	tab.Click("Notifications").Fill("Name", "ops").Choose("Send to", "Webhook").Fill("Webhook URL", receiver.URL+"/"+marker).Fill("Signing token", marker)
	tab.Click("Add notification").See("The notification is added").Click("ops").Click("Send a test").See("The test message arrived")
	tab.Click("ops").See("Arrived").Inspect("notifications").HTML().Lacks(marker)
	tab.Click("Remove the token").Click("Save").See("The notification is saved").HTML().Lacks("Remove the token")

	tab.Click("Destroy or delete").Click("When the state has not changed").Fill("For how long", "14d").Click("Save").See("The schedule is saved").Inspect("destruction")
	lab.Equal(t, "the idle period", ws.Attr("auto-destroy-activity-duration"), "14d")
	tab.Fill("Type app to confirm", "app").Click("Delete workspace").See("still manages 7 resources")

	// It applies automatically, and a destruction still waits.
	tab.Click("Plan a destroy run").Click("Start run").See("This plan destroys 7 resources", "Needs approval").Click("Confirm and apply").See("7 destroyed")
	s.open(ws, "settings", "destruction").Fill("Type app to confirm", "ap").Click("Delete workspace").Marked("Type app to confirm")
	tab.Fill("Type app to confirm", "app").Click("Delete workspace").See("app is deleted")
}

func TestAWideGraphFitsAndZooms(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws, chain := s.NewWorkspace("app", nil), `resource "terraform_data" "private_subnet_route_table_0" {}`
	for i := range 12 {
		chain += fmt.Sprintf("\nresource \"terraform_data\" \"private_subnet_route_table_%d\" { input = terraform_data.private_subnet_route_table_%d.id }", i+1, i)
	}
	ws.Apply(lab.Config(chain))
	const fits = `(e => e.scrollWidth <= e.clientWidth)(document.querySelector(".graph"))`
	tab := s.open(ws, "graph").See("route_table_12").Await("a graph that scrolls", "!"+fits).Click("Fit to the page").Await("a graph that fits", fits).Inspect("graph-fitted")
	chrome.Eval[bool](tab, `document.querySelector('[data-box="4"]').dispatchEvent(new MouseEvent("click", {bubbles: true}))`)
	tab.Await("the box at its full size", `document.querySelector(".graph").scrollLeft > 0`)
}
