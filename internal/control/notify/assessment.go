package notify

import (
	"context"
	"encoding/json"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Assessment is what a check for drift has found that the one before it had not.
type Assessment struct {
	Text string `json:"text"`
	// URL is that of the result's page.
	URL   string            `json:"url"`
	New   AssessmentResult  `json:"new"`
	Prior *AssessmentResult `json:"prior"`
}

// AssessmentResult is a check as HCP Terraform's payload has it.
type AssessmentResult struct {
	ID                 string  `json:"id"`
	URL                string  `json:"url"`
	Succeeded          bool    `json:"succeeded"`
	Drifted            bool    `json:"drifted"`
	AllChecksSucceeded bool    `json:"all_checks_succeeded"`
	ResourcesDrifted   int     `json:"resources_drifted"`
	ResourcesUndrifted int     `json:"resources_undrifted"`
	ChecksPassed       int     `json:"checks_passed"`
	ChecksFailed       int     `json:"checks_failed"`
	ChecksErrored      int     `json:"checks_errored"`
	ChecksUnknown      int     `json:"checks_unknown"`
	CreatedAt          db.Time `json:"created_at"`
}

// AnnounceAssessment is Announce for the result of a check. It fills in the URLs.
func (s *Service) AnnounceAssessment(ctx context.Context, tx *db.Tx, w *workspace.Workspace, trigger Trigger, title string, a Assessment) error {
	listeners, err := listenersOf(ctx, tx, w.ID, trigger)
	if err != nil {
		return err
	}
	a.URL = s.siteURL + permalink.Assessment(w.Organization, w.Name, a.New.ID)
	for _, result := range []*AssessmentResult{&a.New, a.Prior} {
		if result != nil {
			result.URL = s.siteURL + "/api/v2/assessment-results/" + result.ID
		}
	}
	m := message{Trigger: trigger, Title: title, At: tx.Now, Organization: w.Organization, Workspace: w.Name, Assessment: &a}
	for _, c := range listeners {
		m.ConfigurationURL = s.siteURL + "/api/v2/notification-configurations/" + c.ID
		if err := s.deliveries.Enqueue(ctx, tx, c.ID, m); err != nil {
			return err
		}
	}
	return nil
}

// genericAssessment is version 2 of HCP Terraform's payload.
func (m message) genericAssessment(c *Configuration) ([]byte, error) {
	type details struct {
		New          AssessmentResult  `json:"new_assessment_result"`
		Prior        *AssessmentResult `json:"prior_assessment_result"`
		WorkspaceID  string            `json:"workspace_id"`
		Workspace    string            `json:"workspace_name"`
		Organization string            `json:"organization_name"`
	}
	return json.Marshal(struct {
		Version          string  `json:"payload_version"`
		ConfigurationID  string  `json:"notification_configuration_id"`
		ConfigurationURL string  `json:"notification_configuration_url"`
		Scope            string  `json:"trigger_scope"`
		Trigger          Trigger `json:"trigger"`
		Message          string  `json:"message"`
		Details          details `json:"details"`
	}{"2", c.ID, m.ConfigurationURL, "assessment", m.Trigger, m.Title, details{m.Assessment.New, m.Assessment.Prior, c.WorkspaceID, m.Workspace, m.Organization}})
}

// link is the page of what the message is about, if it has one.
func (m message) link() (url, name string) {
	if m.Assessment != nil {
		return m.Assessment.URL, m.Assessment.New.ID
	}
	return m.RunURL, m.Run.ID
}
