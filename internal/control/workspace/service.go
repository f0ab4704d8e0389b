package workspace

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Service manages workspaces.
type Service struct {
	db *db.DB
}

// NewService returns a Service.
func NewService(database *db.DB) *Service {
	return &Service{db: database}
}

// Get returns a workspace.
func (s *Service) Get(ctx context.Context, caller *access.Caller, workspaceID string) (*Workspace, error) {
	w, err := Authorize(ctx, s.db, caller, workspaceID, access.SeeWorkspace)
	if err != nil {
		return nil, err
	}
	return w, loadTags(ctx, s.db, w)
}

// Resolve returns the identifier of the workspace that has a name.
func (s *Service) Resolve(ctx context.Context, caller *access.Caller, organization, name string) (string, error) {
	w, err := db.Find[Workspace](ctx, s.db, selectWorkspaces+` WHERE lower(o.name) = lower($1) AND lower(w.name) = lower($2)`, organization, name)
	if err != nil && errs.Storable(organization+name) {
		return "", err
	}
	if w == nil {
		return "", errs.Missing("workspace", organization+"/"+name)
	}
	return w.ID, caller.Check(access.SeeWorkspace, w.Scope().As("workspace", organization+"/"+name))
}

// Create makes a workspace.
func (s *Service) Create(ctx context.Context, caller *access.Caller, organization string, settings Settings) (*Workspace, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Workspace, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.SeeOrganization)
		if err != nil {
			return nil, err
		}
		w := &Workspace{
			ID: id.New("ws"), OrganizationID: o.ID, ProjectID: o.DefaultProjectID, Mode: Remote, CreatedAt: tx.Now,
			AllowDestroyPlan: true, SpeculativeEnabled: true, FileTriggersEnabled: true,
		}
		db.Set(&w.ProjectID, settings.ProjectID)
		if err := checkProject(ctx, tx, caller, o.ID, w.ProjectID, access.CreateWorkspace); err != nil {
			return nil, err
		}
		if w.Engine, err = settings.defaultEngine(ctx, tx, o); err != nil {
			return nil, err
		}
		if w, err = w.configure(ctx, tx, settings, table.Insert); err != nil {
			return nil, err
		}
		return w, w.Record(ctx, tx, caller, "workspace.create", w.ID, "")
	})
}

// Update changes a workspace's settings.
func (s *Service) Update(ctx context.Context, caller *access.Caller, workspaceID string, settings Settings) (*Workspace, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Workspace, error) {
		w, err := Edit(ctx, tx, caller, workspaceID, access.ManageWorkspace)
		if err != nil {
			return nil, err
		}
		if to := settings.ProjectID; to != nil && *to != w.ProjectID {
			if err := errs.First(caller.Check(access.MoveWorkspace, w.Scope()), checkProject(ctx, tx, caller, w.OrganizationID, *to, access.MoveWorkspace)); err != nil {
				return nil, err
			}
		}
		if w, err = w.configure(ctx, tx, settings, table.Update); err != nil {
			return nil, err
		}
		if err := w.checkIdleIfLocal(ctx, tx); err != nil {
			return nil, err
		}
		return w, w.Record(ctx, tx, caller, "workspace.update", w.ID, "")
	})
}

// checkIdleIfLocal keeps a workspace from turning Local under its runs. They
// would have no pool, and so fall to the built-in agent.
func (w *Workspace) checkIdleIfLocal(ctx context.Context, tx *db.Tx) error {
	if w.Mode != Local {
		return nil
	}
	open, err := db.Find[string](ctx, tx, `SELECT id FROM runs WHERE workspace_id = $1 AND finished_at = 0 LIMIT 1`, w.ID)
	if open == nil {
		return err
	}
	return errs.Field("execution-mode", `cannot become "local" while run %s is unfinished: let it end, or discard or cancel it`, *open)
}

// checkProject refuses a project into which the caller may not put a workspace.
func checkProject(ctx context.Context, tx *db.Tx, caller *access.Caller, organizationID, projectID string, p access.Permission) error {
	// The refusal is the organization's, so that it does not tell whether the project exists.
	if !caller.Can(p, access.Scope{OrganizationID: organizationID, ProjectID: projectID}) {
		return caller.Check(p, access.Scope{OrganizationID: organizationID})
	}
	return org.CheckMembers(ctx, tx, organizationID, "projects", "project", projectID)
}

// configure applies settings, writes the row, and returns it as it now reads.
func (w *Workspace) configure(ctx context.Context, tx *db.Tx, settings Settings, write func(context.Context, *db.Tx, *Workspace) error) (*Workspace, error) {
	if err := settings.applyTo(w); err != nil {
		return nil, err
	}
	if w.SSHKeyID != "" {
		if err := org.CheckMembers(ctx, tx, w.OrganizationID, "ssh_keys", "ssh-key", string(w.SSHKeyID)); err != nil {
			return nil, err
		}
	}
	w.UpdatedAt = tx.Now
	if err := write(ctx, tx, w); err != nil {
		return nil, db.Taken(err, "name", w.Name)
	}
	if poolID := string(w.PoolID); poolID != "" {
		if err := org.CheckMembers(ctx, tx, w.OrganizationID, "agent_pools", "agent-pool-id", poolID); err != nil {
			return nil, err
		}
		if err := fleet.CheckAssignments(ctx, tx, poolID); err != nil {
			return nil, err
		}
	}
	if settings.Tags != nil {
		if err := w.editTags(ctx, tx, Replace, *settings.Tags); err != nil {
			return nil, err
		}
	}
	saved, err := Load(ctx, tx, w.ID)
	if err != nil {
		return nil, err
	}
	return saved, loadTags(ctx, tx, saved)
}

// Delete removes a workspace and its state, whatever resources that holds.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, workspaceID string) error {
	return s.delete(ctx, caller, workspaceID, func(w *Workspace) error {
		if w.Locked() || w.ResourceCount != 0 {
			return caller.Check(access.ForceDelete, w.Scope())
		}
		return nil
	})
}

// SafeDelete removes a workspace that is unlocked and manages nothing.
func (s *Service) SafeDelete(ctx context.Context, caller *access.Caller, workspaceID string) error {
	// Clients tell these refusals apart by the word "locked", so they quote no name.
	return s.delete(ctx, caller, workspaceID, func(w *Workspace) error {
		switch {
		case w.Locked():
			return errs.New(errs.Conflict, "the workspace is locked by %s, and cannot be deleted safely", w.Holder())
		case w.ResourceCount == UnknownCount:
			return errs.New(errs.Conflict, "the workspace's state is encrypted or in an unknown format, and may hold resources: check that it is empty, then force the deletion")
		case w.ResourceCount > 0:
			return errs.New(errs.Conflict, "the workspace still manages %d resources: destroy them first, or force the deletion", w.ResourceCount)
		}
		return nil
	})
}

func (s *Service) delete(ctx context.Context, caller *access.Caller, workspaceID string, check func(*Workspace) error) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := Edit(ctx, tx, caller, workspaceID, access.DeleteWorkspace)
		if err != nil {
			return err
		}
		if err := check(w); err != nil {
			return err
		}
		if err := org.RemoveWorkspace(ctx, tx, w.ID); err != nil {
			return err
		}
		return w.Record(ctx, tx, caller, "workspace.delete", w.ID, "")
	})
}

// Filter narrows a list of workspaces. Zero fields match all.
type Filter struct {
	// Name is a pattern in which * stands for anything.
	Name      string
	ProjectID string
	// A workspace must have all of Tags, with any value where none is given,
	// and none of the keys in Without.
	Tags    []Tag
	Without []string
	// RunStatuses keeps workspaces whose current run has one of them.
	RunStatuses []string
	Descending  bool
}

// List returns an organization's workspaces by name.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization string, f Filter, page db.Page) (db.List[Workspace], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Workspace]{}, err
	}
	const tagged = `EXISTS (SELECT 1 FROM workspace_tags t WHERE t.workspace_id = w.id AND t.key = ?`
	query, filter, order := selectWorkspaces, Visible(caller, o.ID), "lower(w.name)"
	if f.Name != "" {
		filter.Match("w.name", f.Name)
	}
	if f.ProjectID != "" {
		filter.Where("w.project_id = ?", f.ProjectID)
	}
	for _, tag := range f.Tags {
		filter.Where(tagged+` AND ? IN (t.value, ''))`, tag.Key, tag.Value)
	}
	for _, key := range f.Without {
		filter.Where(`NOT `+tagged+`)`, key)
	}
	if len(f.RunStatuses) > 0 {
		query += ` JOIN runs r ON r.id = w.current_run_id`
		db.In(filter, "r.status", f.RunStatuses)
	}
	if f.Descending {
		order += " DESC"
	}
	return s.paged(ctx, query, filter, order, page)
}

// Visible is a filter on workspaces w: those of an organization that the caller may see.
func Visible(caller *access.Caller, organizationID string) *db.Filter {
	filter := new(db.Filter).Where("w.organization_id = ?", organizationID)
	if caller.Can(access.SeeWorkspace, access.Scope{OrganizationID: organizationID}) {
		return filter
	}
	// Any access of a team's, however narrow, lets it see a workspace and its runs.
	return filter.Exists(`SELECT 1 FROM team_access a`,
		db.In(new(db.Filter).Where("a.workspace_id = w.id OR a.project_id = w.project_id"), "a.team_id", caller.Teams))
}

func (s *Service) paged(ctx context.Context, query string, filter *db.Filter, order string, page db.Page) (db.List[Workspace], error) {
	list, err := db.Paged[Workspace](ctx, s.db, query, filter, order, page)
	if err != nil {
		return list, err
	}
	return list, loadTags(ctx, s.db, list.Pointers()...)
}
