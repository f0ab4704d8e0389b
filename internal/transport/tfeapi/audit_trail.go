package tfeapi

import (
	"encoding/json"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// trailEvent is an audit event in HCP Terraform's form, which is not JSON:API.
type trailEvent struct {
	ID        string  `json:"id"`
	Version   string  `json:"version"`
	Type      string  `json:"type"`
	Timestamp db.Time `json:"timestamp"`
	Auth      struct {
		AccessorID     string `json:"accessor_id"`
		Description    string `json:"description"`
		Type           string `json:"type"`
		OrganizationID string `json:"organization_id"`
	} `json:"auth"`
	Resource struct {
		ID     string `json:"id"`
		Type   string `json:"type"`
		Action string `json:"action"`
		Meta   struct {
			Detail  string `json:"detail"`
			Address string `json:"ip_address"`
		} `json:"meta"`
	} `json:"resource"`
}

func newTrailEvent(e *audit.Event) trailEvent {
	t := trailEvent{ID: e.ID, Version: "0", Type: "Resource", Timestamp: e.CreatedAt}
	t.Auth.AccessorID, t.Auth.Description, t.Auth.Type, t.Auth.OrganizationID = e.ActorID, e.ActorName, "Client", e.OrganizationID
	if e.ActorID == access.System().ID {
		t.Auth.Type = "System"
	}
	t.Resource.Type, t.Resource.Action, _ = strings.Cut(strings.ReplaceAll(e.Action, "-", "_"), ".")
	t.Resource.ID, t.Resource.Meta.Detail, t.Resource.Meta.Address = e.ResourceID, e.Detail, e.Address
	return t
}

// listAuditTrail serves the trail of the organization whose token makes the request.
func (a *API) listAuditTrail(c *call) error {
	if !strings.HasPrefix(c.caller.ID, "org-") {
		return errs.New(errs.NotFound, "this route needs an organization's token: with any other, use organizations/:org/audit-events")
	}
	since, sinceErr := c.time("since")
	page, pageErr := jsonapi.ReadPage(c.query)
	if err := errs.First(sinceErr, pageErr); err != nil {
		return err
	}
	list, err := a.Audit.List(c.ctx, c.caller, audit.Filter{OrganizationID: c.caller.ID, Since: since}, page)
	if err != nil {
		return err
	}
	events := make([]trailEvent, len(list.Items))
	for i, event := range list.Pointers() {
		events[i] = newTrailEvent(event)
	}
	// The same fields as in a JSON:API list, under other names.
	type pagination struct {
		Current  int  `json:"current_page"`
		Size     int  `json:"page_size"`
		Previous *int `json:"prev_page"`
		Next     *int `json:"next_page"`
		Pages    int  `json:"total_pages"`
		Count    int  `json:"total_count"`
	}
	c.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(c.w).Encode(struct {
		Data       []trailEvent `json:"data"`
		Pagination pagination   `json:"pagination"`
	}{events, pagination(jsonapi.Paginate(page, list.Total))})
}
