package policy

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/policyset"
)

// Relation is a way to belong to a set, by the API's name.
type Relation string

// The relations. An exclusion beats whatever else would apply the set.
const (
	Policies           Relation = "policies"
	Workspaces         Relation = "workspaces"
	Projects           Relation = "projects"
	ExcludedWorkspaces Relation = "workspace-exclusions"
	ExcludedProjects   Relation = "project-exclusions"
)

// Relations returns them all.
func Relations() []Relation {
	return []Relation{Policies, Workspaces, Projects, ExcludedWorkspaces, ExcludedProjects}
}

// Table names what the relation leads to, which is also its type in the API.
func (r Relation) Table() string {
	table, _ := r.storage()
	return table
}

func (r Relation) storage() (table, column string) {
	switch r {
	case Policies:
		return "policies", "policy_id"
	case Workspaces, ExcludedWorkspaces:
		return "workspaces", "workspace_id"
	default:
		return "projects", "project_id"
	}
}

// Members returns the identifiers of what has a relation to the set.
func (s *Set) Members(r Relation) []string { return *s.members(r) }

func (s *Set) members(r Relation) *[]string {
	return map[Relation]*[]string{
		Policies: &s.Policies, Workspaces: &s.Workspaces, Projects: &s.Projects, ExcludedWorkspaces: &s.ExcludedWorkspaces, ExcludedProjects: &s.ExcludedProjects,
	}[r]
}

// Relate changes what a set holds, is applied to or leaves out.
func (s *Service) Relate(ctx context.Context, caller *access.Caller, setID string, relation Relation, change workspace.SetChange, ids []string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		before, err := editSet(ctx, tx, caller, setID)
		if err != nil {
			return err
		}
		if err := before.relate(ctx, tx, relation, change, ids); err != nil {
			return err
		}
		set, err := reloadSet(ctx, tx, setID)
		if err != nil {
			return err
		}
		return set.record(ctx, tx, caller, "policy-set."+string(relation)+"."+string(change), audit.Changes(before, set))
	})
}

func (s *Set) relate(ctx context.Context, tx *db.Tx, relation Relation, change workspace.SetChange, ids []string) error {
	table, column := relation.storage()
	if err := org.CheckMembers(ctx, tx, s.OrganizationID, table, string(relation), ids...); err != nil {
		return err
	}
	const remove = `DELETE FROM policy_set_members WHERE set_id = $1 AND relation = $2`
	statement := `INSERT INTO policy_set_members (set_id, relation, ` + column + `) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
	var err error
	switch change {
	case workspace.Replace:
		err = tx.Exec(ctx, remove, s.ID, relation)
	case workspace.Remove:
		statement = remove + ` AND ` + column + ` = $3`
	default:
	}
	for _, member := range ids {
		err = errs.First(err, tx.Exec(ctx, statement, s.ID, relation, member))
	}
	return err
}

// reloadSet returns a set that tx has changed, or refuses what it has become.
func reloadSet(ctx context.Context, tx *db.Tx, setID string) (*Set, error) {
	set, err := loadSet(ctx, tx, setID)
	switch {
	case err != nil:
		return nil, err
	case len(set.Policies) > 0 && set.Versioned():
		return nil, errs.Field("policies", "cannot be in a set that gets its policies from uploads or from a repository: use another set")
	case len(set.Policies) > policyset.MaxPolicies:
		return nil, errs.Field("policies", "may be at most %d in one set", policyset.MaxPolicies)
	}
	return set, nil
}

func loadMembers(ctx context.Context, r db.Reader, list ...*Set) error {
	type row struct {
		SetID    string   `db:"set_id"`
		Relation Relation `db:"relation"`
		MemberID string   `db:"member_id"`
	}
	byID, ids := db.Index(list, func(s *Set) string { return s.ID })
	rows, err := db.All[row](ctx, r, `SELECT set_id, relation, coalesce(policy_id, workspace_id, project_id) AS member_id FROM policy_set_members`,
		db.In(new(db.Filter), "set_id", ids), "member_id")
	for _, m := range rows {
		members := byID[m.SetID].members(m.Relation)
		*members = append(*members, m.MemberID)
	}
	return err
}

// applying is a filter on sets s: those that a workspace's plans must pass. One that follows
// a repository counts before it has a version, so that no plan slips by while it has none.
func applying(w *workspace.Workspace) *db.Filter {
	const related = `EXISTS (SELECT 1 FROM policy_set_members m WHERE m.set_id = s.id AND m.relation IN (?, ?) AND (m.workspace_id = ? OR m.project_id = ?))`
	return new(db.Filter).Where("s.organization_id = ?", w.OrganizationID).
		Where(`s.global OR `+related, Workspaces, Projects, w.ID, w.ProjectID).
		Where(`NOT `+related, ExcludedWorkspaces, ExcludedProjects, w.ID, w.ProjectID).
		Where(`s.repository_id IS NOT NULL OR s.current_version_id <> '' OR EXISTS (SELECT 1 FROM policy_set_members m WHERE m.set_id = s.id AND m.relation = ?)`, Policies)
}
