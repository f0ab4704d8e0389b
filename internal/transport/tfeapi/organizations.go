package tfeapi

import (
	"cmp"
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type organizationSettings struct {
	org.Settings
	// Clients send these two unasked. They have no effect.
	CostEstimation bool `json:"cost-estimation-enabled"`
	Stacks         bool `json:"stacks-enabled"`
}

func (c *call) renderOrganization(o *org.Organization) jsonapi.Resource {
	type permissions struct {
		Update          bool `json:"can-update"`
		Destroy         bool `json:"can-destroy"`
		CreateWorkspace bool `json:"can-create-workspace"`
		CreateProject   bool `json:"can-create-project"`
		CreateTeam      bool `json:"can-create-team"`
		UpdateToken     bool `json:"can-update-api-token"`
		Traverse        bool `json:"can-traverse"`
	}
	can := func(p access.Permission) bool { return c.caller.Can(p, o.Scope()) }
	return jsonapi.New("organizations", o.Name, struct {
		Name             string            `json:"name"`
		ExternalID       string            `json:"external-id"`
		Email            string            `json:"email"`
		DefaultEngine    agentproto.Engine `json:"default-engine"`
		DefaultMode      workspace.Mode    `json:"default-execution-mode"`
		AllowForceDelete bool              `json:"allow-force-delete-workspaces"`
		CreatedAt        db.Time           `json:"created-at"`
		Permissions      permissions       `json:"permissions"`
	}{
		Name: o.Name, ExternalID: o.ID, Email: o.Email, DefaultEngine: o.DefaultEngine, DefaultMode: workspace.Remote,
		AllowForceDelete: o.AllowForceDelete, CreatedAt: o.CreatedAt,
		Permissions: permissions{
			Update: can(access.ManageOrganization), Destroy: can(access.ManageOrganization),
			CreateWorkspace: can(access.CreateWorkspace) || c.caller.Can(access.CreateWorkspace, access.Scope{ProjectID: o.DefaultProjectID}),
			CreateTeam:      can(access.ManageTeams), UpdateToken: can(access.ManageOrganization),
			CreateProject: can(access.CreateProject), Traverse: can(access.BrowseOrganization),
		},
	}, jsonapi.Relationships{"default-project": jsonapi.ToOne("projects", o.DefaultProjectID)})
}

func (a *API) listOrganizations(c *call) error {
	search := cmp.Or(c.query.Get("q"), c.query.Get("q[name]"), c.query.Get("q[email]"))
	return answerPage(c, c.renderOrganization, func(page db.Page) (db.List[org.Organization], error) {
		return a.Organizations.List(c.ctx, c.caller, search, page)
	})
}

func (a *API) createOrganization(c *call) error {
	settings, _, err := jsonapi.Read[organizationSettings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.renderOrganization)(a.Organizations.Create(c.ctx, c.caller, settings.Settings))
}

func (a *API) getOrganization(c *call) error {
	return answer(c, http.StatusOK, c.renderOrganization)(a.Organizations.Get(c.ctx, c.caller, c.organization()))
}

func (a *API) updateOrganization(c *call) error {
	settings, _, err := jsonapi.Read[organizationSettings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderOrganization)(a.Organizations.Update(c.ctx, c.caller, c.organization(), settings.Settings))
}

func (a *API) deleteOrganization(c *call) error {
	return c.done(http.StatusNoContent, a.Organizations.Delete(c.ctx, c.caller, c.organization()))
}

func (a *API) getEntitlements(c *call) error {
	return answer(c, http.StatusOK, func(o *org.Organization) jsonapi.Resource {
		return jsonapi.New("entitlement-sets", o.ID, struct {
			Operations   bool `json:"operations"`
			StateStorage bool `json:"state-storage"`
			Agents       bool `json:"agents"`
			Teams        bool `json:"teams"`
			AuditLogging bool `json:"audit-logging"`
		}{true, true, true, true, true}, nil)
	})(a.Organizations.Get(c.ctx, c.caller, c.organization()))
}

func renderProject(p *org.Project) jsonapi.Resource {
	return jsonapi.New("projects", p.ID, struct {
		Name        string  `json:"name"`
		Description string  `json:"description"`
		CreatedAt   db.Time `json:"created-at"`
	}{p.Name, p.Description, p.CreatedAt}, jsonapi.Relationships{"organization": jsonapi.ToOne("organizations", p.Organization)})
}

func (a *API) listProjects(c *call) error {
	filter := org.ProjectFilter{Names: c.list("filter[names]"), Search: c.query.Get("q")}
	return answerPage(c, renderProject, func(page db.Page) (db.List[org.Project], error) {
		return a.Organizations.Projects(c.ctx, c.caller, c.organization(), filter, page)
	})
}

func (a *API) createProject(c *call) error {
	settings, _, err := jsonapi.Read[org.ProjectSettings](c.body(), "organization")
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderProject)(a.Organizations.CreateProject(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getProject(c *call) error {
	return answer(c, http.StatusOK, renderProject)(a.Organizations.Project(c.ctx, c.caller, c.id()))
}

func (a *API) updateProject(c *call) error {
	settings, _, err := jsonapi.Read[org.ProjectSettings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderProject)(a.Organizations.UpdateProject(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteProject(c *call) error {
	return c.done(http.StatusNoContent, a.Organizations.DeleteProject(c.ctx, c.caller, c.id()))
}
