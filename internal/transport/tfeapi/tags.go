package tfeapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// readTags takes plain tags and tag bindings alike.
func readTags(related []jsonapi.Related) []workspace.Tag {
	tags := make([]workspace.Tag, len(related))
	for i, r := range related {
		tags[i] = workspace.Tag{ID: r.ID, Key: cmp.Or(r.Attributes.Key, r.Attributes.Name), Value: r.Attributes.Value}
	}
	return tags
}

func plainTags(tags []workspace.Tag) []workspace.Tag {
	return slices.DeleteFunc(slices.Clone(tags), func(tag workspace.Tag) bool { return tag.Value != "" })
}

func renderTag(tag *workspace.Tag) jsonapi.Resource {
	return jsonapi.New("tags", tag.ID, struct {
		Name string `json:"name"`
	}{tag.Key}, nil)
}

// tagFilter reads the tags that the members of a list must have.
func (c *call) tagFilter() (tags []workspace.Tag) {
	for i := range 100 {
		prefix := fmt.Sprintf("filter[tagged][%d]", i)
		if !c.query.Has(prefix + "[key]") {
			break
		}
		tags = append(tags, workspace.Tag{Key: c.query.Get(prefix + "[key]"), Value: c.query.Get(prefix + "[value]")})
	}
	return tags
}

// The types of tag binding. Effective ones include those that are inherited.
const (
	ownBindings       = "tag-bindings"
	effectiveBindings = "effective-tag-bindings"
)

func renderBindings(kind, ownerID string, tags []workspace.Tag) []jsonapi.Resource {
	return jsonapi.Map(tags, func(tag *workspace.Tag) jsonapi.Resource {
		return jsonapi.New(kind, id.Derive("tb", ownerID, tag.ID, tag.Value), struct {
			Key   string `json:"key"`
			Value string `json:"value"`
		}{tag.Key, tag.Value}, nil)
	})
}

func renderWorkspaceBindings(kind string, w *workspace.Workspace) []jsonapi.Resource {
	bindings := renderBindings(kind, w.ID, w.Tags)
	if kind == effectiveBindings {
		for _, binding := range renderBindings(kind, w.ID, w.InheritedTags) {
			binding.Links = map[string]string{"inherited-from": basePath + "projects/" + w.ProjectID}
			bindings = append(bindings, binding)
		}
	}
	return bindings
}

func (a *API) listTags(c *call) error {
	w, err := a.Workspaces.Get(c.ctx, c.caller, c.id())
	if err != nil {
		return err
	}
	tags := slices.DeleteFunc(plainTags(w.Tags), func(tag workspace.Tag) bool { return !strings.Contains(tag.Key, c.query.Get("name")) })
	return answerAll(c, renderTag)(tags, nil)
}

func (a *API) changeTags(change workspace.SetChange) handler {
	return func(c *call) error {
		related, err := jsonapi.ReadList(c.body())
		if err != nil {
			return err
		}
		_, err = a.Workspaces.ChangeTags(c.ctx, c.caller, c.id(), change, readTags(related))
		return c.done(http.StatusNoContent, err)
	}
}

func (a *API) listTagBindings(kind string) handler {
	return func(c *call) error {
		w, err := a.Workspaces.Get(c.ctx, c.caller, c.id())
		if err != nil {
			return err
		}
		return jsonapi.WriteAll(c.w, c.query, renderWorkspaceBindings(kind, w))
	}
}

func (a *API) listProjectTagBindings(kind string) handler {
	return func(c *call) error {
		p, err := a.Organizations.Project(c.ctx, c.caller, c.id())
		if err != nil {
			return err
		}
		return jsonapi.WriteAll(c.w, c.query, renderBindings(kind, p.ID, p.Tags))
	}
}

// tagEditor changes the tags of a workspace or a project.
type tagEditor func(ctx context.Context, caller *access.Caller, ownerID string, change workspace.SetChange, tags []workspace.Tag) ([]workspace.Tag, error)

func changeTagBindings(edit tagEditor, change workspace.SetChange) handler {
	return func(c *call) error {
		related, err := jsonapi.ReadList(c.body())
		if err != nil {
			return err
		}
		tags, err := edit(c.ctx, c.caller, c.id(), change, readTags(related))
		if err != nil {
			return err
		}
		// Clients expect what they sent to come first, in their own order.
		place := func(tag workspace.Tag) int {
			if i := slices.IndexFunc(related, func(r jsonapi.Related) bool { return r.Attributes.Key == tag.Key }); i >= 0 {
				return i
			}
			return len(related)
		}
		slices.SortStableFunc(tags, func(a, b workspace.Tag) int { return cmp.Compare(place(a), place(b)) })
		return jsonapi.WriteAll(c.w, c.query, renderBindings(ownBindings, c.id(), tags))
	}
}
