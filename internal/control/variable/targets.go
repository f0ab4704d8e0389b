package variable

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// TargetKind is what a set can be applied to, by the name of its table.
type TargetKind string

// The kinds of target.
const (
	Workspaces TargetKind = "workspaces"
	Projects   TargetKind = "projects"
)

// Retarget changes what a set is applied to.
func (s *Service) Retarget(ctx context.Context, caller *access.Caller, setID string, kind TargetKind, change workspace.SetChange, ids []string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		set, err := editSet(ctx, tx, caller, setID)
		if err != nil {
			return err
		}
		before := *set
		if err := errs.First(describeSets(ctx, tx, &before), set.retarget(ctx, tx, kind, change, ids), describeSets(ctx, tx, set)); err != nil {
			return err
		}
		return set.record(ctx, tx, caller, "variable-set."+string(kind)+"."+string(change), audit.Changes(&before, set))
	})
}

func (s *Set) retarget(ctx context.Context, tx *db.Tx, kind TargetKind, change workspace.SetChange, ids []string) error {
	column, projectColumn := "workspace_id", "project_id"
	if kind == Projects {
		column, projectColumn = "project_id", "id"
	}
	if err := org.CheckMembers(ctx, tx, s.OrganizationID, string(kind), string(kind), ids...); err != nil {
		return err
	}
	if change == workspace.Replace {
		if err := tx.Exec(ctx, `DELETE FROM variable_set_targets WHERE set_id = $1 AND `+column+` IS NOT NULL`, s.ID); err != nil {
			return err
		}
	}
	for _, target := range ids {
		statement := `DELETE FROM variable_set_targets WHERE set_id = $1 AND ` + column + ` = $2`
		if change != workspace.Remove {
			statement = `INSERT INTO variable_set_targets (set_id, ` + column + `) VALUES ($1, $2) ON CONFLICT DO NOTHING`
			if within, err := db.Get[db.Ref](ctx, tx, `SELECT `+projectColumn+` FROM `+string(kind)+` WHERE id = $1`, target); err != nil {
				return err
			} else if s.ProjectID != "" && within != s.ProjectID {
				return errs.Field(string(kind), "name %s, which is outside the project that owns the variable set", target)
			}
		}
		if err := tx.Exec(ctx, statement, s.ID, target); err != nil {
			return err
		}
	}
	return nil
}

// reaching is a filter on sets s: those that apply to a workspace or, if none is
// named, to a whole project. A project's own set stays behind when a workspace moves.
func reaching(organizationID, projectID, workspaceID string) *db.Filter {
	return new(db.Filter).Where("s.organization_id = ? AND (s.project_id IS NULL OR s.project_id = ?)", organizationID, projectID).
		Where(`s.global OR EXISTS (SELECT 1 FROM variable_set_targets t WHERE t.set_id = s.id AND (t.project_id = ? OR t.workspace_id = ?))`, projectID, workspaceID)
}

// describeSets fills in what sets are applied to, and what they hold.
func describeSets(ctx context.Context, r db.Reader, list ...*Set) error {
	type row struct {
		SetID       string `db:"set_id"`
		WorkspaceID db.Ref `db:"workspace_id"`
		ProjectID   db.Ref `db:"project_id"`
		VariableID  string `db:"id"`
	}
	byID, ids := db.Index(list, func(s *Set) string { return s.ID })
	targets, err := db.All[row](ctx, r, `SELECT * FROM variable_set_targets`, db.In(new(db.Filter), "set_id", ids), "workspace_id, project_id")
	if err != nil {
		return err
	}
	for _, t := range targets {
		if set := byID[t.SetID]; t.ProjectID != "" {
			set.Projects = append(set.Projects, string(t.ProjectID))
		} else {
			set.Workspaces = append(set.Workspaces, string(t.WorkspaceID))
		}
	}
	held, err := db.All[row](ctx, r, `SELECT set_id, id FROM variables`, db.In(new(db.Filter), "set_id", ids), "created_at")
	for _, v := range held {
		byID[v.SetID].VariableIDs = append(byID[v.SetID].VariableIDs, v.VariableID)
	}
	return err
}
