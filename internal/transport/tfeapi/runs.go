package tfeapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (a *API) createRun(c *call) error {
	request, relations, err := jsonapi.Read[run.Request](c.body(), "workspace", "configuration-version")
	if err != nil {
		return err
	}
	if relations.ID("workspace") == "" {
		return errs.Field("workspace", "is required, as a relationship")
	}
	request.ConfigurationID, request.Source, request.Structured = relations.ID("configuration-version"), c.source(), c.rendersPlans()
	return c.answerRun(http.StatusCreated)(a.Runs.Create(c.ctx, c.caller, relations.ID("workspace"), request))
}

func (a *API) getRun(c *call) error {
	r, err := c.aroundRuns().one(a.Runs.Watch(c.ctx, c.caller, c.id(), run.Status(c.query.Get("wait-while"))))
	if err != nil {
		return err
	}
	if c.cli() != "" {
		r = r.ShownToCLI(c.caller)
		// The remote backend cannot wait for an override, and OpenTofu's would leave as if it had applied.
		if r.Status == run.AwaitingOverride && !c.fromCloudBlock() {
			r.Status = run.Errored
		}
	}
	return c.answerRun(http.StatusOK)(r, nil)
}

// answerRun is answer for one run, which unlike those in a list points to its history.
func (c *call) answerRun(status int) func(*run.Run, error) error {
	return func(r *run.Run, err error) error {
		if err != nil {
			return err
		}
		steps, err := c.api.Runs.History(c.ctx, c.caller, r.ID)
		if err != nil {
			return err
		}
		resource := c.renderRun(r)
		resource.Include("run-events", jsonapi.Map(steps, c.renderRunEvent))
		resource.Include("comments", jsonapi.Map(comments(steps), renderComment))
		return jsonapi.WriteOne(c.w, status, resource, c.included...)
	}
}

// listRuns lists the runs of the workspace or the organization in the path.
func listRuns(list func(ctx context.Context, caller *access.Caller, of string, f run.Filter, page db.Page) (db.List[run.Run], error)) handler {
	return func(c *call) error {
		filter := run.Filter{
			Statuses: c.list("filter[status]"), Sources: c.list("filter[source]"), Operations: c.list("filter[operation]"),
			Workspaces: c.list("filter[workspace_names]"), Pools: c.list("filter[agent_pool_names]"),
			Group: c.query.Get("filter[status_group]"), Timeframe: c.query.Get("filter[timeframe]"),
			Search: c.query.Get("search[basic]"), User: c.query.Get("search[user]"), Commit: c.query.Get("search[commit]"),
		}
		return answerPage(c, c.renderRun, func(page db.Page) (db.List[run.Run], error) {
			return c.aroundRuns().page(list(c.ctx, c.caller, c.organization()+c.id(), filter, page))
		})
	}
}

func (a *API) listRunQueue(c *call) error {
	return answerPage(c, c.renderRun, func(page db.Page) (db.List[run.Run], error) {
		return a.Runs.Queue(c.ctx, c.caller, c.organization(), page)
	})
}

func (a *API) getCapacity(c *call) error {
	capacity, err := a.Runs.Capacity(c.ctx, c.caller, c.organization())
	if err != nil {
		return err
	}
	return jsonapi.WriteOne(c.w, http.StatusOK, jsonapi.New("organization-capacity", c.organization(), capacity, nil))
}

func runAction(act func(ctx context.Context, caller *access.Caller, runID, comment string) error) handler {
	return func(c *call) error {
		comment, err := c.remark()
		if err != nil {
			return err
		}
		return c.done(http.StatusAccepted, act(c.ctx, c.caller, c.id(), comment))
	}
}

// remark reads the comment or reason of an action. Clients send it as plain
// JSON, as a document, or not at all.
func (c *call) remark() (string, error) {
	type remark struct {
		Comment string `json:"comment"`
		Reason  string `json:"reason"`
	}
	body, err := jsonapi.ReadJSON[struct {
		remark
		Data struct {
			Attributes remark `json:"attributes"`
		} `json:"data"`
	}](c.body())
	return cmp.Or(body.Comment, body.Reason, body.Data.Attributes.Comment, body.Data.Attributes.Reason), err
}

func (a *API) listUnrecorded(c *call) error {
	aftermath, err := a.Runs.Unrecorded(c.ctx, c.caller, c.id())
	if err != nil {
		return err
	}
	type meta struct {
		ImportBlocks string  `json:"import-blocks"`
		Recoverable  *string `json:"recoverable-state-version-id"`
	}
	resources := jsonapi.Map(aftermath.Resources, func(u *run.Unrecorded) jsonapi.Resource {
		return jsonapi.New("unrecorded-resources", id.Derive("ures", c.id(), u.Address, string(u.Action)), struct {
			Address     string            `json:"address"`
			Action      agentproto.Action `json:"action"`
			Status      string            `json:"status"`
			ResourceID  *string           `json:"resource-id"`
			ImportBlock *string           `json:"import-block"`
		}{u.Address, u.Action, u.Outcome(), orNull(u.ID), orNull(u.ImportBlock())}, nil)
	})
	return jsonapi.Write(c.w, http.StatusOK, struct {
		Data []jsonapi.Resource `json:"data"`
		Meta meta               `json:"meta"`
	}{resources, meta{aftermath.ImportBlocks(), orNull(aftermath.RecoverableStateID)}})
}
