package org

import (
	"context"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
	"github.com/headland-iac/headland/internal/platform/prose"
)

// Project groups workspaces.
type Project struct {
	ID             string  `db:"id"`
	OrganizationID string  `db:"organization_id"`
	Name           string  `db:"name" audit:"name"`
	Description    string  `db:"description" audit:"description"`
	CreatedAt      db.Time `db:"created_at"`
	// Execution and DestroyWhenIdle are the defaults of the project's workspaces.
	Execution
	OwnExecution    bool `db:"own_execution" audit:"setting-overwrites"`
	DestroyWhenIdle Idle `db:"auto_destroy_idle" audit:"auto-destroy-activity-duration"`

	Organization string `db:"organization"`
	IsDefault    bool   `db:"is_default"`
	// Tags are filled in by Service. The project's workspaces inherit them.
	Tags []Tag `db:"-" audit:"tags"`
}

var projects = db.NewTable[Project]("projects", `id organization_id name description created_at
	execution_mode agent_pool_id own_execution auto_destroy_idle`)

const selectProjects = `SELECT p.*, o.name AS organization, p.id = o.default_project_id AS is_default
	FROM projects p JOIN organizations o ON o.id = p.organization_id`

// ProjectSettings change a project. A nil field is left alone.
type ProjectSettings struct {
	Name            *string    `json:"name"`
	Description     *string    `json:"description"`
	Mode            *Mode      `json:"default-execution-mode"`
	PoolID          *string    `json:"default-agent-pool-id"`
	Overwrites      Overwrites `json:"setting-overwrites"`
	DestroyWhenIdle *Idle      `json:"auto-destroy-activity-duration" null:"clears"`

	// Tags replace the project's.
	Tags *[]Tag `json:"-"`
}

var projectNamePattern = lazyre.New(`^[\w-]([\w -]{0,38}[\w-])?$`)

func (s ProjectSettings) applyTo(p *Project, o *Organization) error {
	db.Set(&p.Name, s.Name)
	db.Set(&p.Description, s.Description)
	db.Set(&p.DestroyWhenIdle, s.DestroyWhenIdle)
	if !projectNamePattern.MatchString(p.Name) {
		return errs.Worded("name", "Name may only contain 1 to 40 letters, digits, hyphens, underscores or inner spaces, unlike %.60q", p.Name)
	}
	execution := ExecutionChange{Mode: s.Mode, PoolID: s.PoolID, Overwrites: s.Overwrites, Prefix: "default-"}
	return errs.First(errs.CheckText("description", p.Description, 256), p.DestroyWhenIdle.Check(), execution.Resolve(&p.Execution, &p.OwnExecution, o.Execution))
}

// ProjectFilter narrows a list of projects. Zero fields match all.
type ProjectFilter struct {
	Names  []string
	Search string
	// A project must have all of Tags, with any value where none is given.
	Tags []Tag
	// Sort knows "name".
	Sort db.Sort
}

// Projects lists an organization's projects. Without a sort the newest is first, as go-tfe's tests expect.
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
	for _, tag := range f.Tags {
		filter.Where(`EXISTS (SELECT 1 FROM project_tags t WHERE t.project_id = p.id AND t.key = ? AND ? IN (t.value, ''))`, tag.Key, tag.Value)
	}
	order := f.Sort.Order(map[string]string{"name": "lower(p.name)"}, "p.created_at DESC, p.id")
	list, err := db.Paged[Project](ctx, s.db, selectProjects, filter, order, page)
	if err != nil {
		return list, err
	}
	return list, loadTags(ctx, s.db, list.Pointers()...)
}

// ProjectsAmong returns those of some projects that the caller may see.
func (s *Service) ProjectsAmong(ctx context.Context, caller *access.Caller, projectIDs []string) ([]Project, error) {
	found, err := db.All[Project](ctx, s.db, selectProjects, db.In(new(db.Filter), "p.id", projectIDs), "p.id")
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(p Project) bool { return !caller.Can(access.SeeProject, p.Scope()) })
	return found, loadTags(ctx, s.db, db.List[Project]{Items: found}.Pointers()...)
}

func loadTags(ctx context.Context, r db.Reader, list ...*Project) error {
	_, ids := db.Index(list, func(p *Project) string { return p.ID })
	tags, err := ProjectTags.Load(ctx, r, ids...)
	for _, p := range list {
		p.Tags = tags[p.ID]
	}
	return err
}

// Project returns a project.
func (s *Service) Project(ctx context.Context, caller *access.Caller, projectID string) (*Project, error) {
	p, err := AuthorizeProject(ctx, s.db, caller, projectID, access.SeeProject)
	if err != nil {
		return nil, err
	}
	return p, loadTags(ctx, s.db, p)
}

// CreateProject makes a project.
func (s *Service) CreateProject(ctx context.Context, caller *access.Caller, organization string, settings ProjectSettings) (*Project, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Project, error) {
		o, err := Edit(ctx, tx, caller, organization, access.CreateProject)
		if err != nil {
			return nil, err
		}
		p := &Project{ID: id.New("prj"), OrganizationID: o.ID, Organization: o.Name, Execution: o.Execution, CreatedAt: tx.Now}
		before := *p
		if err := p.configure(ctx, tx, o, settings, projects.Insert); err != nil {
			return nil, err
		}
		return p, p.record(ctx, tx, caller, "project.create", audit.Changes(&before, p))
	})
}

// UpdateProject changes a project, and the workspaces that inherit from it.
func (s *Service) UpdateProject(ctx context.Context, caller *access.Caller, projectID string, settings ProjectSettings) (*Project, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Project, error) {
		p, o, err := editProject(ctx, tx, caller, projectID)
		if err != nil {
			return nil, err
		}
		before := *p
		if err := p.configure(ctx, tx, o, settings, projects.Update); err != nil {
			return nil, err
		}
		if p.Name != before.Name {
			// Lists sort by this copy.
			if err := tx.Exec(ctx, `UPDATE workspaces SET project_name = $2 WHERE project_id = $1`, p.ID, p.Name); err != nil {
				return nil, err
			}
		}
		if p.Execution != before.Execution || p.DestroyWhenIdle != before.DestroyWhenIdle {
			// Or the right to rename a project would be the right to destroy all that is in it.
			if err := caller.Check(access.ManageWorkspace, p.Scope()); err != nil {
				return nil, err
			}
			if err := s.heir(ctx, tx, caller, p); err != nil {
				return nil, err
			}
		}
		return p, p.record(ctx, tx, caller, "project.update", audit.Changes(&before, p))
	})
}

// ChangeProjectTags changes a project's tags and returns them all.
func (s *Service) ChangeProjectTags(ctx context.Context, caller *access.Caller, projectID string, change SetChange, tags []Tag) ([]Tag, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) ([]Tag, error) {
		p, _, err := editProject(ctx, tx, caller, projectID)
		if err != nil {
			return nil, err
		}
		before := *p
		if p.Tags, err = ProjectTags.Edit(ctx, tx, p.OrganizationID, p.ID, change, tags); err != nil {
			return nil, err
		}
		return p.Tags, p.record(ctx, tx, caller, "project.tags."+string(change), audit.Changes(&before, p))
	})
}

// editProject returns a project that the caller may change, and holds its organization.
func editProject(ctx context.Context, tx *db.Tx, caller *access.Caller, projectID string) (*Project, *Organization, error) {
	p, err := AuthorizeProject(ctx, tx, caller, projectID, access.ManageProject)
	if err != nil {
		return nil, nil, err
	}
	o, err := Edit(ctx, tx, caller, p.Organization, access.SeeOrganization)
	if err != nil {
		return nil, nil, err
	}
	if p, err = LoadProject(ctx, tx, projectID); err != nil {
		return nil, nil, err
	}
	return p, o, loadTags(ctx, tx, p)
}

func (p *Project) configure(ctx context.Context, tx *db.Tx, o *Organization, settings ProjectSettings, write func(context.Context, *db.Tx, *Project) error) error {
	if err := errs.First(settings.applyTo(p, o), p.CheckPool(ctx, tx, o.ID, "default-agent-pool-id")); err != nil {
		return err
	}
	if err := write(ctx, tx, p); err != nil {
		return db.Taken(err, "name", p.Name)
	}
	if settings.Tags != nil {
		if _, err := ProjectTags.Edit(ctx, tx, o.ID, p.ID, Replace, *settings.Tags); err != nil {
			return err
		}
	}
	return loadTags(ctx, tx, p)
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
			return errs.New(errs.Invalid, "project %q holds %s: move or delete what is in it first", p.Name, prose.Count(held, "workspace"))
		}
		if err := tx.Exec(ctx, `DELETE FROM projects WHERE id = $1`, p.ID); err != nil {
			return err
		}
		return p.record(ctx, tx, caller, "project.delete", "")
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

// LoadProject returns a project, with no check of permission.
func LoadProject(ctx context.Context, r db.Reader, projectID string) (*Project, error) {
	return db.Need[Project](ctx, r, "project", selectProjects+` WHERE p.id = $1`, projectID)
}

// AuthorizeProject returns a project if the caller has the permission on it.
func AuthorizeProject(ctx context.Context, r db.Reader, caller *access.Caller, projectID string, permission access.Permission) (*Project, error) {
	p, err := LoadProject(ctx, r, projectID)
	if err != nil {
		return nil, err
	}
	return p, caller.Check(permission, p.Scope())
}

func (p *Project) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, changes string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: p.OrganizationID, Action: action, ResourceID: p.ID, Detail: audit.About(p.Name, changes)})
}
