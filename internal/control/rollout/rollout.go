// Package rollout orders the runs of one commit by the run triggers between
// their workspaces.
//
// A step stores only what was decided about it. Whether it waits or is halted
// follows from the runs of its sources each time it is read, so a resumed or
// recovered source needs no bookkeeping. Whoever writes holds the organization's row.
package rollout

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

// Kind is what a rollout's runs may do.
type Kind string

// The kinds.
const (
	Plan  Kind = "plan" // speculative plans, all at once
	Apply Kind = "apply"
)

// Permission is what it takes, in each workspace, to start or resume a rollout of the kind.
func (k Kind) Permission() access.Permission {
	if k == Plan {
		return access.QueuePlan
	}
	return access.ApplyRun
}

// IsID reports whether an identifier is a rollout's.
func IsID(someID string) bool { return strings.HasPrefix(someID, "ro-") }

// Status is where a rollout stands.
type Status string

// The statuses. A Halted rollout can be resumed.
const (
	Running    Status = "running"
	Succeeded  Status = "succeeded"
	Halted     Status = "halted"
	Superseded Status = "superseded"
)

// Rollout is the runs of one commit.
type Rollout struct {
	ID             string `db:"id"`
	OrganizationID string `db:"organization_id"`
	RepositoryID   string `db:"repository_id"`
	Kind           Kind   `db:"kind"`
	Status         Status `db:"status"`
	// CommitID is Origin's. It is empty if a person started workspaces that follow different commits.
	CommitID string                         `db:"commit_id"`
	Origin   db.JSON[configuration.Ingress] `db:"origin"`
	// RequestID is set if the files are those of an open merge request: CommitID merged into
	// Base, which stands for a branch at a commit.
	RequestID string `db:"request_id"`
	Base      string `db:"base"`
	// AutoApply beats the settings of the workspaces to which it brings a commit.
	AutoApply     bool    `db:"auto_apply"`
	CreatedByID   string  `db:"created_by_id"`
	CreatedByName string  `db:"created_by_name"`
	CreatedAt     db.Time `db:"created_at"`
	FinishedAt    db.Time `db:"finished_at"`

	Organization string `db:"organization"`
	Repository   string `db:"repository"`
	// Steps come after their sources. Hidden counts those that the caller may not see.
	Steps  []*Step `db:"-"`
	Hidden int     `db:"-"`
}

var rollouts = db.NewTable[Rollout]("rollouts", `id organization_id repository_id kind status commit_id origin request_id base
	auto_apply created_by_id created_by_name created_at finished_at`)

const selectRollouts = `SELECT r.*, o.name AS organization, repo.identifier AS repository FROM rollouts r
	JOIN organizations o ON o.id = r.organization_id JOIN repositories repo ON repo.id = r.repository_id`

// BeforeMerge reports whether the rollout applies a request that is still open.
func (r *Rollout) BeforeMerge() bool { return r.Kind == Apply && r.RequestID != "" }

// Step returns a workspace's, or nil.
func (r *Rollout) Step(workspaceID string) *Step {
	if i := slices.IndexFunc(r.Steps, func(s *Step) bool { return s.WorkspaceID == workspaceID }); i >= 0 {
		return r.Steps[i]
	}
	return nil
}

// Path is the address of the rollout's page on its server.
func (r *Rollout) Path() string { return permalink.Rollout(r.Organization, r.ID) }

func (r *Rollout) topic() events.Topic { return events.Topic(r.ID) }

// standing is the status that the steps add up to.
func (r *Rollout) standing() Status {
	switch {
	case slices.ContainsFunc(r.Steps, func(s *Step) bool { return s.State.Open() }):
		return Running
	case slices.ContainsFunc(r.Steps, func(s *Step) bool { return s.unsettled() }):
		return Halted
	case slices.ContainsFunc(r.Steps, func(s *Step) bool { return s.State.Blocks() }):
		return Superseded
	default:
		return Succeeded
	}
}

// Load returns a rollout and its steps, with no check of permission.
func Load(ctx context.Context, r db.Reader, rolloutID string) (*Rollout, error) {
	found, err := db.Need[Rollout](ctx, r, "rollout", selectRollouts+` WHERE r.id = $1`, rolloutID)
	if err != nil {
		return nil, err
	}
	return found, loadSteps(ctx, r, found)
}

func loadAll(ctx context.Context, r db.Reader, filter *db.Filter) ([]*Rollout, error) {
	found, err := db.All[*Rollout](ctx, r, selectRollouts, filter, "r.created_at")
	if err != nil {
		return nil, err
	}
	return found, loadSteps(ctx, r, found...)
}

// OfRequest returns, oldest first, a merge request's rollouts for one head and base.
func OfRequest(ctx context.Context, r db.Reader, requestID, head, base string) ([]*Rollout, error) {
	return loadAll(ctx, r, new(db.Filter).Where("r.request_id = ? AND r.commit_id = ? AND r.base = ?", requestID, head, base))
}

// OfCommit returns, oldest first, the rollouts of a commit that is on a branch or has a tag.
func OfCommit(ctx context.Context, r db.Reader, repositoryID, commit string) ([]*Rollout, error) {
	return loadAll(ctx, r, new(db.Filter).Where("r.commit_id = ? AND r.repository_id = ? AND r.request_id = ''", commit, repositoryID))
}

// unfinished returns the rollouts of a request, or of no request, that have not come to a good end.
func unfinished(ctx context.Context, r db.Reader, repositoryID, requestID string) ([]*Rollout, error) {
	return loadAll(ctx, r, db.In(new(db.Filter).Where("r.repository_id = ? AND r.request_id = ?", repositoryID, requestID), "r.status", []Status{Running, Halted}))
}

// Owed returns, by workspace, the latest steps that have something of the repository's yet to apply.
func Owed(ctx context.Context, r db.Reader, repositoryID string) (map[string]*Step, error) {
	open, err := unfinished(ctx, r, repositoryID, "")
	return owedBy(open), err
}

func owedBy(rollouts []*Rollout) map[string]*Step {
	owed := map[string]*Step{}
	for _, r := range rollouts {
		for _, step := range r.Steps {
			// A step that brings a commit owes more than one that was triggered.
			if earlier := owed[step.WorkspaceID]; r.Kind == Apply && step.owes() && (earlier == nil || earlier.Triggered) {
				owed[step.WorkspaceID] = step
			}
		}
	}
	return owed
}

// Listener is told, in the transaction that causes it, that a rollout has news.
type Listener func(ctx context.Context, tx *db.Tx, r *Rollout) error

// Service manages rollouts.
type Service struct {
	db       *db.DB
	runs     *run.Service
	advances jobs.Kind[string]
	listener Listener
}

// NewService returns a Service, which conducts the runs.
func NewService(database *db.DB, queue *jobs.Queue, runs *run.Service) *Service {
	s := &Service{db: database, runs: runs, listener: func(context.Context, *db.Tx, *Rollout) error { return nil }}
	s.advances = jobs.Register(queue, "rollout", jobs.Policy{Timeout: 5 * time.Minute, Patience: 30 * 24 * time.Hour, Coalesce: true}, s.advance)
	runs.Conduct(s)
	return s
}

// Listen sets the listener, before any rollout is made.
func (s *Service) Listen(listener Listener) { s.listener = listener }
