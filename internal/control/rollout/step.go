package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/db"
)

// State is where a step stands.
type State string

// The states of a step that is still open.
const (
	Waiting       State = "waiting" // for its sources
	Queued        State = "queued"  // for its workspace or an agent
	Planning      State = "planning"
	NeedsApproval State = "needs_approval"
	Applying      State = "applying"
)

// The states that let a step's dependents go on.
const (
	Applied   State = "applied"
	Planned   State = "planned" // a speculative plan with changes
	Unchanged State = "unchanged"
	Skipped   State = "skipped"
)

// The states that halt them.
const (
	Failed    State = "failed"
	Discarded State = "discarded" // or canceled
	Blocked   State = "halted"
	Replaced  State = "superseded"
)

// Open reports whether the step has more to do.
func (s State) Open() bool {
	return s == Waiting || s == Queued || s == Planning || s == NeedsApproval || s == Applying
}

// Blocks reports whether the step keeps its dependents from starting, for good or until it is resumed.
func (s State) Blocks() bool { return s == Failed || s == Discarded || s == Blocked || s == Replaced }

// Label is the state in a person's words.
func (s State) Label() string {
	if s == Unchanged {
		return "No changes"
	}
	return strings.ToUpper(string(s[:1])) + strings.ReplaceAll(string(s[1:]), "_", " ")
}

// Step is one workspace's part in a rollout.
type Step struct {
	ID          string `db:"id"`
	RolloutID   string `db:"rollout_id"`
	WorkspaceID string `db:"workspace_id"`
	Position    int    `db:"position"`
	// Sources are the workspaces whose steps come first.
	Sources db.JSON[[]string] `db:"sources"`
	// A Triggered step brings no commit. It runs its workspace's own configuration, and only if a source applied.
	Triggered bool `db:"triggered"`
	// A Primed one has taken over a trigger from an earlier rollout, and runs in any case.
	Primed          bool   `db:"primed"`
	ConfigurationID string `db:"configuration_version_id"`
	// Caution says why the step waits for a person, whatever its workspace's settings.
	Caution       string `db:"caution"`
	ReviewedRunID string `db:"reviewed_run_id"`
	RunID         string `db:"run_id"`
	// SkippedFor and Problem say why there is no run.
	SkippedFor string `db:"skipped"`
	Problem    string `db:"problem"`
	// SupersededBy is the rollout that took over, or the merge request that moved on.
	SupersededBy string `db:"superseded_by"`

	Workspace string `db:"workspace"`
	ProjectID string `db:"project_id"`
	Outcome

	State State `db:"-"`
	// Reason says what the step waits for, or why it ended as it did.
	Reason string `db:"-"`
	// fired means that a source has applied, and firing that one has begun to.
	fired, firing bool
}

// Outcome is what a step shows of its run.
type Outcome struct {
	RunStatus      run.Status                  `db:"run_status"`
	RunReason      string                      `db:"run_reason"`
	Comparison     run.Comparison              `db:"comparison"`
	Withheld       string                      `db:"withheld"`
	HasChanges     bool                        `db:"has_changes"`
	PlannedChanges db.JSON[agentproto.Changes] `db:"planned_changes"`
	AppliedChanges db.JSON[agentproto.Changes] `db:"applied_changes"`
}

var steps = db.NewTable[Step]("rollout_steps", `id rollout_id workspace_id position sources triggered primed configuration_version_id
	caution reviewed_run_id run_id skipped problem superseded_by`)

const selectSteps = `SELECT s.*, w.name AS workspace, w.project_id, coalesce(r.status, '') AS run_status, coalesce(r.status_reason, '') AS run_reason,
	coalesce(r.comparison, '') AS comparison, coalesce(r.has_changes, FALSE) AS has_changes,
	coalesce(r.withheld, '') AS withheld, coalesce(r.planned_changes, '{}') AS planned_changes, coalesce(r.applied_changes, '{}') AS applied_changes
	FROM rollout_steps s JOIN workspaces w ON w.id = s.workspace_id LEFT JOIN runs r ON r.id = s.run_id`

// HasPlan reports whether the step's run got as far as a plan.
func (s *Step) HasPlan() bool { return s.HasChanges || s.State == Unchanged }

// HasApplied reports whether the step's run has ended with an apply, or a part of one that changed something.
func (s *Step) HasApplied() bool {
	return s.State == Applied || s.AppliedChanges.V != agentproto.Changes{}
}

// Successor is the rollout that took over from the step, if one did.
func (s *Step) Successor() string {
	if IsID(s.SupersededBy) {
		return s.SupersededBy
	}
	return ""
}

func (s *Step) scope(r *Rollout) access.Scope {
	return access.Scope{OrganizationID: r.OrganizationID, ProjectID: s.ProjectID, WorkspaceID: s.WorkspaceID, Noun: "workspace", Name: s.Workspace}
}

// unsettled reports whether a later commit has to take over from the step.
func (s *Step) unsettled() bool {
	return s.SupersededBy == "" && s.State != Replaced && (s.State.Open() || s.State.Blocks())
}

// owes reports whether the step has a commit, or a source's apply, yet to follow.
func (s *Step) owes() bool { return s.unsettled() && (!s.Triggered || s.fired) }

func loadSteps(ctx context.Context, r db.Reader, list ...*Rollout) error {
	byID, rolloutIDs := db.Index(list, func(r *Rollout) string { return r.ID })
	found, err := db.All[*Step](ctx, r, selectSteps, db.In(new(db.Filter), "s.rollout_id", rolloutIDs), "s.position")
	for _, rollout := range list {
		rollout.Steps = nil
	}
	for _, step := range found {
		byID[step.RolloutID].Steps = append(byID[step.RolloutID].Steps, step)
	}
	for _, rollout := range list {
		rollout.resolve(func(s *Step) string { return s.Workspace })
	}
	return err
}

// resolve works out each step's state and reason. name is how a reason may refer to a step.
func (r *Rollout) resolve(name func(*Step) string) {
	earlier := make(map[string]*Step, len(r.Steps))
	for _, step := range r.Steps {
		step.resolve(step.sourcesAmong(earlier), name)
		earlier[step.WorkspaceID] = step
	}
}

// sourcesAmong leaves out those whose workspaces were deleted.
func (s *Step) sourcesAmong(byWorkspace map[string]*Step) []*Step {
	var sources []*Step
	for _, workspaceID := range s.Sources.V {
		if source := byWorkspace[workspaceID]; source != nil {
			sources = append(sources, source)
		}
	}
	return sources
}

func (s *Step) resolve(sources []*Step, name func(*Step) string) {
	s.fired = s.Primed || slices.ContainsFunc(sources, func(source *Step) bool { return source.State == Applied })
	s.firing = slices.ContainsFunc(sources, func(source *Step) bool { return source.State == Applying })
	s.State, s.Reason = s.derive(sources, name)
}

func (s *Step) derive(sources []*Step, name func(*Step) string) (State, string) {
	those := func(are func(State) bool) string {
		var names []string
		for _, source := range sources {
			if are(source.State) && !slices.Contains(names, name(source)) {
				names = append(names, name(source))
			}
		}
		return strings.Join(names, ", ")
	}
	switch blocking := those(State.Blocks); {
	case s.RunID != "":
		return s.stateOfRun()
	case s.Problem != "":
		return Failed, s.Problem
	case s.SkippedFor != "":
		return Skipped, s.SkippedFor
	case s.SupersededBy != "":
		return Replaced, ""
	case blocking == "":
	case s.Triggered && !s.fired && !slices.ContainsFunc(sources, (*Step).unsettled):
		return Replaced, "What it depends on was superseded."
	default:
		return Blocked, fmt.Sprintf("Not started, because %s did not apply.", blocking)
	}
	if open := those(State.Open); open != "" {
		return Waiting, fmt.Sprintf("Waiting for %s.", open)
	}
	return Waiting, ""
}

func (s *Step) stateOfRun() (State, string) {
	switch s.RunStatus {
	case run.AwaitingOverride:
		return NeedsApproval, run.NeedsOverride
	case run.Planning, run.PostPlanRunning, run.PostPlanCompleted:
		return Planning, ""
	case run.Planned:
		if s.Comparison == run.ToCompare {
			return Planning, ""
		}
		return NeedsApproval, cmp.Or(s.Withheld, s.Comparison.Reason(), s.Caution)
	case run.Confirmed, run.ApplyQueued, run.Applying:
		return Applying, ""
	case run.Applied:
		return Applied, ""
	case run.PlannedAndFinished:
		if s.HasChanges {
			return Planned, ""
		}
		return Unchanged, ""
	case run.Errored:
		return Failed, s.RunReason
	case run.Discarded, run.Canceled:
		if s.SupersededBy != "" {
			return Replaced, s.RunReason
		}
		return Discarded, s.RunReason
	default:
		return Queued, ""
	}
}
