package tracker

import (
	"cmp"
	"context"
	"errors"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// errOvertaken ends a pass whose workspaces changed while it was reading Git.
var errOvertaken = errs.New(errs.Conflict, "the repository's workspaces changed meanwhile: try again")

// pass is one look at a repository.
type pass struct {
	*Service
	link      *vcs.Link
	followers []*workspace.Workspace
	refs      gitrepo.Refs
	// destinations are by workspace.
	destinations map[string]destination
	ingressOf    memo[head, configuration.Ingress]
	files
}

// look reads the workspaces before the refs, so that none has seen a newer commit than the pass.
func (s *Service) look(ctx context.Context, link *vcs.Link) (*pass, error) {
	followers, err := workspace.Followers(ctx, s.DB, link.ID)
	if err != nil {
		return nil, err
	}
	refs, err := link.Git.Refs(ctx)
	if err != nil {
		return nil, err
	}
	p := &pass{Service: s, link: link, followers: db.List[workspace.Workspace]{Items: followers}.Pointers(), refs: refs, files: newFiles(s.VCS, link)}
	p.ingressOf = memoize(p.describe)
	return p, p.locate(ctx)
}

func (s *Service) sync(ctx context.Context, link *vcs.Link) error {
	err := s.syncOnce(ctx, link)
	if !errors.Is(err, errOvertaken) {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error { return s.VCS.Wake(ctx, tx, link.ID) })
}

// syncOnce reads the requests before the refs, and deals with them after: so a
// merged request's commit has its rollout before the request lets go of a workspace.
func (s *Service) syncOnce(ctx context.Context, link *vcs.Link) error {
	requests, trouble := s.readRequests(ctx, link) // which is no reason to leave the branches
	p, err := s.look(ctx, link)
	if err != nil {
		return errs.First(trouble, err)
	}
	if err := p.prefetch(ctx, requests); err != nil {
		return err
	}
	if err := p.followRefs(ctx, requests); err != nil || trouble != nil {
		return errs.First(err, trouble)
	}
	for _, r := range requests {
		err := p.tend(ctx, r)
		if isThrottled(err) {
			return err
		}
		trouble = errs.First(trouble, err)
	}
	return trouble
}

// prefetch gets in one fetch all that the pass will need. Whoever needs a commit
// that is gone finds that out again.
func (p *pass) prefetch(ctx context.Context, requests []*request) error {
	var wants []gitrepo.Want
	for _, group := range p.movements() {
		wants = append(wants, group.heads[0].want())
	}
	for _, r := range requests {
		if r.live != nil && r.live.State == forge.Open && r.live.Head != r.Head && p.concerns(r) && p.obstacle(r) == "" {
			wants = append(wants, p.ends(r.live)...)
		}
	}
	if err := p.link.Git.Fetch(ctx, wants...); !errors.Is(err, gitrepo.ErrGone) {
		return err
	}
	return nil
}

// write runs work with some workspaces acquired and brought up to date, provided
// that they still follow what they did.
func (p *pass) write(ctx context.Context, workspaces []*workspace.Workspace, work func(*db.Tx) error) error {
	return p.DB.Write(ctx, func(tx *db.Tx) error {
		if err := org.HoldDefaults(ctx, tx, p.link.OrganizationID); err != nil {
			return err
		}
		for _, w := range workspaces {
			now, err := workspace.Acquire(ctx, tx, w.ID)
			if errs.Is(err, errs.NotFound) || err == nil && courseOf(now) != courseOf(w) {
				return errOvertaken
			} else if err != nil {
				return err
			}
			*w = *now
		}
		return work(tx)
	})
}

// course is what decides the files that a workspace gets next.
type course struct {
	repositoryID                                  db.Ref
	branch, tagPattern, directory, seen, seenTags string
	submodules                                    bool
}

func courseOf(w *workspace.Workspace) course {
	return course{w.RepositoryID, w.Branch, w.TagPattern, w.WorkingDirectory, w.Seen, w.SeenTags, w.Submodules}
}

// branchOf is the branch that a workspace follows or, if it follows tags, whose requests it plans.
func (p *pass) branchOf(w *workspace.Workspace) string {
	return cmp.Or(w.Branch, p.refs.Default, p.link.DefaultBranch)
}

func isThrottled(err error) bool {
	_, ok := errors.AsType[*forge.Throttled](err)
	return ok
}

// isMendable reports whether an error is for a person to read, not for another attempt.
func isMendable(err error) bool { return errs.IsRefusal(err) && !errors.Is(err, errOvertaken) }
