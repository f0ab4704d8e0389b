package vcs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/outbound"
)

func TestBadConnectionsAreRefusedByName(t *testing.T) {
	eachWorld(t, func(w *world) {
		at := func(provider vcs.Provider, url string, s vcs.Settings) vcs.Settings {
			s.Provider, s.HTTPURL = &provider, &url
			return s
		}
		for want, settings := range map[string]vcs.Settings{
			`"bitbucket_hosted" is not supported`:    at("bitbucket_hosted", w.host.URL, vcs.Settings{}),
			"service-provider must be one of":        {},
			"key belongs to an OAuth application":    at(vcs.GitHub, w.host.URL, vcs.Settings{Key: "k"}),
			"oauth-token-string is required":         at(vcs.GitHub, w.host.URL, vcs.Settings{}),
			"oauth-token-string was refused":         at(vcs.GitHub, w.host.URL, vcs.Settings{Token: "secret"}),
			"oauth-token-string must be one line":    at(vcs.GitHub, w.host.URL, vcs.Settings{Token: "secret\nline"}),
			"http-url does not lead to the API":      at(vcs.Gitea, w.host.URL+"/elsewhere", vcs.Settings{Token: w.token}),
			"http-url must hold no credential":       at(vcs.Git, "http://me:secret@127.0.0.1", vcs.Settings{}),
			"http-url must be the server's address":  at(vcs.Git, "file:///srv/git", vcs.Settings{}),
			"give all three":                         at(vcs.GitHub, w.host.URL, vcs.Settings{AppID: 1}),
			"github-app-id is only for GitHub":       at(vcs.Gitea, w.host.URL, vcs.Settings{AppID: 1}),
			"ssh-key is required":                    at(vcs.Git, "ssh://git@127.0.0.1", vcs.Settings{}),
			"ssh-key must be a private key":          at(vcs.Git, "ssh://git@127.0.0.1", vcs.Settings{SSHKey: new("secret")}),
			"known-hosts must be lines as ssh-keysc": at(vcs.Git, "ssh://git@127.0.0.1", vcs.Settings{KnownHosts: new("nonsense")}),
		} {
			_, err := w.VCS.Create(w.ctx, w.admin, "org", settings)
			if w.refused(err, want); err != nil && strings.Contains(err.Error(), "secret") {
				w.t.Errorf("%v quotes a credential", err)
			}
		}
		w.equal("connections", len(must.Get(w.VCS.List(w.ctx, w.admin, "org"))), 1)
	})
}

func TestTheGuardHoldsForConnections(t *testing.T) {
	eachWorld(t, func(w *world) {
		guarded := w.newServer(outbound.Guard{})
		_, err := guarded.VCS.Create(w.ctx, w.admin, "org", w.settings())
		w.refused(err, "--outbound-allow")
	})
}

func TestACredentialIsReplacedInPlaceAndGoesNowhereElse(t *testing.T) {
	eachWorld(t, func(w *world) {
		update := func(s vcs.Settings) error {
			_, err := w.VCS.Update(w.ctx, w.admin, w.connection.ID, s)
			return err
		}
		w.refused(update(vcs.Settings{HTTPURL: new(w.receiver)}), "http-url cannot change")
		w.refused(update(vcs.Settings{APIURL: new(w.receiver)}), "api-url cannot change")
		w.refused(update(vcs.Settings{Token: "wrong"}), "was refused")
		w.follow("kept-working")

		next := w.newToken(time.Time{})
		must.Do(update(vcs.Settings{Token: "\uFEFF " + next + "\r\n"}))
		w.revoke(w.token)
		w.equal("repositories", len(must.Get(w.VCS.Offered(w.ctx, w.admin, w.connection.ID, "infra"))), 1)

		trail := strings.Join(must.Get(db.Select[string](w.ctx, w.db, `SELECT detail FROM audit_events WHERE action LIKE 'oauth-client.%'`)), "\n")
		if stored := trail + string(w.reread().Sealed); !strings.Contains(trail, "credential replaced") || strings.Contains(stored, next) || strings.Contains(stored, w.token) {
			w.t.Errorf("a token is stored in clear, or its change is not in the trail:\n%s", trail)
		}
	})
}

func TestAConnectionServesOnlyItsProjectsAndStaysWhileInUse(t *testing.T) {
	eachWorld(t, func(w *world) {
		ws, other := w.follow("app"), must.Get(w.Organizations.CreateProject(w.ctx, w.admin, "org", org.ProjectSettings{Name: new("other")}))
		narrow := func(projectID string) error {
			_, err := w.VCS.Update(w.ctx, w.admin, w.connection.ID, vcs.Settings{OrganizationScoped: new(false), Projects: &[]string{projectID}})
			return err
		}
		w.refused(narrow(other.ID), "would leave out 1 workspace (app)")
		must.Do(narrow(ws.ProjectID))
		w.refused(w.VCS.ChangeProjects(w.ctx, w.admin, w.connection.ID, org.Remove, []string{ws.ProjectID}), "would leave out")
		w.refused(w.update(ws, workspace.Settings{ProjectID: &other.ID}), "is kept for other projects")
		_, err := w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new("new"), ProjectID: &other.ID, Repository: w.repository()})
		w.refused(err, "is kept for other projects")

		outsider := &access.Caller{Name: "dev", Grants: access.Grants{ws.OrganizationID: access.Member(), other.ID: access.ProjectLevel(access.Admin).Permissions()}}
		_, err = w.VCS.Offered(w.ctx, outsider, w.connection.ID, "")
		w.refused(err, "in any project that the connection serves")
		_, err = w.VCS.Find(w.ctx, outsider, "org", infra)
		w.refused(err, "no workspace of org that you may see")
		w.equal("repository", must.Get(w.VCS.Find(w.ctx, w.admin, "org", "ACME/infra")).ID, string(ws.RepositoryID))

		w.refused(w.VCS.Delete(w.ctx, w.admin, w.connection.ID), "is used by 1 workspace (app)")
	})
}

func TestEachTroubleIsToldOnceToEachReceiver(t *testing.T) {
	eachWorld(t, func(w *world) {
		must.Get(w.Identity.UpdateUser(w.ctx, w.admin, w.admin.ID, identity.UserSettings{Email: new("owner@example.com")}))
		for _, ws := range []*workspace.Workspace{w.follow("a"), w.follow("b")} {
			for _, s := range []notify.Settings{
				{Destination: new(notify.Generic), URL: &w.receiver, Triggers: &[]notify.Trigger{notify.NeedsAttention}},
				{Destination: new(notify.Generic), URL: new(w.receiver + "/uninterested"), Triggers: &[]notify.Trigger{notify.Completed}},
				{Destination: new(notify.Email), Addresses: &[]string{"owner@example.com"}, Triggers: &[]notify.Trigger{notify.Errored}},
			} {
				s.Name, s.Enabled = new("ops"), new(true)
				must.Get(w.Notifications.Create(w.ctx, w.admin, ws.ID, s))
			}
		}
		toldOnce := func(title string) {
			w.t.Helper()
			for range 2 {
				w.exec(`UPDATE vcs_connections SET check_due_at = 0`)
				w.settle()
			}
			w.equal("notifications", len(w.received), 1)
			if body, mail := <-w.received, w.relay.Next(); !strings.Contains(body, title) || !strings.Contains(mail.Header.Get("Subject"), title) {
				w.t.Errorf("want %s, and got %s and %+v", title, body, mail)
			}
		}
		w.settle()
		for len(w.received) > 0 {
			<-w.received // the verifications
		}

		expiring := w.newToken(time.Now().Add(13 * 24 * time.Hour))
		must.Get(w.VCS.Update(w.ctx, w.admin, w.connection.ID, vcs.Settings{Token: expiring}))
		toldOnce("Git Connection Expiring")

		w.revoke(expiring)
		w.exec(`UPDATE vcs_connections SET checked_at = 1`) // long ago
		_, err := w.VCS.Offered(w.ctx, w.admin, w.connection.ID, "")
		w.refused(err, "could not list")
		w.settle()
		w.equal("a denied call led to a check", strings.HasPrefix(w.reread().Trouble(), "It has stopped working"), true)
		toldOnce("Git Connection Failed")

		mended := must.Get(w.VCS.Update(w.ctx, w.admin, w.connection.ID, vcs.Settings{Token: w.newToken(time.Now().Add(15 * 24 * time.Hour))}))
		w.equal("trouble", mended.Trouble(), "")
	})
}

func TestAnAppCanTakeTheTokensPlace(t *testing.T) {
	eachWorld(t, func(w *world) {
		ws, app := w.follow("app"), w.host.InstallApp(w.t)
		pasted := strings.ReplaceAll(app.PrivateKey, "\n", "\r\n  ")
		must.Get(w.VCS.Update(w.ctx, w.admin, w.connection.ID, vcs.Settings{AppID: app.ID, InstallationID: app.InstallationID, AppKey: pasted}))
		w.revoke(w.token)
		w.settle()
		w.equal("hooks", w.hooks(), 1)
		w.equal("branches", len(must.Get(must.Get(w.VCS.Link(w.ctx, string(ws.RepositoryID))).Git.Refs(w.ctx)).Branches), 1)
	})
}
