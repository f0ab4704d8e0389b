package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// PolicySet is a group of policies, and where it applies.
type PolicySet struct {
	Identity
	Name        string `json:"name"`
	Description string `json:"description"`
	Global      bool   `json:"global"`
	Overridable bool   `json:"overridable"`
	Versioned   bool   `json:"versioned"`
	Repository  struct {
		Identifier string `json:"identifier"`
	} `json:"vcs-repo,omitzero"`
	// Trouble is why its newest version is not in force.
	Trouble    string `json:"trouble,omitzero"`
	Policies   int    `json:"policy-count"`
	Workspaces int    `json:"workspace-count"`
	Projects   int    `json:"project-count"`
}

// PolicySetSettings change a set. A nil field is left alone.
type PolicySetSettings struct {
	Name        string  `json:"name"`
	Description *string `json:"description,omitzero"`
	Global      *bool   `json:"global,omitzero"`
	Overridable *bool   `json:"overridable,omitzero"`
}

// PolicySets returns an organization's sets.
func (c *Client) PolicySets(ctx context.Context, organization string) ([]PolicySet, error) {
	return list[PolicySet](ctx, c, inOrganization(organization, "policy-sets"), nil, 0)
}

// PolicySet returns a set by its name.
func (c *Client) PolicySet(ctx context.Context, slug Slug) (PolicySet, error) {
	sets, err := c.PolicySets(ctx, slug.Organization)
	if err != nil {
		return PolicySet{}, err
	}
	return find(sets, func(s PolicySet) bool { return strings.EqualFold(s.Name, slug.Name) }, fmt.Sprintf("there is no policy set %s", slug))
}

// CreatePolicySet adds a set that has no policies, and applies nowhere.
func (c *Client) CreatePolicySet(ctx context.Context, slug Slug) (PolicySet, error) {
	return one[PolicySet](c.send(ctx, http.MethodPost, inOrganization(slug.Organization, "policy-sets"), body(PolicySetSettings{Name: slug.Name}, nil)))
}

// UpdatePolicySet changes a set, and applies it to some more projects and workspaces.
func (c *Client) UpdatePolicySet(ctx context.Context, setID string, settings PolicySetSettings, projectIDs, workspaceIDs []string) (PolicySet, error) {
	for relation, ids := range map[string][]string{"projects": projectIDs, "workspaces": workspaceIDs} {
		var members document[[]related]
		for _, id := range ids {
			members.Data = append(members.Data, related{id})
		}
		if len(ids) > 0 {
			if _, err := c.send(ctx, http.MethodPost, "policy-sets/"+setID+"/relationships/"+relation, encode(members)); err != nil {
				return PolicySet{}, err
			}
		}
	}
	return one[PolicySet](c.send(ctx, http.MethodPatch, "policy-sets/"+setID, body(settings, nil)))
}

// UploadPolicySet puts an archive in force as a set's new version.
func (c *Client) UploadPolicySet(ctx context.Context, setID string, archive *io.SectionReader) error {
	type pending struct {
		Links struct {
			Upload string `json:"upload"`
		} `json:"links"`
	}
	created, err := parse[document[pending]](c.send(ctx, http.MethodPost, "policy-sets/"+setID+"/versions", nil))
	if err == nil {
		_, err = c.send(ctx, http.MethodPut, created.Data.Links.Upload, archive)
	}
	return err
}

// DeletePolicySet removes a set.
func (c *Client) DeletePolicySet(ctx context.Context, setID string) error {
	return c.remove(ctx, "policy-sets/"+setID)
}

// PolicyInput opens the document that policies get for a run.
func (c *Client) PolicyInput(ctx context.Context, runID string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, "runs/"+url.PathEscape(runID)+"/policy-input", nil)
}
