package variable

import (
	"context"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Set is a group of variables that several workspaces share.
type Set struct {
	ID             string `db:"id"`
	OrganizationID string `db:"organization_id"`
	// ProjectID is set if a project owns the set, which then reaches no further.
	ProjectID   db.Ref `db:"project_id"`
	Name        string `db:"name" audit:"name"`
	Description string `db:"description" audit:"description"`
	// Global applies it to every workspace in the organization.
	Global bool `db:"global" audit:"global"`
	// Priority makes it beat the variables of workspaces and runs.
	Priority  bool    `db:"priority" audit:"priority"`
	CreatedAt db.Time `db:"created_at"`

	Organization string `db:"organization"`
	// Workspaces and Projects list what it is applied to, and VariableIDs what it holds.
	Workspaces  []string `db:"-" audit:"workspaces"`
	Projects    []string `db:"-" audit:"projects"`
	VariableIDs []string `db:"-"`
}

var sets = db.NewTable[Set]("variable_sets", `id organization_id project_id name description global priority created_at`)

const selectSets = `SELECT s.*, o.name AS organization FROM variable_sets s JOIN organizations o ON o.id = s.organization_id`

func (s *Set) scope() access.Scope {
	return access.Scope{OrganizationID: s.OrganizationID, ProjectID: string(s.ProjectID), Noun: "variable set", Name: s.ID}
}

// SetSettings change a set. A nil field is left alone.
type SetSettings struct {
	Name        *string `json:"name"`
	Description *string `json:"description"`
	Global      *bool   `json:"global"`
	Priority    *bool   `json:"priority"`

	// These replace what it is applied to.
	Workspaces *[]string `json:"-"`
	Projects   *[]string `json:"-"`
}

func (s *Set) save(ctx context.Context, tx *db.Tx, settings SetSettings, write func(context.Context, *db.Tx, *Set) error) error {
	db.Set(&s.Name, settings.Name)
	db.Set(&s.Description, settings.Description)
	db.Set(&s.Global, settings.Global)
	db.Set(&s.Priority, settings.Priority)
	switch {
	case strings.TrimSpace(s.Name) == "":
		return errs.Field("name", "is required")
	case s.Global && s.ProjectID != "":
		return errs.Field("global", "cannot be set on a variable set that a project owns")
	}
	if err := errs.First(errs.CheckText("name", s.Name, 255), errs.CheckText("description", s.Description, 4096)); err != nil {
		return err
	}
	if err := write(ctx, tx, s); err != nil {
		return db.Taken(err, "name", s.Name)
	}
	for kind, ids := range map[TargetKind]*[]string{Workspaces: settings.Workspaces, Projects: settings.Projects} {
		if ids != nil {
			if err := s.retarget(ctx, tx, kind, workspace.Replace, *ids); err != nil {
				return err
			}
		}
	}
	return describeSets(ctx, tx, s)
}

// CreateSet makes a set, which the project owns if one is named.
func (s *Service) CreateSet(ctx context.Context, caller *access.Caller, organization, projectID string, settings SetSettings) (*Set, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Set, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.BrowseOrganization)
		if err != nil {
			return nil, err
		}
		set := &Set{ID: id.New("varset"), OrganizationID: o.ID, Organization: o.Name, ProjectID: db.Ref(projectID), CreatedAt: tx.Now}
		if err := caller.Check(access.ManageVariableSets, set.scope().As("project", projectID)); err != nil {
			return nil, err
		}
		if projectID != "" {
			if err := org.CheckMembers(ctx, tx, o.ID, "projects", "parent", projectID); err != nil {
				return nil, err
			}
		}
		before := *set
		if err := set.save(ctx, tx, settings, sets.Insert); err != nil {
			return nil, err
		}
		return set, set.record(ctx, tx, caller, "variable-set.create", audit.Changes(&before, set))
	})
}

// Set returns a set.
func (s *Service) Set(ctx context.Context, caller *access.Caller, setID string) (*Set, error) {
	set, err := authorizeSet(ctx, s.db, caller, setID, access.ReadVariableSets)
	if err != nil {
		return nil, err
	}
	return set, describeSets(ctx, s.db, set)
}

// UpdateSet changes a set.
func (s *Service) UpdateSet(ctx context.Context, caller *access.Caller, setID string, settings SetSettings) (*Set, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Set, error) {
		set, err := editSet(ctx, tx, caller, setID)
		if err != nil {
			return nil, err
		}
		before := *set
		if err := errs.First(describeSets(ctx, tx, &before), set.save(ctx, tx, settings, sets.Update)); err != nil {
			return nil, err
		}
		return set, set.record(ctx, tx, caller, "variable-set.update", audit.Changes(&before, set))
	})
}

// DeleteSet removes a set and its variables.
func (s *Service) DeleteSet(ctx context.Context, caller *access.Caller, setID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		set, err := editSet(ctx, tx, caller, setID)
		if err != nil {
			return err
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM variable_sets WHERE id = $1`, set.ID), set.record(ctx, tx, caller, "variable-set.delete", ""))
	})
}

// Sets lists the sets of an organization that the caller may read.
func (s *Service) Sets(ctx context.Context, caller *access.Caller, organization, search string, page db.Page) (db.List[Set], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Set]{}, err
	}
	filter := new(db.Filter).Where("s.organization_id = ?", o.ID)
	if !caller.Can(access.ReadVariableSets, o.Scope()) {
		db.In(filter, "s.project_id", caller.Holding(access.ReadVariableSets))
	}
	return s.pagedSets(ctx, filter, search, page)
}

// WorkspaceSets lists the sets that apply to a workspace.
func (s *Service) WorkspaceSets(ctx context.Context, caller *access.Caller, workspaceID, search string, page db.Page) (db.List[Set], error) {
	w, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadVariables)
	if err != nil {
		return db.List[Set]{}, err
	}
	return s.pagedSets(ctx, reaching(w.OrganizationID, w.ProjectID, w.ID), search, page)
}

// ProjectSets lists the sets that apply to all of a project.
func (s *Service) ProjectSets(ctx context.Context, caller *access.Caller, projectID, search string, page db.Page) (db.List[Set], error) {
	p, err := org.AuthorizeProject(ctx, s.db, caller, projectID, access.ReadVariableSets)
	if err != nil {
		return db.List[Set]{}, err
	}
	return s.pagedSets(ctx, reaching(p.OrganizationID, p.ID, ""), search, page)
}

func (s *Service) pagedSets(ctx context.Context, filter *db.Filter, search string, page db.Page) (db.List[Set], error) {
	list, err := db.Paged[Set](ctx, s.db, selectSets, filter.Match("s.name", "*"+search+"*"), "lower(s.name)", page)
	if err != nil {
		return list, err
	}
	return list, describeSets(ctx, s.db, list.Pointers()...)
}

// InSets returns the variables of those of some sets that the caller may read.
func (s *Service) InSets(ctx context.Context, caller *access.Caller, setIDs []string) ([]Variable, error) {
	found, err := db.All[Set](ctx, s.db, selectSets, db.In(new(db.Filter), "s.id", setIDs), "s.id")
	if err != nil {
		return nil, err
	}
	var readable []string
	for _, set := range found {
		if caller.Can(access.ReadVariableSets, set.scope()) {
			readable = append(readable, set.ID)
		}
	}
	variables, err := s.loadAll(ctx, s.db, db.In(new(db.Filter), "set_id", readable))
	for i := range variables {
		variables[i].conceal()
	}
	return variables, err
}

func authorizeSet(ctx context.Context, r db.Reader, caller *access.Caller, setID string, p access.Permission) (*Set, error) {
	set, err := db.Need[Set](ctx, r, "variable set", selectSets+` WHERE s.id = $1`, setID)
	if err != nil {
		return nil, err
	}
	if !caller.Can(access.ReadVariableSets, set.scope()) {
		return nil, access.Hide(p, set.scope())
	}
	return set, caller.Check(p, set.scope())
}

func editSet(ctx context.Context, tx *db.Tx, caller *access.Caller, setID string) (*Set, error) {
	if err := tx.Lock(ctx, "variable_sets", setID); err != nil {
		return nil, err
	}
	return authorizeSet(ctx, tx, caller, setID, access.ManageVariableSets)
}

func (s *Set) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, changes string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: s.OrganizationID, Action: action, ResourceID: s.ID, Detail: audit.About(s.Name, changes)})
}
