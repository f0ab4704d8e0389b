package browser_test

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
)

func rows(tab *chrome.Tab) []string {
	return chrome.Eval[[]string](tab, `[...document.querySelectorAll("#results summary .effect")].map(e => e.lastChild.data.trim() + " " + e.parentElement.querySelector("code").textContent)`)
}

func TestReviewingAPlan(t *testing.T) {
	t.Parallel()
	for engine, postgres := range map[lab.Engine]bool{lab.Tofu: false, lab.Terraform: true} {
		t.Run(string(engine), func(t *testing.T) {
			s := newScene(t, lab.ServerConfig{Postgres: postgres})
			ws, run := s.changing(engine)
			oldPassword := ws.State().Outputs["password"].Value.(string)

			tab := s.tab.Open(runPath(ws, run)).See("This plan destroys 1 resource and replaces 1 resource", "1 to import", "1 to move").Inspect("run-" + string(engine))
			lab.Equal(t, "the changes", rows(tab), []string{
				"destroy random_id.legacy_bucket", "replace random_password.database", "change terraform_data.ingress",
				"add module.web.terraform_data.replica[2]", "import random_uuid.tenant", "move random_integer.metrics_port",
			})
			tab.See("length = 20 → 32 forces replacement", "(sensitive value", "(known after apply)", "because it is not in the configuration",
				"moved from random_integer.port", "- client_max_body_size 1m; + client_max_body_size 25m;", `"shop.example.com" → "store.example.com"`)
			tab.HTML().Lacks(marker, oldPassword)

			tab.Choose("Action", "replace").Gone("legacy_bucket")
			lab.Equal(t, "the replacements", rows(tab), []string{"replace random_password.database"})
			tab.Choose("Action", "Any").Choose("Module", "module.web").Gone("random_password")
			tab.Open(tab.URL())
			lab.Equal(t, "the module's changes, after a reload", rows(tab), []string{"add module.web.terraform_data.replica[2]"})
			tab.Choose("Module", "Any").Fill("Address, attribute or value", "TENANT").See("random_uuid.tenant").Gone("replica[2]")
			tab.Fill("Address, attribute or value", "max_body_size").See("terraform_data.ingress").Gone("random_uuid.tenant")
			tab.Fill("Address, attribute or value", marker).See("Nothing matches")

			tab.Click("Plan log").See("to import, 2 to add").Inspect("log-"+string(engine)).HTML().Has(`<span class="c3`).Lacks("\x1b", marker, oldPassword)
			tab.Fill("Search the whole log", "FORCES replacement").See("1 line found").Inspect("log-search")
			lab.NewText(t, "the downloaded log", download(tab)).Has("forces replacement").Lacks("\x1b", "\x02", oldPassword)

			tab.Fill("Comment (optional)", "Agreed in review").Click("Confirm and apply").See("Approved by admin", "Agreed in review", "1 destroyed").Inspect("run-applied")
			newPassword := ws.State().Outputs["password"].Value.(string)
			for _, page := range []string{"", "graph", "state/" + ws.Read().CurrentStateVersion.ID} {
				s.open(ws, page).See("ingress").Inspect("workspace-"+cmp.Or(strings.Split(page, "/")[0], "overview")).HTML().Lacks(marker, oldPassword, newPassword)
			}
		})
	}
}

// stages is a configuration whose plan waits at one gate, and whose second resource waits at another.
func stages(planning, applying *lab.Gate) lab.Files {
	return lab.Config(fmt.Sprintf(`
resource "terraform_data" "network" { input = %s }
resource "terraform_data" "database" {
  depends_on = [terraform_data.network]
  provisioner "local-exec" { command = %q }
}
resource "terraform_data" "app" { depends_on = [terraform_data.database] }
`, planning.Expression(), "echo migrating; "+applying.Command()))
}

func TestALiveRunUpdatesItsPage(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws, planning, applying := s.NewWorkspace("app", nil), s.Server.NewGate(), s.Server.NewGate()
	ws.Upload(stages(planning, applying))

	tab := s.open(ws).Click("New run").Fill("Why", "Bring up the stack").Inspect("new-run").Click("Start run")
	planning.AwaitArrival()
	tab.See("Planning…", "Initializing plugins", "Following the log").Inspect("run-planning")
	tab.Fill("Comment (optional)", "Typed while it planned")
	planning.Open()
	tab.See("This plan destroys nothing", "3 to add")
	lab.Equal(t, "the comment", tab.Value("Comment (optional)"), "Typed while it planned")

	run := ws.LastRun()
	s.Server.Request(http.MethodPost, "runs/"+run.ID+"/comments", lab.Document("comments", lab.Attrs{"body": "Looks right to me"})).OK()
	tab.See("Looks right to me").Click("Confirm and apply")
	tab.See("1 of 3 changes done", "terraform_data.network Done", "terraform_data.database In progress", "terraform_data.app Waiting").Inspect("run-applying")

	queued := ws.StartPlan(before)
	tab.Click("Home").See("1 Running", "1 Waiting", "Waiting for the run ahead, "+run.ID).Inspect("home-busy")
	tab.Open(runPath(ws, queued)).Click("Discard").See("Discarded, with nothing changed")

	tab.Open(runPath(ws, run)).Click("Apply log").See("migrating", "Following the log")
	applying.Open()
	tab.See("Apply complete! Resources: 3 added", "3 added").Gone("Following the log")
}

func TestCancellingAnApply(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws, planning, applying := s.NewWorkspace("app", nil), s.Server.NewGate(), s.Server.NewGate()
	planning.Open()
	run := ws.StartApply(stages(planning, applying))
	applying.AwaitArrival()
	s.tab.Open(runPath(ws, run)).Fill("Comment (optional)", "Wrong region").Click("Cancel run")
	s.tab.See("The apply was stopped partway", "Canceled by admin: Wrong region", "terraform_data.app Not done")
}

func TestConfirmingFromAStalePageIsRefusedWithTheReason(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	run := ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(before), SavePlan: new(true)}).Await(tfe.RunPlannedAndSaved)

	// As on a laptop that slept, the page hears no news.
	chrome.Eval[bool](s.tab.Open(runPath(ws, run)).See("Saved plan"), `stream.close(); true`)
	ws.PushState(lab.NewState("lineage", 1, "from elsewhere"))
	run.Await(tfe.RunDiscarded)
	s.tab.Fill("Comment (optional)", "Checked twice").Click("Confirm and apply").See("Cannot confirm run", "The plan is stale: the state changed after it was made")
	s.tab.Gone("Confirm and apply").See("7 planned to add").Inspect("run-stale").Text().Lacks(".).")
	lab.Equal(t, "the comment", s.tab.Value("Comment"), "Checked twice")
}

func TestAFailureSaysWhere(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	run := ws.StartPlan(lab.Files{"network.tf": "\nresource \"terraform_data\" \"vpc\" {\n  input = var.cidr\n}\n"}).Await(tfe.RunErrored)
	s.tab.Open(runPath(ws, run)).See("The run failed, and changed nothing", "Reference to undeclared input variable network.tf:3", "input = var.cidr").Inspect("run-failed")
	s.tab.Click("Home").See("1 Failed")

	run = ws.StartPlan(lab.Config(`variable "cidr" {}`)).Await(tfe.RunErrored)
	s.tab.Open(runPath(ws, run)).See(`The variable "cidr" has no default`, "main.tf:1, var.cidr", "headland var set cidr").Inspect("run-explained")
}

func TestDriftIsShownApart(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws, dir := s.NewWorkspace("app", nil), s.Server.ExchangeDir()
	ws.Apply(lab.Config(fmt.Sprintf(`resource "local_file" "motd" {
  filename = %q
  content  = "hello"
}`, filepath.Join(dir, "motd"))))
	lab.Files{"motd": "changed by hand"}.Write(t, dir)
	s.open(ws, "runs", "new").Click("Refresh only").Click("Start run").See("Changed outside OpenTofu", "destroyed local_file.motd", `"hello"`).Inspect("run-drift")
}

func TestALargePlanAndLogComeInParts(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	run := plan(ws, "Many", lab.Config(`resource "terraform_data" "item" {
  count = 230
  input = "value-${count.index} ${join("", [for i in range(100) : "0123456789"])}"
}`))
	tab := s.tab.Open(runPath(ws, run)).See("230 to add").Inspect("run-large")
	tab.HTML().Lacks("value-")
	tab.Click("Show more (130 left)").Click("Show more (30 left)").Gone("Show more")
	lab.Equal(t, "the number of rows", len(rows(tab)), 230)
	tab.Click("item[229]").See("value-229")

	// The reader keeps their place, and what they typed, when someone else decides.
	const place = `Math.round(document.getElementById("change-229").getBoundingClientRect().top)`
	tab.Fill("Comment (optional)", "Half a thought")
	was := chrome.Eval[int](tab, `document.getElementById("change-229").scrollIntoView({block: "center"}); `+place)
	run.Action("discard").OK()
	tab.See("Discarded, with nothing changed", "value-229").Await("the row to be where it was", fmt.Sprintf("Math.abs(%s - %d) < 2", place, was))
	lab.Equal(t, "the comment", tab.Value("Comment"), "Half a thought")

	tab.Click("Plan log").See("230 to add, 0 to change").Text().Lacks("Initializing plugins")
	for strings.Contains(tab.Text().String(), "Show earlier") {
		parts := chrome.Eval[int](tab, `document.querySelectorAll(".lines").length`)
		tab.Click("Show earlier").Await("another part", fmt.Sprintf(`document.querySelectorAll(".lines").length > %d`, parts))
	}
	shown := chrome.Eval[string](tab, `[...document.querySelectorAll(".lines")].map(e => e.textContent).join("")`)
	lab.Equal(t, "the parts of the log, against the whole", shown, download(tab))
	tab.Fill("Search the whole log", "value-117 ").See("1 line found").Click("value-117").See("Show earlier", "value-118")
	tab.WithoutScripts().Open(tab.URL()).Click("Show earlier").See("value-116", "Show later")
}

func TestUsersTextStaysText(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	const markup = `</textarea></script><img src=x onerror=alert(1)><b id=injected>`
	ws := s.NewWorkspace("app", lab.Attrs{"description": markup})
	ws.AddVar(lab.Var{Key: "note", Value: markup})
	run := plan(ws, markup, lab.Config(`
variable "note" {}
resource "terraform_data" "a" {
  for_each = toset([var.note])
  input    = { (var.note) = "${var.note}\n${var.note}" }
  provisioner "local-exec" { command = "echo '${var.note}'" }
}
output "note" { value = var.note }
`))
	s.tab.Open(runPath(ws, run)).Fill("Comment (optional)", markup).Click("Confirm and apply").See("1 added")
	for _, page := range []string{
		runPath(ws, run), runPath(ws, run) + "/log/apply", runPath(ws, run) + "/log/apply?q=img", "/app/acme", "/app/acme/workspaces", "/app/acme/settings/audit",
		"/app/acme/workspaces/app", "/app/acme/workspaces/app/variables", "/app/acme/workspaces/app/settings", "/app/acme/workspaces/app/state/" + ws.Read().CurrentStateVersion.ID,
	} {
		s.tab.Open(page).HTML().Has("onerror=alert(1)&gt;").Lacks("<img src=x", "<b id")
	}
}

func TestALogIsFollowedThroughBurstsAndStaysSmall(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws, gates := s.NewWorkspace("app", nil), []*lab.Gate{s.Server.NewGate(), s.Server.NewGate(), s.Server.NewGate()}
	run := ws.StartApply(lab.Config(fmt.Sprintf(`resource "terraform_data" "loud" {
  provisioner "local-exec" { command = %q }
}`, fmt.Sprintf("%s; seq -f small-%%g 2500; %s; seq -f large-%%g 20000; %s", gates[0].Command(), gates[1].Command(), gates[2].Command()))))
	gates[0].AwaitArrival()
	tab := s.tab.Open(runPath(ws, run) + "/log/apply").See("Following the log")
	gates[0].Open()
	tab.See("small-2500")
	gates[1].Open()
	tab.See("large-20000", "Following the log", "Show earlier").Await("the box to be at its end", `(e => e.scrollHeight - e.scrollTop - e.clientHeight < 40)(document.querySelector(".log"))`)
	if size := len(tab.Text().String()); size > 400<<10 {
		t.Errorf("the page holds %d bytes of text", size)
	}
	gates[2].Open()
	tab.See("Apply complete!")
}

func TestAPlanWithNoChangesClaimsOnlyWhatItCompared(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	ws.Apply(lab.Config(`resource "terraform_data" "a" {}`))
	for verdict, options := range map[string]tfe.RunCreateOptions{
		"the infrastructure matches the configuration": {},
		"the state matches the infrastructure":         {RefreshOnly: new(true)},
		"the state, which was not refreshed, matches":  {Refresh: new(false)},
		"for the targets alone":                        {TargetAddrs: []string{"terraform_data.a"}},
		"the targets hold nothing to destroy":          {TargetAddrs: []string{"terraform_data.b"}, IsDestroy: new(true)},
	} {
		s.tab.Open(runPath(ws, ws.CreateRun(options))).See("No changes: " + verdict)
	}
}

func TestStartingARunWithOptions(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	ws.Upload(lab.Config(`
variable "sizes" {}
output "long" { value = "${join("", [for i in range(500) : "0123456789"])}${var.sizes[1]}" }
`))
	tab := s.open(ws, "runs", "new").Click("Save a plan").Click("Variables and other options").Click("Skip the refresh").Click("Allow an apply with no changes")
	tab.Fill("Variables for this run", "\nsizes = var.other").Click("Start run").Marked("Variables for this run").See("cannot be read: line 2").Inspect("new-run-options")
	tab.Fill("Variables for this run", "sizes = [\n  \"small\",\n  \"large\",\n]").Click("Start run").See("Saved plan", "no refresh")
	run := ws.LastRun().Read()
	lab.Equal(t, "save-plan, refresh and allow-empty-apply", []bool{run.SavePlan, run.Refresh, run.AllowEmptyApply}, []bool{true, false, true})
	tab.Click("Confirm and apply").See("Applied")
	ws.LastRun().Await(tfe.RunApplied)
	s.open(ws).Click("Show all of it").See("789large").Inspect("output")

	s.open(ws, "runs", "new").Click("Plan only").Fill("OpenTofu version", "soon").Click("Start run").Marked("OpenTofu version")
	lab.Equal(t, "where a page past the end leads", tab.Open("/app/acme/runs?page=99").URL(), "/app/acme/runs?page=1")
}
