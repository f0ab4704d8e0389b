package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
)

// RolloutOrder says what a new rollout does, and where.
type RolloutOrder struct {
	Kind        string   `json:"kind"`
	Repository  string   `json:"repository"`
	Request     int      `json:"merge-request,omitzero"`
	AllowCommit string   `json:"allow-commit,omitzero"`
	Workspaces  []string `json:"workspace-names,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	AutoApply   bool     `json:"auto-apply"`
}

// Rollout is the runs of one commit.
type Rollout struct {
	Identity
	Organization string     `json:"organization"`
	Kind         string     `json:"kind"`
	Status       string     `json:"status"`
	Revision     string     `json:"revision"`
	Repository   string     `json:"repository"`
	Commit       string     `json:"commit-sha,omitempty"`
	Message      string     `json:"commit-message,omitempty"`
	Author       string     `json:"commit-author,omitempty"`
	Branch       string     `json:"branch,omitempty"`
	Tag          string     `json:"tag,omitempty"`
	Request      int        `json:"merge-request,omitzero"`
	RequestTitle string     `json:"merge-request-title,omitempty"`
	RequestURL   string     `json:"merge-request-url,omitempty"`
	BeforeMerge  bool       `json:"before-merge"`
	AutoApply    bool       `json:"auto-apply"`
	Resumable    bool       `json:"is-resumable"`
	CreatedBy    string     `json:"created-by-name,omitempty"`
	CreatedAt    time.Time  `json:"created-at"`
	FinishedAt   *time.Time `json:"finished-at,omitempty"`
	URL          string     `json:"html-url"`
	Steps        []Step     `json:"steps"`
	Hidden       int        `json:"hidden-steps"`
}

func (r *Rollout) link(id string, related relationships) {
	r.ID, r.Organization = id, related.id("organization")
}

// Step is one workspace's part in a rollout.
type Step struct {
	WorkspaceID  string              `json:"workspace-id"`
	Workspace    string              `json:"workspace-name"`
	Sources      []string            `json:"source-workspace-ids"`
	Triggered    bool                `json:"triggered"`
	State        string              `json:"state"`
	Reason       string              `json:"reason,omitempty"`
	RunID        string              `json:"run-id,omitempty"`
	RunStatus    string              `json:"run-status,omitempty"`
	Comparison   string              `json:"comparison,omitempty"`
	Planned      *agentproto.Changes `json:"planned-changes,omitempty"`
	Applied      *agentproto.Changes `json:"applied-changes,omitempty"`
	SupersededBy string              `json:"superseded-by-rollout-id,omitempty"`
}

// StartRollout has the server fetch a repository, and begin a rollout of it.
func (c *Client) StartRollout(ctx context.Context, organization string, order RolloutOrder) (Rollout, error) {
	return one[Rollout](c.send(ctx, http.MethodPost, inOrganization(organization, "rollouts"), body(order, nil)))
}

// Rollout returns a rollout. If its revision is while, the server waits a little for it to change.
func (c *Client) Rollout(ctx context.Context, rolloutID, while string) (Rollout, error) {
	return get[Rollout](ctx, c, "rollouts/"+url.PathEscape(rolloutID)+"?wait-while="+url.QueryEscape(while))
}

// ResumeRollout runs again the steps that failed or were discarded.
func (c *Client) ResumeRollout(ctx context.Context, rolloutID string) (Rollout, error) {
	return one[Rollout](c.send(ctx, http.MethodPost, "rollouts/"+url.PathEscape(rolloutID)+"/actions/resume", nil))
}

// RolloutFilter narrows a list of rollouts. What is empty narrows nothing.
type RolloutFilter struct {
	Repository, WorkspaceID, Commit, Kind, Status string
	Limit                                         int
}

// Rollouts returns an organization's rollouts, newest first.
func (c *Client) Rollouts(ctx context.Context, organization string, f RolloutFilter) ([]Rollout, error) {
	return list[Rollout](ctx, c, inOrganization(organization, "rollouts"), url.Values{
		"filter[repository]": {f.Repository}, "filter[workspace][id]": {f.WorkspaceID}, "filter[commit]": {f.Commit},
		"filter[kind]": {f.Kind}, "filter[status]": {f.Status},
	}, f.Limit)
}

// Departure is something that a plan does otherwise than the one that was reviewed.
type Departure struct {
	Identity
	Summary string `json:"summary"`
}

// Departures returns those of a run's plan.
func (c *Client) Departures(ctx context.Context, runID string) ([]Departure, error) {
	return list[Departure](ctx, c, "runs/"+runID+"/departures", nil, 0)
}
