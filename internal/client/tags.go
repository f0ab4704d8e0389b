package client

import (
	"context"
	"net/http"
	"strings"
)

// Tag is a label of a workspace, with or without a value.
type Tag struct {
	Identity `json:"-"`
	Key      string `json:"key"`
	Value    string `json:"value"`
}

func (t Tag) String() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") }

// Tags returns all of a workspace's tags.
func (c *Client) Tags(ctx context.Context, workspaceID string) ([]Tag, error) {
	return list[Tag](ctx, c, "workspaces/"+workspaceID+"/tag-bindings", nil, 0)
}

// AddTags puts tags on a workspace, each given as KEY or KEY=VALUE.
func (c *Client) AddTags(ctx context.Context, workspaceID string, tags []string) error {
	return c.changeTags(ctx, http.MethodPatch, "workspaces/"+workspaceID+"/tag-bindings", tags)
}

// RemoveTags takes tags off a workspace, by their keys.
func (c *Client) RemoveTags(ctx context.Context, workspaceID string, tags []string) error {
	return c.changeTags(ctx, http.MethodDelete, "workspaces/"+workspaceID+"/relationships/tags", tags)
}

func (c *Client) changeTags(ctx context.Context, method, path string, tags []string) error {
	if len(tags) == 0 {
		return nil
	}
	var d document[[]resource[Tag]]
	for _, tag := range tags {
		key, value, _ := strings.Cut(tag, "=")
		d.Data = append(d.Data, resource[Tag]{Attributes: Tag{Key: key, Value: value}})
	}
	_, err := c.send(ctx, method, path, encode(d))
	return err
}
