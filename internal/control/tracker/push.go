package tracker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// movement is the workspaces to which one commit is news.
type movement struct {
	commit string
	// heads are the branches by which they come to it, and then the tags.
	heads      []head
	workspaces []*workspace.Workspace
}

// movements puts those of branches first, since a tag is expected to follow one.
func (p *pass) movements() []*movement {
	var all []*movement
	for _, ofTags := range []bool{false, true} {
		for _, w := range p.followers {
			d := p.destinations[w.ID]
			if !d.news || ofTags != (d.tag != "") {
				continue
			}
			i := slices.IndexFunc(all, func(m *movement) bool { return m.commit == d.commit })
			if i < 0 {
				i, all = len(all), append(all, &movement{commit: d.commit})
			}
			if all[i].workspaces = append(all[i].workspaces, w); !slices.Contains(all[i].heads, d.head) {
				all[i].heads = append(all[i].heads, d.head)
			}
		}
	}
	return all
}

// followRefs starts a rollout for each commit to which a branch or a tag has moved.
func (p *pass) followRefs(ctx context.Context, requests []*request) error {
	var trouble error
	for _, m := range p.movements() {
		if trouble == nil || m.heads[0].tag == "" { // or a tag could get ahead of the branch that failed
			trouble = errs.First(trouble, p.follow(ctx, m, requests))
		}
	}
	return errs.First(trouble, p.noteAbsences(ctx))
}

// noteAbsences tells the workspaces that have nothing to follow, or have it back.
func (p *pass) noteAbsences(ctx context.Context) error {
	for _, w := range p.followers {
		h := p.destinations[w.ID]
		if absent := h.commit == ""; absent == (w.Trouble == p.absence(w)) {
			continue
		}
		err := p.write(ctx, []*workspace.Workspace{w}, func(tx *db.Tx) error {
			if w.Trouble = ""; h.commit == "" {
				w.Trouble = p.absence(w)
			}
			return w.Save(ctx, tx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) follow(ctx context.Context, m *movement, requests []*request) error {
	origin, err := p.ingressOf(ctx, m.heads[0])
	if err != nil {
		return err
	}
	landed, err := p.landed(ctx, m, requests)
	if err != nil {
		return err
	}
	targets, err := p.targetsOf(ctx, m, landed)
	if err != nil {
		return err
	}
	draft := p.draft(rollout.Apply, origin)
	if len(landed) > 0 {
		landed[0].credit(&draft.Origin)
	}
	others := slices.DeleteFunc(workspacesOf(targets), func(w *workspace.Workspace) bool { return slices.Contains(m.workspaces, w) })
	touched := slices.Concat(m.workspaces, others)
	return p.write(ctx, touched, func(tx *db.Tx) error {
		for _, t := range targets {
			if p.wantsRun(t.Workspace) {
				draft.Targets = append(draft.Targets, t)
			} else if t.Problem == "" {
				if _, err := configuration.FromCommit(ctx, tx, t.Workspace, t.Stored, t.Ingress, configuration.Options{Source: t.Workspace.Provider}); err != nil {
					return err
				}
			}
			t.Workspace.Trouble = t.Problem
		}
		for _, w := range touched {
			if w.Trouble == p.absence(w) {
				w.Trouble = ""
			}
			if err := p.see(ctx, tx, w); err != nil {
				return err
			}
		}
		return p.land(ctx, tx, draft, landed)
	})
}

func (p *pass) draft(kind rollout.Kind, origin configuration.Ingress) rollout.Draft {
	return rollout.Draft{OrganizationID: p.link.OrganizationID, RepositoryID: p.link.ID, Kind: kind, Origin: origin}
}

func (p *pass) land(ctx context.Context, tx *db.Tx, draft rollout.Draft, landed []*request) error {
	if len(draft.Targets) == 0 {
		return nil
	}
	begun, err := p.Rollouts.Begin(ctx, tx, access.System(), draft)
	if err != nil {
		return err
	}
	for _, r := range landed {
		r.LandedIn = begun.ID
		if err := p.save(ctx, tx, r); err != nil {
			return err
		}
	}
	return nil
}

// wantsRun is false for a new workspace's first fetch, since it may lack its variables yet.
func (p *pass) wantsRun(w *workspace.Workspace) bool {
	firstFetch := w.Seen == "" && w.CurrentRunID == "" && w.Trouble != p.absence(w)
	return w.Mode != workspace.Local && (!firstFetch || w.QueueAllRuns)
}

// landed returns the requests that a branch has taken in. It asks Git, since a
// forge says that a request is merged only some time after the branch has moved.
func (p *pass) landed(ctx context.Context, m *movement, requests []*request) ([]*request, error) {
	commit, err := p.link.Git.Commit(ctx, m.commit)
	if err != nil {
		return nil, err
	}
	var found []*request
	for _, r := range requests {
		moved := slices.Contains(m.heads, head{branch: r.BaseBranch, commit: m.commit})
		if !moved || r.LandedIn != "" || r.live != nil && r.live.State == forge.Closed {
			continue
		}
		witness := r.Head
		if r.live != nil && r.live.State == forge.Merged {
			witness = cmp.Or(r.live.MergeCommit, r.live.Head)
		}
		contained, err := p.link.Git.IsAncestor(ctx, witness, commit.ID)
		if err != nil && !errors.Is(err, gitrepo.ErrGone) {
			return nil, err
		}
		if contained || r.MergedTree == commit.Tree {
			found = append(found, r)
		}
	}
	return found, nil
}
