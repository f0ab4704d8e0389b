package client

import (
	"context"
	"slices"
)

// GitConnection is an organization's account at a Git server.
type GitConnection struct {
	Named
	TokenID string `json:"oauth-token-id"`
}

// oauthToken is how the API names a GitConnection to a workspace.
type oauthToken struct {
	Identity
	clientID string
}

func (t *oauthToken) link(id string, r relationships) { t.ID, t.clientID = id, r.id("oauth-client") }

// GitConnections returns an organization's connections.
func (c *Client) GitConnections(ctx context.Context, organization string) ([]GitConnection, error) {
	all, err := list[GitConnection](ctx, c, inOrganization(organization, "oauth-clients"), nil, 0)
	if err != nil {
		return nil, err
	}
	tokens, err := list[oauthToken](ctx, c, inOrganization(organization, "oauth-tokens"), nil, 0)
	for _, token := range tokens {
		if i := slices.IndexFunc(all, func(g GitConnection) bool { return g.ID == token.clientID }); i >= 0 {
			all[i].TokenID = token.ID
		}
	}
	return all, err
}

// Following is what a workspace has to do with a repository.
type Following struct {
	Repository *struct {
		Identifier string `json:"identifier"`
		TokenID    string `json:"oauth-token-id"`
		Branch     string `json:"branch"`
		TagPattern string `json:"tags-regex"`
		Submodules bool   `json:"ingress-submodules"`
	} `json:"vcs-repo"`
	FileTriggers     bool     `json:"file-triggers-enabled"`
	TriggerPatterns  []string `json:"trigger-patterns"`
	TriggerPrefixes  []string `json:"trigger-prefixes"`
	PlansRequests    bool     `json:"speculative-enabled"`
	ApplyAsReviewed  bool     `json:"auto-apply-as-reviewed"`
	ApplyBeforeMerge bool     `json:"apply-before-merge"`
	Trouble          string   `json:"vcs-trouble"`
	HeldBy           string   `json:"held-by-merge-request"`
}

// FollowingSettings change it. What is nil is left alone.
type FollowingSettings struct {
	Repository       *RepositorySettings `json:"vcs-repo,omitzero"`
	RunAtOnce        *bool               `json:"queue-all-runs,omitzero"`
	FileTriggers     *bool               `json:"file-triggers-enabled,omitzero"`
	TriggerPatterns  *[]string           `json:"trigger-patterns,omitzero"`
	PlansRequests    *bool               `json:"speculative-enabled,omitzero"`
	ApplyAsReviewed  *bool               `json:"auto-apply-as-reviewed,omitzero"`
	ApplyBeforeMerge *bool               `json:"apply-before-merge,omitzero"`
}

// RepositorySettings name what a workspace follows. The zero value disconnects it.
type RepositorySettings struct {
	Identifier string  `json:"identifier,omitzero"`
	TokenID    string  `json:"oauth-token-id,omitzero"`
	Branch     *string `json:"branch,omitzero"`
	TagPattern *string `json:"tags-regex,omitzero"`
	Submodules *bool   `json:"ingress-submodules,omitzero"`
}
