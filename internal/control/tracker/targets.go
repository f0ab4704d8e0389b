package tracker

import (
	"cmp"
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
)

// targetsOf returns the workspaces that a movement has to plan, with their files.
func (p *pass) targetsOf(ctx context.Context, m *movement, landed []*request) ([]rollout.Target, error) {
	affected, err := p.affectedBy(ctx, m, landed)
	if err != nil {
		return nil, err
	}
	owed, err := rollout.Owed(ctx, p.DB, p.link.ID)
	if err != nil {
		return nil, err
	}
	chosen, err := p.withOwed(ctx, slices.Clone(affected), m, owed)
	if err != nil {
		return nil, err
	}
	reviewed, err := p.reviewedIn(ctx, landed)
	if err != nil {
		return nil, err
	}
	var targets []rollout.Target
	for _, w := range p.followers {
		if !slices.Contains(chosen, w.ID) {
			continue
		}
		t, err := p.targetAtDestination(ctx, w)
		if err != nil {
			return nil, err
		}
		earlier, carried := cmp.Or(owed[w.ID], &rollout.Step{}), !slices.Contains(affected, w.ID)
		if t.Caution, t.ReviewedRunID = cautionFor(w, earlier, carried), reviewed[w.ID]; carried {
			t.ReviewedRunID = earlier.ReviewedRunID
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (p *pass) targetAtDestination(ctx context.Context, w *workspace.Workspace) (rollout.Target, error) {
	ingress, err := p.ingressOf(ctx, p.destinations[w.ID].head)
	if err != nil {
		return rollout.Target{}, err
	}
	return p.target(ctx, w, ingress.Commit, ingress)
}

func (p *pass) affectedBy(ctx context.Context, m *movement, landed []*request) (workspaceIDs []string, err error) {
	for _, w := range m.workspaces {
		// What a request applied may be more than what its merge changes.
		affected := w.Seen == "" || w.TagPattern != "" || slices.ContainsFunc(landed, func(r *request) bool { return r.holds(w) })
		if !affected {
			if affected, err = p.affects(ctx, w, w.Seen, m.commit); err != nil {
				return nil, err
			}
		}
		if affected {
			workspaceIDs = append(workspaceIDs, w.ID)
		}
	}
	return workspaceIDs, nil
}

// cautionFor says why a step must wait for a person. A step that is only carried
// over from an earlier one may do no more by itself than that one could.
func cautionFor(w *workspace.Workspace, earlier *rollout.Step, carried bool) string {
	const not = "Not applied automatically, because "
	switch {
	case w.Seen == "" && w.CurrentRunID != "":
		return not + "nobody pushed this change: the workspace turned to other files, or a merge request let go of it."
	case earlier.Caution != "" && earlier.Caution != rollout.Outrunning:
		return earlier.Caution
	case earlier.State == rollout.Discarded && (carried || w.AutoApply):
		return not + "it may hold a change that was discarded before."
	case carried && earlier.Triggered && !w.AutoApplyTriggered:
		return not + "it takes the place of a triggered run."
	}
	return ""
}

// withOwed adds the workspaces before and after the chosen ones that have an
// earlier commit yet to apply. So a change to production alone still waits for a
// test region that failed, and mending that region takes the change on to production.
func (p *pass) withOwed(ctx context.Context, chosen []string, m *movement, owed map[string]*rollout.Step) ([]string, error) {
	if len(owed) == 0 {
		return chosen, nil
	}
	graph, err := rollout.LoadGraph(ctx, p.DB, p.link.ID)
	// One that follows something else comes along at its own commit, unless that has a movement yet to come.
	members, _ := db.Index(slices.DeleteFunc(slices.Clone(p.followers), func(w *workspace.Workspace) bool {
		return !slices.Contains(m.workspaces, w) && (w.Seen == "" || w.Seen != p.destinations[w.ID].commit)
	}), func(w *workspace.Workspace) string { return w.ID })
	for before := 0; before < len(chosen); {
		before = len(chosen)
		reached := slices.Concat(chosen, graph.Downstream(chosen...))
		for _, workspaceID := range slices.Concat(reached, graph.Upstream(reached...)) {
			if owed[workspaceID] != nil && members[workspaceID] != nil && !slices.Contains(chosen, workspaceID) {
				chosen = append(chosen, workspaceID)
			}
		}
	}
	return chosen, err
}

// reviewedIn returns, by workspace, the plan that one of some requests showed last.
func (p *pass) reviewedIn(ctx context.Context, requests []*request) (map[string]string, error) {
	type shown struct {
		WorkspaceID string `db:"workspace_id"`
		RunID       string `db:"run_id"`
	}
	_, requestIDs := db.Index(requests, func(r *request) string { return r.ID })
	plans, err := db.All[shown](ctx, p.DB, `SELECT s.workspace_id, s.run_id FROM shown_plans s JOIN runs r ON r.id = s.run_id`,
		db.In(new(db.Filter), "s.request_id", requestIDs), "r.created_at")
	reviewed := make(map[string]string, len(plans))
	for _, plan := range plans {
		reviewed[plan.WorkspaceID] = plan.RunID
	}
	return reviewed, err
}
