package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Workspace is what commands need to know of a workspace.
type Workspace struct {
	Engine           agentproto.Engine `json:"engine"`
	WorkingDirectory string            `json:"working-directory"`
}

// Workspace returns a workspace, and whether it has a state.
func (c *Client) Workspace(ctx context.Context, organization, name string) (w Resource[Workspace], hasState bool, err error) {
	w, err = get[Workspace](ctx, c, "organizations/"+url.PathEscape(organization)+"/workspaces/"+url.PathEscape(name))
	return w, w.Relationships["current-state-version"].Data.ID != "", err
}

// RunOptions describe a new run.
type RunOptions struct {
	Message   string `json:"message"`
	Destroy   bool   `json:"is-destroy"`
	PlanOnly  bool   `json:"plan-only"`
	AutoApply bool   `json:"auto-apply"`
}

// Run is a run.
type Run struct {
	Status     string `json:"status"`
	Reason     string `json:"status-reason"`
	HasChanges bool   `json:"has-changes"`
	Actions    struct {
		Confirmable bool `json:"is-confirmable"`
	} `json:"actions"`
}

// StartRun uploads a configuration archive and makes a run of it. It returns the
// run's identifier.
func (c *Client) StartRun(ctx context.Context, workspaceID string, archive io.Reader, options RunOptions) (string, error) {
	type version struct {
		Speculative   bool   `json:"speculative"`
		AutoQueueRuns bool   `json:"auto-queue-runs"`
		UploadURL     string `json:"upload-url,omitempty"`
	}
	created, err := create[version](ctx, c, "workspaces/"+workspaceID+"/configuration-versions", Resource[version]{Attributes: version{Speculative: options.PlanOnly}})
	if err != nil {
		return "", err
	}
	if _, err := c.send(ctx, http.MethodPut, created.Attributes.UploadURL, archive); err != nil {
		return "", err
	}
	run, err := create[Run](ctx, c, "runs", Resource[RunOptions]{Attributes: options, Relationships: map[string]relationship{
		"workspace": relate(workspaceID), "configuration-version": relate(created.ID),
	}})
	return run.ID, err
}

// Run returns a run. If its status is while, the server waits a little for it to change.
func (c *Client) Run(ctx context.Context, runID, while string) (Run, error) {
	run, err := get[Run](ctx, c, "runs/"+runID+"?wait-while="+while)
	return run.Attributes, err
}

// Act does an action, such as "apply" or "cancel", to a run.
func (c *Client) Act(ctx context.Context, runID, action string) error {
	_, err := c.insist(ctx, http.MethodPost, "runs/"+runID+"/actions/"+action)
	return err
}

// Phase is a plan or an apply.
type Phase struct {
	LogURL       string `json:"log-read-url"`
	Additions    int    `json:"resource-additions"`
	Changes      int    `json:"resource-changes"`
	Destructions int    `json:"resource-destructions"`
	Imports      int    `json:"resource-imports"`
}

// Phase returns a run's plan or apply.
func (c *Client) Phase(ctx context.Context, runID string, phase agentproto.Phase) (Phase, error) {
	p, err := get[Phase](ctx, c, "runs/"+runID+"/"+string(phase))
	return p.Attributes, err
}

// FollowLog copies the log of a phase to w until it ends. The server holds each
// read until there is more, so nothing here sleeps.
func (c *Client) FollowLog(ctx context.Context, runID string, phase agentproto.Phase, w io.Writer) error {
	p, err := c.Phase(ctx, runID, phase)
	if err != nil {
		return err
	}
	for offset, ended := 0, false; !ended; {
		chunk, err := c.insist(ctx, http.MethodGet, fmt.Sprintf("%s?offset=%d&limit=%d", p.LogURL, offset, 1<<20))
		if err != nil {
			return err
		}
		offset += len(chunk)
		chunk, ended = bytes.CutSuffix(bytes.TrimPrefix(chunk, []byte{0x02}), []byte{0x03})
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}
