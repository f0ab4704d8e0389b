package tfeapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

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

func tagBindingRenderer(kind string) func(*workspace.Tag) jsonapi.Resource {
	return func(tag *workspace.Tag) jsonapi.Resource {
		return jsonapi.New(kind, id.Derive("tb", tag.ID, tag.Value), struct {
			Key   string `json:"key"`
			Value string `json:"value"`
		}{tag.Key, tag.Value}, nil)
	}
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
		return answerAll(c, tagBindingRenderer(kind))(w.Tags, nil)
	}
}

func (a *API) addTagBindings(c *call) error {
	related, err := jsonapi.ReadList(c.body())
	if err != nil {
		return err
	}
	return answerAll(c, tagBindingRenderer("tag-bindings"))(a.Workspaces.ChangeTags(c.ctx, c.caller, c.id(), workspace.Add, readTags(related)))
}
