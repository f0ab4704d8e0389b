package client

import (
	"context"
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Pool is a pool of agents.
type Pool struct {
	Named
	OrganizationScoped bool      `json:"organization-scoped"`
	Agents             int       `json:"agent-count"`
	CreatedAt          time.Time `json:"created-at"`
}

// Pools returns an organization's pools.
func (c *Client) Pools(ctx context.Context, organization string) ([]Pool, error) {
	return list[Pool](ctx, c, inOrganization(organization, "agent-pools"), nil, 0)
}

// Pool returns a pool by its name.
func (c *Client) Pool(ctx context.Context, slug Slug) (Named, error) {
	return c.named(ctx, slug, "agent-pools", "pool")
}

// CreatePool adds a pool that all of the organization's workspaces may use.
func (c *Client) CreatePool(ctx context.Context, slug Slug) (Pool, error) {
	return one[Pool](c.send(ctx, http.MethodPost, inOrganization(slug.Organization, "agent-pools"), body(struct {
		Name string `json:"name"`
	}{slug.Name}, nil)))
}

// DeletePool removes a pool, with its tokens.
func (c *Client) DeletePool(ctx context.Context, id string) error {
	return c.remove(ctx, "agent-pools/"+id)
}

// Token is a token that was made just now.
type Token struct {
	Identity
	Description string `json:"description"`
	Secret      string `json:"token"`
}

// CreatePoolToken makes a token with which agents join a pool.
func (c *Client) CreatePoolToken(ctx context.Context, poolID, description string) (Token, error) {
	return one[Token](c.send(ctx, http.MethodPost, "agent-pools/"+poolID+"/authentication-tokens", body(struct {
		Description string `json:"description"`
	}{description}, nil)))
}

// Agent is an agent, as it last reported.
type Agent struct {
	Named
	Status     string             `json:"status"`
	Address    string             `json:"ip-address"`
	LastSeenAt time.Time          `json:"last-ping-at"`
	Version    string             `json:"version"`
	Platform   string             `json:"platform"`
	Engines    []agentproto.Build `json:"engines"`
	Sandbox    string             `json:"sandbox"`
	Slots      int                `json:"slots"`
	Jobs       []struct {
		RunID string           `json:"run-id"`
		Phase agentproto.Phase `json:"phase"`
	} `json:"current-jobs"`
}

// Agents returns a pool's agents.
func (c *Client) Agents(ctx context.Context, poolID string) ([]Agent, error) {
	return list[Agent](ctx, c, "agent-pools/"+poolID+"/agents", nil, 0)
}
