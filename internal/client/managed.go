package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Changes is one answer of an organization's change feed.
type Changes struct {
	Workspaces []Identity `json:"data"`
	Meta       struct {
		Cursor string
		// Reset means that any workspace may have changed.
		Reset bool
	}
}

// AwaitChanges waits a while for workspaces to change after a cursor, which is empty at first.
func (c *Client) AwaitChanges(ctx context.Context, organization, cursor string) (Changes, error) {
	return parse[Changes](c.send(ctx, http.MethodGet, inOrganization(organization, "workspace-changes?after="+url.QueryEscape(cursor)), nil))
}

// UploadConfiguration makes an archive the workspace's current configuration, and returns its identifier.
func (c *Client) UploadConfiguration(ctx context.Context, workspaceID string, archive *io.SectionReader) (string, error) {
	return c.uploadConfiguration(ctx, workspaceID, configurationVersion{}, archive)
}

// RunOrder is a run of a workspace's current configuration.
type RunOrder struct {
	// Key makes a repeat of the order return the same run.
	Key     string `json:"idempotency-key"`
	Message string `json:"message"`
	Destroy bool   `json:"is-destroy"`
	// AutoApply is nil for the workspace's setting.
	AutoApply *bool `json:"auto-apply,omitzero"`
}

// OrderRun starts a run, unless it has been.
func (c *Client) OrderRun(ctx context.Context, workspaceID string, order RunOrder) (Run, error) {
	return one[Run](c.send(ctx, http.MethodPost, "runs", body(order, relationships{"workspace": relate(workspaceID)})))
}

// Diagnostic is an error or a warning of the engine's.
type Diagnostic struct {
	Identity
	Severity, Summary, Detail, File string
	Line                            int
}

// Diagnostics returns a run's errors and warnings.
func (c *Client) Diagnostics(ctx context.Context, runID string) ([]Diagnostic, error) {
	return list[Diagnostic](ctx, c, "runs/"+runID+"/diagnostics", nil, 0)
}

// Finding explains why a run failed, or warns of harm.
type Finding struct {
	Identity
	Rule     string              `json:"rule"`
	Severity agentproto.Severity `json:"severity"`
	Cause    string              `json:"cause"`
	Fix      string              `json:"fix"`
	Example  string              `json:"example,omitempty"`
	Address  string              `json:"address,omitempty"`
	File     string              `json:"file,omitempty"`
	Line     int                 `json:"line,omitempty"`
}

// Plain returns the finding as an agent reported it.
func (f Finding) Plain() agentproto.Finding {
	return agentproto.Finding{Rule: f.Rule, Severity: f.Severity, Cause: f.Cause, Fix: f.Fix, Example: f.Example, Address: f.Address, File: f.File, Line: f.Line}
}

// Findings returns those of a run, first the ones that explain a failure.
func (c *Client) Findings(ctx context.Context, runID string) ([]Finding, error) {
	return list[Finding](ctx, c, "runs/"+runID+"/findings", nil, 0)
}

// Output is a root output of a state.
type Output struct {
	Identity
	Name      string
	Sensitive bool
	// Value is null also if it is too large, or sensitive and the caller may not read state.
	Value json.RawMessage
	Type  json.RawMessage `json:"detailed-type"`
}

// Outputs returns those of a state version, by name.
func (c *Client) Outputs(ctx context.Context, versionID string) ([]Output, error) {
	return list[Output](ctx, c, "state-versions/"+versionID+"/outputs", nil, 0)
}
