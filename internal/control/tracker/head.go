package tracker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// head is a commit, and the branch or the tag by which a workspace comes to it.
type head struct {
	branch, tag, commit string
}

func (h head) want() gitrepo.Want {
	if h.tag != "" {
		return gitrepo.Want{Ref: "refs/tags/" + h.tag, Commit: h.commit}
	}
	return gitrepo.Want{Ref: "refs/heads/" + h.branch, Commit: h.commit}
}

// destination is where a workspace should be. It has no commit if there is nothing to follow.
type destination struct {
	head
	news bool
	// tags are all that the workspace follows, if it follows any.
	tags *tagSet
}

// locate finds each workspace's destination.
func (p *pass) locate(ctx context.Context) error {
	p.destinations = make(map[string]destination, len(p.followers))
	matching, seen := memoize(p.matchingTags), memoize(p.seenTags)
	for _, w := range p.followers {
		d := destination{head: head{branch: p.branchOf(w), commit: p.refs.Branches[p.branchOf(w)]}}
		d.news = d.commit != "" && d.commit != w.Seen
		if w.TagPattern != "" {
			tags, err := matching(ctx, w.TagPattern)
			if err != nil {
				return err
			}
			if d, err = tags.destinationOf(ctx, w, seen); err != nil {
				return err
			}
		}
		p.destinations[w.ID] = d
	}
	return nil
}

// absence says what a workspace lacks that has no head.
func (p *pass) absence(w *workspace.Workspace) string {
	switch {
	case w.TagPattern != "":
		return fmt.Sprintf("No tag matches %q yet.", w.TagPattern)
	case w.Branch == "":
		return "The repository has no default branch yet: push a commit."
	default:
		return fmt.Sprintf("The repository has no branch %q: push it, or choose another in the workspace's settings.", w.Branch)
	}
}

// see saves that a workspace has dealt with its destination.
func (p *pass) see(ctx context.Context, tx *db.Tx, w *workspace.Workspace) error {
	d := p.destinations[w.ID]
	if w.Seen = d.commit; d.tags == nil {
		return w.Save(ctx, tx)
	}
	w.SeenTags = d.tags.digest
	return errs.First(w.Save(ctx, tx), d.tags.keep(ctx, tx, p.link.ID))
}

// describe fetches a head, unless that has been done.
func (p *pass) describe(ctx context.Context, h head) (configuration.Ingress, error) {
	if err := p.link.Git.Fetch(ctx, h.want()); err != nil {
		return configuration.Ingress{}, fmt.Errorf("fetching %s: %w", cmp.Or(h.tag, h.branch), err)
	}
	commit, err := p.link.Git.Commit(ctx, h.commit)
	ingress := p.ingress(commit)
	ingress.Branch, ingress.Tag, ingress.OnDefaultBranch = h.branch, h.tag, h.branch != "" && h.branch == p.refs.Default
	return ingress, err
}

func (p *pass) ingress(commit gitrepo.Commit) configuration.Ingress {
	ingress := configuration.Ingress{
		Commit: commit.ID, Message: fmt.Sprintf("%.500s", commit.Subject), Author: commit.Author, CloneURL: p.link.CloneURL, Identifier: p.link.Identifier,
	}
	if p.link.WebURL != "" {
		ingress.CommitURL = p.link.WebURL + "/commit/" + commit.ID
	}
	return ingress
}
