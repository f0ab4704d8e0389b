package run

import (
	"context"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// The actions of steps that hold a person's words.
const (
	Commented  = "commented"
	Approved   = "approved"
	Requested  = "apply_requested"
	Overridden = "overridden"
)

// appliedAutomatically describes the confirmation of a run that needs none.
const appliedAutomatically = "Applied automatically"

// Step is one line of a run's history.
type Step struct {
	ID    string `db:"id"`
	RunID string `db:"run_id"`
	// Action is the status that the run entered, or what was done to it.
	Action      string  `db:"action"`
	Description string  `db:"description"`
	ActorID     string  `db:"actor_id"`
	CreatedAt   db.Time `db:"created_at"`
	// Actor is the name of a user or a team, if one took the step and still exists.
	Actor string `db:"actor"`
}

// IsComment reports whether the description is a person's own words.
func (s *Step) IsComment() bool {
	spoken := slices.Contains([]string{Commented, Approved, Requested, Overridden, string(Confirmed)}, s.Action)
	return spoken && s.Description != "" && (s.Action != string(Confirmed) || s.Description != appliedAutomatically)
}

const selectSteps = `SELECT id, run_id, action, description, actor_id, created_at,
	coalesce((SELECT username FROM users u WHERE u.id = actor_id), (SELECT 'team ' || name FROM teams t WHERE t.id = actor_id), '') AS actor FROM run_events`

// History returns what has happened to a run, in order.
func (s *Service) History(ctx context.Context, caller *access.Caller, runID string) ([]Step, error) {
	if _, err := s.authorize(ctx, caller, runID, access.ReadRuns); err != nil {
		return nil, err
	}
	return db.Select[Step](ctx, s.DB, selectSteps+` WHERE run_id = $1 ORDER BY position`, runID)
}

// Step returns one line of a run's history.
func (s *Service) Step(ctx context.Context, caller *access.Caller, stepID string) (*Step, error) {
	step, err := db.Need[Step](ctx, s.DB, "run event", selectSteps+` WHERE id = $1`, stepID)
	if err != nil {
		return nil, err
	}
	_, err = s.authorize(ctx, caller, step.RunID, access.ReadRuns)
	return step, access.Through(err, "run event", stepID)
}

// Comment adds a person's words to a run's history.
func (s *Service) Comment(ctx context.Context, caller *access.Caller, runID, body string) (step *Step, err error) {
	r, err := s.authorize(ctx, caller, runID, access.QueuePlan)
	if err := errs.First(err, errs.CheckText("body", body, 4096)); err != nil {
		return nil, err
	}
	if strings.TrimSpace(body) == "" {
		return nil, errs.Field("body", "is required")
	}
	step = &Step{ID: id.New("re"), RunID: r.ID, Action: Commented, Description: body}
	return step, s.change(ctx, caller, r.WorkspaceID, func(c *change) error {
		return errs.First(c.addStep(ctx, step), c.ws.Record(ctx, c.tx, caller, "run.comment", r.ID, ""))
	})
}

func (c *change) remember(ctx context.Context, r *Run, action, description string) error {
	return c.addStep(ctx, &Step{ID: id.New("re"), RunID: r.ID, Action: action, Description: description})
}

func (c *change) addStep(ctx context.Context, step *Step) error {
	step.ActorID, step.CreatedAt = c.caller.ID, c.tx.Now
	return c.tx.Exec(ctx, `INSERT INTO run_events (id, run_id, position, action, description, actor_id, created_at)
		VALUES ($1, $2, (SELECT count(*) FROM run_events WHERE run_id = $2), $3, $4, $5, $6)`,
		step.ID, step.RunID, step.Action, step.Description, step.ActorID, step.CreatedAt)
}
