package workspace

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Among returns those of some workspaces that the caller may see.
func (s *Service) Among(ctx context.Context, caller *access.Caller, workspaceIDs []string) ([]Workspace, error) {
	found, err := permitted(ctx, s.db, caller, access.SeeWorkspace, workspaceIDs)
	if err != nil {
		return nil, err
	}
	return found, describe(ctx, s.db, db.List[Workspace]{Items: found}.Pointers()...)
}

// Within returns some rows of a table that has a column workspace_id, less those
// in workspaces on which the caller lacks a permission.
func Within[Row any](ctx context.Context, r db.Reader, caller *access.Caller, p access.Permission, table string, ids []string) ([]Row, error) {
	owners, err := db.All[string](ctx, r, `SELECT DISTINCT workspace_id FROM `+table, db.In(new(db.Filter), "id", ids), "1")
	if err != nil {
		return nil, err
	}
	open, err := permitted(ctx, r, caller, p, owners)
	if err != nil {
		return nil, err
	}
	_, owners = db.Index(db.List[Workspace]{Items: open}.Pointers(), idOf)
	return db.All[Row](ctx, r, `SELECT * FROM `+table, db.In(db.In(new(db.Filter), "id", ids), "workspace_id", owners), "id")
}

func permitted(ctx context.Context, r db.Reader, caller *access.Caller, p access.Permission, workspaceIDs []string) ([]Workspace, error) {
	found, err := db.All[Workspace](ctx, r, selectWorkspaces, db.In(new(db.Filter), "w.id", workspaceIDs), "w.id")
	return slices.DeleteFunc(found, func(w Workspace) bool { return !caller.Can(p, w.Scope()) }), err
}
