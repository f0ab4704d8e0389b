// Package drift finds what has changed in a workspace's infrastructure behind its back.
//
// A check is a plan-only run of the configuration that was last applied, so it
// takes no lock and writes no state. Schedule starts those whose turn has come,
// and Settle turns the plan of each into a Result, which outlives the run.
package drift

import (
	"context"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Status is where a check stands.
type Status string

// The statuses of a check. All but the first are final.
const (
	Pending  Status = "pending" // waits for an agent, or has one
	Finished Status = "finished"
	Errored  Status = "errored"
	// Canceled says nothing of the infrastructure, so the result before it stays current.
	Canceled Status = "canceled"
)

// Counts sum up a result. Their JSON is a stored format.
type Counts struct {
	Drifted       int `json:"resources-drifted"`
	Undrifted     int `json:"resources-undrifted"`
	ChecksPassed  int `json:"checks-passed"`
	ChecksFailed  int `json:"checks-failed"`
	ChecksErrored int `json:"checks-errored"`
	ChecksUnknown int `json:"checks-unknown"`
}

// Failing counts the checks that failed, or could not be evaluated.
func (c Counts) Failing() int { return c.ChecksFailed + c.ChecksErrored }

// Result is one check of one workspace.
type Result struct {
	ID          string `db:"id"`
	WorkspaceID string `db:"workspace_id"`
	// RunID is empty once the plan and the log have been deleted.
	RunID   string `db:"run_id"`
	StateID string `db:"state_id"`
	Status  Status `db:"status"`
	// Reason says why it errored or was canceled.
	Reason string          `db:"reason"`
	Counts db.JSON[Counts] `db:"counts"`
	// The digests stand for what was last found. A check that errors passes them on.
	DriftDigest  string `db:"drift_digest"`
	ChecksDigest string `db:"checks_digest"`
	// Current marks the workspace's latest result that finished or errored.
	Current bool `db:"is_current"`
	// Troubled means drift, a failing check block, or an error.
	Troubled   bool    `db:"troubled"`
	CreatedAt  db.Time `db:"created_at"`
	FinishedAt db.Time `db:"finished_at"`

	// Outdated means that a run has settled the workspace since, or its state has changed.
	Outdated       bool   `db:"outdated"`
	Workspace      string `db:"workspace"`
	OrganizationID string `db:"organization_id"`
	ProjectID      string `db:"project_id"`
	// Details are filled in when one result is read, not in lists.
	Details *Details `db:"-"`
}

var results = db.NewTable[Result]("assessments", `id workspace_id run_id state_id status reason counts drift_digest checks_digest
	is_current troubled created_at finished_at`)

const (
	isOutdated = `(a.state_id <> w.current_state_id OR EXISTS (SELECT 1 FROM runs r WHERE r.workspace_id = a.workspace_id
		AND r.finished_at > a.created_at AND NOT r.plan_only AND (r.status = 'planned_and_finished' OR r.status_times LIKE '%"applying"%')))`
	selectResults = `SELECT a.*, ` + isOutdated + ` AS outdated, w.name AS workspace, w.organization_id, w.project_id
		FROM assessments a JOIN workspaces w ON w.id = a.workspace_id`
)

// Drifted reports whether any resource had.
func (r *Result) Drifted() bool { return r.Counts.V.Drifted > 0 }

// Summary is the result in a few words.
func (r *Result) Summary() string {
	switch r.Status {
	case Pending:
		return "Checking"
	case Errored:
		return "The check failed"
	case Canceled:
		return "The check did not count"
	case Finished:
	}
	parts := []string{"No drift"}
	if r.Drifted() {
		parts[0] = prose.Count(r.Counts.V.Drifted, "resource") + " drifted"
	}
	if failing := r.Counts.V.Failing(); failing > 0 {
		parts = append(parts, prose.Count(failing, "check")+" failing")
	}
	return strings.Join(parts, ", ")
}

func (r *Result) scope() access.Scope {
	return access.Scope{OrganizationID: r.OrganizationID, ProjectID: r.ProjectID, WorkspaceID: r.WorkspaceID, Noun: noun, Name: r.ID}
}

const noun = "assessment result"

func load(ctx context.Context, r db.Reader, resultID string) (*Result, error) {
	return db.Need[Result](ctx, r, noun, selectResults+` WHERE a.id = $1`, resultID)
}

func findCurrent(ctx context.Context, r db.Reader, workspaceID string) (*Result, error) {
	return db.Find[Result](ctx, r, selectResults+` WHERE a.workspace_id = $1 AND a.is_current`, workspaceID)
}

func findPending(ctx context.Context, r db.Reader, workspaceID string) (*Result, error) {
	return db.Find[Result](ctx, r, selectResults+` WHERE a.workspace_id = $1 AND a.finished_at = 0`, workspaceID)
}

// Dependencies are what Service works with.
type Dependencies struct {
	DB            *db.DB
	Keys          *seal.Keys
	Runs          *run.Service
	Notifications *notify.Service
}

// Service checks workspaces for drift, and keeps the results.
type Service struct {
	Dependencies
	interval time.Duration
}

// NewService returns a Service. interval is for the workspaces that set none.
func NewService(dependencies Dependencies, interval time.Duration) *Service {
	return &Service{Dependencies: dependencies, interval: interval}
}

func (s *Service) authorize(ctx context.Context, caller *access.Caller, resultID string) (*Result, error) {
	r, err := load(ctx, s.DB, resultID)
	if err != nil {
		return nil, err
	}
	return r, caller.Check(access.ReadRuns, r.scope())
}

// Get returns a result with its details, having waited a while for it to leave a status.
func (s *Service) Get(ctx context.Context, caller *access.Caller, resultID string, while Status) (r *Result, err error) {
	err = s.DB.Events.Await(ctx, events.Topic(resultID), events.Hold, func() (done bool, err error) {
		r, err = s.authorize(ctx, caller, resultID)
		return err == nil && r.Status != while, err
	})
	if err != nil {
		return nil, err
	}
	return r, s.addDetails(ctx, r)
}

func (s *Service) addDetails(ctx context.Context, r *Result) error {
	sealed, err := db.Find[[]byte](ctx, s.DB, `SELECT sealed_details FROM assessment_details WHERE assessment_id = $1`, r.ID)
	if sealed == nil {
		return err
	}
	r.Details, err = seal.Open[*Details](s.Keys, r.ID, *sealed)
	return err
}

// Current returns a workspace's latest result, with its details.
func (s *Service) Current(ctx context.Context, caller *access.Caller, workspaceID string) (*Result, error) {
	w, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.ReadRuns)
	if err != nil {
		return nil, err
	}
	r, err := findCurrent(ctx, s.DB, w.ID)
	if r == nil {
		return nil, errs.First(err, errs.New(errs.NotFound, "workspace %s has not been checked for drift yet", w.Slug()))
	}
	return r, s.addDetails(ctx, r)
}

// List returns a workspace's results, newest first.
func (s *Service) List(ctx context.Context, caller *access.Caller, workspaceID string, page db.Page) (db.List[Result], error) {
	if _, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.ReadRuns); err != nil {
		return db.List[Result]{}, err
	}
	return db.Paged[Result](ctx, s.DB, selectResults, new(db.Filter).Where("a.workspace_id = ?", workspaceID), "a.created_at DESC", page)
}

// Troubled returns the results that need someone, in the workspaces that the caller may see.
func (s *Service) Troubled(ctx context.Context, caller *access.Caller, organization string, page db.Page) (db.List[Result], error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Result]{}, err
	}
	// Worded so that the search starts from the few results in trouble, and not from every workspace.
	filter := new(db.Filter).Where("a.is_current AND a.troubled AND NOT "+isOutdated).
		Exists(`SELECT 1 FROM workspaces w`, workspace.Visible(caller, o.ID).Where("w.id = a.workspace_id"))
	return db.Paged[Result](ctx, s.DB, selectResults, filter, "lower(w.name)", page)
}

// Among returns those of some results that the caller may read.
func (s *Service) Among(ctx context.Context, caller *access.Caller, resultIDs []string) (readable []Result, err error) {
	found, err := db.All[Result](ctx, s.DB, selectResults, db.In(new(db.Filter), "a.id", resultIDs), "a.id")
	for _, r := range found {
		if caller.Can(access.ReadRuns, r.scope()) {
			readable = append(readable, r)
		}
	}
	return readable, err
}

// RunOf returns the run that has a result's plan and log.
func (s *Service) RunOf(ctx context.Context, caller *access.Caller, resultID string) (string, error) {
	r, err := s.authorize(ctx, caller, resultID)
	if err != nil {
		return "", err
	}
	if r.RunID == "" {
		return "", errs.New(errs.NotFound, "the plan and log of %s are deleted: only a workspace's last %d checks keep theirs", r.ID, keptRuns)
	}
	return r.RunID, nil
}
