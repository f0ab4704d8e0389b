package policy

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/policyset"
)

// RepositorySettings connect a set to Git. A nil field is left alone.
type RepositorySettings struct {
	Identifier *string `json:"identifier"`
	TokenID    *string `json:"oauth-token-id"`
	Branch     *string `json:"branch" null:"clears"`
	Submodules *bool   `json:"ingress-submodules"`
}

// Follow has the service take part in the syncs of repositories, before the queue runs.
func (s *Service) Follow(repositories *vcs.Service) {
	s.vcs = repositories
	repositories.OnPolicySync(s.sync)
}

// locate finds the repository that settings move a set to, if they do.
func (s *Service) locate(ctx context.Context, set *Set, settings *RepositorySettings) (*workspace.Location, error) {
	if settings == nil || *settings == (RepositorySettings{}) {
		return nil, nil
	}
	identifier, tokenID := set.Repository, set.TokenID
	db.Set(&identifier, settings.Identifier)
	db.Set(&tokenID, settings.TokenID)
	if set.RepositoryID != "" && identifier == set.Repository && tokenID == set.TokenID {
		return nil, nil
	}
	return s.vcs.LocateForPolicies(ctx, set.OrganizationID, tokenID, identifier)
}

// connect applies settings, and has the repository read again if that would now give something else.
func (s *Service) connect(ctx context.Context, tx *db.Tx, set, before *Set, settings *RepositorySettings, at *workspace.Location) error {
	switch {
	case settings == nil:
	case *settings == RepositorySettings{}:
		set.RepositoryID, set.Branch, set.Submodules = "", "", false
	default:
		db.Set(&set.Branch, settings.Branch)
		db.Set(&set.Submodules, settings.Submodules)
	}
	if set.Branch != "" && gitrepo.CheckRefName(set.Branch) != nil {
		return errs.Field("vcs-repo", "has the branch %.100q, which Git does not allow as a name", set.Branch)
	}
	if at != nil {
		repositoryID, err := s.vcs.Attach(ctx, tx, set.OrganizationID, at)
		if err != nil {
			return err
		}
		set.RepositoryID = db.Ref(repositoryID)
	}
	if set.RepositoryID == "" || set.origin() == before.origin() {
		return nil
	}
	set.SyncedCommit = ""
	return s.vcs.WakePolicies(ctx, tx, string(set.RepositoryID))
}

// origin is all that decides what a sync reads for a set.
type origin struct {
	repositoryID db.Ref
	branch, dir  string
	submodules   bool
}

func (s *Set) origin() origin { return origin{s.RepositoryID, s.Branch, s.dir(), s.Submodules} }

func (s *Service) sync(ctx context.Context, link *vcs.Link) error {
	followers, err := db.Select[Set](ctx, s.db, selectSets+` WHERE s.repository_id = $1`, link.ID)
	if len(followers) == 0 {
		return err
	}
	refs, err := link.Git.Refs(ctx)
	if err != nil {
		return err
	}
	for _, set := range followers {
		err = errs.First(err, s.syncSet(ctx, link, refs, &set))
	}
	return err
}

// noBranch stands for the commit of a branch that is missing, so that this is recorded once.
const noBranch = "none"

func (s *Service) syncSet(ctx context.Context, link *vcs.Link, refs gitrepo.Refs, seen *Set) error {
	branch := cmp.Or(seen.Branch, refs.Default, link.DefaultBranch)
	commit := refs.Branches[branch]
	if seen.SyncedCommit == cmp.Or(commit, noBranch) {
		return nil
	}
	var b policyset.Bundle
	refusal := errs.New(errs.Invalid, "the repository has no branch %q", branch)
	if commit != "" {
		if err := link.Git.Fetch(ctx, gitrepo.Want{Ref: "refs/heads/" + branch, Commit: commit}); err != nil {
			return err
		}
		var packing error
		pack := func(w io.Writer) error {
			packing = link.Git.Archive(ctx, commit, seen.Submodules, w)
			return packing
		}
		refusal = archive.Pipe(pack, func(content io.Reader) (err error) {
			b, err = s.receive(ctx, seen, content)
			return err
		})
		// A commit that cannot be packed, perhaps for a submodule that is out of reach, is tried again.
		if refusal != nil && (!errs.IsRefusal(refusal) || errors.Is(refusal, packing)) {
			return refusal
		}
	}
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		set, err := acquireSet(ctx, tx, seen.ID)
		if err != nil || set.origin() != seen.origin() { // whoever changed that has queued another sync
			return err
		}
		set.SyncedCommit = cmp.Or(commit, noBranch)
		v, err := set.begin(ctx, tx, access.System())
		if err != nil {
			return err
		}
		v.CommitID = commit
		return s.settle(ctx, tx, access.System(), set, v, b, refusal)
	})
	if errs.Is(err, errs.NotFound) { // it was deleted meanwhile
		return nil
	}
	return err
}
