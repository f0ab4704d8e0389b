package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/plancomment"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// heed carries out a comment's command, if it has one. The comment is ticked off
// in the same transaction, so that happens once.
func (p *pass) heed(ctx context.Context, r *request, comment forge.Comment) error {
	r.LastCommentID = comment.ID
	c, err := parseCommand(comment.Body)
	if c == nil {
		return nil
	}
	login := errs.Scrub(comment.Author.Login)
	caller := &access.Caller{ID: fmt.Sprintf("%s:%d", p.link.Provider, comment.Author.ID), Name: fmt.Sprintf("%s at %s", login, p.link.Identifier)}
	asked := fmt.Sprintf("%s from %s", plancomment.Code("headland "+c.verb), plancomment.Code(login))
	if err == nil {
		r.Notice = asked + ": "
		err = p.obey(ctx, caller, r, c, comment.Author)
	}
	if errors.Is(err, forge.ErrDenied) { // which would not pass, and would hold up every later comment
		err = refuse("Headland's account may not ask the forge about access and approvals: make it an administrator of the repository.")
	}
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		return err
	}
	r.Notice = fmt.Sprintf("%s was refused. %s", asked, refused)
	return p.write(ctx, nil, func(tx *db.Tx) error {
		return errs.First(p.save(ctx, tx, r), p.record(ctx, tx, caller, r, "merge-request.refuse", string(refused)))
	})
}

// obey completes the request's notice, and saves it.
func (p *pass) obey(ctx context.Context, caller *access.Caller, r *request, c *command, author forge.User) error {
	if writes, err := p.link.Forge.CanWrite(ctx, p.link.Identifier, author); err != nil {
		return fmt.Errorf("asking who may write: %w", err)
	} else if !writes {
		return refuse("It needs write access to the repository.")
	}
	named, err := p.named(r, c.workspaces)
	switch {
	case err != nil:
		return err
	case c.verb == "allow":
		return p.allow(ctx, caller, r, c.commit)
	case c.verb == "unlock":
		return p.unlock(ctx, caller, r, named)
	case c.verb == "apply":
		return p.apply(ctx, caller, r, named)
	case r.Obstacle != "":
		return refuse("The request cannot be planned as it is.")
	default:
		r.Notice += "planned again."
		return p.plan(ctx, caller, r, named)
	}
}

func (p *pass) named(r *request, names []string) ([]*workspace.Workspace, error) {
	var named []*workspace.Workspace
	planners := p.planners(r.BaseBranch)
	for _, name := range names {
		i := slices.IndexFunc(p.followers, func(w *workspace.Workspace) bool {
			return strings.EqualFold(w.Name, name) && (r.holds(w) || slices.Contains(planners, w))
		})
		if i < 0 {
			return nil, refuse("No workspace %s plans requests to %s. These do: %s.", plancomment.Code(name), plancomment.Code(r.BaseBranch), cmp.Or(namesOf(planners), "none"))
		}
		named = append(named, p.followers[i])
	}
	return named, nil
}

// allow wants the whole identifier, since whoever writes two commits can make their starts alike.
func (p *pass) allow(ctx context.Context, caller *access.Caller, r *request, commit string) error {
	switch {
	case !r.Fork:
		return refuse("This request is not from a fork, and needs no permission.")
	case commit != r.Head:
		return refuse("It must name the request's head in full, which is now %s.", plancomment.Code(r.Head))
	}
	r.AllowedCommit, r.Notice = commit, r.Notice+fmt.Sprintf("commit %.8s may run.", commit)
	err := p.write(ctx, nil, func(tx *db.Tx) error {
		return errs.First(p.save(ctx, tx, r), p.record(ctx, tx, caller, r, "merge-request.allow", commit))
	})
	if err != nil {
		return err
	}
	return p.refresh(ctx, r)
}

func (p *pass) unlock(ctx context.Context, caller *access.Caller, r *request, named []*workspace.Workspace) error {
	held := slices.DeleteFunc(slices.Clone(p.followers), func(w *workspace.Workspace) bool {
		return !r.holds(w) || len(named) > 0 && !slices.Contains(named, w)
	})
	if len(held) == 0 {
		return refuse("This request holds no such workspace.")
	}
	r.Notice += undoNotice(held)
	return p.write(ctx, held, func(tx *db.Tx) error {
		err := p.Rollouts.Withdraw(ctx, tx, p.link.ID, r.ID, fmt.Sprintf("Withdrawn by %s, who unlocked the workspace.", caller.Name),
			func(of *rollout.Rollout, step *rollout.Step) bool {
				return of.Kind == rollout.Apply && slices.ContainsFunc(held, func(w *workspace.Workspace) bool { return w.ID == step.WorkspaceID })
			})
		if err != nil {
			return err
		}
		return errs.First(p.release(ctx, tx, caller, r, held), p.save(ctx, tx, r))
	})
}

func (p *pass) record(ctx context.Context, tx *db.Tx, caller *access.Caller, r *request, action, detail string) error {
	about := fmt.Sprintf("%s, request %d", p.link.Identifier, r.Number)
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: p.link.OrganizationID, Action: action, ResourceID: r.ID, Detail: audit.About(about, detail)})
}
