package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// A connection is served twice: as an OAuth client, and as that client's one OAuth token.

func renderOAuthClient(c *vcs.Connection) jsonapi.Resource {
	return jsonapi.New("oauth-clients", c.ID, struct {
		Name               string       `json:"name"`
		Provider           vcs.Provider `json:"service-provider"`
		ProviderTitle      string       `json:"service-provider-display-name"`
		HTTPURL            string       `json:"http-url"`
		APIURL             string       `json:"api-url"`
		OrganizationScoped bool         `json:"organization-scoped"`
		CreatedAt          db.Time      `json:"created-at"`

		Username       *string `json:"username"`
		KnownHosts     *string `json:"known-hosts"`
		AppID          int64   `json:"github-app-id,omitzero"`
		InstallationID int64   `json:"github-app-installation-id,omitzero"`
		Trouble        *string `json:"trouble"`
		ExpiresAt      db.Time `json:"token-expires-at"`
		CheckedAt      db.Time `json:"checked-at"`
	}{
		c.Name, c.Provider, c.Provider.Title(), c.HTTPURL, c.APIURL, c.OrganizationScoped, c.CreatedAt,
		orNull(c.Username), orNull(c.KnownHosts), c.AppID, c.InstallationID, orNull(c.Trouble()), c.ExpiresAt, c.CheckedAt,
	}, jsonapi.Relationships{
		"organization": jsonapi.ToOne("organizations", c.Organization),
		"oauth-tokens": jsonapi.ToMany("oauth-tokens", []string{c.TokenID}),
		"projects":     jsonapi.ToMany("projects", c.Projects),
	})
}

func renderOAuthToken(c *vcs.Connection) jsonapi.Resource {
	return jsonapi.New("oauth-tokens", c.TokenID, struct {
		User      string  `json:"service-provider-user"`
		HasSSHKey bool    `json:"has-ssh-key"`
		CreatedAt db.Time `json:"created-at"`
	}{c.Login, c.HasSSHKey, c.CreatedAt}, jsonapi.Relationships{"oauth-client": jsonapi.ToOne("oauth-clients", c.ID)})
}

func (c *call) aroundConnections() includer[vcs.Connection] {
	return func(list []vcs.Connection) error {
		if c.includes("oauth_tokens") {
			for _, token := range jsonapi.Map(list, renderOAuthToken) {
				token.Relationships = nil // go-tfe follows a cycle for ever
				c.include(token)
			}
		}
		_, err := follow(c, "projects", list, func(c *vcs.Connection) []string { return c.Projects }, c.api.Organizations.ProjectsAmong, c.renderProject)
		return err
	}
}

func (c *call) connectionSettings() (vcs.Settings, error) {
	settings, relations, err := jsonapi.Read[vcs.Settings](c.body(), "projects")
	settings.Projects = relations.IDs("projects")
	return settings, err
}

func (a *API) listOAuthClients(c *call) error {
	all, err := a.VCS.List(c.ctx, c.caller, c.organization())
	return answerAll(c, renderOAuthClient)(all, errs.First(err, c.aroundConnections()(all)))
}

func (a *API) createOAuthClient(c *call) error {
	settings, err := c.connectionSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderOAuthClient)(a.VCS.Create(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getOAuthClient(c *call) error {
	return answer(c, http.StatusOK, renderOAuthClient)(c.aroundConnections().one(a.VCS.Get(c.ctx, c.caller, c.id())))
}

func (a *API) updateOAuthClient(c *call) error {
	settings, err := c.connectionSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderOAuthClient)(a.VCS.Update(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteOAuthClient(c *call) error {
	return c.done(http.StatusNoContent, a.VCS.Delete(c.ctx, c.caller, c.id()))
}

func (a *API) changeOAuthClientProjects(change org.SetChange) handler {
	return func(c *call) error {
		projects, err := jsonapi.ReadList(c.body())
		if err != nil {
			return err
		}
		return c.done(http.StatusNoContent, a.VCS.ChangeProjects(c.ctx, c.caller, c.id(), change, jsonapi.IDs(projects)))
	}
}

func (a *API) listOAuthTokens(c *call) error {
	return answerAll(c, renderOAuthToken)(a.VCS.List(c.ctx, c.caller, c.organization()))
}

func (a *API) listOAuthClientTokens(c *call) error {
	connection, err := a.VCS.Get(c.ctx, c.caller, c.id())
	if err != nil {
		return err
	}
	return answerAll(c, renderOAuthToken)([]vcs.Connection{*connection}, nil)
}

func (a *API) getOAuthToken(c *call) error {
	return answer(c, http.StatusOK, renderOAuthToken)(a.VCS.GetByToken(c.ctx, c.caller, c.id()))
}

// byToken lets a handler for an OAuth client serve its token.
func (a *API) byToken(h handler) handler {
	return func(c *call) error {
		connection, err := a.VCS.GetByToken(c.ctx, c.caller, c.id())
		if err != nil {
			return err
		}
		c.r.SetPathValue("id", connection.ID)
		return h(c)
	}
}

func (a *API) updateOAuthToken(c *call) error {
	request, _, err := jsonapi.Read[struct {
		SSHKey     *string `json:"ssh-key"`
		KnownHosts *string `json:"known-hosts"`
	}](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderOAuthToken)(a.VCS.Update(c.ctx, c.caller, c.id(), vcs.Settings{SSHKey: request.SSHKey, KnownHosts: request.KnownHosts}))
}

func (a *API) listOfferedRepositories(c *call) error {
	return answerAll(c, func(r *forge.Repository) jsonapi.Resource {
		return jsonapi.New("vcs-repos", r.Name, struct {
			Identifier    string  `json:"identifier"`
			DefaultBranch string  `json:"default-branch"`
			URL           *string `json:"repository-http-url"`
		}{r.Name, r.DefaultBranch, orNull(r.WebURL)}, nil)
	})(a.VCS.Offered(c.ctx, c.caller, c.id(), c.query.Get("search")))
}

func (a *API) listFollowedRepositories(c *call) error {
	return answerAll(c, func(r *vcs.Repository) jsonapi.Resource {
		return jsonapi.New("repositories", r.ID, struct {
			Identifier    string  `json:"identifier"`
			DefaultBranch string  `json:"default-branch"`
			URL           *string `json:"repository-http-url"`
			Workspaces    int     `json:"workspace-count"`
			Trouble       *string `json:"trouble"`
			HookURL       *string `json:"webhook-url"`
			HookTrouble   *string `json:"webhook-trouble"`
			HeardAt       db.Time `json:"webhook-received-at"`
		}{r.Identifier, r.DefaultBranch, orNull(r.WebURL), r.Followers, orNull(r.Trouble), orNull(r.HookURL), orNull(r.HookTrouble), r.HeardAt}, nil)
	})(a.VCS.Followed(c.ctx, c.caller, c.id()))
}
