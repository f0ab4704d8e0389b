package cli_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestSigningInThroughGitea(t *testing.T) {
	t.Parallel()
	gitea := lab.StartGitea(t)
	for _, name := range []string{"dev", "guest", "boss", "stranger"} {
		gitea.NewUser(name)
	}
	gitea.Call(http.MethodPost, "orgs", lab.Attrs{"username": "acme"})
	group := func(name, member string) string {
		created := gitea.Call(http.MethodPost, "orgs/acme/teams", lab.Attrs{"name": name, "permission": "read", "units": []string{"repo.code"}})
		membership := fmt.Sprintf("teams/%v/members/%s", created["id"], member)
		gitea.Call(http.MethodPut, membership, nil)
		return membership
	}
	devs, admins := group("devs", "dev"), group("admins", "boss")

	// One after the other, since they share the groups.
	for name, postgres := range map[string]bool{"sqlite": false, "postgres": true} {
		t.Run(name, func(t *testing.T) {
			gitea.Call(http.MethodPut, devs, nil)
			gitea.Call(http.MethodPut, admins, nil)
			s := lab.StartServer(t, lab.ServerConfig{Postgres: postgres})
			choosePassword(s.BrowserOf(newUser(s, "local")), "", password)
			s.Restart(append(gitea.Register(s), "--oidc-admin-group", "acme:admins")...)
			arrive := func(name string) *lab.Browser {
				return gitea.SignIn(s.NewBrowser().Open("/sign-in/provider?next=/account"), name)
			}

			org := s.NewOrg()
			team, err := org.API.Teams.Create(t.Context(), org.Name, tfe.TeamCreateOptions{Name: new("developers"), SSOTeamID: new("acme:devs")})
			lab.Check(t, err)
			members := func() (emails []string) {
				users, err := org.API.TeamMembers.ListUsers(t.Context(), team.ID)
				lab.Check(t, err)
				for _, user := range users {
					emails = append(emails, user.Email)
				}
				return emails
			}

			dev := arrive("dev")
			dev.Page.Has("Sign out", org.Name, "Member").Lacks("New password")
			lab.Equal(t, "the team after a sign-in", members(), []string{"dev@example.com"})
			gitea.Call(http.MethodDelete, devs, nil)
			arrive("dev").Page.Has("Sign out").Lacks(org.Name)
			lab.Equal(t, "the team after its group was left", members(), nil)
			dev.Open("/account").Page.Lacks(org.Name)

			stranger := arrive("stranger")
			stranger.Page.Has("stranger has no access here", "nobody has invited stranger@example.com")
			isSignedOut(t, stranger)

			s.Request(http.MethodPost, org.Path("organization-memberships"), lab.Document("organization-memberships", lab.Attrs{"email": "Guest@example.com"})).OK()
			arrive("guest").Page.Has(org.Name, "Invited")

			arrive("boss")
			s.Request(http.MethodGet, "admin/users?q=boss", nil).OK().Text().Has(`"is-admin":true`)
			gitea.Call(http.MethodDelete, admins, nil)
			arrive("boss")
			s.Request(http.MethodGet, "admin/users?q=boss", nil).OK().Text().Has(`"is-admin":false`)

			signIn(s, "local", password).Page.Has("takes no passwords")
			s.NewBrowser().Open("/sign-in/callback?code=x&state=y").Page.Has("began in another browser")
		})
	}
}

func TestAProviderThatIsDownDoesNotStopTheServer(t *testing.T) {
	t.Parallel()
	s := lab.StartServer(t, lab.ServerConfig{Args: []string{"--oidc-issuer", "http://127.0.0.1:1", "--oidc-client-id", "headland"}})
	s.NewBrowser().Open("/sign-in/provider").Page.Has("The identity provider at http://127.0.0.1:1 cannot be used")
	s.Browser().Page.Has("Sign out")
}
