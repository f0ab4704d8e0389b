package connection

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Terms say whose runs get a connection, and how. One of the identifiers is set.
type Terms struct {
	WorkspaceID db.Ref `db:"workspace_id" json:"workspace-id"`
	ProjectID   db.Ref `db:"project_id" json:"project-id"`
	// Region overrides that of an OpenStack credential.
	Region string `db:"region" json:"region" audit:"region"`
	// ApplyOnly keeps the connection from plans.
	ApplyOnly bool `db:"apply_only" json:"apply-only" audit:"apply-only"`
}

// TargetID is the identifier of the workspace or the project.
func (t Terms) TargetID() string { return string(cmp.Or(t.WorkspaceID, t.ProjectID)) }

// Attachment gives a connection to the runs of a workspace, or of a whole project.
type Attachment struct {
	ConnectionID string `db:"connection_id"`
	Terms
	CreatedAt db.Time `db:"created_at"`

	// Name is that of the workspace or the project, and Within the project's identifier in either case.
	Name   string `db:"name"`
	Within string `db:"within_project"`
}

var attachments = db.NewTable[Attachment]("connection_attachments", `connection_id workspace_id project_id region apply_only created_at`)

const selectAttachments = `SELECT t.*, coalesce(w.name, p.name) AS name, coalesce(w.project_id, p.id) AS within_project
	FROM connection_attachments t LEFT JOIN workspaces w ON w.id = t.workspace_id LEFT JOIN projects p ON p.id = t.project_id`

// Attach gives a connection to a workspace or a project, or changes the terms on
// which it has it. A run can read its credentials, so this takes the right to manage
// them: administering a workspace is not enough.
func (s *Service) Attach(ctx context.Context, caller *access.Caller, connectionID string, terms Terms) (*Connection, error) {
	terms.Region = strings.TrimSpace(terms.Region)
	return s.edit(ctx, caller, connectionID, func(tx *db.Tx, c *Connection) error {
		if err := c.checkTerms(ctx, tx, terms); err != nil {
			return err
		}
		before, err := c.removeAttachment(ctx, tx, terms.TargetID())
		if err != nil {
			return err
		}
		if before == nil {
			before = &Attachment{CreatedAt: tx.Now}
		}
		// It keeps its place, so that new terms change nobody's default.
		if err := attachments.Insert(ctx, tx, &Attachment{ConnectionID: c.ID, Terms: terms, CreatedAt: before.CreatedAt}); err != nil {
			return err
		}
		after, err := c.findAttachment(ctx, tx, terms.TargetID())
		if err != nil {
			return err
		}
		return c.record(ctx, tx, caller, "connection.attach", audit.About(after.label(), audit.Changes(&before.Terms, &terms)))
	})
}

func (c *Connection) checkTerms(ctx context.Context, r db.Reader, terms Terms) error {
	switch {
	case (terms.WorkspaceID == "") == (terms.ProjectID == ""):
		return errs.Field("workspace-id", "or project-id is required, and not both")
	case terms.Region != "" && c.Kind != credential.KindOpenStack:
		return errs.Field("region", "is only for OpenStack, and %q is a connection of the kind %s", c.Name, c.Kind)
	case strings.ContainsFunc(terms.Region, unicode.IsControl):
		return errs.Field("region", "must be one line, such as RegionOne")
	}
	table, field := "workspaces", "workspace-id"
	if terms.ProjectID != "" {
		table, field = "projects", "project-id"
	}
	return errs.First(errs.CheckText("region", terms.Region, 255), org.CheckMembers(ctx, r, c.OrganizationID, table, field, terms.TargetID()))
}

// Detach takes a connection from the workspace or the project that targetID names.
func (s *Service) Detach(ctx context.Context, caller *access.Caller, connectionID, targetID string) error {
	_, err := s.edit(ctx, caller, connectionID, func(tx *db.Tx, c *Connection) error {
		removed, err := c.removeAttachment(ctx, tx, targetID)
		if removed == nil {
			return errs.First(err, errs.New(errs.NotFound, "connection %q is not attached to %.60q itself: one that comes through a project is detached from the project", c.Name, targetID))
		}
		return errs.First(err, c.record(ctx, tx, caller, "connection.detach", removed.label()))
	})
	return err
}

func (c *Connection) findAttachment(ctx context.Context, r db.Reader, targetID string) (*Attachment, error) {
	return db.Find[Attachment](ctx, r, selectAttachments+` WHERE t.connection_id = $1 AND (t.workspace_id = $2 OR t.project_id = $2)`, c.ID, targetID)
}

// removeAttachment returns nil if there was none.
func (c *Connection) removeAttachment(ctx context.Context, tx *db.Tx, targetID string) (*Attachment, error) {
	found, err := c.findAttachment(ctx, tx, targetID)
	if found == nil {
		return nil, err
	}
	return found, tx.Exec(ctx, `DELETE FROM connection_attachments WHERE connection_id = $1 AND (workspace_id = $2 OR project_id = $2)`, c.ID, targetID)
}

func (a *Attachment) label() string {
	if a.ProjectID != "" {
		return "project " + a.Name
	}
	return "workspace " + a.Name
}

// describe fills in the attachments that the caller may see, projects first.
func describe(ctx context.Context, r db.Reader, caller *access.Caller, list ...*Connection) error {
	byID, ids := db.Index(list, func(c *Connection) string { return c.ID })
	all, err := db.All[Attachment](ctx, r, selectAttachments, db.In(new(db.Filter), "t.connection_id", ids), "t.project_id IS NULL, lower(coalesce(w.name, p.name))")
	for _, a := range all {
		c, see := byID[a.ConnectionID], access.SeeWorkspace
		if a.ProjectID != "" {
			see = access.SeeProject
		}
		scope := access.Scope{OrganizationID: c.OrganizationID, ProjectID: a.Within, WorkspaceID: string(a.WorkspaceID)}
		if caller.Can(see, scope) || caller.Can(access.ManageConnections, scope) {
			c.Attachments = append(c.Attachments, a)
		}
	}
	return err
}

// OfWorkspace returns the connections that a workspace's runs get, each with the
// one attachment that counts. The first of a kind is its default.
func (s *Service) OfWorkspace(ctx context.Context, caller *access.Caller, workspaceID string) ([]Connection, error) {
	w, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.ReadVariables)
	if err != nil {
		return nil, err
	}
	return s.reaching(ctx, s.DB, w)
}

// reaching puts a workspace's own before its project's, and otherwise the older
// first. Between those, one for applies alone comes first, since it is there to replace the plans'.
func (s *Service) reaching(ctx context.Context, r db.Reader, w *workspace.Workspace) ([]Connection, error) {
	all, err := db.All[Attachment](ctx, r, selectAttachments, new(db.Filter).Where("t.workspace_id = ? OR t.project_id = ?", w.ID, w.ProjectID),
		"t.workspace_id IS NULL, t.apply_only DESC, t.created_at")
	if len(all) == 0 {
		return nil, err
	}
	ids := make([]string, len(all))
	for i, a := range all {
		ids[i] = a.ConnectionID
	}
	list, err := db.All[Connection](ctx, r, selectConnections, db.In(new(db.Filter), "c.id", ids), "c.id")
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list, func(a, b Connection) int { return slices.Index(ids, a.ID) - slices.Index(ids, b.ID) })
	for i := range list {
		list[i].Attachments = []Attachment{all[slices.Index(ids, list[i].ID)]}
	}
	return list, s.open(db.List[Connection]{Items: list}.Pointers()...)
}

// users is a filter on workspaces w: those whose runs get the connection.
func (c *Connection) users() *db.Filter {
	return new(db.Filter).Where(`EXISTS (SELECT 1 FROM connection_attachments t
		WHERE t.connection_id = ? AND (t.workspace_id = w.id OR t.project_id = w.project_id))`, c.ID)
}
