package fleet

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Rules say which workspaces may be assigned to a pool. They are checked when a
// workspace or a pool changes, so every assignment is always an allowed one.
type Rules struct {
	AllowedWorkspaces  []string `audit:"allowed-workspaces"`
	AllowedProjects    []string `audit:"allowed-projects"`
	ExcludedWorkspaces []string `audit:"excluded-workspaces"`
}

type rule struct {
	PoolID      string `db:"agent_pool_id"`
	WorkspaceID db.Ref `db:"workspace_id"`
	ProjectID   db.Ref `db:"project_id"`
	Allows      bool   `db:"allows"`
}

var rules = db.NewTable[rule]("agent_pool_rules", `agent_pool_id workspace_id project_id allows`)

// poolAdmitsWorkspace is a condition on a pool p and a workspace w.
const poolAdmitsWorkspace = `(
	(p.organization_scoped OR EXISTS (SELECT 1 FROM agent_pool_rules r
		WHERE r.agent_pool_id = p.id AND r.allows AND (r.workspace_id = w.id OR r.project_id = w.project_id)))
	AND NOT EXISTS (SELECT 1 FROM agent_pool_rules r WHERE r.agent_pool_id = p.id AND NOT r.allows AND r.workspace_id = w.id))`

// CheckAssignments refuses a transaction that has left a workspace assigned to
// the pool, but not admitted by it.
func CheckAssignments(ctx context.Context, tx *db.Tx, poolID string) error {
	if err := tx.Lock(ctx, "agent_pools", poolID); err != nil {
		return err
	}
	type breach struct{ Workspace, Pool string }
	found, err := db.Find[breach](ctx, tx, `SELECT w.name AS workspace, p.name AS pool
		FROM workspaces w JOIN agent_pools p ON p.id = w.agent_pool_id WHERE p.id = $1 AND NOT `+poolAdmitsWorkspace+` LIMIT 1`, poolID)
	if found == nil {
		return err
	}
	return errs.New(errs.Invalid, "workspace %q cannot be assigned to agent pool %q unless the pool allows it: add it to the pool's allowed-workspaces, or assign it elsewhere",
		found.Workspace, found.Pool)
}

func (p *Pool) saveRules(ctx context.Context, tx *db.Tx) error {
	if err := tx.Exec(ctx, `DELETE FROM agent_pool_rules WHERE agent_pool_id = $1`, p.ID); err != nil {
		return err
	}
	for _, list := range []struct {
		field, table string
		ids          []string
		rule         func(db.Ref) rule
	}{
		{"allowed-workspaces", "workspaces", p.Rules.AllowedWorkspaces, func(id db.Ref) rule { return rule{WorkspaceID: id, Allows: true} }},
		{"allowed-projects", "projects", p.Rules.AllowedProjects, func(id db.Ref) rule { return rule{ProjectID: id, Allows: true} }},
		{"excluded-workspaces", "workspaces", p.Rules.ExcludedWorkspaces, func(id db.Ref) rule { return rule{WorkspaceID: id} }},
	} {
		for _, member := range slices.Compact(slices.Sorted(slices.Values(list.ids))) {
			if err := org.CheckMembers(ctx, tx, p.OrganizationID, list.table, list.field, member); err != nil {
				return err
			}
			row := list.rule(db.Ref(member))
			row.PoolID = p.ID
			if err := rules.Insert(ctx, tx, &row); err != nil {
				return err
			}
		}
	}
	return CheckAssignments(ctx, tx, p.ID)
}

// describe fills in the rules, workspaces and agent counts of pools.
func describe(ctx context.Context, r db.Reader, now db.Time, list ...*Pool) error {
	byID, ids := db.Index(list, func(p *Pool) string { return p.ID })
	within := func() *db.Filter { return db.In(new(db.Filter), "agent_pool_id", ids) }

	stored, err := db.All[rule](ctx, r, `SELECT * FROM agent_pool_rules`, within(), "workspace_id, project_id")
	if err != nil {
		return err
	}
	for _, row := range stored {
		switch set := &byID[row.PoolID].Rules; {
		case row.ProjectID != "":
			set.AllowedProjects = append(set.AllowedProjects, string(row.ProjectID))
		case row.Allows:
			set.AllowedWorkspaces = append(set.AllowedWorkspaces, string(row.WorkspaceID))
		default:
			set.ExcludedWorkspaces = append(set.ExcludedWorkspaces, string(row.WorkspaceID))
		}
	}
	assigned, err := db.All[rule](ctx, r, `SELECT agent_pool_id, id AS workspace_id FROM workspaces`, within(), "id")
	if err != nil {
		return err
	}
	for _, row := range assigned {
		byID[row.PoolID].Workspaces = append(byID[row.PoolID].Workspaces, string(row.WorkspaceID))
	}
	present, err := db.All[string](ctx, r, `SELECT agent_pool_id FROM agents`,
		within().Where("exited_at = 0 AND last_seen_at > ?", now.Add(-erroredAfter)), "id")
	for _, poolID := range present {
		byID[poolID].AgentCount++
	}
	return err
}
