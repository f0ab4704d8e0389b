package tfeapi

import "github.com/headland-iac/headland/internal/transport/jsonapi"

// Headland has no run tasks. HashiCorp's operator lists
// them for every workspace all the same, and stops at an error.

func (a *API) listOrganizationTasks(c *call) error {
	if _, err := a.Organizations.Get(c.ctx, c.caller, c.organization()); err != nil {
		return err
	}
	return jsonapi.WriteAll(c.w, c.query, []jsonapi.Resource{})
}

func (a *API) listWorkspaceTasks(c *call) error {
	if _, err := a.Workspaces.Get(c.ctx, c.caller, c.id()); err != nil {
		return err
	}
	return jsonapi.WriteAll(c.w, c.query, []jsonapi.Resource{})
}
