package tfeapi

import (
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// auditFilter is for the organization in the path, or else for the whole site.
func (a *API) auditFilter(c *call) (filter audit.Filter, err error) {
	filter = audit.Filter{Actor: c.query.Get("filter[actor]"), Action: c.query.Get("filter[action]"), ResourceID: c.query.Get("filter[resource]")}
	if filter.Since, err = c.time("filter[since]"); err != nil {
		return filter, err
	}
	if filter.Until, err = c.time("filter[until]"); err != nil || c.organization() == "" {
		return filter, err
	}
	o, err := a.Organizations.Get(c.ctx, c.caller, c.organization())
	if err != nil {
		return filter, err
	}
	filter.OrganizationID = o.ID
	return filter, nil
}

func (a *API) listAuditEvents(c *call) error {
	filter, err := a.auditFilter(c)
	if err != nil {
		return err
	}
	render := func(e *audit.Event) jsonapi.Resource {
		return jsonapi.New("audit-events", e.ID, e.Publish(), nil)
	}
	return answerPage(c, render, func(page db.Page) (db.List[audit.Event], error) { return a.Audit.List(c.ctx, c.caller, filter, page) })
}

func (a *API) exportAuditEvents(c *call) error {
	filter, err := a.auditFilter(c)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/jsonl")
	return a.Audit.Export(c.ctx, c.caller, filter, c.w)
}
