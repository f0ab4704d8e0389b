package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// tagsPerPass keeps a long history from holding one of the queue's workers.
const tagsPerPass = 20

var repositoryName = regexp.MustCompile(`^(?:terraform|opentofu|tofu)-([0-9a-z]+)-(.+)$`)

// locate finds the repository of a new module, if it has one, and names the module after it.
func (s *Service) locate(ctx context.Context, m *Module, settings ModuleSettings) (*workspace.Location, error) {
	if settings.Repository == "" && settings.TokenID == "" {
		return nil, nil
	}
	at, err := s.vcs.LocateForModule(ctx, m.OrganizationID, settings.TokenID, settings.Repository)
	if err != nil {
		return nil, err
	}
	m.Repository = at.Name
	if parts := repositoryName.FindStringSubmatch(strings.TrimSuffix(path.Base(at.Name), ".git")); parts != nil {
		m.Provider, m.Name = cmp.Or(m.Provider, parts[1]), cmp.Or(m.Name, parts[2])
	}
	if m.Name == "" || m.Provider == "" {
		return nil, errs.Field("name", "and provider are required, since %q is not named terraform-PROVIDER-NAME", at.Name)
	}
	return at, nil
}

func (s *Service) follow(ctx context.Context, tx *db.Tx, m *Module, at *workspace.Location) error {
	if at == nil {
		return nil
	}
	repositoryID, err := s.vcs.Attach(ctx, tx, m.OrganizationID, at)
	if err != nil {
		return err
	}
	m.RepositoryID = db.Ref(repositoryID)
	return s.vcs.WakeModules(ctx, tx, repositoryID)
}

// sync publishes the tags that a repository's modules lack. One that moves or
// goes changes nothing that is published.
func (s *Service) sync(ctx context.Context, link *vcs.Link) error {
	followers, err := db.Select[Module](ctx, s.db, selectModules+` WHERE m.repository_id = $1`, link.ID)
	if len(followers) == 0 {
		return err
	}
	refs, err := link.Git.Refs(ctx)
	if err != nil {
		return err
	}
	tags := versionTags(refs)
	for _, m := range followers {
		if failure := s.syncModule(ctx, link, &m, tags); !errs.Is(failure, errs.NotFound) { // else it was deleted meanwhile
			err = errs.First(err, failure)
		}
	}
	return err
}

// versionTags returns tags by their numbers. Of 1.0.0 and v1.0.0, the latter counts.
func versionTags(refs gitrepo.Refs) map[string]gitrepo.Want {
	tags := map[string]gitrepo.Want{}
	for _, tag := range slices.Sorted(maps.Keys(refs.Tags)) {
		if number, err := parseNumber(tag); err == nil {
			tags[number] = gitrepo.Want{Ref: "refs/tags/" + tag, Commit: refs.Tags[tag]}
		}
	}
	return tags
}

func (s *Service) syncModule(ctx context.Context, link *vcs.Link, m *Module, tags map[string]gitrepo.Want) error {
	known, err := db.Select[Version](ctx, s.db, `SELECT * FROM module_versions WHERE module_id = $1`, m.ID)
	if err != nil {
		return err
	}
	due := maps.Clone(tags)
	for _, v := range known {
		if v.Status != Failed || v.CommitID == due[v.Number].Commit {
			delete(due, v.Number)
		}
	}
	numbers := slices.SortedFunc(maps.Keys(due), newestFirst)
	numbers = numbers[:min(len(numbers), tagsPerPass)]
	var wants []gitrepo.Want
	for _, number := range numbers {
		wants = append(wants, due[number])
	}
	// A commit that is gone is found out again below, and keeps no other waiting.
	if err := link.Git.Fetch(ctx, wants...); err != nil && !errors.Is(err, gitrepo.ErrGone) {
		return err
	}
	for _, number := range numbers {
		err = errs.First(err, s.publishTag(ctx, link, m, number, due[number].Commit))
	}
	if err != nil || m.Synced && len(numbers) == len(due) {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if len(numbers) < len(due) {
			return s.vcs.WakeModules(ctx, tx, link.ID)
		}
		return tx.Exec(ctx, `UPDATE registry_modules SET synced = TRUE WHERE id = $1`, m.ID)
	})
}

func (s *Service) publishTag(ctx context.Context, link *vcs.Link, m *Module, number, commit string) error {
	var d delivery
	err := archive.Pipe(func(w io.Writer) error { return link.Git.Archive(ctx, commit, false, w) }, func(content io.Reader) (err error) {
		d, err = s.receive(ctx, m, content)
		return err
	})
	if err != nil {
		if d, err = refused(err); err != nil {
			return err
		}
	}
	ctx = context.WithoutCancel(ctx) // or the blob would be stranded
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		m, err := acquireModule(ctx, tx, m.ID)
		if err != nil {
			return err
		}
		v, err := m.begin(ctx, tx, access.System(), number)
		if err != nil {
			return err
		}
		v.CommitID = commit
		return m.settle(ctx, tx, access.System(), v, d)
	})
	if d.key != "" && errs.IsRefusal(err) {
		s.blobs.Abandon(ctx, d.key)
	}
	return err
}

// OrganizationOf names the organization of a connection's token, to one who may publish there.
func (s *Service) OrganizationOf(ctx context.Context, caller *access.Caller, tokenID string) (string, error) {
	// The token is not quoted, since people put the forge's own here.
	const noun, name = "connection of", "oauth-token-id"
	o, err := db.Find[org.Organization](ctx, s.db, `SELECT o.* FROM organizations o JOIN vcs_connections c ON c.organization_id = o.id WHERE c.token_id = $1`, tokenID)
	if o == nil {
		return "", errs.First(err, errs.Missing(noun, name))
	}
	return o.Name, caller.Check(access.ManageModules, o.Scope().As(noun, name))
}
