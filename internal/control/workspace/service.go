package workspace

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/prose"
)

// Service manages workspaces.
type Service struct {
	db           *db.DB
	recall       Recaller
	repositories Repositories
}

// NewService returns a Service.
func NewService(database *db.DB, recall Recaller, repositories Repositories) *Service {
	return &Service{db: database, recall: recall, repositories: repositories}
}

// Get returns a workspace.
func (s *Service) Get(ctx context.Context, caller *access.Caller, workspaceID string) (*Workspace, error) {
	w, err := Authorize(ctx, s.db, caller, workspaceID, access.SeeWorkspace)
	if err != nil {
		return nil, err
	}
	return w, describe(ctx, s.db, w)
}

// Resolve returns the identifier of the workspace that has a name.
func (s *Service) Resolve(ctx context.Context, caller *access.Caller, organization, name string) (string, error) {
	w, err := db.Find[Workspace](ctx, s.db, selectWorkspaces+` WHERE lower(o.name) = lower($1) AND lower(w.name) = lower($2)`, organization, name)
	if err != nil && errs.Storable(organization+name) {
		return "", err
	}
	if w == nil {
		// A token that the organization bars must not learn which names exist.
		if _, err := org.Authorize(ctx, s.db, caller, organization, access.SeeOrganization); errs.Is(err, errs.Unauthenticated) {
			return "", err
		}
		return "", errs.Missing("workspace", organization+"/"+name)
	}
	return w.ID, caller.Check(access.SeeWorkspace, w.Scope().As("workspace", organization+"/"+name))
}

// Create makes a workspace.
func (s *Service) Create(ctx context.Context, caller *access.Caller, organization string, settings Settings) (*Workspace, error) {
	if err := s.locateForNew(ctx, caller, organization, &settings); err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Workspace, error) {
		o, err := org.Edit(ctx, tx, caller, organization, access.SeeOrganization)
		if err != nil {
			return nil, err
		}
		w := &Workspace{
			ID: id.New("ws"), OrganizationID: o.ID, ProjectID: o.DefaultProjectID, Source: cmp.Or(settings.Source, "tfe-api"), CreatedAt: tx.Now,
			AllowDestroyPlan: true, SpeculativeEnabled: true, FileTriggersEnabled: true, AutoDestroy: AutoDestroy{InheritsAutoDestroy: true},
		}
		db.Set(&w.ProjectID, settings.ProjectID)
		if err := checkProject(ctx, tx, caller, o.ID, w.ProjectID, access.CreateWorkspace); err != nil {
			return nil, err
		}
		if w.Engine, err = settings.defaultEngine(ctx, tx, o); err != nil {
			return nil, err
		}
		before := *w
		if w, err = s.configure(ctx, tx, w, settings, table.Insert); err != nil {
			return nil, err
		}
		return w, w.Record(ctx, tx, caller, "workspace.create", w.ID, audit.Changes(&before, w))
	})
}

// Update changes a workspace's settings.
func (s *Service) Update(ctx context.Context, caller *access.Caller, workspaceID string, settings Settings) (*Workspace, error) {
	if err := s.locateForUpdate(ctx, caller, workspaceID, &settings); err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Workspace, error) {
		w, err := Authorize(ctx, tx, caller, workspaceID, access.SeeWorkspace)
		if err != nil {
			return nil, err
		}
		if err := org.HoldDefaults(ctx, tx, w.OrganizationID); err != nil {
			return nil, err
		}
		if w, err = Acquire(ctx, tx, workspaceID); err != nil {
			return nil, err
		}
		if err := errs.First(w.checkUpdate(ctx, tx, caller, settings), loadTags(ctx, tx, w)); err != nil {
			return nil, err
		}
		before := *w
		if w, err = s.configure(ctx, tx, w, settings, table.Update); err != nil {
			return nil, err
		}
		if err := caller.Check(access.ManageWorkspace, before.Scope()); err != nil && !reflect.DeepEqual(before.unplaced(), w.unplaced()) {
			return nil, access.Explain(err, "which a move needs if it changes anything else, even an inherited execution mode or auto-destroy")
		}
		if err := errs.First(s.recallDestruction(ctx, tx, caller, &before, w), w.checkIdleIfLocal(ctx, tx)); err != nil {
			return nil, err
		}
		return w, w.Record(ctx, tx, caller, "workspace.update", w.ID, audit.Changes(&before, w))
	})
}

// checkUpdate asks of a move only the right to move. Whether it changes more shows once it is made.
func (w *Workspace) checkUpdate(ctx context.Context, tx *db.Tx, caller *access.Caller, settings Settings) error {
	to := settings.ProjectID
	if to == nil || *to == w.ProjectID {
		return caller.Check(access.ManageWorkspace, w.Scope())
	}
	return errs.First(caller.Check(access.MoveWorkspace, w.Scope()), checkProject(ctx, tx, caller, w.OrganizationID, *to, access.MoveWorkspace))
}

// unplaced returns the workspace without what any move changes, for comparison.
func (w Workspace) unplaced() Workspace {
	w.ProjectID, w.Project, w.ListedUnder, w.InheritedTags = "", "", "", nil
	w.UpdatedAt, w.ChangedAt, w.Summary = 0, 0, Summary{}
	// Clients send an empty list for none.
	w.TriggerPrefixes.V, w.TriggerPatterns.V = slices.Concat(w.TriggerPrefixes.V), slices.Concat(w.TriggerPatterns.V)
	return w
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
	return errs.Field("execution-mode", `cannot become "local" while run %s of workspace %s is unfinished: let it end, or discard or cancel it`, *open, w.Name)
}

// checkProject refuses a project into which the caller may not put a workspace.
func checkProject(ctx context.Context, r db.Reader, caller *access.Caller, organizationID, projectID string, p access.Permission) error {
	// The refusal is the organization's, so that it does not tell whether the project exists.
	if !caller.Can(p, access.Scope{OrganizationID: organizationID, ProjectID: projectID}) {
		return caller.Check(p, access.Scope{OrganizationID: organizationID})
	}
	return org.CheckMembers(ctx, r, organizationID, "projects", "project", projectID)
}

// configure applies settings, writes the row, and returns it as it now reads.
func (w *Workspace) configure(ctx context.Context, tx *db.Tx, settings Settings, write func(context.Context, *db.Tx, *Workspace) error) (*Workspace, error) {
	formerName := w.Name
	if err := settings.applyTo(w); err != nil {
		return nil, err
	}
	project, err := org.LoadProject(ctx, tx, w.ProjectID)
	if err != nil {
		return nil, err
	}
	if !w.OwnExecution {
		w.Execution = project.Execution
	}
	if err := errs.First(settings.applyInheritable(w, project, tx.Now), settings.checkFloor(w), w.CheckPool(ctx, tx, w.OrganizationID, "agent-pool-id")); err != nil {
		return nil, err
	}
	if w.SSHKeyID != "" {
		if err := org.CheckMembers(ctx, tx, w.OrganizationID, "ssh_keys", "ssh-key", string(w.SSHKeyID)); err != nil {
			return nil, err
		}
	}
	w.UpdatedAt, w.ChangedAt, w.ListedUnder = tx.Now, tx.Now, project.Name
	if err := write(ctx, tx, w); err != nil {
		return nil, db.Taken(err, "name", w.Name)
	}
	if w.Name != formerName {
		if err := w.indexName(ctx, tx); err != nil {
			return nil, err
		}
	}
	if w.PoolID != "" {
		if err := fleet.CheckAssignments(ctx, tx, string(w.PoolID)); err != nil {
			return nil, err
		}
	}
	if settings.Tags != nil {
		if _, err := org.WorkspaceTags.Edit(ctx, tx, w.OrganizationID, w.ID, Replace, *settings.Tags); err != nil {
			return nil, err
		}
	}
	return LoadWhole(ctx, tx, w.ID)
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
			return errs.New(errs.Conflict, "the workspace still manages %s: run a destroy first, or force the deletion", prose.Count(w.ResourceCount, "resource"))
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
