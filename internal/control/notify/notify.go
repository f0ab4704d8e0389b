// Package notify tells people and programs what a workspace's runs are doing.
//
// A notification is queued in the transaction that moves its run, so none is
// lost and none tells of what was rolled back. Each configuration is a lane of
// the queue, and so hears of events in their order.
package notify

import (
	"context"
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/mailer"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Destination is the kind of a receiver, which decides the form of a message.
type Destination string

// The destinations.
const (
	Generic Destination = "generic"
	Slack   Destination = "slack"
	Teams   Destination = "microsoft-teams"
	Email   Destination = "email"
)

// Trigger is a kind of event, in HCP Terraform's words.
type Trigger string

// The triggers that fire.
const (
	Created            Trigger = "run:created"
	Planning           Trigger = "run:planning"
	NeedsAttention     Trigger = "run:needs_attention"
	Applying           Trigger = "run:applying"
	Completed          Trigger = "run:completed"
	Errored            Trigger = "run:errored"
	AutoDestroyResults Trigger = "workspace:auto_destroy_run_results"
	Drifted            Trigger = "assessment:drifted"
	AssessmentFailed   Trigger = "assessment:failed"
	CheckFailed        Trigger = "assessment:check_failure"

	verification Trigger = "verification"
)

// Triggers lists those that a configuration may name. Nothing fires the
// reminder, but configurations that were written for HCP Terraform have it.
var Triggers = []Trigger{
	Created, Planning, NeedsAttention, Applying, Completed, Errored, AutoDestroyResults,
	"workspace:auto_destroy_reminder", Drifted, AssessmentFailed, CheckFailed,
}

// Configuration sends some of a workspace's events to one receiver.
type Configuration struct {
	ID          string             `db:"id"`
	WorkspaceID string             `db:"workspace_id"`
	Name        string             `db:"name"`
	Destination Destination        `db:"destination"`
	Enabled     bool               `db:"enabled"`
	Triggers    db.JSON[[]Trigger] `db:"triggers"`
	Sealed      []byte             `db:"sealed_endpoint"`
	Addresses   db.JSON[[]string]  `db:"email_addresses"`
	CreatedAt   db.Time            `db:"created_at"`
	UpdatedAt   db.Time            `db:"updated_at"`

	// UserIDs are the members who get its mail, besides Addresses.
	UserIDs []string `db:"-"`
	// History is the latest attempts, newest first.
	History []Attempt `db:"-"`
	// Pending is the first notifications that have yet to arrive, in order.
	Pending []Pending `db:"-"`

	endpoint endpoint
}

// endpoint is sealed whole, since a chat's URL is all that it takes to post there.
type endpoint struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// URL is where a webhook goes.
func (c *Configuration) URL() string { return c.endpoint.URL }

// Signed reports whether there is a token. The token itself never comes back.
func (c *Configuration) Signed() bool { return c.endpoint.Token != "" }

var configurations = db.NewTable[Configuration]("notification_configurations",
	`id workspace_id name destination enabled triggers sealed_endpoint email_addresses created_at updated_at`)

const (
	noun                 = "notification configuration"
	selectConfigurations = `SELECT * FROM notification_configurations`
)

// Dependencies are what Service works with.
type Dependencies struct {
	DB      *db.DB
	Keys    *seal.Keys
	Queue   *jobs.Queue
	Network *outbound.Network
	Mailer  *mailer.Mailer
}

// Service manages configurations, and delivers their notifications.
type Service struct {
	Dependencies
	siteURL    string
	client     *http.Client
	deliveries jobs.Kind[message]
}

// NewService returns a Service whose links start with siteURL.
func NewService(dependencies Dependencies, siteURL string) *Service {
	s := &Service{Dependencies: dependencies, siteURL: siteURL}
	s.client = s.Network.Client(outbound.Limits{Timeout: 10 * time.Second, MaxAnswer: 64 * size.KB})
	s.deliveries = jobs.Register(s.Queue, "notification", jobs.Policy{Timeout: 25 * time.Second, Patience: 2 * time.Hour}, s.deliver)
	return s
}

// Get returns a configuration.
func (s *Service) Get(ctx context.Context, caller *access.Caller, configurationID string) (*Configuration, error) {
	c, _, err := s.authorize(ctx, s.DB, caller, configurationID)
	if err != nil {
		return nil, err
	}
	return c, s.complete(ctx, c)
}

// List returns a workspace's configurations, oldest first.
func (s *Service) List(ctx context.Context, caller *access.Caller, workspaceID string) ([]Configuration, error) {
	if _, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.ManageWorkspace); err != nil {
		return nil, err
	}
	all, err := db.Select[Configuration](ctx, s.DB, selectConfigurations+` WHERE workspace_id = $1 ORDER BY created_at`, workspaceID)
	if err != nil {
		return nil, err
	}
	each := db.List[Configuration]{Items: all}.Pointers()
	for _, c := range each {
		if err := s.unseal(c); err != nil {
			return nil, err
		}
	}
	return all, s.complete(ctx, each...)
}

// authorize asks for an administrator even to read, since the URL is a secret.
func (s *Service) authorize(ctx context.Context, r db.Reader, caller *access.Caller, configurationID string) (*Configuration, *workspace.Workspace, error) {
	c, err := s.load(ctx, r, configurationID)
	if err != nil {
		return nil, nil, err
	}
	w, err := workspace.AuthorizeFor(ctx, r, caller, c.WorkspaceID, access.ManageWorkspace, noun, c.ID)
	return c, w, err
}

func (s *Service) load(ctx context.Context, r db.Reader, configurationID string) (*Configuration, error) {
	c, err := db.Need[Configuration](ctx, r, noun, selectConfigurations+` WHERE id = $1`, configurationID)
	if err != nil {
		return nil, err
	}
	return c, s.unseal(c)
}

func (s *Service) unseal(c *Configuration) (err error) {
	c.endpoint, err = seal.Open[endpoint](s.Keys, c.ID, c.Sealed)
	return err
}
