package tfeapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (c *call) workspaceSettings() (workspace.Settings, error) {
	type attributes struct {
		workspace.Settings
		TagNames *[]string        `json:"tag-names"`
		VCSRepo  *jsonapi.Members `json:"vcs-repo" null:"clears"`
	}
	request, relations, err := jsonapi.Read[attributes](c.body(), "project", "agent-pool", "tags", "tag-bindings")
	if err != nil {
		return workspace.Settings{}, err
	}
	settings := request.Settings
	settings.Client, settings.Source, settings.ProjectID = c.cli(), c.source(), orNull(relations.ID("project"))
	// HCP Terraform stores versions before 1.0, and what was written for it counts on that.
	settings.AnyVersion = settings.Engine == nil && c.cli() == "" && !strings.HasPrefix(c.r.UserAgent(), "Headland/")
	settings.PoolID = cmp.Or(orNull(relations.ID("agent-pool")), settings.PoolID)
	if relations.IDs("tags") != nil || relations.IDs("tag-bindings") != nil || request.TagNames != nil {
		tags := readTags(slices.Concat(relations["tags"], relations["tag-bindings"]))
		if request.TagNames != nil {
			for _, name := range *request.TagNames {
				tags = append(tags, workspace.Tag{Key: name})
			}
		}
		settings.Tags = &tags
	}
	settings.Repository, err = readRepository(request.VCSRepo)
	return settings, err
}

func (c *call) workspaceFilter() workspace.Filter {
	filter := workspace.Filter{
		Name: c.query.Get("search[wildcard-name]"), ProjectID: c.query.Get("filter[project][id]"), Without: c.list("search[exclude-tags]"),
		RunStatuses: c.list("filter[current-run][status]"), Tags: c.tagFilter(),
		// Scripts that read only the first page count on HCP Terraform's order.
		Sort: cmp.Or(c.sort(), db.Sort{Key: workspace.ChangedAt, Descending: true}),
	}
	if name := c.query.Get("search[name]"); name != "" {
		filter.Name = "*" + name + "*"
	}
	for _, key := range c.list("search[tags]") {
		filter.Tags = append(filter.Tags, workspace.Tag{Key: key})
	}
	return filter
}

func (a *API) listWorkspaces(c *call) error {
	return answerPage(c, c.renderWorkspace, func(page db.Page) (db.List[workspace.Workspace], error) {
		return c.aroundWorkspaces().page(a.Workspaces.List(c.ctx, c.caller, c.organization(), c.workspaceFilter(), page))
	})
}

func (a *API) createWorkspace(c *call) error {
	settings, err := c.workspaceSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.renderWorkspace)(a.Workspaces.Create(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getWorkspace(c *call) error {
	w, err := c.aroundWorkspaces().one(a.Workspaces.Get(c.ctx, c.caller, c.id()))
	if err != nil {
		return err
	}
	resource := c.renderWorkspace(w)
	if c.includes("outputs") {
		outputs, err := a.States.CurrentOutputs(c.ctx, c.caller, w.ID)
		if err != nil {
			return err
		}
		c.include(resource.Include("outputs", jsonapi.Map(outputs, renderWorkspaceOutput))...)
	}
	return jsonapi.WriteOne(c.w, http.StatusOK, resource, c.included...)
}

func (a *API) updateWorkspace(c *call) error {
	settings, err := c.workspaceSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderWorkspace)(a.Workspaces.Update(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteWorkspace(c *call) error {
	return c.done(http.StatusNoContent, a.Workspaces.Delete(c.ctx, c.caller, c.id()))
}

func (a *API) safeDeleteWorkspace(c *call) error {
	return c.done(http.StatusNoContent, a.Workspaces.SafeDelete(c.ctx, c.caller, c.id()))
}

func (a *API) lockWorkspace(c *call) error {
	remark, err := c.remark()
	if err != nil {
		return err
	}
	if err := a.Runs.Lock(c.ctx, c.caller, c.id(), remark); err != nil {
		return err
	}
	return a.getWorkspace(c)
}

func (a *API) unlockWorkspace(unlock func(context.Context, *access.Caller, string) error) handler {
	return func(c *call) error {
		if err := unlock(c.ctx, c.caller, c.id()); err != nil {
			return err
		}
		return a.getWorkspace(c)
	}
}

func (a *API) listConsumers(c *call) error {
	return answerPage(c, c.renderWorkspace, func(page db.Page) (db.List[workspace.Workspace], error) {
		return a.Workspaces.Consumers(c.ctx, c.caller, c.id(), page)
	})
}

func (a *API) changeConsumers(change workspace.SetChange) handler {
	return func(c *call) error {
		consumers, err := jsonapi.ReadList(c.body())
		if err != nil {
			return err
		}
		return c.done(http.StatusNoContent, a.Workspaces.ChangeConsumers(c.ctx, c.caller, c.id(), change, jsonapi.IDs(consumers)))
	}
}
