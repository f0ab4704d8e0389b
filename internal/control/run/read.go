package run

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
)

func (s *Service) authorize(ctx context.Context, caller *access.Caller, runID string, p access.Permission) (*Run, error) {
	r, err := load(ctx, s.DB, runID)
	if err != nil {
		return nil, err
	}
	return r, caller.Check(p, r.Scope())
}

// Get returns a run.
func (s *Service) Get(ctx context.Context, caller *access.Caller, runID string) (*Run, error) {
	return s.Watch(ctx, caller, runID, "")
}

// Watch is Get that waits a while for the run to leave a status.
func (s *Service) Watch(ctx context.Context, caller *access.Caller, runID string, while Status) (*Run, error) {
	var r *Run
	err := s.DB.Events.Await(ctx, events.Topic(runID), events.Hold, func() (done bool, err error) {
		r, err = s.authorize(ctx, caller, runID, access.ReadRuns)
		return err == nil && r.Status != while, err
	})
	if err != nil {
		return nil, err
	}
	if caller.Can(access.ReadVariables, r.Scope()) {
		if r.Overrides, err = keptVariables[variable.Override](ctx, s, s.DB, r.ID, "run"); err != nil {
			return nil, err
		}
	}
	return r, s.explain(ctx, r)
}

// List returns a workspace's runs, newest first.
func (s *Service) List(ctx context.Context, caller *access.Caller, workspaceID string, f Filter, page db.Page) (db.List[Run], error) {
	if _, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.ReadRuns); err != nil {
		return db.List[Run]{}, err
	}
	return s.newestFirst(ctx, new(db.Filter).Where("r.workspace_id = ?", workspaceID), f, page)
}

// ListOrganization returns the runs of an organization that the caller may see, newest first.
func (s *Service) ListOrganization(ctx context.Context, caller *access.Caller, organization string, f Filter, page db.Page) (db.List[Run], error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Run]{}, err
	}
	return s.newestFirst(ctx, visible(caller, o.ID), f, page)
}

// Recent returns the newest of an organization's finished runs, without counting the rest.
func (s *Service) Recent(ctx context.Context, caller *access.Caller, organization string, count int) ([]Run, error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return nil, err
	}
	return listing.Items(ctx, s.DB, visible(caller, o.ID).Where("r.finished_at > 0 AND NOT "+isAssessment), newest, db.Page{Number: 1, Size: count})
}

// Failures returns an organization's errored runs whose place no other has taken, newest first.
func (s *Service) Failures(ctx context.Context, caller *access.Caller, organization string, page db.Page) (db.List[Run], error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Run]{}, err
	}
	failed := workspace.Visible(caller, o.ID).Where("w.current_run_outcome = ?", Errored)
	return s.paged(ctx, new(db.Filter).Among("r.id", `SELECT w.current_run_id FROM workspaces w`, failed), newest, page)
}

const newest = "r.created_at DESC"

// visible is a filter on runs r: those of an organization that the caller may see.
func visible(caller *access.Caller, organizationID string) *db.Filter {
	filter := new(db.Filter).Where("r.organization_id = ?", organizationID)
	if workspace.SeesAll(caller, organizationID) {
		return filter
	}
	return filter.Among("r.workspace_id", `SELECT w.id FROM workspaces w`, workspace.Visible(caller, organizationID))
}

func (s *Service) newestFirst(ctx context.Context, filter *db.Filter, f Filter, page db.Page) (db.List[Run], error) {
	if err := f.narrow(filter); err != nil {
		return db.List[Run]{}, err
	}
	return s.paged(ctx, filter, newest, page)
}

// Queue returns an organization's runs that have or need an agent, oldest first.
func (s *Service) Queue(ctx context.Context, caller *access.Caller, organization string, page db.Page) (db.List[Run], error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Run]{}, err
	}
	filter := visible(caller, o.ID).Where("r.finished_at = 0 AND NOT " + isAssessment)
	return s.paged(ctx, db.In(filter, "r.status", []Status{PlanQueued, Planning, ApplyQueued, Applying}), "r.created_at", page)
}

func (s *Service) paged(ctx context.Context, filter *db.Filter, order string, page db.Page) (db.List[Run], error) {
	list, err := listing.Page(ctx, s.DB, filter, order, page)
	if err != nil {
		return list, err
	}
	return list, s.explain(ctx, list.Pointers()...)
}

// Capacity counts an organization's runs that need an agent, and that have one.
type Capacity struct {
	Pending int `db:"pending" json:"pending"`
	Running int `db:"running" json:"running"`
}

// Capacity returns an organization's load.
func (s *Service) Capacity(ctx context.Context, caller *access.Caller, organization string) (Capacity, error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return Capacity{}, err
	}
	return db.Get[Capacity](ctx, s.DB, fmt.Sprintf(`SELECT
		count(*) FILTER (WHERE r.status IN ('%s', '%s')) AS pending, count(*) FILTER (WHERE r.status IN ('%s', '%s')) AS running
		FROM runs r WHERE r.finished_at = 0 AND r.organization_id = $1 AND NOT `+isAssessment,
		PlanQueued, ApplyQueued, Planning, Applying), o.ID)
}

// Census counts the unfinished runs of the whole site by status, for monitoring.
// Checks for drift wait by design, and would set off an alert on the queue.
func (s *Service) Census(ctx context.Context) (map[Status]int, error) {
	type tally struct {
		Status Status `db:"status"`
		Count  int    `db:"count"`
	}
	tallies, err := db.Select[tally](ctx, s.DB, `SELECT status, count(*) AS count FROM runs r WHERE finished_at = 0 AND NOT `+isAssessment+` GROUP BY status`)
	census := map[Status]int{}
	for status := range lifecycle {
		if !status.Final() {
			census[status] = 0
		}
	}
	for _, t := range tallies {
		census[t.Status] = t.Count
	}
	return census, err
}
