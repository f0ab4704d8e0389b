package tfeapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderVariableSet(s *variable.Set) jsonapi.Resource {
	parent := jsonapi.ToOne("organizations", s.Organization)
	if s.ProjectID != "" {
		parent = jsonapi.ToOne("projects", s.ProjectID)
	}
	return jsonapi.New("varsets", s.ID, struct {
		Name           string `json:"name"`
		Description    string `json:"description"`
		Global         bool   `json:"global"`
		Priority       bool   `json:"priority"`
		VariableCount  int    `json:"var-count"`
		WorkspaceCount int    `json:"workspace-count"`
		ProjectCount   int    `json:"project-count"`
	}{s.Name, s.Description, s.Global, s.Priority, len(s.VariableIDs), len(s.Workspaces), len(s.Projects)}, jsonapi.Relationships{
		"organization": jsonapi.ToOne("organizations", s.Organization), "parent": parent, "vars": jsonapi.ToMany("vars", s.VariableIDs),
		"workspaces": jsonapi.ToMany("workspaces", s.Workspaces), "projects": jsonapi.ToMany("projects", s.Projects),
	})
}

func (c *call) setSettings(more ...string) (variable.SetSettings, jsonapi.Relations, error) {
	settings, relations, err := jsonapi.Read[variable.SetSettings](c.body(), append(more, "workspaces", "projects")...)
	settings.Workspaces, settings.Projects = relations.IDs("workspaces"), relations.IDs("projects")
	return settings, relations, err
}

// listVariableSets lists the sets of the organization, workspace or project in the path.
func listVariableSets(list func(ctx context.Context, caller *access.Caller, of, search string, page db.Page) (db.List[variable.Set], error)) handler {
	return func(c *call) error {
		return answerPage(c, renderVariableSet, func(page db.Page) (db.List[variable.Set], error) {
			return c.aroundVariableSets().page(list(c.ctx, c.caller, c.organization()+c.id(), c.query.Get("q"), page))
		})
	}
}

func (a *API) createVariableSet(c *call) error {
	settings, relations, err := c.setSettings("parent")
	if err != nil {
		return err
	}
	projectID := relations.ID("parent")
	if strings.EqualFold(projectID, c.organization()) {
		projectID = ""
	}
	return answer(c, http.StatusCreated, renderVariableSet)(a.Variables.CreateSet(c.ctx, c.caller, c.organization(), projectID, settings))
}

func (a *API) getVariableSet(c *call) error {
	return answer(c, http.StatusOK, renderVariableSet)(c.aroundVariableSets().one(a.Variables.Set(c.ctx, c.caller, c.id())))
}

func (a *API) updateVariableSet(c *call) error {
	settings, _, err := c.setSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderVariableSet)(a.Variables.UpdateSet(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteVariableSet(c *call) error {
	return c.done(http.StatusNoContent, a.Variables.DeleteSet(c.ctx, c.caller, c.id()))
}

func (a *API) retargetVariableSet(kind variable.TargetKind, change workspace.SetChange) handler {
	return func(c *call) error {
		targets, err := jsonapi.ReadList(c.body())
		if err != nil {
			return err
		}
		return c.done(http.StatusNoContent, a.Variables.Retarget(c.ctx, c.caller, c.id(), kind, change, jsonapi.IDs(targets)))
	}
}
