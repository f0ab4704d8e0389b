package browser_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
)

const pem = "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIUXk3+\n  indented \"quoted\" ${not_a_template}\n-----END CERTIFICATE-----\n"

func TestFromTheFirstLinkToAnAppliedRun(t *testing.T) {
	t.Parallel()
	s := lab.StartServer(t, lab.ServerConfig{})
	tab := chrome.Start(t, s).Open(regexp.MustCompile(`\S+/sign-in/link/\S+`).FindString(s.Output().String()))
	tab.See("Most sites need only one").Inspect("first-start")

	tab.Fill("Name", "my org").Fill("Contact email", "ops@example.com").Click("Create organization").Marked("Name")
	lab.Equal(t, "what was typed", []string{tab.Value("Name"), tab.Value("Contact email")}, []string{"my org", "ops@example.com"})
	tab.Inspect("refused-form").Fill("Name", "acme").Press(kb.Enter).See("Run your first plan", "tofu login "+s.Host).Inspect("home-empty")

	tab.Click("New workspace").Fill("Name", "app").Inspect("new-workspace").Click("Create workspace").See("Connect a configuration", `name = "app"`).Inspect("overview-empty")

	tab.Click("Variables").Fill("Key", "certificate").Fill("Value", pem).Inspect("variables-empty").Click("Add variable").See("certificate is saved")
	tab.Click("New variable").Fill("Key", "not a key").Fill("Value", marker+"\nline two").Click("Sensitive").Click("Add variable").Marked("Key")
	tab.HTML().Lacks(marker)
	lab.Equal(t, "the secret that was typed", tab.Value("Value"), marker+"\nline two")
	tab.Fill("Key", "secret").Click("Add variable").See("secret is saved", "Sensitive").HTML().Lacks(marker)
	tab.Click("Edit secret").Fill("Description", "Only this changes").Inspect("variable").HTML().Lacks(marker)
	tab.Click("Save").See("secret is saved", "Only this changes")

	// The CLI waits at its prompt, and the browser answers.
	org := &lab.Org{Server: s, API: s.TFE(), Name: "acme"}
	cli, ws := org.Init(lab.Client{Engine: lab.Tofu, Backend: lab.Cloud}, "app", lab.Config(`
variable "certificate" {}
variable "secret" {}
output "certificate" { value = var.certificate }
output "secret" { value = var.secret }
`))
	apply := cli.Start("apply", "-no-color").Await("Enter a value")
	tab.Open(regexp.MustCompile(`https://\S+/runs/run-\w+`).FindString(apply.Output().String()))
	tab.See("This plan changes only the state", "BEGIN CERTIFICATE").HTML().Lacks(marker)
	tab.Click("Confirm and apply").See("Applied")
	apply.Await("approved using the UI or API").Wait().Exits(0)
	lab.Equal[any](t, "the certificate", ws.State().Outputs["certificate"].Value, pem)
	lab.Equal[any](t, "the secret", ws.State().Outputs["secret"].Value, marker+"\nline two")
	tab.Open("/app/acme/workspaces/app").See("Outputs", "BEGIN CERTIFICATE", "Sensitive").HTML().Lacks(marker)
}

func TestSigningInWithAPassword(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	const password = "correct horse battery"
	s.tab.Fill("New password", password).Fill("New password again", "a slip of the hand").Click("Set password").Marked("New password again")
	s.tab.Fill("New password again", password).Click("Set password").See("Your password is set").Inspect("account")
	s.tab.Click("admin").Click("Sign out").See("You are signed out").Inspect("sign-in")

	s.tab.Open("/app/acme/settings/teams").Fill("Username or email", "admin").Fill("Password", "wrong").Press(kb.Enter).See("The name or the password is wrong")
	s.tab.Fill("Password", password).Press(kb.Enter).See("Members get their rights")
	lab.Equal(t, "cookies that scripts can read", chrome.Eval[string](s.tab, "document.cookie"), "")

	login := s.Server.CLI(lab.Tofu, nil).LoggedOut().Start("login", s.Server.Host).Answer("yes").Await("code_challenge_method")
	s.tab.Open(strings.TrimSpace(regexp.MustCompile(`https://\S+/oauth/authorize\S+`).FindString(login.Output().String()))).Inspect("authorize-cli").Click("Authorize")
	login.Wait().Exits(0).Has("Success!")
	s.tab.Open("/account").See("CLI login from 127.0.0.1").Problems() // those of the CLI's own page
}

func TestTheInspectionFindsWhatItLooksFor(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	chrome.Eval[bool](s.tab, `document.querySelector("h1").style.color = "#999";
		document.querySelector("main label").remove();
		document.querySelector("main").style.minWidth = "3000px"; console.error("seen"); true`)
	lab.NewText(t, "the faults", strings.Join(s.tab.Faults(), "\n")).Has("a contrast of", "no label for", "wider than the screen")
	lab.Equal(t, "the console's errors", s.tab.Problems(), []string{`console.error("seen")`})
}
