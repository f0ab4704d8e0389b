package browser_test

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestConnectingGiteaAndFollowingOneOfItsRepositories(t *testing.T) {
	s := newScene(t, lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "200ms"}})
	gitea := lab.StartGitea(t)
	login := gitea.Call(http.MethodGet, "user", nil)["login"].(string)
	newToken := func(name string) string { // with the scopes that the page asks for
		return gitea.Call(http.MethodPost, "users/"+login+"/tokens", lab.Attrs{"name": name, "scopes": []string{"write:repository", "write:issue", "read:user"}})["sha1"].(string)
	}
	gitea.Call(http.MethodPost, "orgs", lab.Attrs{"username": "platform"})
	for _, name := range []string{"network", "website"} {
		gitea.Call(http.MethodPost, "orgs/platform/repos", lab.Attrs{"name": name, "private": true, "auto_init": true})
	}

	token := newToken("first")
	tab := s.tab.Open("/app/acme/settings").Click("Git connections").Inspect("connections-empty").Click("Sign in as a GitHub App instead").Choose("Server", "Gitea").Fill("Address", gitea.URL)
	tab.Fill("Access token", "wrong").Click("Add connection").Marked("Access token").Fill("Access token", token).Click("Add connection").See("The connection is added", login)
	tab.Click("Create one from a repository").See("platform/website").Inspect("pick-repository").Fill("Repository", "net").Gone("platform/website").Click("platform/network")
	tab.Inspect("new-linked-workspace").Fill("Branch", "a..b").Click("Create workspace").Marked("Branch").Fill("Branch", "").Click("Start a run at once").Click("Create workspace")
	tab.See("The workspace is created", "platform/network", "Latest runs").Inspect("linked-overview").HTML().Lacks("tofu apply")

	tab.Open("/app/acme/workspaces/network/settings/git").Click("Files that match patterns").Click("Only if as reviewed").Click("Save").Marked("Patterns")
	tab.Fill("Patterns", "modules/**").Click("Save").See("The settings are saved").Inspect("workspace-git")
	headland := s.Server.Headland(nil)
	headland.OK("workspace", "show", "acme/network").Has("platform/network", "the default branch", "modules/**", "if as reviewed")
	headland.OK("workspace", "update", "acme/network", "--trigger-pattern=", "--branch=main", "--apply-before-merge").Has("branch main", "before the merge").Lacks("modules/**")
	headland.OK("workspace", "create", "acme/site", "--repo", gitea.URL+"/platform/website.git", "--tags-regex", "^v").Has("tags that match ^v")
	headland.OK("workspace", "update", "acme/site", "--disconnect").Lacks("website")

	clients, err := s.API.OAuthClients.List(t.Context(), s.Name, &tfe.OAuthClientListOptions{Include: []tfe.OAuthClientIncludeOpt{tfe.OauthClientOauthTokens}})
	lab.Check(t, err)
	ws, err := s.API.Workspaces.Read(t.Context(), s.Name, "network")
	lab.Check(t, err)
	if held := clients.Items[0].OAuthTokens[0]; held.ServiceProviderUser != login || ws.VCSRepo.OAuthTokenID != held.ID || ws.VCSRepo.Branch != "main" {
		t.Errorf("go-tfe reads the token as %+v, and the repository as %+v", held, ws.VCSRepo)
	}

	gitea.Call(http.MethodDelete, "users/"+login+"/tokens/first", nil)
	tab.Open("/app/acme/new-workspace").Click("Gitea").See("could not list its repositories")
	tab.Open("/app/acme").See("The Git connection Gitea needs you").Inspect("home-connection-trouble").Click("Gitea").See("It has stopped working").Inspect("connection-trouble")
	token = newToken("second")
	tab.Fill("Access token", token).Click("Replace").See("The connection is saved").Gone("It has stopped working").Inspect("connection").HTML().Lacks(token)
	tab.Click("Delete connection").See("is used by 1 workspace (network)")

	_, err = s.API.Workspaces.RemoveVCSConnection(t.Context(), s.Name, "network")
	lab.Check(t, err)
	tab.Click("Delete connection").See("The connection is deleted")
	s.Server.Output().Lacks(token)
}
