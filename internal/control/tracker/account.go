package tracker

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// account is what some rollouts have done in one workspace.
type account struct {
	latest *rollout.Step
	// kind is that of latest's rollout.
	kind rollout.Kind
	// ran is the latest step that has a run or could not have one, and planned the latest with a plan.
	ran, planned *rollout.Step
}

func (a *account) applied() bool {
	return a.kind == rollout.Apply && (a.latest.State == rollout.Applied || a.latest.State == rollout.Unchanged)
}

// underWay reports whether an apply is going on that needs nobody.
func (a *account) underWay() bool {
	return a.kind == rollout.Apply && a.latest.State.Open() && a.latest.State != rollout.NeedsApproval
}

// accounts are in the order in which their workspaces first appear.
type accounts []*account

func (all accounts) of(workspaceID string) *account {
	if i := slices.IndexFunc(all, func(a *account) bool { return a.latest.WorkspaceID == workspaceID }); i >= 0 {
		return all[i]
	}
	return nil
}

// tally sums up rollouts, which come oldest first.
func tally(rollouts []*rollout.Rollout) accounts {
	var all accounts
	byWorkspace := map[string]*account{}
	for _, r := range rollouts {
		for _, step := range r.Steps {
			a := byWorkspace[step.WorkspaceID]
			switch {
			case a == nil && step.Triggered && step.RunID == "":
				continue
			case a == nil:
				a = &account{}
				all, byWorkspace[step.WorkspaceID] = append(all, a), a
			case step.Triggered && r.BeforeMerge():
				continue // it ran the workspace's own files, and says nothing of the request's
			case step.State == rollout.Unchanged && r.Kind == rollout.Apply && a.latest.State == rollout.Applied:
				continue // the merge of what was applied before
			}
			a.latest, a.kind = step, r.Kind
			if step.RunID != "" || step.Problem != "" {
				a.ran = step
			}
			if step.HasPlan() {
				a.planned = step
			}
		}
	}
	return all
}

// rolloutsOf returns a request's rollouts for its head and base, and then that of its merge.
func (s *Service) rolloutsOf(ctx context.Context, r *request) ([]*rollout.Rollout, error) {
	all, err := rollout.OfRequest(ctx, s.DB, r.ID, r.Head, baseOf(r.BaseBranch, r.Base))
	if err != nil || r.LandedIn == "" || r.State != forge.Merged {
		return all, err
	}
	landing, err := rollout.Load(ctx, s.DB, r.LandedIn)
	if errs.Is(err, errs.NotFound) {
		return all, nil
	}
	return append(all, landing), err
}

// accountsOf leaves out the workspaces that were only triggered, whose plans are not the request's.
func (s *Service) accountsOf(ctx context.Context, r *request) (accounts, error) {
	rollouts, err := s.rolloutsOf(ctx, r)
	return slices.DeleteFunc(tally(rollouts), func(a *account) bool { return a.latest.Triggered }), err
}

func ofKind(rollouts []*rollout.Rollout, kind rollout.Kind) []*rollout.Rollout {
	return slices.DeleteFunc(slices.Clone(rollouts), func(r *rollout.Rollout) bool { return r.Kind != kind })
}
