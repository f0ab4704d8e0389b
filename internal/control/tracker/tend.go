package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/plancomment"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// tend brings one request up to date: its plans first, then what its comments ask.
func (p *pass) tend(ctx context.Context, r *request) error {
	switch {
	case !p.concerns(r):
		return nil
	case r.live.State != forge.Open:
		return p.close(ctx, r)
	}
	if r.live.Activity != r.Activity {
		var err error
		if r.unread, err = p.link.Forge.Comments(ctx, p.link.Identifier, r.Number, r.LastCommentID); err != nil {
			return fmt.Errorf("reading the comments on request %d: %w", r.Number, err)
		}
	}
	if err := p.refresh(ctx, r); err != nil {
		return err
	}
	for _, comment := range r.unread {
		if err := p.heed(ctx, r, comment); err != nil {
			return err
		}
	}
	if r.live.Activity == r.Activity && len(r.unread) == 0 {
		return nil
	}
	r.Activity = r.live.Activity
	return p.DB.Write(ctx, func(tx *db.Tx) error { return requests.Update(ctx, tx, r) })
}

// refresh plans a request again if its head, its base or what stood in its way has changed.
func (p *pass) refresh(ctx context.Context, r *request) error {
	r.adopt()
	sameHead := r.State == forge.Open && r.Head == r.live.Head
	if sameHead && (r.LandedIn != "" || r.Base == p.refs.Branches[r.live.BaseBranch] && r.BaseBranch == r.live.BaseBranch && r.Obstacle == p.obstacle(r)) {
		return nil
	}
	return p.plan(ctx, access.System(), r, nil)
}

// adopt takes over what the forge says of a request, as far as no plan depends on it.
func (r *request) adopt() {
	if r.stored && !r.Fork && r.Head == r.live.Head {
		r.live.Fork = false // which is how Gitea describes a request whose branch has just been deleted
	}
	r.Title, r.URL, r.Fork = fmt.Sprintf("%.500s", errs.Scrub(r.live.Title)), errs.Scrub(r.live.URL), r.live.Fork
	if !strings.HasPrefix(r.live.HeadBranch, "refs/") { // which Gitea gives for a branch that is gone
		r.HeadBranch = errs.Scrub(r.live.HeadBranch)
	}
}

// obstacle says in Markdown why an open request cannot even be tried.
func (p *pass) obstacle(r *request) string {
	switch {
	case p.refs.Branches[r.live.BaseBranch] == "":
		return fmt.Sprintf("Nothing is planned, because the target branch %s was deleted.", plancomment.Code(r.live.BaseBranch))
	case r.live.Fork && r.AllowedCommit != r.live.Head:
		return fmt.Sprintf("This request comes from a fork, and a plan would run its code with the workspaces' credentials. "+
			"Someone with write access can review it, and then comment %s.", plancomment.Code("headland allow "+r.live.Head))
	case p.lostBranch(r):
		return fmt.Sprintf("Nothing is planned, because the branch %s was deleted.", plancomment.Code(r.HeadBranch))
	}
	return ""
}

func (p *pass) lostBranch(r *request) bool {
	return !r.Fork && r.HeadBranch != "" && p.refs.Branches[r.HeadBranch] == ""
}

// ends are the two commits of a request's merge.
func (p *pass) ends(live *forge.Request) []gitrepo.Want {
	tip := gitrepo.Want{Ref: live.HeadRef, Commit: live.Head}
	if !live.Fork && p.refs.Branches[live.HeadBranch] == live.Head {
		tip.Ref = "refs/heads/" + live.HeadBranch // a forge moves the request's own ref later
	}
	return []gitrepo.Want{tip, head{branch: live.BaseBranch, commit: p.refs.Branches[live.BaseBranch]}.want()}
}

// proposal is the files that a request would give its base.
type proposal struct {
	base    string
	merged  gitrepo.Commit
	ingress configuration.Ingress
}

// fetchError is nothing to tell a request, since the remote may be back in a moment.
type fetchError struct{ error }

func (e fetchError) Unwrap() error { return e.error }

// propose merges a request's head into its base as that is now. A conflict is an errs.Conflict.
func (p *pass) propose(ctx context.Context, r *request) (proposal, error) {
	git, o := p.link.Git, proposal{base: p.refs.Branches[r.live.BaseBranch]}
	if err := git.Fetch(ctx, p.ends(r.live)...); err != nil {
		return o, fetchError{fmt.Errorf("fetching request %d: %w", r.Number, err)}
	}
	tip, err := git.Commit(ctx, r.live.Head)
	if err != nil {
		return o, err
	}
	o.ingress = p.ingress(tip)
	o.ingress.Branch = r.HeadBranch
	r.credit(&o.ingress)
	merged, err := git.Merge(ctx, o.base, tip.ID)
	if conflict, ok := errors.AsType[*gitrepo.Conflict](err); ok {
		paths := strings.Join(conflict.Paths[:min(len(conflict.Paths), 5)], ", ")
		return o, errs.New(errs.Conflict, "it conflicts with %s in %s", r.live.BaseBranch, paths)
	} else if err != nil {
		return o, err
	}
	o.merged, err = git.Commit(ctx, merged)
	return o, err
}

func (p *pass) draftOf(kind rollout.Kind, r *request, o proposal) rollout.Draft {
	draft := p.draft(kind, o.ingress)
	draft.RequestID, draft.Base = r.ID, baseOf(r.live.BaseBranch, o.base)
	return draft
}

// plan starts the speculative plans of some workspaces or, if none is given, of those that a request affects.
func (p *pass) plan(ctx context.Context, caller *access.Caller, r *request, only []*workspace.Workspace) error {
	base := p.refs.Branches[r.live.BaseBranch]
	earlierHead, moved := r.Head, r.Head != r.live.Head || r.Base != base || r.BaseBranch != r.live.BaseBranch
	r.Obstacle, r.Trouble, r.MergedTree = p.obstacle(r), "", ""
	var draft rollout.Draft
	if r.Obstacle == "" {
		o, err := p.propose(ctx, r)
		if err == nil {
			draft, err = p.planDraft(ctx, r, o, only)
		}
		if _, unfetched := errors.AsType[fetchError](err); isMendable(err) && !unfetched {
			r.Trouble = fmt.Sprintf("Nothing is planned, because the request cannot be merged: %s. Mend that, and push.", plancomment.Code(err.Error()))
		} else if err != nil {
			return err
		}
		r.MergedTree = o.merged.Tree
	}
	if earlierHead != r.live.Head || r.State != forge.Open {
		r.Notice = p.noticeOfPush(ctx, earlierHead, r.live.Head)
	}
	if len(r.unread) > 0 {
		r.PlannedAfter = r.unread[len(r.unread)-1].ID
	}
	r.State, r.Head, r.Base, r.BaseBranch, r.LandedIn = forge.Open, r.live.Head, base, r.live.BaseBranch, ""
	return p.write(ctx, workspacesOf(draft.Targets), func(tx *db.Tx) error {
		if moved || r.Obstacle != "" {
			if err := p.withdraw(ctx, tx, r, fmt.Sprintf("Superseded, because merge request %d or its base changed.", r.Number)); err != nil {
				return err
			}
		}
		return p.launch(ctx, tx, caller, r, draft)
	})
}

// launch saves a request and begins its rollout, if that has anything to run.
func (p *pass) launch(ctx context.Context, tx *db.Tx, caller *access.Caller, r *request, draft rollout.Draft) error {
	if err := p.save(ctx, tx, r); err != nil || len(draft.Targets) == 0 {
		return err
	}
	_, err := p.Rollouts.Begin(ctx, tx, caller, draft)
	return err
}

func (p *pass) planDraft(ctx context.Context, r *request, o proposal, only []*workspace.Workspace) (rollout.Draft, error) {
	draft := p.draftOf(rollout.Plan, r, o)
	for _, w := range p.planners(r.live.BaseBranch) {
		wanted := slices.Contains(only, w)
		if len(only) == 0 {
			affected, err := p.affects(ctx, w, o.base, o.merged.ID)
			if err != nil {
				return draft, err
			}
			wanted = affected || r.holds(w)
		}
		if wanted {
			t, err := p.target(ctx, w, o.merged.ID, o.ingress)
			if err != nil {
				return draft, err
			}
			draft.Targets = append(draft.Targets, t)
		}
	}
	return draft, nil
}

func workspacesOf(targets []rollout.Target) []*workspace.Workspace {
	workspaces := make([]*workspace.Workspace, len(targets))
	for i, t := range targets {
		workspaces[i] = t.Workspace
	}
	return workspaces
}

func (p *pass) noticeOfPush(ctx context.Context, from, to string) string {
	if from == "" {
		return ""
	}
	if kept, err := p.link.Git.IsAncestor(ctx, from, to); kept || err != nil {
		return ""
	}
	return fmt.Sprintf("The branch was force-pushed, from %.8s to %.8s. What was planned before no longer counts.", from, to)
}

// withdraw ends what a request has not begun to apply and, if the organization
// wants that, its speculative plans.
func (p *pass) withdraw(ctx context.Context, tx *db.Tx, r *request, why string) error {
	o, err := org.Load(ctx, tx, p.link.OrganizationID)
	if err != nil {
		return err
	}
	return p.Rollouts.Withdraw(ctx, tx, p.link.ID, r.ID, why, func(of *rollout.Rollout, step *rollout.Step) bool {
		if of.Kind == rollout.Plan && r.State == forge.Open && of.CommitID == r.Head && of.Base == baseOf(r.BaseBranch, r.Base) {
			return false // somebody ordered it before a sync had seen the request move
		}
		// A merged request's plans run on, or its statuses would end as failures.
		return of.Kind == rollout.Apply || !step.State.Open() || o.CancelOutdatedPlans && r.State != forge.Merged
	})
}
