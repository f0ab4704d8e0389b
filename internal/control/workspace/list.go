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
		if err := matchName(ctx, s.db, filter, f.Name); err != nil {
			return db.List[Workspace]{}, err
		}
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
		unfinished := db.In(new(db.Filter).Where("organization_id = ? AND finished_at = 0", o.ID), "status", f.RunStatuses)
		filter.Either(db.In(new(db.Filter).Where("w.current_run_outcome <> ''"), "w.current_run_outcome", f.RunStatuses),
			new(db.Filter).Among("w.current_run_id", `SELECT id FROM runs`, unfinished))
	}
	return s.paged(ctx, filter, order(f.Sort), page)
}

const byName = "lower(w.name)"

// order has no NULLS LAST where there are no nulls, since that would keep an index from use.
func order(sort db.Sort) string {
	column, known := map[string]string{"name": byName, "created-at": "w.created_at", "project": "lower(w.project_name)", ChangedAt: "w.changed_at"}[sort.Key]
	switch {
	case !known:
		return sort.Order(map[string]string{"current-run.created-at": "(SELECT created_at FROM runs WHERE id = w.current_run_id)"}, byName)
	case sort.Descending:
		column += " DESC"
	}
	if sort.Key == "name" {
		return column
	}
	return column + ", " + byName
}

// SeesAll reports whether the caller may see every workspace of an organization.
func SeesAll(caller *access.Caller, organizationID string) bool {
	return caller.Can(access.SeeWorkspace, access.Scope{OrganizationID: organizationID})
}

// Visible is a filter on workspaces w: those of an organization that the caller may see.
func Visible(caller *access.Caller, organizationID string) *db.Filter {
	filter := new(db.Filter).Where("w.organization_id = ?", organizationID)
	if SeesAll(caller, organizationID) {
		return filter
	}
	// Any access of a team's, however narrow, lets it see a workspace and its runs.
	granted := func(column, target string) *db.Filter {
		return new(db.Filter).Among(column, `SELECT `+target+` FROM team_access`, db.In(new(db.Filter).Where(target+" IS NOT NULL"), "team_id", caller.Teams))
	}
	return filter.Either(granted("w.project_id", "project_id"), granted("w.id", "workspace_id"))
}

func (s *Service) paged(ctx context.Context, filter *db.Filter, order string, page db.Page) (db.List[Workspace], error) {
	var found parts
	list, err := listing.Page(ctx, s.db, filter, order, page, func(workspaceIDs []string) (err error) {
		found, err = loadParts(ctx, s.db, workspaceIDs)
		return err
	})
	found.fill(list.Pointers())
	return list, err
}
