package tracker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/plancomment"
	"github.com/headland-iac/headland/internal/platform/db"
)

// apply carries out `headland apply`. It plans each workspace again, in order,
// and that plan applies if it is the one that the comment showed. One that
// stopped because it was not is confirmed by the next `headland apply`.
func (p *pass) apply(ctx context.Context, caller *access.Caller, r *request, named []*workspace.Workspace) error {
	if r.Obstacle != "" || r.Trouble != "" {
		return refuse("The request has no plan as it is.")
	}
	if r.LastCommentID <= r.PlannedAfter {
		return refuse("The plans are younger than that comment: read them, and comment again.")
	}
	accounts, err := p.accountsOf(ctx, r)
	if err != nil {
		return err
	}
	chosen, err := p.toApply(ctx, r, accounts, named)
	if err != nil {
		return err
	}
	if err := p.checkReadiness(ctx, r); err != nil {
		return err
	}
	o, err := p.propose(ctx, r)
	if err != nil {
		return err
	}
	if err := p.checkOrder(ctx, r, o, accounts, chosen); err != nil {
		return err
	}
	draft := p.draftOf(rollout.Apply, r, o)
	for _, w := range chosen {
		if plan := accounts.of(w.ID).ran; plan.State != rollout.NeedsApproval {
			t, err := p.target(ctx, w, o.merged.ID, o.ingress)
			if err != nil {
				return err
			}
			t.ReviewedRunID = plan.RunID
			draft.Targets = append(draft.Targets, t)
		}
	}
	r.Notice += "accepted for " + namesOf(chosen) + "."
	return p.write(ctx, chosen, func(tx *db.Tx) error {
		for _, w := range chosen {
			if err := p.claim(ctx, tx, caller, r, w, accounts.of(w.ID).ran); err != nil {
				return err
			}
		}
		return p.launch(ctx, tx, caller, r, draft)
	})
}

func (p *pass) checkReadiness(ctx context.Context, r *request) error {
	readiness, err := p.link.Forge.Readiness(ctx, p.link.Identifier, r.Number, r.Head)
	switch {
	case err != nil:
		return fmt.Errorf("asking whether request %d could be merged: %w", r.Number, err)
	case !readiness.Approved || !readiness.Mergeable:
		return refuse("The request must be approved and ready to merge: %s.", plancomment.Code(readiness.Why))
	}
	// The forge judged it by the rules of the base that it has now.
	now, err := p.link.Forge.Request(ctx, p.link.Identifier, r.Number)
	if err == nil && (now.Head != r.Head || now.BaseBranch != r.BaseBranch) {
		return refuse("The request has changed since its plans were made.")
	}
	return err
}

// toApply picks the workspaces whose plans a comment may apply, and refuses if one is not fit.
func (p *pass) toApply(ctx context.Context, r *request, accounts accounts, named []*workspace.Workspace) ([]*workspace.Workspace, error) {
	shown, err := p.reviewedIn(ctx, []*request{r})
	if err != nil {
		return nil, err
	}
	var chosen, forbidding []*workspace.Workspace
	for _, w := range p.followers {
		a, name := accounts.of(w.ID), plancomment.Code(w.Name)
		switch {
		case len(named) > 0 && !slices.Contains(named, w), len(named) == 0 && a == nil:
		case !w.ApplyBeforeMerge || p.branchOf(w) != r.BaseBranch:
			forbidding = append(forbidding, w)
		case a == nil:
			return nil, refuse("%s has no plan for this request: comment `headland plan -w %s` first.", name, w.Name)
		case a.applied() || a.underWay():
		case a.ran == nil || a.ran.State.Blocks():
			return nil, refuse("%s has no plan that can be applied: comment `headland plan -w %s`, and read the result.", name, w.Name)
		case a.ran.RunStatus == run.AwaitingOverride:
			return nil, refuse("A mandatory policy stopped the plan of %s: override it on the run's page, or push a commit that passes.", name)
		case shown[w.ID] != a.ran.RunID:
			return nil, refuse("The plan of %s for the current head and base is not shown here yet: read it when it is, and comment again.", name)
		default:
			chosen = append(chosen, w)
		}
	}
	switch {
	case len(forbidding) > 0 && (len(named) > 0 || len(chosen) == 0):
		return nil, refuse("%s: applying before the merge is not allowed. A workspace's administrator can switch on `apply-before-merge`.", namesOf(forbidding))
	case !slices.ContainsFunc(chosen, func(w *workspace.Workspace) bool { return accounts.of(w.ID).ran.HasChanges }):
		return nil, refuse("There is nothing left to apply.")
	}
	return chosen, nil
}

// checkOrder keeps a comment from taking a change past a workspace that it should reach first.
func (p *pass) checkOrder(ctx context.Context, r *request, o proposal, accounts accounts, chosen []*workspace.Workspace) error {
	graph, err := rollout.LoadGraph(ctx, p.DB, p.link.ID)
	if err != nil {
		return err
	}
	owed, err := rollout.Owed(ctx, p.DB, p.link.ID)
	if err != nil {
		return err
	}
	// A plan that is only confirmed belongs to an earlier rollout, and is in no order with the new one.
	joins := func(w *workspace.Workspace) bool {
		return slices.Contains(chosen, w) && accounts.of(w.ID).ran.State != rollout.NeedsApproval
	}
	lacking := memoize(func(ctx context.Context, source *workspace.Workspace) (string, error) {
		switch a := accounts.of(source.ID); {
		case a != nil && (a.applied() || a.latest.State == rollout.Unchanged):
			return "", nil
		case a != nil:
			return "has not applied this request", nil
		case owed[source.ID] != nil:
			return "has an earlier rollout yet to finish", nil
		}
		if affected, err := p.affects(ctx, source, o.base, o.merged.ID); !affected || p.branchOf(source) != r.BaseBranch {
			return "", err
		}
		return "this request changes, and which has not planned it", nil
	})
	followers, _ := db.Index(p.followers, func(w *workspace.Workspace) string { return w.ID })
	for _, w := range chosen {
		for _, sourceID := range graph.Upstream(w.ID) {
			source := followers[sourceID]
			if source == nil {
				return errOvertaken
			}
			if lack, err := lacking(ctx, source); err != nil {
				return err
			} else if lack != "" && (!joins(w) || !joins(source)) {
				return refuse("%s comes after %s, which %s.", plancomment.Code(w.Name), plancomment.Code(source.Name), lack)
			}
		}
	}
	return nil
}

// claim has the request hold a workspace whose plan is current, and confirms that plan if it waits.
func (p *pass) claim(ctx context.Context, tx *db.Tx, caller *access.Caller, r *request, w *workspace.Workspace, plan *rollout.Step) error {
	changed, err := p.Runs.Outdated(ctx, tx, w, plan.RunID)
	switch {
	case err != nil:
		return err
	case !w.ApplyBeforeMerge:
		return errOvertaken
	case w.HeldByRequest != "" && !r.holds(w):
		return refuse("%s is held by %s until that is merged, closed or unlocked.", plancomment.Code(w.Name), plancomment.Code(w.HeldByName))
	case changed != "":
		return refuse("The plan of %s is stale, because of a change to its %s: comment `headland plan`, and read the result.", plancomment.Code(w.Name), changed)
	}
	if err := p.Runs.Hold(ctx, tx, caller, w, r.ID, r.name()); err != nil || plan.State != rollout.NeedsApproval {
		return err
	}
	return p.Runs.ConfirmFor(ctx, tx, caller, w.ID, plan.RunID, fmt.Sprintf("Approved by %s, on %s", caller.Name, cmp.Or(r.URL, r.name())))
}
