package tracker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/plancomment"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// close deals with a request that is no longer open.
func (p *pass) close(ctx context.Context, r *request) error {
	r.State, r.Notice, r.Obstacle, r.Trouble = r.live.State, "", "", ""
	held := slices.DeleteFunc(slices.Clone(p.followers), func(w *workspace.Workspace) bool { return !r.holds(w) })
	if r.State == forge.Closed && p.lostBranch(r) {
		r.Notice = fmt.Sprintf("The branch %s was deleted. ", plancomment.Code(r.HeadBranch))
	}
	if abandoned := slices.DeleteFunc(slices.Clone(held), func(w *workspace.Workspace) bool { return p.mergedFor(r, w) }); len(abandoned) > 0 {
		r.Notice += undoNotice(abandoned)
	}
	return p.write(ctx, held, func(tx *db.Tx) error {
		if r.State == forge.Merged && r.LandedIn == "" && r.live.MergeCommit != "" {
			late, err := rollout.OfCommit(ctx, tx, p.link.ID, r.live.MergeCommit)
			if err != nil {
				return err
			}
			if applies := ofKind(late, rollout.Apply); len(applies) > 0 {
				r.LandedIn = applies[0].ID
			}
		}
		if err := p.withdraw(ctx, tx, r, fmt.Sprintf("Superseded, because merge request %d was %s.", r.Number, r.State)); err != nil {
			return err
		}
		return errs.First(p.release(ctx, tx, access.System(), r, held), p.save(ctx, tx, r))
	})
}

// mergedFor reports whether a request has become part of what a workspace follows.
func (p *pass) mergedFor(r *request, w *workspace.Workspace) bool {
	return r.State == forge.Merged && r.live.BaseBranch == p.branchOf(w)
}

// release frees workspaces from a request. One whose branch has not taken it in plans that branch again.
func (p *pass) release(ctx context.Context, tx *db.Tx, caller *access.Caller, r *request, held []*workspace.Workspace) error {
	for _, w := range held {
		now, err := workspace.Acquire(ctx, tx, w.ID) // withdrawing its runs has changed it
		if err != nil {
			return err
		}
		if !r.holds(now) {
			continue
		}
		if !p.mergedFor(r, now) {
			now.Seen, err = "", p.VCS.Wake(ctx, tx, p.link.ID)
		}
		if err := errs.First(err, p.Runs.Release(ctx, tx, caller, now, r.LandedIn)); err != nil {
			return err
		}
		*w = *now
	}
	return nil
}

func undoNotice(held []*workspace.Workspace) string {
	return fmt.Sprintf("Released %s. What this request applied there is still in place: a plan that undoes it waits for approval in Headland.", namesOf(held))
}

// namesOf lists workspaces in Markdown.
func namesOf(workspaces []*workspace.Workspace) string {
	const most = 10
	var names []string
	for _, w := range workspaces[:min(len(workspaces), most)] {
		names = append(names, plancomment.Code(w.Name))
	}
	if len(workspaces) > most {
		names = append(names, fmt.Sprintf("%d more", len(workspaces)-most))
	}
	return strings.Join(names, ", ")
}
