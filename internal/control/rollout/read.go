package rollout

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
)

// View is a rollout as one caller sees it.
type View struct {
	*Rollout
	// Resumable means that Resume would succeed for the caller.
	Resumable bool
}

// Revision changes whenever the view does, and means nothing else.
func (v View) Revision() string {
	parts := []string{string(v.Status)}
	for _, step := range v.Steps {
		parts = append(parts, step.RunID, string(step.RunStatus), string(step.State), step.Reason)
	}
	return id.Derive("rev", parts...)
}

// viewFor drops the steps that the caller may not see, and every mention of them.
func (r *Rollout) viewFor(caller *access.Caller) View {
	view := View{Rollout: r, Resumable: r.checkResume(caller) == nil}
	hidden := func(s *Step) bool { return !caller.Can(access.ReadRuns, s.scope(r)) }
	r.resolve(func(s *Step) string {
		if hidden(s) {
			return "a workspace that you cannot see"
		}
		return s.Workspace
	})
	// The stored status follows the steps by a moment.
	r.Status = r.standing()
	all := len(r.Steps)
	r.Steps = slices.DeleteFunc(r.Steps, hidden)
	r.Hidden = all - len(r.Steps)
	visible, _ := db.Index(r.Steps, func(s *Step) string { return s.WorkspaceID })
	for _, step := range r.Steps {
		step.Sources.V = slices.DeleteFunc(step.Sources.V, func(workspaceID string) bool { return visible[workspaceID] == nil })
	}
	return view
}

// Get returns a rollout to whoever may read the runs of one of its workspaces.
func (s *Service) Get(ctx context.Context, caller *access.Caller, rolloutID string) (View, error) {
	r, err := Load(ctx, s.db, rolloutID)
	if err != nil {
		return View{}, err
	}
	view := r.viewFor(caller)
	if len(view.Steps) == 0 {
		return View{}, errs.Missing("rollout", rolloutID)
	}
	return view, s.explain(ctx, caller, view)
}

// explain says what the queued runs wait for.
func (s *Service) explain(ctx context.Context, caller *access.Caller, view View) error {
	queued := slices.DeleteFunc(slices.Clone(view.Steps), func(s *Step) bool { return s.State != Queued && s.State != Applying })
	if len(queued) == 0 {
		return nil
	}
	byRun, runIDs := db.Index(queued, func(s *Step) string { return s.RunID })
	runs, err := s.runs.Among(ctx, caller, runIDs)
	for _, r := range runs {
		byRun[r.ID].Reason = r.Reason
	}
	return err
}

// Watch is Get that waits a while for the rollout to leave a revision.
func (s *Service) Watch(ctx context.Context, caller *access.Caller, rolloutID, revision string) (view View, err error) {
	err = s.db.Events.Await(ctx, events.Topic(rolloutID), events.Hold, func() (bool, error) {
		view, err = s.Get(ctx, caller, rolloutID)
		return err == nil && view.Revision() != revision, err
	})
	return view, err
}

// Filter narrows a list. Each part that is not zero must match.
type Filter struct {
	// Repository is an identifier, such as "acme/infra".
	Repository  string
	WorkspaceID string
	// Commit is a hash, or the start of one.
	Commit string
	Kind   Kind
	Status Status
}

// List returns the rollouts of an organization that the caller may see, newest first.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization string, f Filter, page db.Page) (db.List[View], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[View]{}, err
	}
	filter, err := f.within(o.ID, workspace.Visible(caller, o.ID))
	if err != nil {
		return db.List[View]{}, err
	}
	found, err := db.Paged[Rollout](ctx, s.db, selectRollouts, filter, "r.created_at DESC", page)
	if err == nil {
		err = loadSteps(ctx, s.db, found.Pointers()...)
	}
	views := db.List[View]{Total: found.Total}
	for _, r := range found.Pointers() {
		views.Items = append(views.Items, r.viewFor(caller))
	}
	return views, err
}

func (f Filter) within(organizationID string, workspaces *db.Filter) (*db.Filter, error) {
	switch {
	case !slices.Contains([]Kind{"", Plan, Apply}, f.Kind):
		return nil, errs.Field("kind", "must be plan or apply")
	case !slices.Contains([]Status{"", Running, Succeeded, Halted, Superseded}, f.Status):
		return nil, errs.Field("status", "must be running, succeeded, halted or superseded")
	}
	if f.WorkspaceID != "" {
		workspaces.Where("w.id = ?", f.WorkspaceID)
	}
	filter := new(db.Filter).Where("r.organization_id = ?", organizationID).
		Exists(`SELECT 1 FROM rollout_steps s JOIN workspaces w ON w.id = s.workspace_id`, workspaces.Where("s.rollout_id = r.id"))
	if f.Commit != "" {
		filter.Match("r.commit_id", f.Commit+"*")
	}
	for _, match := range []struct{ condition, value string }{
		{"lower(repo.identifier) = lower(?)", f.Repository}, {"r.kind = ?", string(f.Kind)}, {"r.status = ?", string(f.Status)},
	} {
		if match.value != "" {
			filter.Where(match.condition, match.value)
		}
	}
	return filter, nil
}
