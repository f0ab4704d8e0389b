package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
)

// RunOptions say what a run does.
type RunOptions struct {
	Message     string   `json:"message"`
	Destroy     bool     `json:"is-destroy"`
	PlanOnly    bool     `json:"plan-only"`
	RefreshOnly bool     `json:"refresh-only"`
	AutoApply   bool     `json:"auto-apply"`
	Targets     []string `json:"target-addrs,omitempty"`
	Replace     []string `json:"replace-addrs,omitempty"`
}

// Override is a variable of one run.
type Override struct {
	Key string `json:"key"`
	// Value is an HCL constant.
	Value string `json:"value"`
}

// Run is a run.
type Run struct {
	Identity
	// Workspace is ORG/NAME. The server leaves it for the caller to fill in.
	Workspace string `json:"workspace"`
	Status    string `json:"status"`
	Reason    string `json:"status-reason,omitempty"`
	RunOptions
	Engine        agentproto.Engine `json:"engine"`
	EngineVersion string            `json:"terraform-version"`
	HasChanges    bool              `json:"has-changes"`
	CreatedAt     time.Time         `json:"created-at"`
	Actions       struct {
		Confirmable     bool `json:"is-confirmable"`
		Discardable     bool `json:"is-discardable"`
		Cancelable      bool `json:"is-cancelable"`
		ForceCancelable bool `json:"is-force-cancelable"`
		Acknowledgeable bool `json:"is-acknowledgeable"`
		Approvable      bool `json:"is-approvable"`
		Overridable     bool `json:"is-overridable"`
	} `json:"actions"`
	WorkspaceID     string `json:"workspace-id"`
	CreatedByID     string `json:"created-by-id"`
	ConfigurationID string `json:"configuration-version-id"`
}

func (r *Run) link(id string, related relationships) {
	r.ID, r.WorkspaceID, r.CreatedByID = id, related.id("workspace"), related.id("created-by")
	r.ConfigurationID = related.id("configuration-version")
}

// StartRun uploads a configuration archive and makes a run of it.
func (c *Client) StartRun(ctx context.Context, workspaceID string, archive *io.SectionReader, options RunOptions, variables []Override) (Run, error) {
	// Provisional, so that a configuration whose plan is declined never becomes the workspace's.
	versionID, err := c.uploadConfiguration(ctx, workspaceID, configurationVersion{Speculative: options.PlanOnly, Provisional: !options.PlanOnly}, archive)
	if err != nil {
		return Run{}, err
	}
	return one[Run](c.send(ctx, http.MethodPost, "runs", body(struct {
		RunOptions
		Variables []Override `json:"variables,omitempty"`
	}{options, variables}, relationships{"workspace": relate(workspaceID), "configuration-version": relate(versionID)})))
}

type configurationVersion struct {
	Identity      `json:"-"`
	Speculative   bool   `json:"speculative"`
	Provisional   bool   `json:"provisional"`
	AutoQueueRuns bool   `json:"auto-queue-runs"`
	UploadURL     string `json:"upload-url,omitempty"`
}

func (c *Client) uploadConfiguration(ctx context.Context, workspaceID string, wanted configurationVersion, archive *io.SectionReader) (string, error) {
	created, err := one[configurationVersion](c.send(ctx, http.MethodPost, "workspaces/"+workspaceID+"/configuration-versions", body(wanted, nil)))
	if err == nil {
		_, err = c.send(ctx, http.MethodPut, c.nearby(created.UploadURL), archive)
	}
	return created.ID, err
}

// Run returns a run. If its status is while, the server waits a little for it to change.
func (c *Client) Run(ctx context.Context, runID, while string) (Run, error) {
	return get[Run](ctx, c, "runs/"+url.PathEscape(runID)+"?wait-while="+while)
}

// RunFilter narrows a list of runs. What is empty narrows nothing.
type RunFilter struct {
	Statuses   []string
	Unfinished bool
	Limit      int
}

// WorkspaceRuns returns a workspace's runs, newest first.
func (c *Client) WorkspaceRuns(ctx context.Context, workspaceID string, f RunFilter) ([]Run, error) {
	return c.runs(ctx, "workspaces/"+workspaceID+"/runs", f)
}

// OrganizationRuns returns the runs of all of an organization's workspaces, newest first.
func (c *Client) OrganizationRuns(ctx context.Context, organization string, f RunFilter) ([]Run, error) {
	return c.runs(ctx, inOrganization(organization, "runs"), f)
}

func (c *Client) runs(ctx context.Context, path string, f RunFilter) ([]Run, error) {
	query := url.Values{"filter[status]": {strings.Join(f.Statuses, ",")}}
	if f.Unfinished {
		query.Set("filter[status_group]", "non_final")
	}
	return list[Run](ctx, c, path, query, f.Limit)
}

// Act does an action, such as "apply" or "cancel", to a run.
func (c *Client) Act(ctx context.Context, runID, action, comment string) error {
	_, err := c.insist(ctx, http.MethodPost, "runs/"+runID+"/actions/"+action, encode(remark{Comment: comment}))
	return err
}

// Event is a step in a run's history.
type Event struct {
	Identity
	Action      string    `json:"action"`
	Description string    `json:"description"`
	CreatedAt   time.Time `json:"created-at"`
}

// Events returns a run's history, oldest first.
func (c *Client) Events(ctx context.Context, runID string) ([]Event, error) {
	return list[Event](ctx, c, "runs/"+runID+"/run-events", nil, 0)
}

// Unrecorded is a resource that an apply touched after its last saved state.
type Unrecorded struct {
	Address    string `json:"address"`
	Status     string `json:"status"`
	ResourceID string `json:"resource-id"`
}

// Aftermath is what a lost apply left.
type Aftermath struct {
	Resources     []Unrecorded `json:"unrecorded-resources"`
	ImportBlocks  string       `json:"import-blocks"`
	RecoverableID string       `json:"recoverable-state-version-id"`
}

// Aftermath returns what a run changed without saving.
func (c *Client) Aftermath(ctx context.Context, runID string) (Aftermath, error) {
	answer, err := parse[struct {
		Data []resource[Unrecorded]
		Meta Aftermath
	}](c.insist(ctx, http.MethodGet, "runs/"+runID+"/unrecorded-resources", nil))
	aftermath := answer.Meta
	aftermath.Resources = make([]Unrecorded, len(answer.Data))
	for i, r := range answer.Data {
		aftermath.Resources[i] = r.Attributes
	}
	return aftermath, err
}

// Phase is a plan or an apply.
type Phase struct {
	Identity
	Status       string `json:"status"`
	LogURL       string `json:"log-read-url"`
	Additions    int    `json:"resource-additions"`
	Changes      int    `json:"resource-changes"`
	Destructions int    `json:"resource-destructions"`
	Imports      int    `json:"resource-imports"`
}

// Counts returns how many resources the phase touches.
func (p Phase) Counts() agentproto.Changes {
	return agentproto.Changes{Add: p.Additions, Change: p.Changes, Destroy: p.Destructions, Import: p.Imports}
}

// Phase returns a run's plan or apply.
func (c *Client) Phase(ctx context.Context, runID string, phase agentproto.Phase) (Phase, error) {
	return get[Phase](ctx, c, "runs/"+runID+"/"+string(phase))
}

// FollowLog copies the log of a phase to w until it ends. The server holds each
// read until there is more, so nothing here sleeps.
func (c *Client) FollowLog(ctx context.Context, runID string, phase agentproto.Phase, w io.Writer) error {
	p, err := c.Phase(ctx, runID, phase)
	if err != nil {
		return err
	}
	for offset, ended := 0, false; !ended; {
		chunk, err := c.insist(ctx, http.MethodGet, fmt.Sprintf("%s?offset=%d&limit=%d", p.LogURL, offset, 1<<20), nil)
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
