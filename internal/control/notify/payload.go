package notify

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/headland-iac/headland/internal/platform/db"
)

// maxText keeps each piece of text well within a block of Slack's, which may have 3,000.
const maxText = 1000

func (m message) payload(c *Configuration) ([]byte, error) {
	switch c.Destination {
	case Slack:
		return m.slack()
	case Teams:
		return m.teams()
	default:
		if m.Assessment != nil {
			return m.genericAssessment(c)
		}
		return m.generic(c)
	}
}

// nullable is a string that is sent as null if it is empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

// generic is version 1 of HCP Terraform's payload, and run_status_reason.
func (m message) generic(c *Configuration) ([]byte, error) {
	type notification struct {
		Message   string   `json:"message"`
		Trigger   Trigger  `json:"trigger"`
		Status    nullable `json:"run_status"`
		Reason    string   `json:"run_status_reason,omitempty"`
		UpdatedAt db.Time  `json:"run_updated_at"`
		UpdatedBy nullable `json:"run_updated_by"`
	}
	workspaceID := c.WorkspaceID
	if m.Trigger == verification {
		workspaceID, m.Workspace, m.Organization, m.At = "", "", "", 0
	}
	return json.Marshal(struct {
		Version         int            `json:"payload_version"`
		ConfigurationID string         `json:"notification_configuration_id"`
		RunURL          nullable       `json:"run_url"`
		RunID           nullable       `json:"run_id"`
		RunMessage      nullable       `json:"run_message"`
		RunCreatedAt    db.Time        `json:"run_created_at"`
		RunCreatedBy    nullable       `json:"run_created_by"`
		WorkspaceID     nullable       `json:"workspace_id"`
		Workspace       nullable       `json:"workspace_name"`
		Organization    nullable       `json:"organization_name"`
		Notifications   []notification `json:"notifications"`
	}{
		1, c.ID, nullable(m.RunURL), nullable(m.Run.ID), nullable(m.Run.Message), m.Run.CreatedAt, nullable(m.CreatedBy),
		nullable(workspaceID), nullable(m.Workspace), nullable(m.Organization),
		[]notification{{m.Title, m.Trigger, nullable(m.Run.Status), m.Run.Reason, m.At, nullable(m.UpdatedBy)}},
	})
}

func (m message) headline() string {
	return plain(fmt.Sprintf("%s in %s/%s", m.Title, m.Organization, m.Workspace))
}

// paragraphs are what people are told beneath the headline.
func (m message) paragraphs() []string {
	if m.Trigger == verification {
		return []string{"This is a test. Headland can send notifications here."}
	}
	if m.Assessment != nil {
		return []string{plain(m.Assessment.Text)}
	}
	all := []string{plain(m.Run.Message), m.Run.Changes, plain(m.Run.Reason)}
	if m.CreatedBy != "" {
		all = append(all, "Started by "+plain(m.CreatedBy))
	}
	return slices.DeleteFunc(all, func(paragraph string) bool { return paragraph == "" })
}

// plain cuts users' text short, and drops what would steer a terminal or reorder the line.
func plain(text string) string {
	kept := slices.DeleteFunc([]rune(text), func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r)
	})
	if len(kept) > maxText {
		kept = append(kept[:maxText], '…')
	}
	return strings.TrimSpace(string(kept))
}

func (m message) text() string {
	url, _ := m.link()
	return strings.TrimSpace(strings.Join(slices.Concat([]string{m.headline()}, m.paragraphs(), []string{url}), "\n\n")) + "\n"
}

// slack puts users' text in plain_text blocks, where nothing is a link or a mention.
func (m message) slack() ([]byte, error) {
	type text struct {
		Type  string `json:"type"`
		Text  string `json:"text"`
		Emoji *bool  `json:"emoji,omitempty"`
	}
	type block struct {
		Type string `json:"type"`
		Text text   `json:"text"`
	}
	var blocks []block
	for _, paragraph := range slices.Concat([]string{m.headline()}, m.paragraphs()) {
		blocks = append(blocks, block{"section", text{"plain_text", paragraph, new(false)}})
	}
	// The summary is for a phone's alert, and for servers that imitate Slack without its blocks.
	summary := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(m.headline())
	if url, name := m.link(); url != "" {
		link := fmt.Sprintf("<%s|%s>", url, name)
		blocks, summary = append(blocks, block{"section", text{Type: "mrkdwn", Text: link}}), summary+": "+link
	}
	return json.Marshal(struct {
		Text   string  `json:"text"`
		Markup bool    `json:"mrkdwn"`
		Blocks []block `json:"blocks"`
	}{summary, false, blocks})
}

// teams is an Adaptive Card, as a Workflows webhook takes it. Its text is in
// TextRuns, since a TextBlock or a fact would be read as Markdown.
func (m message) teams() ([]byte, error) {
	type run struct {
		Type   string `json:"type"`
		Text   string `json:"text"`
		Weight string `json:"weight,omitempty"`
	}
	type block struct {
		Type    string `json:"type"`
		Inlines []run  `json:"inlines"`
	}
	type action struct {
		Type  string `json:"type"`
		Title string `json:"title"`
		URL   string `json:"url"`
	}
	type card struct {
		Schema  string   `json:"$schema"`
		Type    string   `json:"type"`
		Version string   `json:"version"`
		Body    []block  `json:"body"`
		Actions []action `json:"actions,omitempty"`
	}
	type attachment struct {
		ContentType string `json:"contentType"`
		Content     card   `json:"content"`
	}
	content := card{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2"}
	for _, paragraph := range slices.Concat([]string{m.headline()}, m.paragraphs()) {
		// Even a TextRun expands {{DATE(...)}}.
		content.Body = append(content.Body, block{"RichTextBlock", []run{{Type: "TextRun", Text: strings.ReplaceAll(paragraph, "{{", "{\u200b{")}}})
	}
	content.Body[0].Inlines[0].Weight = "Bolder"
	if url, name := m.link(); url != "" {
		content.Actions = []action{{"Action.OpenUrl", "Open " + name, url}}
	}
	return json.Marshal(struct {
		Type        string       `json:"type"`
		Attachments []attachment `json:"attachments"`
	}{"message", []attachment{{"application/vnd.microsoft.card.adaptive", content}}})
}
