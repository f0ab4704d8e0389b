package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Assessment is the result of a check for drift.
type Assessment struct {
	Identity
	Workspace          string    `json:"workspace-name"`
	Status             string    `json:"status"`
	Summary            string    `json:"summary"`
	Reason             string    `json:"error-msg,omitempty"`
	Drifted            bool      `json:"drifted"`
	AllChecksSucceeded bool      `json:"all-checks-succeeded"`
	Outdated           bool      `json:"outdated"`
	CreatedAt          time.Time `json:"created-at"`
	// Details are absent in lists.
	Details *AssessmentDetails `json:"details,omitempty"`
}

// AssessmentDetails are the resources that differ, and the checks that did not pass.
type AssessmentDetails struct {
	Resources []struct {
		Address    string `json:"address"`
		Kind       string `json:"kind"`
		Remedy     string `json:"planned-action,omitempty"`
		Attributes []struct {
			Path   string `json:"path"`
			Before string `json:"before"`
			After  string `json:"after"`
		} `json:"attributes,omitempty"`
		Omitted int `json:"omitted,omitempty"`
	} `json:"resources"`
	Checks []struct {
		Address  string   `json:"address"`
		Status   string   `json:"status"`
		Problems []string `json:"problems,omitempty"`
	} `json:"checks"`
	Omitted int `json:"omitted"`
}

// StartAssessment has a workspace checked now.
func (c *Client) StartAssessment(ctx context.Context, workspaceID string) (Assessment, error) {
	return one[Assessment](c.send(ctx, http.MethodPost, "workspaces/"+workspaceID+"/assessment-results", nil))
}

// Assessment returns a result, having waited a while for it to leave a status.
func (c *Client) Assessment(ctx context.Context, resultID, while string) (Assessment, error) {
	return get[Assessment](ctx, c, "assessment-results/"+url.PathEscape(resultID)+"?wait-while="+while)
}

// CurrentAssessment returns a workspace's latest result.
func (c *Client) CurrentAssessment(ctx context.Context, workspaceID string) (Assessment, error) {
	return get[Assessment](ctx, c, "workspaces/"+workspaceID+"/current-assessment-result")
}

// Assessments returns a workspace's results, newest first.
func (c *Client) Assessments(ctx context.Context, workspaceID string) ([]Assessment, error) {
	return list[Assessment](ctx, c, "workspaces/"+workspaceID+"/assessment-results", url.Values{}, 0)
}

// TroubledAssessments returns the results in an organization that need someone.
func (c *Client) TroubledAssessments(ctx context.Context, organization string) ([]Assessment, error) {
	return list[Assessment](ctx, c, "organizations/"+url.PathEscape(organization)+"/assessment-results", url.Values{}, 0)
}

// ResolveDrift starts the run that reverts a result's drift, or accepts it.
func (c *Client) ResolveDrift(ctx context.Context, resultID, remedy string) (Run, error) {
	return one[Run](c.send(ctx, http.MethodPost, "assessment-results/"+url.PathEscape(resultID)+"/actions/"+remedy, nil))
}

// ScheduleAssessments switches a workspace's checks on or off. A nil interval is left alone.
func (c *Client) ScheduleAssessments(ctx context.Context, workspaceID string, enabled bool, interval *string) (Workspace, error) {
	return one[Workspace](c.send(ctx, http.MethodPatch, "workspaces/"+workspaceID, body(struct {
		Enabled  bool    `json:"assessments-enabled"`
		Interval *string `json:"assessment-interval,omitzero"`
	}{enabled, interval}, nil)))
}
