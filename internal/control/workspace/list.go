package workspace

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Filter narrows a list of workspaces. Zero fields match all.
type Filter struct {
	// Name is a pattern in which * stands for anything.
	Name      string
	ProjectID string
	// A workspace must have all of Tags, with any value where none is given,
	// and none of the keys in Without. Those of its project count.
	Tags    []Tag
	Without []string
	// RunStatuses keeps workspaces whose current run has one of them.
	RunStatuses []string
	// Linked keeps those that follow a repository.
	Linked bool
	// Sort knows "name", "project", "created-at", "current-run.created-at" and ChangedAt.
	Sort db.Sort
}

// ChangedAt sorts workspaces by when their settings or their state last changed.
const ChangedAt = "changed-at"

// List returns an organization's workspaces by name.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization string, f Filter, page db.Page) (db.List[Workspace], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Workspace]{}, err
	}
	filter := Visible(caller, o.ID)
	if f.Name != "" {
		filter.Match("w.name", f.Name)
	}
	if f.ProjectID != "" {
		filter.Where("w.project_id = ?", f.ProjectID)
	}
	if f.Linked {
		filter.Where("w.repository_id IS NOT NULL")
	}
	for _, tag := range f.Tags {
		if tag.Value == "" {
			filter.Where(effectiveValue+` IS NOT NULL`, tag.Key, tag.Key)
		} else {
			filter.Where(effectiveValue+` = ?`, tag.Key, tag.Key, tag.Value)
		}
	}
	for _, key := range f.Without {
		filter.Where(effectiveValue+` IS NULL`, key, key)
	}
	if len(f.RunStatuses) > 0 {
		db.In(filter, "(SELECT status FROM runs WHERE id = w.current_run_id)", f.RunStatuses)
	}
	order := f.Sort.Order(map[string]string{
		"name": "lower(w.name)", "created-at": "w.created_at", "current-run.created-at": "(SELECT created_at FROM runs WHERE id = w.current_run_id)",
		"project": "lower(j.name)",
		ChangedAt: "coalesce((SELECT created_at FROM state_versions WHERE id = w.current_state_id AND created_at > w.updated_at), w.updated_at)",
	}, "lower(w.name)")
	return s.paged(ctx, selectWorkspaces, filter, order, page)
}

// Visible is a filter on workspaces w: those of an organization that the caller may see.
func Visible(caller *access.Caller, organizationID string) *db.Filter {
	filter := new(db.Filter).Where("w.organization_id = ?", organizationID)
	if caller.Can(access.SeeWorkspace, access.Scope{OrganizationID: organizationID}) {
		return filter
	}
	// Any access of a team's, however narrow, lets it see a workspace and its runs.
	return filter.Exists(`SELECT 1 FROM team_access a`,
		db.In(new(db.Filter).Where("a.workspace_id = w.id OR a.project_id = w.project_id"), "a.team_id", caller.Teams))
}

func (s *Service) paged(ctx context.Context, query string, filter *db.Filter, order string, page db.Page) (db.List[Workspace], error) {
	list, err := db.Paged[Workspace](ctx, s.db, query, filter, order, page)
	if err != nil {
		return list, err
	}
	return list, describe(ctx, s.db, list.Pointers()...)
}

// describe fills in the tags and summaries of workspaces.
func describe(ctx context.Context, r db.Reader, workspaces ...*Workspace) error {
	type row struct {
		ID string `db:"id"`
		Summary
	}
	byID, ids := db.Index(workspaces, func(w *Workspace) string { return w.ID })
	rows, err := db.All[row](ctx, r, `SELECT w.id, (SELECT count(*) FROM runs WHERE workspace_id = w.id AND source <> 'headland-assessment') AS run_count,
		(SELECT id FROM assessments WHERE workspace_id = w.id AND is_current) AS assessment_id,
		(SELECT id FROM configuration_versions WHERE workspace_id = w.id AND status IN ('uploaded', 'pending') AND NOT speculative AND NOT provisional
			ORDER BY status = 'pending', created_at DESC LIMIT 1) AS configuration_id
		FROM workspaces w`, db.In(new(db.Filter), "w.id", ids), "w.id")
	if err != nil {
		return err
	}
	for _, row := range rows {
		byID[row.ID].Summary = row.Summary
	}
	type variable struct{ ID, Workspace string }
	variables, err := db.All[variable](ctx, r, `SELECT id, workspace_id AS workspace FROM variables`, db.In(new(db.Filter), "workspace_id", ids), "created_at")
	if err != nil {
		return err
	}
	for _, v := range variables {
		byID[v.Workspace].VariableIDs = append(byID[v.Workspace].VariableIDs, v.ID)
	}
	return loadTags(ctx, r, workspaces...)
}
