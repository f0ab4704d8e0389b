package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderTrigger(t *workspace.Trigger) jsonapi.Resource {
	return jsonapi.New("run-triggers", t.ID, struct {
		Workspace string  `json:"workspace-name"`
		Source    string  `json:"sourceable-name"`
		CreatedAt db.Time `json:"created-at"`
	}{t.Workspace, t.Source, t.CreatedAt}, jsonapi.Relationships{
		"workspace": jsonapi.ToOne("workspaces", t.WorkspaceID), "sourceable": jsonapi.ToOne("workspaces", t.SourceID),
	})
}

func (a *API) listTriggers(c *call) error {
	direction := c.query.Get("filter[run-trigger][type]")
	if direction != "inbound" && direction != "outbound" {
		return errs.New(errs.Malformed, `filter[run-trigger][type] must be "inbound" or "outbound"`)
	}
	return answerPage(c, renderTrigger, func(page db.Page) (db.List[workspace.Trigger], error) {
		return a.Workspaces.Triggers(c.ctx, c.caller, c.id(), direction == "outbound", page)
	})
}

func (a *API) addTrigger(c *call) error {
	_, relations, err := jsonapi.Read[struct{}](c.body(), "sourceable")
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderTrigger)(a.Workspaces.AddTrigger(c.ctx, c.caller, c.id(), relations.ID("sourceable")))
}

func (a *API) getTrigger(c *call) error {
	return answer(c, http.StatusOK, renderTrigger)(a.Workspaces.Trigger(c.ctx, c.caller, c.id()))
}

func (a *API) removeTrigger(c *call) error {
	return c.done(http.StatusNoContent, a.Workspaces.RemoveTrigger(c.ctx, c.caller, c.id()))
}
