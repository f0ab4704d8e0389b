package tfeapi

import (
	"cmp"
	"net/http"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (c *call) renderProject(p *org.Project) jsonapi.Resource {
	type overwrites struct {
		Mode bool `json:"default-execution-mode"`
		Pool bool `json:"default-agent-pool"`
	}
	type permissions struct {
		Update          bool `json:"can-update"`
		Destroy         bool `json:"can-destroy"`
		CreateWorkspace bool `json:"can-create-workspace"`
	}
	can := func(permission access.Permission) bool { return c.caller.Can(permission, p.Scope()) }
	resource := jsonapi.New("projects", p.ID, struct {
		Name            string      `json:"name"`
		Description     string      `json:"description"`
		Mode            org.Mode    `json:"default-execution-mode"`
		Overwrites      overwrites  `json:"setting-overwrites"`
		DestroyWhenIdle *org.Idle   `json:"auto-destroy-activity-duration"`
		CreatedAt       db.Time     `json:"created-at"`
		Permissions     permissions `json:"permissions"`
	}{
		Name: p.Name, Description: p.Description, Mode: p.Mode, Overwrites: overwrites{p.OwnExecution, p.OwnExecution},
		DestroyWhenIdle: orNull(p.DestroyWhenIdle), CreatedAt: p.CreatedAt,
		Permissions: permissions{can(access.ManageProject), can(access.DeleteProject), can(access.CreateWorkspace)},
	}, jsonapi.Relationships{
		"organization":       jsonapi.ToOne("organizations", p.Organization),
		"default-agent-pool": jsonapi.ToOne("agent-pools", p.PoolID),
	})
	if c.includes("effective_tag_bindings") {
		c.include(resource.Include(effectiveBindings, renderBindings(effectiveBindings, p.ID, p.Tags))...)
	}
	return resource
}

func (c *call) projectSettings() (org.ProjectSettings, error) {
	settings, relations, err := jsonapi.Read[org.ProjectSettings](c.body(), "organization", "default-agent-pool", ownBindings)
	settings.PoolID = cmp.Or(orNull(relations.ID("default-agent-pool")), settings.PoolID)
	if related, given := relations[ownBindings]; given {
		settings.Tags = new(readTags(related))
	}
	return settings, err
}

func (a *API) listProjects(c *call) error {
	filter := org.ProjectFilter{Names: c.list("filter[names]"), Search: c.query.Get("q"), Tags: c.tagFilter(), Sort: c.sort()}
	return answerPage(c, c.renderProject, func(page db.Page) (db.List[org.Project], error) {
		return a.Organizations.Projects(c.ctx, c.caller, c.organization(), filter, page)
	})
}

func (a *API) createProject(c *call) error {
	settings, err := c.projectSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.renderProject)(a.Organizations.CreateProject(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getProject(c *call) error {
	return answer(c, http.StatusOK, c.renderProject)(a.Organizations.Project(c.ctx, c.caller, c.id()))
}

func (a *API) updateProject(c *call) error {
	settings, err := c.projectSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderProject)(a.Organizations.UpdateProject(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteProject(c *call) error {
	return c.done(http.StatusNoContent, a.Organizations.DeleteProject(c.ctx, c.caller, c.id()))
}
