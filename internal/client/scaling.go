package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

// ManagedPool is a pool, with the program that looks after it, if any.
type ManagedPool struct {
	Named
	ManagedBy string `json:"managed-by"`
}

type poolManagement struct {
	Name      string `json:"name,omitempty"`
	ManagedBy string `json:"managed-by"`
}

// ManagedPool returns a pool by its identifier.
func (c *Client) ManagedPool(ctx context.Context, id string) (ManagedPool, error) {
	return get[ManagedPool](ctx, c, "agent-pools/"+url.PathEscape(id))
}

// FindManagedPool returns a pool by its name, or nil if the organization has none such.
func (c *Client) FindManagedPool(ctx context.Context, slug Slug) (*ManagedPool, error) {
	pools, err := list[ManagedPool](ctx, c, inOrganization(slug.Organization, "agent-pools"), url.Values{"q": {slug.Name}}, 0)
	for _, pool := range pools {
		if strings.EqualFold(pool.Name, slug.Name) {
			return &pool, nil
		}
	}
	return nil, err
}

// CreateManagedPool is CreatePool for a program that must know the pool again.
func (c *Client) CreateManagedPool(ctx context.Context, slug Slug, manager string) (ManagedPool, error) {
	return one[ManagedPool](c.send(ctx, http.MethodPost, inOrganization(slug.Organization, "agent-pools"), body(poolManagement{slug.Name, manager}, nil)))
}

// ManagePool names the program that looks after a pool.
func (c *Client) ManagePool(ctx context.Context, id, manager string) (ManagedPool, error) {
	return one[ManagedPool](c.send(ctx, http.MethodPatch, "agent-pools/"+id, body(poolManagement{ManagedBy: manager}, nil)))
}

// PoolTokens returns a pool's tokens, without their secrets.
func (c *Client) PoolTokens(ctx context.Context, poolID string) ([]Token, error) {
	return list[Token](ctx, c, "agent-pools/"+poolID+"/authentication-tokens", nil, 0)
}

// RevokePoolToken stops the agents that have a token from claiming jobs.
func (c *Client) RevokePoolToken(ctx context.Context, id string) error {
	return c.remove(ctx, "authentication-tokens/"+id)
}

// Demand is a pool's queue, and the names of its agents.
type Demand struct {
	Identity
	Queued   int      `json:"queued-jobs"`
	Busy     []string `json:"busy-agents"`
	Idle     []string `json:"idle-agents"`
	Retired  []string `json:"retired-agents"`
	Exited   []string `json:"exited-agents"`
	Revision string   `json:"revision"`
}

// Demand waits a while for a pool's demand to differ from a revision, which may be empty.
func (c *Client) Demand(ctx context.Context, poolID, revision string) (Demand, error) {
	return get[Demand](ctx, c, "agent-pools/"+poolID+"/demand?wait-while="+url.QueryEscape(revision))
}

// RetireAgent sees to it that an agent gets no job again. It reports false, and
// does nothing, if the agent has one.
func (c *Client) RetireAgent(ctx context.Context, poolID, name string) (bool, error) {
	_, err := c.send(ctx, http.MethodPost, "agent-pools/"+poolID+"/actions/retire-agent", body(struct {
		Name string `json:"name"`
	}{name}, nil))
	if Refused(err, http.StatusConflict) {
		return false, nil
	}
	return err == nil, err
}
