package vcs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/prose"
)

// ChangeProjects changes which projects may use a connection that is not open to all.
func (s *Service) ChangeProjects(ctx context.Context, caller *access.Caller, connectionID string, change org.SetChange, projectIDs []string) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		c, err := s.edit(ctx, tx, caller, connectionID)
		if err != nil {
			return err
		}
		before := *c
		if err := c.changeProjects(ctx, tx, change, projectIDs); err != nil {
			return err
		}
		return errs.First(c.checkNoneStranded(ctx, tx, caller), c.record(ctx, tx, caller, "oauth-client.update", audit.Changes(&before, c)))
	})
}

func (c *Connection) changeProjects(ctx context.Context, tx *db.Tx, change org.SetChange, projectIDs []string) error {
	if err := org.CheckMembers(ctx, tx, string(c.OrganizationID), "projects", "projects", projectIDs...); err != nil {
		return err
	}
	statement := `INSERT INTO vcs_connection_projects VALUES ($1, $2) ON CONFLICT DO NOTHING`
	switch change {
	case org.Add:
	case org.Remove:
		statement = `DELETE FROM vcs_connection_projects WHERE connection_id = $1 AND project_id = $2`
	case org.Replace:
		if err := tx.Exec(ctx, `DELETE FROM vcs_connection_projects WHERE connection_id = $1`, c.ID); err != nil {
			return err
		}
	}
	for _, projectID := range projectIDs {
		if err := tx.Exec(ctx, statement, c.ID, projectID); err != nil {
			return err
		}
	}
	c.Projects = nil
	return loadProjects(ctx, tx, c)
}

func loadProjects(ctx context.Context, r db.Reader, all ...*Connection) error {
	type row struct{ Owner, Project string }
	byID, ids := db.Index(all, func(c *Connection) string { return c.ID })
	rows, err := db.All[row](ctx, r, `SELECT connection_id AS owner, project_id AS project FROM vcs_connection_projects`,
		db.In(new(db.Filter), "connection_id", ids), "project_id")
	for _, row := range rows {
		byID[row.Owner].Projects = append(byID[row.Owner].Projects, row.Project)
	}
	return err
}

// checkNoneStranded refuses a scope that leaves out a workspace or a module which uses the connection.
func (c *Connection) checkNoneStranded(ctx context.Context, tx *db.Tx, caller *access.Caller) error {
	if c.OrganizationScoped {
		return nil
	}
	if err := errs.First(checkNoModules(ctx, tx, c.ID), checkNoPolicies(ctx, tx, c.ID)); err != nil {
		return err
	}
	users, err := c.nameUsers(ctx, tx, caller, `w.project_id NOT IN (SELECT project_id FROM vcs_connection_projects WHERE connection_id = r.connection_id)`)
	if users == "" {
		return err
	}
	return errs.Field("projects", "would leave out %s: add the project, or disconnect the workspace first", users)
}

// nameUsers words those of the connection's workspaces w that meet a condition,
// or returns "". It names a few that the caller may see.
func (c *Connection) nameUsers(ctx context.Context, r db.Reader, caller *access.Caller, condition string) (string, error) {
	find := func(f *db.Filter) ([]string, error) {
		return db.All[string](ctx, r, `SELECT w.name FROM workspaces w JOIN repositories r ON r.id = w.repository_id`,
			f.Where("r.connection_id = ?", c.ID).Where(condition), "w.name")
	}
	all, err := find(new(db.Filter))
	if len(all) == 0 {
		return "", err
	}
	named, err := find(workspace.Visible(caller, string(c.OrganizationID)))
	named = named[:min(len(named), 5)]
	count := prose.Count(len(all), "workspace")
	switch len(named) {
	case 0:
		return count, err
	case len(all):
		return fmt.Sprintf("%s (%s)", count, strings.Join(named, ", ")), err
	default:
		return fmt.Sprintf("%s (%s, ...)", count, strings.Join(named, ", ")), err
	}
}

// checkLinker refuses whoever could not link a workspace through the connection.
// The names of repositories are not for every member.
func (c *Connection) checkLinker(ctx context.Context, r db.Reader, caller *access.Caller) error {
	everywhere := []access.Permission{access.ManageGit, access.CreateWorkspace, access.ManageWorkspace}
	if slices.ContainsFunc(everywhere, func(p access.Permission) bool { return caller.Can(p, c.Scope()) }) {
		return nil
	}
	held := slices.Concat(caller.Holding(access.CreateWorkspace), caller.Holding(access.ManageWorkspace))
	reach := new(db.Filter).Either(db.In(new(db.Filter), "j.id", held),
		new(db.Filter).Exists(`SELECT 1 FROM workspaces w`, db.In(new(db.Filter).Where("w.project_id = j.id"), "w.id", held)))
	projectIDs, err := db.All[string](ctx, r, `SELECT j.id FROM projects j`, reach.Where("j.organization_id = ?", string(c.OrganizationID)), "j.id")
	if err != nil || slices.ContainsFunc(projectIDs, c.Serves) {
		return err
	}
	return access.Explain(caller.Check(access.ManageWorkspace, c.Scope()), "nor create one, in any project that the connection serves")
}
