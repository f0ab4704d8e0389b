package notify

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Event is something that has happened to a run.
type Event struct {
	Trigger Trigger
	// Title is a few words, such as "Run Errored".
	Title   string
	ActorID string
	Run     Run
}

// Run is a run as it stood at an event.
type Run struct {
	ID      string `json:"id"`
	Status  string `json:"status"`
	Message string `json:"message"`
	Reason  string `json:"reason"`
	// Changes sums up the plan or the apply, if there is one to tell of.
	Changes     string  `json:"changes"`
	CreatedByID string  `json:"-"`
	CreatedAt   db.Time `json:"created_at"`
}

// message is an event with its names filled in, as it waits in the queue.
type message struct {
	Trigger      Trigger `json:"trigger"`
	Title        string  `json:"title"`
	At           db.Time `json:"at"`
	Organization string  `json:"organization"`
	Workspace    string  `json:"workspace"`
	// The rest is empty in a verification.
	Run       Run    `json:"run"`
	RunURL    string `json:"run_url"`
	CreatedBy string `json:"created_by"`
	UpdatedBy string `json:"updated_by"`
	// These two take the place of the run in the news of a check for drift.
	Assessment       *Assessment `json:"assessment,omitempty"`
	ConfigurationURL string      `json:"configuration_url,omitempty"`
}

// Announce queues an event for the configurations that ask for it. If none does,
// it costs one indexed read.
func (s *Service) Announce(ctx context.Context, tx *db.Tx, w *workspace.Workspace, event Event) error {
	listeners, err := listenersOf(ctx, tx, w.ID, event.Trigger)
	if len(listeners) == 0 {
		return err
	}
	m := message{
		Trigger: event.Trigger, Title: event.Title, At: tx.Now, Organization: w.Organization, Workspace: w.Name,
		Run: event.Run, RunURL: s.siteURL + permalink.Run(w.Organization, w.Name, event.Run.ID),
	}
	if m.CreatedBy, err = nameOf(ctx, tx, event.Run.CreatedByID); err != nil {
		return err
	}
	if m.UpdatedBy, err = nameOf(ctx, tx, event.ActorID); err != nil {
		return err
	}
	for _, c := range listeners {
		if err := s.deliveries.Enqueue(ctx, tx, c.ID, m); err != nil {
			return err
		}
	}
	return nil
}

func listenersOf(ctx context.Context, tx *db.Tx, workspaceID string, trigger Trigger) ([]Configuration, error) {
	listeners, err := db.Select[Configuration](ctx, tx, `SELECT id, triggers FROM notification_configurations WHERE workspace_id = $1 AND enabled`, workspaceID)
	return slices.DeleteFunc(listeners, func(c Configuration) bool { return !slices.Contains(c.Triggers.V, trigger) }), err
}

// nameOf returns "" for the server and its agents.
func nameOf(ctx context.Context, r db.Reader, callerID string) (string, error) {
	return db.Get[string](ctx, r, `SELECT coalesce((SELECT username FROM users WHERE id = $1),
		(SELECT 'team ' || name FROM teams WHERE id = $1), (SELECT 'organization ' || name FROM organizations WHERE id = $1), '')`, callerID)
}
