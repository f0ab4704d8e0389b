package tfeapi

import (
	"encoding/json"
	"net/http"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// workspaceAccess is the flat form that team-workspaces gives the rights which
// team-projects nests under workspace-access.
type workspaceAccess struct {
	Level           access.Level `json:"access,omitzero"`
	Runs            *string      `json:"runs,omitzero"`
	Variables       *string      `json:"variables,omitzero"`
	StateVersions   *string      `json:"state-versions,omitzero"`
	SentinelMocks   *string      `json:"sentinel-mocks,omitzero"`
	Locking         *bool        `json:"workspace-locking,omitzero"`
	RunTasks        *bool        `json:"run-tasks,omitzero"`
	PolicyOverrides *bool        `json:"policy-overrides,omitzero"`
}

func renderTeamAccess(a *team.Access) jsonapi.Resource {
	w, relationships := a.Rights.V.Workspace, jsonapi.Relationships{"team": jsonapi.ToOne("teams", a.TeamID)}
	if a.ProjectID == "" {
		relationships["workspace"] = jsonapi.ToOne("workspaces", a.WorkspaceID)
		return jsonapi.New("team-workspaces", a.ID,
			workspaceAccess{a.Level, &w.Runs, &w.Variables, &w.StateVersions, &w.SentinelMocks, &w.Locking, &w.RunTasks, &w.PolicyOverrides}, relationships)
	}
	relationships["project"] = jsonapi.ToOne("projects", a.ProjectID)
	return jsonapi.New("team-projects", a.ID, struct {
		Level     access.Level           `json:"access"`
		Workspace access.WorkspaceRights `json:"workspace-access"`
		Project   access.ProjectRights   `json:"project-access"`
	}{a.Level, w, a.Rights.V.Project}, relationships)
}

// accessKind is "workspace" or "project": what a route grants access to.
type accessKind string

func (k accessKind) target(id string) (team.Target, error) {
	switch {
	case id == "":
		return team.Target{}, errs.Field(string(k), "is required")
	case k == "project":
		return team.Target{ProjectID: db.Ref(id)}, nil
	default:
		return team.Target{WorkspaceID: db.Ref(id)}, nil
	}
}

func (k accessKind) read(c *call) (team.AccessSettings, jsonapi.Relations, error) {
	if k == "project" {
		return jsonapi.Read[team.AccessSettings](c.body(), "team", "project")
	}
	flat, relations, err := jsonapi.Read[workspaceAccess](c.body(), "team", "workspace")
	if err != nil {
		return team.AccessSettings{}, nil, err
	}
	settings, locking := team.AccessSettings{Level: flat.Level}, flat.Locking
	flat.Level, flat.Locking = "", nil
	settings.Workspace, err = json.Marshal(struct {
		workspaceAccess
		Locking *bool `json:"locking,omitzero"`
	}{flat, locking})
	return settings, relations, err
}

func (a *API) listTeamAccess(kind accessKind) handler {
	return func(c *call) error {
		target, err := kind.target(c.query.Get("filter[" + string(kind) + "][id]"))
		if err != nil {
			return err
		}
		return answerPage(c, renderTeamAccess, func(page db.Page) (db.List[team.Access], error) {
			return a.Teams.Accesses(c.ctx, c.caller, target, page)
		})
	}
}

func (a *API) grantTeamAccess(kind accessKind) handler {
	return func(c *call) error {
		settings, relations, err := kind.read(c)
		if err != nil {
			return err
		}
		target, err := kind.target(relations.ID(string(kind)))
		if err != nil {
			return err
		}
		return answer(c, http.StatusOK, renderTeamAccess)(a.Teams.Grant(c.ctx, c.caller, relations.ID("team"), target, settings))
	}
}

func (a *API) getTeamAccess(c *call) error {
	return answer(c, http.StatusOK, renderTeamAccess)(a.Teams.Access(c.ctx, c.caller, c.id()))
}

func (a *API) updateTeamAccess(kind accessKind) handler {
	return func(c *call) error {
		settings, _, err := kind.read(c)
		if err != nil {
			return err
		}
		return answer(c, http.StatusOK, renderTeamAccess)(a.Teams.UpdateAccess(c.ctx, c.caller, c.id(), settings))
	}
}

func (a *API) withdrawTeamAccess(c *call) error {
	return c.done(http.StatusNoContent, a.Teams.Withdraw(c.ctx, c.caller, c.id()))
}
