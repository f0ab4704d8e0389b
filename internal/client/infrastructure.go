package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/credential"
)

// InfraConnection is a named credential of private infrastructure, without its secrets.
type InfraConnection struct {
	Named
	Kind   credential.Kind `json:"kind"`
	Target string          `json:"target"`
	PoolID string          `json:"agent-pool-id"`
	// ClientCertificate is that of an LXD client, in PEM.
	ClientCertificate string `json:"client-certificate"`
	ExpiryWarning     string `json:"expiry-warning"`
	Certificates      []struct {
		Role     credential.Role `json:"role"`
		Subject  string          `json:"subject"`
		NotAfter time.Time       `json:"not-after"`
	} `json:"certificates"`
	Attachments []Attachment `json:"attachments"`
	Check       Check        `json:"check"`
}

// Attachment gives a connection to a workspace, or to all in a project.
type Attachment struct {
	WorkspaceID string `json:"workspace-id,omitzero"`
	ProjectID   string `json:"project-id,omitzero"`
	Name        string `json:"name,omitzero"`
	Region      string `json:"region,omitzero"`
	ApplyOnly   bool   `json:"apply-only"`
}

// Check is the latest try of a connection.
type Check struct {
	// Status is checking, passed, failed or unanswered.
	Status string `json:"status"`
	// Reason says why it is unanswered.
	Reason     string            `json:"reason"`
	Agent      string            `json:"agent-name"`
	FinishedAt time.Time         `json:"finished-at,omitzero"`
	Steps      []agentproto.Step `json:"steps"`
}

const checking = "checking"

// Passed reports whether the check has ended, and well.
func (c Check) Passed() bool { return c.Status == "passed" }

// ConnectionSettings create or change a connection. What is zero is left alone.
type ConnectionSettings struct {
	Name       string                `json:"name,omitzero"`
	Credential credential.Credential `json:"credential,omitzero"`
	// PoolID is "" for the built-in agent.
	PoolID *string `json:"agent-pool-id,omitzero"`
	// Address moves an LXD connection.
	Address string `json:"address,omitzero"`
}

// Connections returns an organization's connections to infrastructure.
func (c *Client) Connections(ctx context.Context, organization string) ([]InfraConnection, error) {
	return list[InfraConnection](ctx, c, inOrganization(organization, "connections"), nil, 0)
}

// ConnectionsOf returns those that a workspace's runs get, defaults first.
func (c *Client) ConnectionsOf(ctx context.Context, workspaceID string) ([]InfraConnection, error) {
	return list[InfraConnection](ctx, c, "workspaces/"+workspaceID+"/connections", nil, 0)
}

// Connection returns a connection by its name.
func (c *Client) Connection(ctx context.Context, slug Slug) (InfraConnection, error) {
	candidates, err := list[InfraConnection](ctx, c, inOrganization(slug.Organization, "connections"), url.Values{"filter[name]": {slug.Name}}, 0)
	if err != nil {
		return InfraConnection{}, err
	}
	return find(candidates, func(i InfraConnection) bool { return strings.EqualFold(i.Name, slug.Name) },
		fmt.Sprintf("the organization %s has no connection %q", slug.Organization, slug.Name))
}

// CreateConnection adds a connection, and starts its check.
func (c *Client) CreateConnection(ctx context.Context, organization string, s ConnectionSettings) (InfraConnection, error) {
	return one[InfraConnection](c.send(ctx, http.MethodPost, inOrganization(organization, "connections"), body(s, nil)))
}

// UpdateConnection changes a connection. All but a new name starts a check.
func (c *Client) UpdateConnection(ctx context.Context, id string, s ConnectionSettings) (InfraConnection, error) {
	return one[InfraConnection](c.send(ctx, http.MethodPatch, "connections/"+id, body(s, nil)))
}

// DeleteConnection removes a connection, with its attachments.
func (c *Client) DeleteConnection(ctx context.Context, id string) error {
	return c.remove(ctx, "connections/"+id)
}

// StartCheck has an agent try a connection: one of that pool, or with nil of the connection's own.
func (c *Client) StartCheck(ctx context.Context, id string, poolID *string) (InfraConnection, error) {
	return one[InfraConnection](c.send(ctx, http.MethodPost, "connections/"+id+"/actions/check", body(ConnectionSettings{PoolID: poolID}, nil)))
}

// AwaitCheck returns the connection once its check has ended, which the server sees to.
func (c *Client) AwaitCheck(ctx context.Context, connection InfraConnection) (_ InfraConnection, err error) {
	for err == nil && connection.Check.Status == checking {
		connection, err = get[InfraConnection](ctx, c, "connections/"+connection.ID+"?wait-while="+checking)
	}
	return connection, err
}

// Attach adds an attachment, or replaces the one for the same workspace or project.
func (c *Client) Attach(ctx context.Context, id string, a Attachment) (InfraConnection, error) {
	return one[InfraConnection](c.send(ctx, http.MethodPost, "connections/"+id+"/attachments", body(a, nil)))
}

// Detach takes a connection from a workspace or a project.
func (c *Client) Detach(ctx context.Context, id, targetID string) error {
	return c.remove(ctx, "connections/"+id+"/attachments/"+targetID)
}
