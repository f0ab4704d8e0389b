// Package run takes a run from its creation to a final status: the queue of
// each workspace, the lock, the jobs that agents carry out, and their logs.
//
// Everything that changes a run goes through Service.change, which holds the
// workspace's row and ends by starting whatever has become able to start. So no
// path can leave a run waiting for something that has already happened.
package run

import (
	"context"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/issuer"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/sshkey"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
	effects "github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Run is one plan, and the apply that may follow it.
type Run struct {
	ID              string `db:"id"`
	OrganizationID  string `db:"organization_id"`
	WorkspaceID     string `db:"workspace_id"`
	ConfigurationID string `db:"configuration_version_id"`
	Status          Status `db:"status"`
	// Reason says why the run ended as it did. For one that waits, Service
	// fills in what it waits for.
	Reason string `db:"status_reason"`
	// Times holds when the run last entered each status.
	Times   db.JSON[map[Status]db.Time] `db:"status_times"`
	Message string                      `db:"message"`
	Source  string                      `db:"source"`

	// What the run does is fixed when it is made.
	Options          db.JSON[agentproto.Options] `db:"options"`
	PlanOnly         bool                        `db:"plan_only"`
	SavePlan         bool                        `db:"save_plan"`
	AutoApply        bool                        `db:"auto_apply"`
	Engine           agentproto.Engine           `db:"engine"`
	WorkingDirectory string                      `db:"working_directory"`
	PluginDirectory  string                      `db:"plugin_directory"`
	// EngineVersion is what was asked for until the plan says what it used.
	EngineVersion string                  `db:"engine_version"`
	EnginePin     db.JSON[agentproto.Pin] `db:"engine_pin"`

	// BaseStateID is the state that the plan saw. Empty means no state.
	BaseStateID    string                      `db:"base_state_id"`
	PlanJobID      string                      `db:"plan_job_id"`
	HasChanges     bool                        `db:"has_changes"`
	PlannedChanges db.JSON[agentproto.Changes] `db:"planned_changes"`
	AppliedChanges db.JSON[agentproto.Changes] `db:"applied_changes"`

	// Withheld says why the plan waits for a person against the run's settings.
	Withheld string  `db:"withheld"`
	Verdict  Verdict `db:"verdict"`
	// Approvers are the identifiers of users.
	Approvers db.JSON[[]string] `db:"approvers"`
	// ApplyRequested means that the plan was confirmed before it had its approvals.
	ApplyRequested bool `db:"apply_requested"`

	CancelRequestedAt db.Time `db:"cancel_requested_at"`
	ForceCanceledAt   db.Time `db:"force_canceled_at"`
	CreatedByID       string  `db:"created_by_id"`
	ConfirmedByID     string  `db:"confirmed_by_id"`
	CreatedAt         db.Time `db:"created_at"`
	FinishedAt        db.Time `db:"finished_at"`
	// ApplyFollowed is written by NoteFollower alone.
	ApplyFollowed bool `db:"apply_followed"`
	// These two are written by Expire alone.
	LogRemovedAt  db.Time `db:"log_removed_at"`
	PlanRemovedAt db.Time `db:"plan_removed_at"`

	Part
	Surroundings
	// Overrides are filled in when one run is read, not in lists.
	Overrides []variable.Override `db:"-"`
}

// Surroundings are what a run shows of the rows around it.
type Surroundings struct {
	ProjectID string `db:"project_id"`
	Workspace string `db:"workspace"`
	// Author is the name of the user or team that started the run, if one did and still exists.
	Author              string               `db:"author"`
	PoolID              db.Ref               `db:"agent_pool_id"`
	Pool                db.Ref               `db:"pool"`
	RequiredApprovals   int                  `db:"required_approvals"`
	LockHolderID        string               `db:"lock_holder_id"`
	ConfigurationStatus configuration.Status `db:"configuration_status"`
	// Ingress is empty unless the configuration came from a repository.
	Ingress db.JSON[configuration.Ingress] `db:"ingress"`
}

var runs = db.NewTable[Run]("runs", `id organization_id workspace_id configuration_version_id status status_reason status_times message source
	options plan_only save_plan auto_apply engine working_directory plugin_directory engine_version engine_pin base_state_id plan_job_id has_changes
	planned_changes applied_changes cancel_requested_at force_canceled_at created_by_id confirmed_by_id created_at finished_at
	rollout_id request_id reviewed_run_id comparison withheld verdict approvers apply_requested`)

const selectRuns = `SELECT r.*, w.name AS workspace,
	coalesce((SELECT username FROM users WHERE id = r.created_by_id), (SELECT 'team ' || name FROM teams WHERE id = r.created_by_id), '') AS author,
	w.project_id, w.agent_pool_id, p.name AS pool, w.lock_holder_id, w.required_approvals, c.status AS configuration_status, c.ingress
	FROM runs r JOIN workspaces w ON w.id = r.workspace_id JOIN configuration_versions c ON c.id = r.configuration_version_id
	LEFT JOIN agent_pools p ON p.id = w.agent_pool_id`

var listing = db.Listing[Run]{Table: "runs r", Key: "r.id", KeyOf: func(r *Run) string { return r.ID }, Select: selectRuns}

// Scope is the run as the subject of a permission.
func (r *Run) Scope() access.Scope {
	return access.Scope{OrganizationID: r.OrganizationID, ProjectID: r.ProjectID, WorkspaceID: r.WorkspaceID, Noun: "run", Name: r.ID}
}

// ToStop is the permission that the caller needs to discard or cancel the run.
// Whoever may plan may take back a plan of their own.
func (r *Run) ToStop(caller *access.Caller) access.Permission {
	if r.CreatedByID == caller.ID && r.Times.V[Confirmed] == 0 {
		return access.QueuePlan
	}
	return access.ApplyRun
}

// HoldsLost reports whether the run is a lost apply that still holds its workspace.
func (r *Run) HoldsLost() bool { return r.Status.Final() && r.LockHolderID == r.ID }

// queues reports whether the run's plan needs the workspace to itself.
func (r *Run) queues() bool { return !r.PlanOnly && !r.SavePlan }

func (r *Run) topic() events.Topic { return events.Topic(r.ID) }

func load(ctx context.Context, r db.Reader, runID string) (*Run, error) {
	return db.Need[Run](ctx, r, "run", selectRuns+` WHERE r.id = $1`, runID)
}

// Config is what an administrator can set about runs.
type Config struct {
	// Offline means that the server fetches no engine.
	Offline bool
	// Lease is how long a job may be silent before it counts as lost.
	Lease                     time.Duration
	PlanTimeout, ApplyTimeout time.Duration
	// CancelGrace is how long an interrupted engine has before it is killed.
	CancelGrace         time.Duration
	MaxLog, MaxArtifact size.Bytes
	// ServerHosts are the names by which configurations know this server.
	ServerHosts []string
	// Meter may be nil.
	Meter Meter
}

// Service manages runs and jobs.
type Service struct {
	Dependencies
	config    Config
	outlines  outlineCache
	conductor Conductor
	// evaluations carry the identifier of a run.
	evaluations effects.Kind[string]
}

// Dependencies are what Service works with.
type Dependencies struct {
	DB             *db.DB
	Blobs          *blob.Store
	Keys           *seal.Keys
	Configurations *configuration.Service
	Variables      *variable.Service
	States         *state.Service
	Fleet          *fleet.Service
	SSHKeys        *sshkey.Service
	Connections    *connection.Service
	Issuer         *issuer.Service
	Notifications  *notify.Service
	Policies       *policy.Service
	Effects        *effects.Queue
}

// NewService returns a Service.
func NewService(dependencies Dependencies, config Config) *Service {
	s := &Service{Dependencies: dependencies, config: config}
	s.evaluations = effects.Register(s.Effects, "policy-evaluation", evaluating, s.evaluate)
	return s
}
