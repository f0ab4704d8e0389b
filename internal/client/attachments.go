package client

import (
	"context"
	"net/http"
	"net/url"
)

// SSHKeys returns an organization's keys.
func (c *Client) SSHKeys(ctx context.Context, organization string) ([]Named, error) {
	return list[Named](ctx, c, inOrganization(organization, "ssh-keys"), nil, 0)
}

// AssignSSHKey gives a workspace a key or, with no identifier, none.
func (c *Client) AssignSSHKey(ctx context.Context, workspaceID, keyID string) error {
	_, err := c.send(ctx, http.MethodPatch, "workspaces/"+workspaceID+"/relationships/ssh-key", body(Identity{keyID}, nil))
	return err
}

// Trigger starts a run in a workspace after each apply in its source.
type Trigger struct {
	Identity
	Source string `json:"sourceable-name"`
}

// Triggers returns those that start runs in a workspace.
func (c *Client) Triggers(ctx context.Context, workspaceID string) ([]Trigger, error) {
	return list[Trigger](ctx, c, "workspaces/"+workspaceID+"/run-triggers", url.Values{"filter[run-trigger][type]": {"inbound"}}, 0)
}

// AddTrigger makes a source's applies start runs in a workspace.
func (c *Client) AddTrigger(ctx context.Context, workspaceID, sourceID string) error {
	_, err := c.send(ctx, http.MethodPost, "workspaces/"+workspaceID+"/run-triggers", body(struct{}{}, relationships{"sourceable": relate(sourceID)}))
	return err
}

// RemoveTrigger removes a trigger.
func (c *Client) RemoveTrigger(ctx context.Context, id string) error {
	return c.remove(ctx, "run-triggers/"+id)
}

// Notification says whom a workspace tells of its runs.
type Notification struct {
	Identity    `json:"-"`
	Name        string   `json:"name"`
	Destination string   `json:"destination-type"`
	Enabled     bool     `json:"enabled"`
	URL         string   `json:"url"`
	Token       string   `json:"token"`
	Triggers    []string `json:"triggers"`
	Addresses   []string `json:"email-addresses"`
	UserIDs     []string `json:"-"`
}

// Notifications returns a workspace's, without their tokens and users.
func (c *Client) Notifications(ctx context.Context, workspaceID string) ([]Notification, error) {
	return list[Notification](ctx, c, "workspaces/"+workspaceID+"/notification-configurations", nil, 0)
}

// SaveNotification changes the notification with n's identifier, or with none creates one.
func (c *Client) SaveNotification(ctx context.Context, workspaceID string, n Notification) error {
	var d document[struct {
		Attributes    Notification                   `json:"attributes"`
		Relationships map[string]document[[]related] `json:"relationships"`
	}]
	users := make([]related, len(n.UserIDs))
	for i, id := range n.UserIDs {
		users[i].ID = id
	}
	// Null would leave a list as it is.
	n.Triggers, n.Addresses = append([]string{}, n.Triggers...), append([]string{}, n.Addresses...)
	d.Data.Attributes, d.Data.Relationships = n, map[string]document[[]related]{"users": {users}}
	method, path := http.MethodPatch, "notification-configurations/"+n.ID
	if n.ID == "" {
		method, path = http.MethodPost, "workspaces/"+workspaceID+"/notification-configurations"
	}
	_, err := c.send(ctx, method, path, encode(d))
	return err
}

// RemoveNotification removes a notification.
func (c *Client) RemoveNotification(ctx context.Context, id string) error {
	return c.remove(ctx, "notification-configurations/"+id)
}
