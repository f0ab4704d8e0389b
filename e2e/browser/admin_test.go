package browser_test

import (
	"crypto/ed25519"
	"crypto/x509"
	encoding "encoding/pem"
	"net/http"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
)

func TestTheCommandBesideAnAgentsTokenStartsOne(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	tab := s.tab.Open("/app/acme/settings").Inspect("settings").Click("Agent pools").Fill("Name", "eu-west").Inspect("pools-empty").Click("Create pool").See("No agent has joined")
	token := tab.Click("New token").Fill("Description", "first").Click("Create token").Secret()
	command := chrome.Eval[string](tab.Inspect("pool-token"), `[...document.querySelectorAll("#secret code")].at(-1).textContent`)

	// As on the agent's machine: the binary on PATH, and the CA that the page offers.
	host := s.Server.Headland(lab.Files{"headland-ca.pem": download(tab)})
	lab.Command{Path: "/bin/sh", Args: []string{"-c", `headland() { exec "$0" "$@"; }; ` + command, lab.Binary()}, Dir: host.Dir, Env: host.Env}.Start(t)
	tab.See("Idle", "OpenTofu 1.").Open(tab.URL()).Inspect("pool").HTML().Lacks(token)

	tab.Click("Revoke").See("The token is revoked").Click("Agent pools").See("eu-west").Inspect("pools")
}

func TestRotatingTheIdentityKey(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	s.tab.Open("/admin/identity").See("No key yet")
	s.Server.Request(http.MethodGet, s.Server.URL+"/.well-known/jwks", nil).OK()
	s.tab.Open("/admin/identity").Click("Rotate the key").See("A new key is published", "Next", "Signing").Inspect("workload-identity")
}

func TestSettingUpATeam(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	tab := s.tab.Open("/app/acme/settings/teams").Click("New team").Fill("Name", "developers").Click("Create team").See("The team is created")
	tab.Click("Manage agent pools").Click("Save").See("The team is saved")
	token := tab.Click("New token").Click("Create token").Secret()
	s.Server.RequestAs(token, http.MethodPost, s.Path("agent-pools"), lab.Document("agent-pools", lab.Attrs{"name": "theirs"})).OK()
	s.Server.RequestAs(token, http.MethodGet, "workspaces/"+ws.ID, nil).Refused(http.StatusNotFound)

	tab.Click("Members").Click("Invite someone").Fill("Email", "dev@example.com").Click("developers").Click("Invite").See("dev@example.com is invited").Inspect("members")
	tab.Click("Teams").Inspect("teams").Click("developers").See("Invited").Inspect("team")

	s.open(ws, "settings", "access").Click("Give a team access").Click("Custom").Choose("Variables", "write").Inspect("access").Click("Give access").See("The team has access")
	s.Server.RequestAs(token, http.MethodPost, ws.Path("vars"), lab.Document("vars", lab.Attrs{"key": "k", "category": "env"})).OK()
	s.Server.RequestAs(token, http.MethodPost, ws.Path("actions/lock"), nil).Refused(http.StatusForbidden)
	tab.Click("developers").Click("Withdraw access").See("access is withdrawn")
	s.Server.RequestAs(token, http.MethodGet, ws.Path("vars"), nil).Refused(http.StatusNotFound)

	tab.Click("the project").Click("Give a team access").Click("Write").Click("Give access").See("The team has access").Inspect("project").Click("Projects").Inspect("projects")
	s.Server.RequestAs(token, http.MethodPost, ws.Path("actions/lock"), nil).OK()

	link := tab.Open("/admin/users").Inspect("users").Click("dev").Click("Make a sign-in link").Secret()
	tab.Inspect("user").Click("Site audit trail").See("sign-in.link").Inspect("site-audit").Click("Organizations").Inspect("organizations")
	s.Server.Headland(lab.Files{"registry.opentofu.org/acme/thing/1.0.0/linux_amd64/terraform-provider-thing": "a program"}).OK("mirror", "import", ".")
	s.Server.Request(http.MethodGet, "mirror/providers/registry.opentofu.org/acme/absent/index.json", nil).Refused(http.StatusNotFound)
	tab.Click("Mirror").See("acme/thing", "acme/absent").Click("Upload an engine").Inspect("mirror")
	chrome.Start(t, s.Server).Open(link).Inspect("link").Click("Sign in").Click("Accept").Click("Workspaces").See("app", "Locked")
}

func TestAVariableSetAndWhatOverridesIt(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	ws.AddVar(lab.Var{Key: "region", Value: "eu-west-1"})
	ws.AddVar(lab.Var{Key: "zones", Value: `["a", "b"]`, HCL: true})
	tab := s.tab.Open("/app/acme/settings/variable-sets").Fill("Name", "defaults").Click("Create set").See("The set is created")
	tab.Fill("Key", "region").Fill("Value", "us-east-1").Click("Add variable").See("region is saved")
	tab.Click("New variable").Fill("Key", "CLOUD_TOKEN").Choose("Kind", "Environment").Fill("Value", marker).Click("Sensitive").Click("Add variable").See("CLOUD_TOKEN is saved")
	tab.Click("app").Click("Save").See("The set is saved").Inspect("variable-set").Click("Variable sets").See("1 workspace").Inspect("variable-sets")

	s.open(ws, "variables").See("eu-west-1", "From variable sets", "region Overridden", "us-east-1", "CLOUD_TOKEN env").Inspect("variables").HTML().Lacks(marker)
}

func TestKeysAndTokensOfTheOrganization(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	_, private, err := ed25519.GenerateKey(nil)
	lab.Check(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	lab.Check(t, err)
	key := string(encoding.EncodeToMemory(&encoding.Block{Type: "PRIVATE KEY", Bytes: der}))

	tab := s.tab.Open("/app/acme/settings/ssh-keys").Fill("Name", "modules").Fill("Private key", key).Click("Add key").See("The key is added")
	tab.Click("modules").Inspect("ssh-keys").HTML().Lacks("BEGIN PRIVATE KEY")
	ws := s.NewWorkspace("app", nil)
	s.open(ws, "settings").Choose("SSH key for private modules", "modules").Click("Save").See("The settings are saved")
	lab.Equal(t, "whether the workspace has a key", ws.Read().SSHKey != nil, true)

	// The last on the page is the audit token.
	tab.Open("/app/acme/settings/api").Click("New token").Choose("Expires after", "A date").Click("Create token").Marked("Expiry date")
	chrome.Eval[string](tab, `document.activeElement.value = "2099-03-04"`)
	token := tab.Click("Create token").See("4 Mar 2099").Secret()
	s.Server.RequestAs(token, http.MethodGet, "organization/audit-trail", nil).OK()
	tab.Inspect("tokens").Click("Revoke").See("The token is revoked")
	s.Server.RequestAs(token, http.MethodGet, "organization/audit-trail", nil).Refused(http.StatusUnauthorized)

	export := download(tab.Click("Audit trail").See("token.revoke"))
	lab.NewText(t, "the export", export).Has(`"action":"token.revoke"`)
	tab.Click("General").Fill("Type acme to confirm", "acme").Click("Delete organization").See("acme is deleted")
}
