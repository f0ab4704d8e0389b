package org

import (
	"context"
	"regexp"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Project groups workspaces.
type Project struct {
	ID             string  `db:"id"`
	OrganizationID string  `db:"organization_id"`
	Name           string  `db:"name"`
	Description    string  `db:"description"`
	CreatedAt      db.Time `db:"created_at"`

	Organization string `db:"organization"`
	IsDefault    bool   `db:"is_default"`
}

var projects = db.NewTable[Project]("projects", `id organization_id name description created_at`)

const selectProjects = `SELECT p.*, o.name AS organization, p.id = o.default_project_id AS is_default
	FROM projects p JOIN organizations o ON o.id = p.organization_id`

// ProjectSettings change a project. A nil field is left alone.
type ProjectSettings struct {
	Name        *string `json:"name"`
	Description *string `json:"description"`
}

var projectNamePattern = regexp.MustCompile(`^[\w-]([\w -]{0,38}[\w-])?$`)

func (s ProjectSettings) applyTo(p *Project) error {
	db.Set(&p.Name, s.Name)
	db.Set(&p.Description, s.Description)
	if !projectNamePattern.MatchString(p.Name) {
		return errs.Field("name", "must be 1 to 40 letters, digits, hyphens, underscores or inner spaces, not %.60q", p.Name)
	}
	return errs.CheckText("description", p.Description, 256)
}

// ProjectFilter narrows a list of projects. Zero fields match all.
type ProjectFilter struct {
	Names  []string
	Search string
}

// Projects lists an organization's projects by name.
func (s *Service) Projects(ctx context.Context, caller *access.Caller, organization string, f ProjectFilter, page db.Page) (db.List[Project], error) {
	o, err := Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Project]{}, err
	}
	filter := new(db.Filter).Where("p.organization_id = ?", o.ID).Match("p.name", "*"+f.Search+"*")
	if !caller.Can(access.SeeProject, o.Scope()) {
		db.In(filter, "p.id", caller.Holding(access.SeeProject))
	}
	if len(f.Names) > 0 {
		names := make([]string, len(f.Names))
		for i, name := range f.Names {
			names[i] = strings.ToLower(name)
		}
		db.In(filter, "lower(p.name)", names)
	}
	return db.Paged[Project](ctx, s.db, selectProjects, filter, "lower(p.name)", page)
}

// Project returns a project.
func (s *Service) Project(ctx context.Context, caller *access.Caller, projectID string) (*Project, error) {
	return AuthorizeProject(ctx, s.db, caller, projectID, access.SeeProject)
}

// CreateProject makes a project.
func (s *Service) CreateProject(ctx context.Context, caller *access.Caller, organization string, settings ProjectSettings) (*Project, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Project, error) {
		o, err := Authorize(ctx, tx, caller, organization, access.CreateProject)
		if err != nil {
			return nil, err
		}
		p := &Project{ID: id.New("prj"), OrganizationID: o.ID, Organization: o.Name, CreatedAt: tx.Now}
		if err := settings.applyTo(p); err != nil {
			return nil, err
		}
		if err := projects.Insert(ctx, tx, p); err != nil {
			return nil, db.Taken(err, "name", p.Name)
		}
		return p, p.record(ctx, tx, caller, "project.create")
	})
}

// UpdateProject changes a project.
func (s *Service) UpdateProject(ctx context.Context, caller *access.Caller, projectID string, settings ProjectSettings) (*Project, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Project, error) {
		if err := tx.Lock(ctx, "projects", projectID); err != nil {
			return nil, err
		}
		p, err := AuthorizeProject(ctx, tx, caller, projectID, access.ManageProject)
		if err != nil {
			return nil, err
		}
		if err := settings.applyTo(p); err != nil {
			return nil, err
		}
		if err := projects.Update(ctx, tx, p); err != nil {
			return nil, db.Taken(err, "name", p.Name)
		}
		return p, p.record(ctx, tx, caller, "project.update")
	})
}

// DeleteProject removes a project that is empty and not the default.
func (s *Service) DeleteProject(ctx context.Context, caller *access.Caller, projectID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		p, err := AuthorizeProject(ctx, tx, caller, projectID, access.DeleteProject)
		if err != nil {
			return err
		}
		held, err := db.Get[int](ctx, tx, `SELECT count(*) FROM workspaces WHERE project_id = $1`, p.ID)
		switch {
		case err != nil:
			return err
		case p.IsDefault:
			return errs.New(errs.Invalid, "the default project cannot be deleted")
		case held > 0:
			return errs.New(errs.Invalid, "project %q holds %d workspaces: move or delete them first", p.Name, held)
		}
		if err := tx.Exec(ctx, `DELETE FROM projects WHERE id = $1`, p.ID); err != nil {
			return err
		}
		return p.record(ctx, tx, caller, "project.delete")
	})
}

// CheckMembers refuses identifiers that name no row of table in the organization.
func CheckMembers(ctx context.Context, r db.Reader, organizationID, table, field string, ids ...string) error {
	for _, member := range ids {
		found, err := db.Find[string](ctx, r, `SELECT id FROM `+table+` WHERE id = $1 AND organization_id = $2`, member, organizationID)
		if err != nil {
			return err
		}
		if found == nil {
			return errs.Field(field, "names %.60q, which is not in this organization", member)
		}
	}
	return nil
}

// Scope is the project as the subject of a permission.
func (p *Project) Scope() access.Scope {
	return access.Scope{OrganizationID: p.OrganizationID, ProjectID: p.ID, Noun: "project", Name: p.ID}
}

// AuthorizeProject returns a project if the caller has the permission on it.
func AuthorizeProject(ctx context.Context, r db.Reader, caller *access.Caller, projectID string, permission access.Permission) (*Project, error) {
	p, err := db.Need[Project](ctx, r, "project", selectProjects+` WHERE p.id = $1`, projectID)
	if err != nil {
		return nil, err
	}
	return p, caller.Check(permission, p.Scope())
}

func (p *Project) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: p.OrganizationID, Action: action, ResourceID: p.ID, Detail: p.Name})
}
