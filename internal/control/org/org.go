// Package org keeps organizations and the projects within them.
package org

import (
	"context"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Organization owns projects, workspaces and agent pools.
type Organization struct {
	ID               string            `db:"id"`
	Name             string            `db:"name" audit:"name"`
	Email            string            `db:"email" audit:"email"`
	DefaultEngine    agentproto.Engine `db:"default_engine" audit:"default-engine"`
	DefaultProjectID string            `db:"default_project_id"`
	// AllowForceDelete lets those who may delete a workspace do so whatever it holds.
	AllowForceDelete bool    `db:"allow_force_delete" audit:"allow-force-delete-workspaces"`
	CreatedAt        db.Time `db:"created_at"`
	// Execution is the default of the organization's projects.
	Execution

	// A member's browser must sign in again when it has been idle for
	// SessionTimeout, and SessionRemember after it last did.
	SessionTimeout  Minutes `db:"session_timeout" audit:"session-timeout"`
	SessionRemember Minutes `db:"session_remember" audit:"session-remember"`
	// UserTokens lets in the API tokens of users.
	UserTokens bool `db:"user_tokens" audit:"user-tokens-enabled"`
	// AssessmentsEnforced has every workspace checked for drift, whatever its own setting.
	AssessmentsEnforced bool `db:"assessments_enforced" audit:"assessments-enforced"`

	// These three govern only the runs that a repository starts.
	AggregateStatuses   bool `db:"aggregate_statuses" audit:"aggregated-commit-status-enabled"`
	PassUntriggered     bool `db:"pass_untriggered" audit:"send-passing-statuses-for-untriggered-speculative-plans"`
	CancelOutdatedPlans bool `db:"cancel_outdated_plans" audit:"speculative-plan-management-enabled"`
}

var organizations = db.NewTable[Organization]("organizations", `id name email default_engine default_project_id allow_force_delete created_at
	execution_mode agent_pool_id session_timeout session_remember user_tokens aggregate_statuses pass_untriggered cancel_outdated_plans assessments_enforced`)

// Scope is the organization as the subject of a permission.
func (o *Organization) Scope() access.Scope {
	return access.Scope{OrganizationID: o.ID, Noun: "organization", Name: o.Name}
}

// Settings change an organization. A nil field is left alone.
type Settings struct {
	Name             *string            `json:"name"`
	Email            *string            `json:"email"`
	DefaultEngine    *agentproto.Engine `json:"default-engine"`
	AllowForceDelete *bool              `json:"allow-force-delete-workspaces"`
	Mode             *Mode              `json:"default-execution-mode"`
	PoolID           *string            `json:"default-agent-pool-id"`

	SessionTimeout  *Minutes `json:"session-timeout" null:"clears"`
	SessionRemember *Minutes `json:"session-remember" null:"clears"`
	UserTokens      *bool    `json:"user-tokens-enabled"`

	AssessmentsEnforced *bool `json:"assessments-enforced"`

	AggregateStatuses   *bool `json:"aggregated-commit-status-enabled"`
	PassUntriggered     *bool `json:"send-passing-statuses-for-untriggered-speculative-plans"`
	CancelOutdatedPlans *bool `json:"speculative-plan-management-enabled"`
}

func (s Settings) applyTo(o *Organization) error {
	db.Set(&o.Name, s.Name)
	db.Set(&o.Email, s.Email)
	db.Set(&o.DefaultEngine, s.DefaultEngine)
	db.Set(&o.AllowForceDelete, s.AllowForceDelete)
	db.Set(&o.SessionTimeout, s.SessionTimeout)
	db.Set(&o.SessionRemember, s.SessionRemember)
	db.Set(&o.UserTokens, s.UserTokens)
	db.Set(&o.AssessmentsEnforced, s.AssessmentsEnforced)
	db.Set(&o.AggregateStatuses, s.AggregateStatuses)
	db.Set(&o.PassUntriggered, s.PassUntriggered)
	db.Set(&o.CancelOutdatedPlans, s.CancelOutdatedPlans)
	if o.AggregateStatuses && o.PassUntriggered {
		return errs.Field("aggregated-commit-status-enabled", "cannot be combined with send-passing-statuses-for-untriggered-speculative-plans")
	}
	if err := identity.CheckEmail(o.Email); o.Email != "" && err != nil {
		return err
	}
	execution := ExecutionChange{Mode: s.Mode, PoolID: s.PoolID, Prefix: "default-"}
	return errs.First(CheckName(o.Name), CheckEngine("default-engine", o.DefaultEngine), execution.applyTo(&o.Execution),
		o.SessionTimeout.check("session-timeout"), o.SessionRemember.check("session-remember"))
}

var namePattern = lazyre.New(`^[A-Za-z0-9_-]{1,90}$`)

// CheckName refuses a name that could not stand in a URL or a cloud block.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return errs.Field("name", "must be 1 to 90 letters, digits, hyphens or underscores, not %.100q", name)
	}
	return nil
}

// CheckEngine refuses an unknown engine.
func CheckEngine(field string, engine agentproto.Engine) error {
	if !engine.Known() {
		return errs.Field(field, `must be "tofu" or "terraform", not %.60q`, engine)
	}
	return nil
}

// Service manages organizations and projects.
type Service struct {
	db    *db.DB
	found Founder
	heir  Heir
}

// Founder gives a new organization its owners, the caller among them.
type Founder func(ctx context.Context, tx *db.Tx, caller *access.Caller, organizationID string) error

// Heir brings the workspaces that inherit a project's settings up to date.
type Heir func(ctx context.Context, tx *db.Tx, caller *access.Caller, project *Project) error

// NewService returns a Service.
func NewService(database *db.DB, found Founder, heir Heir) *Service {
	return &Service{db: database, found: found, heir: heir}
}

// Load returns an organization, with no check of permission.
func Load(ctx context.Context, r db.Reader, organizationID string) (*Organization, error) {
	return db.Need[Organization](ctx, r, "organization", `SELECT * FROM organizations WHERE id = $1`, organizationID)
}

// Authorize returns the named organization if the caller has the permission on it.
func Authorize(ctx context.Context, r db.Reader, caller *access.Caller, name string, p access.Permission) (*Organization, error) {
	o, err := db.Need[Organization](ctx, r, "organization", `SELECT * FROM organizations WHERE lower(name) = lower($1)`, name)
	if err != nil {
		return nil, err
	}
	return o, caller.Check(p, o.Scope().As("organization", name))
}

// Edit is Authorize that holds the organization, and so its defaults, until tx ends.
func Edit(ctx context.Context, tx *db.Tx, caller *access.Caller, name string, p access.Permission) (*Organization, error) {
	o, err := Authorize(ctx, tx, caller, name, p)
	if err != nil {
		return nil, err
	}
	if err := HoldDefaults(ctx, tx, o.ID); err != nil {
		return nil, err
	}
	return Authorize(ctx, tx, caller, name, p)
}

// Get returns an organization.
func (s *Service) Get(ctx context.Context, caller *access.Caller, name string) (*Organization, error) {
	return Authorize(ctx, s.db, caller, name, access.SeeOrganization)
}

// List returns the caller's organizations whose name or email contains search.
func (s *Service) List(ctx context.Context, caller *access.Caller, search string, page db.Page) (db.List[Organization], error) {
	filter := new(db.Filter).Match("name || ' ' || email", "*"+search+"*")
	if !caller.SiteAdmin {
		db.In(filter, "id", caller.Holding(access.BrowseOrganization))
	}
	for _, barred := range caller.Barred {
		filter.Where("id <> ?", barred)
	}
	return db.Paged[Organization](ctx, s.db, `SELECT * FROM organizations`, filter, "lower(name)", page)
}

// Create makes an organization, with its default project and its owners.
func (s *Service) Create(ctx context.Context, caller *access.Caller, settings Settings) (*Organization, error) {
	o := &Organization{
		ID: id.New("org"), DefaultEngine: agentproto.OpenTofu, DefaultProjectID: id.New("prj"), Execution: Execution{Mode: Remote},
		UserTokens: true, CancelOutdatedPlans: true,
	}
	if err := errs.First(caller.Check(access.CreateOrganization, access.Scope{}), settings.applyTo(o)); err != nil {
		return nil, err
	}
	return o, s.db.Write(ctx, func(tx *db.Tx) error {
		o.CreatedAt = tx.Now
		if err := o.CheckPool(ctx, tx, o.ID, "default-agent-pool"); err != nil {
			return err
		}
		if err := organizations.Insert(ctx, tx, o); err != nil {
			return db.Taken(err, "name", o.Name)
		}
		err := projects.Insert(ctx, tx, &Project{ID: o.DefaultProjectID, OrganizationID: o.ID, Name: "Default Project", Execution: o.Execution, CreatedAt: tx.Now})
		if err != nil {
			return err
		}
		if err := s.found(ctx, tx, caller, o.ID); err != nil {
			return err
		}
		return o.record(ctx, tx, caller, "organization.create", "")
	})
}

// Update changes an organization.
func (s *Service) Update(ctx context.Context, caller *access.Caller, name string, settings Settings) (*Organization, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Organization, error) {
		o, err := Edit(ctx, tx, caller, name, access.ManageOrganization)
		if err != nil {
			return nil, err
		}
		before := *o
		if err := errs.First(settings.applyTo(o), o.CheckPool(ctx, tx, o.ID, "default-agent-pool")); err != nil {
			return nil, err
		}
		if err := organizations.Update(ctx, tx, o); err != nil {
			return nil, db.Taken(err, "name", o.Name)
		}
		if err := s.passDown(ctx, tx, caller, o); err != nil {
			return nil, err
		}
		return o, o.record(ctx, tx, caller, "organization.update", audit.Changes(&before, o))
	})
}

// passDown brings the projects that inherit the organization's Execution up to date.
func (s *Service) passDown(ctx context.Context, tx *db.Tx, caller *access.Caller, o *Organization) error {
	inheriting, err := db.Select[*Project](ctx, tx, selectProjects+` WHERE p.organization_id = $1 AND NOT p.own_execution`, o.ID)
	if err != nil {
		return err
	}
	for _, p := range inheriting {
		if p.Execution == o.Execution {
			continue
		}
		p.Execution = o.Execution
		if err := errs.First(projects.Update(ctx, tx, p), s.heir(ctx, tx, caller, p)); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes an organization and all that it holds, state included.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, name string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		o, err := Edit(ctx, tx, caller, name, access.ManageOrganization)
		if err != nil {
			return err
		}
		workspaceIDs, err := db.Select[string](ctx, tx, `SELECT id FROM workspaces WHERE organization_id = $1 ORDER BY id`, o.ID)
		if err != nil {
			return err
		}
		for _, workspaceID := range workspaceIDs {
			if err := RemoveWorkspace(ctx, tx, workspaceID); err != nil {
				return err
			}
		}
		if err := errs.First(blob.Trash(ctx, tx, o.ID), tx.Exec(ctx, `DELETE FROM organizations WHERE id = $1`, o.ID)); err != nil {
			return err
		}
		return o.record(ctx, tx, caller, "organization.delete", "")
	})
}

// RemoveWorkspace deletes a workspace with its rows and blobs. It refuses while
// an apply is under way, whose state would have nowhere to go.
func RemoveWorkspace(ctx context.Context, tx *db.Tx, workspaceID string) error {
	if err := tx.Lock(ctx, "workspaces", workspaceID); err != nil {
		return err
	}
	applying, err := db.Find[string](ctx, tx, `SELECT id FROM runs WHERE workspace_id = $1 AND finished_at = 0 AND status = 'applying'`, workspaceID)
	if err != nil {
		return err
	}
	if applying != nil {
		return errs.New(errs.Conflict, "workspace %s is locked by run %s, which is applying: let it finish or cancel it first", workspaceID, *applying)
	}
	if err := blob.Trash(ctx, tx, workspaceID); err != nil {
		return err
	}
	return tx.Exec(ctx, `DELETE FROM workspaces WHERE id = $1`, workspaceID)
}

func (o *Organization) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, changes string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: o.ID, Action: action, ResourceID: o.ID, Detail: audit.About(o.Name, changes)})
}
