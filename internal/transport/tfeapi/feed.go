package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (a *API) awaitChanges(c *call) error {
	changes, err := a.Workspaces.Changes(c.ctx, c.caller, c.organization(), c.query.Get("after"))
	if err != nil {
		return err
	}
	type meta struct {
		Cursor string `json:"cursor"`
		Reset  bool   `json:"reset"`
	}
	return jsonapi.Write(c.w, http.StatusOK, struct {
		Data []jsonapi.Resource `json:"data"`
		Meta meta               `json:"meta"`
	}{jsonapi.Map(changes.Workspaces, renderChanged), meta{changes.Cursor, changes.Reset}})
}

func renderChanged(w *workspace.Changed) jsonapi.Resource {
	return jsonapi.New("workspaces", w.ID, struct {
		Name string `json:"name"`
	}{w.Name}, nil)
}
