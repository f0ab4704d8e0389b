// Package workspace keeps workspaces: their settings, tags, triggers, and who may read
// their state.
//
// A workspace's row is also the mutex of all that happens in it. Whoever changes
// its lock, runs or state calls Acquire or Edit first.
package workspace

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Mode is where a workspace's plans and applies run.
type Mode = org.Mode

// The execution modes.
const (
	Remote = org.Remote
	Agent  = org.Agent
	Local  = org.Local
)

// Workspace is one state, and the settings of the runs that change it.
type Workspace struct {
	ID               string            `db:"id"`
	OrganizationID   string            `db:"organization_id"`
	ProjectID        string            `db:"project_id" audit:"project"`
	SSHKeyID         db.Ref            `db:"ssh_key_id" audit:"ssh-key"`
	Name             string            `db:"name" audit:"name"`
	Description      string            `db:"description" audit:"description"`
	Engine           agentproto.Engine `db:"engine" audit:"engine"`
	EngineVersion    string            `db:"engine_version" audit:"terraform-version"`
	WorkingDirectory string            `db:"working_directory" audit:"working-directory"`
	// PluginDirectory has providers that come with the configuration, from whose top it starts.
	PluginDirectory string `db:"plugin_directory" audit:"plugin-directory"`
	AutoApply       bool   `db:"auto_apply" audit:"auto-apply"`
	// AutoApplyTriggered is AutoApply for the runs that triggers start.
	AutoApplyTriggered bool `db:"auto_apply_triggered" audit:"auto-apply-run-trigger"`
	AllowDestroyPlan   bool `db:"allow_destroy_plan" audit:"allow-destroy-plan"`
	// RequiredApprovals must come from users other than a run's author before it applies.
	RequiredApprovals int `db:"required_approvals" audit:"required-approvals"`
	// These five govern only the runs that a repository starts.
	SpeculativeEnabled  bool              `db:"speculative_enabled" audit:"speculative-enabled"`
	FileTriggersEnabled bool              `db:"file_triggers_enabled" audit:"file-triggers-enabled"`
	QueueAllRuns        bool              `db:"queue_all_runs" audit:"queue-all-runs"`
	TriggerPrefixes     db.JSON[[]string] `db:"trigger_prefixes" audit:"trigger-prefixes"`
	TriggerPatterns     db.JSON[[]string] `db:"trigger_patterns" audit:"trigger-patterns"`

	// Execution is a copy of the project's, unless OwnExecution.
	org.Execution
	OwnExecution bool `db:"own_execution" audit:"setting-overwrites"`
	AutoDestroy
	Following
	Assessments

	// StructuredOutput has a CLI with a cloud block render plans itself.
	StructuredOutput  bool   `db:"structured_output" audit:"structured-run-output-enabled"`
	GlobalRemoteState bool   `db:"global_remote_state" audit:"global-remote-state"`
	Source            string `db:"source"`
	SourceName        string `db:"source_name" audit:"source-name"`
	SourceURL         string `db:"source_url" audit:"source-url"`
	// A time-out of zero leaves the choice to the server.
	PlanTimeout  time.Duration `db:"plan_timeout" audit:"plan-timeout"`
	ApplyTimeout time.Duration `db:"apply_timeout" audit:"apply-timeout"`
	CreatedAt    db.Time       `db:"created_at"`
	// UpdatedAt follows the settings only: operators rewrite a workspace when it moves.
	UpdatedAt db.Time `db:"updated_at"`
	// ChangedAt is when the settings or the state last changed.
	ChangedAt db.Time `db:"changed_at"`
	// ListedUnder is a copy of the project's name, which an index can sort by.
	ListedUnder string `db:"project_name"`
	Activity

	Organization string `db:"organization"`
	Project      string `db:"project"`
	Pool         db.Ref `db:"pool"`
	// StateWrittenAt is when the current state was made.
	StateWrittenAt db.Time `db:"state_written_at"`

	// The rest is filled in by Service, not by Load. InheritedTags are those of
	// the project for whose keys the workspace has none of its own.
	Tags          []Tag `db:"-" audit:"tags"`
	InheritedTags []Tag `db:"-"`
	Summary       `db:"-"`
}

// Summary is what a workspace shows of the rows within it.
type Summary struct {
	RunCount int
	// ConfigurationID is the version that a run uses if it names none or, before
	// the first upload, the one that is awaited.
	ConfigurationID db.Ref
	VariableIDs     []string
	// AssessmentID is the latest result of a check for drift.
	AssessmentID db.Ref
}

// Activity is the part of a workspace that runs and state writes change.
type Activity struct {
	Lock
	CurrentRunID string `db:"current_run_id"`
	// CurrentRunOutcome is the status of that run once it is final.
	CurrentRunOutcome string `db:"current_run_outcome"`
	CurrentStateID    string `db:"current_state_id"`
	// ResourceCount is UnknownCount for a state that Headland cannot read.
	ResourceCount int `db:"resource_count"`
}

// UnknownCount is the resource count of a state that is encrypted, or in an unknown format.
const UnknownCount = -1

// Lock is the right to write a workspace's state. Its zero value is unlocked.
type Lock struct {
	// HolderID identifies a user, a team, an organization or a run.
	HolderID   string `db:"lock_holder_id"`
	HolderName string `db:"lock_holder_name"`
	Reason     string `db:"lock_reason"`
}

// Locked reports whether anyone holds the lock.
func (l Lock) Locked() bool { return l.HolderID != "" }

// HeldByRun reports whether a run holds the lock.
func (l Lock) HeldByRun() bool { return strings.HasPrefix(l.HolderID, "run-") }

// Holder names who holds the lock, in the words that API clients match.
func (l Lock) Holder() string {
	holder := "User " + l.HolderName
	if name, isTeam := strings.CutPrefix(l.HolderName, "team "); isTeam {
		holder = "Team " + name
	}
	if l.HeldByRun() {
		holder = "Run " + l.HolderID
	}
	if l.Reason != "" {
		holder += fmt.Sprintf(" (%s)", l.Reason)
	}
	return holder
}

var table = db.NewTable[Workspace]("workspaces", `id organization_id project_id agent_pool_id ssh_key_id name description execution_mode
	engine engine_version working_directory auto_apply auto_apply_triggered allow_destroy_plan speculative_enabled file_triggers_enabled queue_all_runs
	structured_output global_remote_state source_name source_url plan_timeout apply_timeout created_at updated_at
	required_approvals own_execution plugin_directory source trigger_prefixes trigger_patterns
	auto_destroy_inherited auto_destroy_idle auto_destroy_at auto_destroy_armed auto_destroy_outcome
	repository_id repository_spelling branch tag_pattern submodules apply_as_reviewed apply_before_merge
	seen_commit seen_tags vcs_trouble held_by_request held_by_name assessments_enabled assessment_interval
	lock_holder_id lock_holder_name lock_reason current_run_id current_run_outcome current_state_id resource_count changed_at project_name`)

const selectWorkspaces = `SELECT w.*, o.name AS organization, j.name AS project, p.name AS pool,
	coalesce(repo.identifier, '') AS repository, coalesce(repo.web_url, '') AS repository_url, coalesce(repo.trouble, '') AS repository_trouble,
	coalesce(repo.default_branch, '') AS default_branch,
	coalesce(conn.id, '') AS connection_id, coalesce(conn.token_id, '') AS token_id, coalesce(conn.provider, '') AS provider,
	coalesce((SELECT created_at FROM state_versions WHERE id = w.current_state_id), 0) AS state_written_at FROM workspaces w
	JOIN organizations o ON o.id = w.organization_id JOIN projects j ON j.id = w.project_id
	LEFT JOIN agent_pools p ON p.id = w.agent_pool_id
	LEFT JOIN repositories repo ON repo.id = w.repository_id LEFT JOIN vcs_connections conn ON conn.id = repo.connection_id`

var listing = db.Listing[Workspace]{Table: "workspaces w", Key: "w.id", KeyOf: idOf, Select: selectWorkspaces}

func idOf(w *Workspace) string { return w.ID }

// Slug is ORGANIZATION/NAME.
func (w *Workspace) Slug() string { return w.Organization + "/" + w.Name }

// Scope is the workspace as the subject of a permission.
func (w *Workspace) Scope() access.Scope {
	return access.Scope{OrganizationID: w.OrganizationID, ProjectID: w.ProjectID, WorkspaceID: w.ID, SharesState: w.GlobalRemoteState, Noun: "workspace", Name: w.ID}
}

// Load returns a workspace, with no check of permission.
func Load(ctx context.Context, r db.Reader, workspaceID string) (*Workspace, error) {
	return db.Need[Workspace](ctx, r, "workspace", selectWorkspaces+` WHERE w.id = $1`, workspaceID)
}

// LoadWhole is Load with the tags and the summary.
func LoadWhole(ctx context.Context, r db.Reader, workspaceID string) (*Workspace, error) {
	w, err := Load(ctx, r, workspaceID)
	if err != nil {
		return nil, err
	}
	return w, describe(ctx, r, w)
}

// Authorize returns a workspace if the caller has the permission on it.
func Authorize(ctx context.Context, r db.Reader, caller *access.Caller, workspaceID string, p access.Permission) (*Workspace, error) {
	return AuthorizeFor(ctx, r, caller, workspaceID, p, "workspace", workspaceID)
}

// AuthorizeFor is Authorize on the way to something in the workspace, after
// which a refusal is worded.
func AuthorizeFor(ctx context.Context, r db.Reader, caller *access.Caller, workspaceID string, p access.Permission, noun, name string) (*Workspace, error) {
	w, err := Load(ctx, r, workspaceID)
	if err != nil {
		return nil, err
	}
	return w, caller.Check(p, w.Scope().As(noun, name))
}

// Acquire is Load that keeps other writers out until tx ends.
func Acquire(ctx context.Context, tx *db.Tx, workspaceID string) (*Workspace, error) {
	if err := tx.Lock(ctx, "workspaces", workspaceID); err != nil {
		return nil, err
	}
	return Load(ctx, tx, workspaceID)
}

// HoldNeighbours comes before Acquire in a transaction that may go on to acquire
// other workspaces of the organization. See org.HoldDefaults.
func HoldNeighbours(ctx context.Context, tx *db.Tx, workspaceID string) error {
	organizationID, err := db.Need[string](ctx, tx, "workspace", `SELECT organization_id FROM workspaces WHERE id = $1`, workspaceID)
	if err != nil {
		return err
	}
	return org.HoldDefaults(ctx, tx, *organizationID)
}

// Edit is Authorize that keeps other writers out until tx ends.
func Edit(ctx context.Context, tx *db.Tx, caller *access.Caller, workspaceID string, p access.Permission) (*Workspace, error) {
	w, err := Acquire(ctx, tx, workspaceID)
	if err != nil {
		return nil, err
	}
	return w, caller.Check(p, w.Scope())
}

// Save writes a workspace that tx has acquired.
func (w *Workspace) Save(ctx context.Context, tx *db.Tx) error {
	return table.Update(ctx, tx, w)
}

// Record writes the audit entry of a deed to the workspace or to something in it, and tells the feed.
func (w *Workspace) Record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, resourceID, detail string) error {
	entry := audit.Entry{OrganizationID: w.OrganizationID, Action: action, ResourceID: resourceID, Detail: audit.About(w.Name, detail)}
	return errs.First(audit.Record(ctx, tx, caller, entry), w.NoteChange(ctx, tx))
}
