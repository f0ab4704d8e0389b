package vcs

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// This file makes Service a workspace.Repositories.

// Locate asks a connection's server for a repository.
func (s *Service) Locate(ctx context.Context, organizationID, projectID, tokenID, identifier string) (*workspace.Location, error) {
	c, err := s.serving(ctx, s.DB, organizationID, projectID, tokenID)
	if err != nil {
		return nil, err
	}
	name, err := c.pathOf(identifier)
	if err != nil {
		return nil, err
	}
	if err := s.clones.CheckGit(ctx); err != nil {
		return nil, err
	}
	found, err := s.lookUp(ctx, c, name)
	if err != nil {
		return nil, errs.First(s.doubt(ctx, c.ID, err), errs.Field("vcs-repo", "names %q, which connection %q cannot read: %s", name, c.Name, explain(err)))
	}
	return &workspace.Location{TokenID: tokenID, Repository: found}, nil
}

// serving returns the connection of a token, if a project may use it.
func (s *Service) serving(ctx context.Context, r db.Reader, organizationID, projectID, tokenID string) (*Connection, error) {
	connectionID, err := db.Find[string](ctx, r, `SELECT id FROM vcs_connections WHERE token_id = $1 AND organization_id = $2`, tokenID, organizationID)
	if connectionID == nil {
		// It is not quoted, since people put the forge's token here.
		return nil, errs.First(err, errs.Field("vcs-repo", `needs an oauth-token-id such as "ot-...", of one of this organization's connections`))
	}
	c, err := s.load(ctx, r, *connectionID)
	if err != nil {
		return nil, err
	}
	if err := loadProjects(ctx, r, c); err != nil || c.Serves(projectID) {
		return c, err
	}
	return nil, errs.Field("vcs-repo", "uses connection %q, which is kept for other projects: add the workspace's project to it", c.Name)
}

var pathPattern = lazyre.New(`^[\pL\pN_~][\pL\pN_.~+@-]*(/[\pL\pN_.~+@-]+)*$`)

// pathOf returns a repository's path beneath the connection's address. People
// paste the whole URL too.
func (c *Connection) pathOf(identifier string) (string, error) {
	name := strings.Trim(strings.TrimPrefix(identifier, c.base()+"/"), "/")
	if c.Provider != Git {
		name = strings.TrimSuffix(name, ".git")
	}
	if len(name) > 500 || !pathPattern.MatchString(name) || path.Clean(name) != name || c.Provider != Git && !strings.Contains(name, "/") {
		return "", errs.Field("vcs-repo", `needs an identifier such as "acme/infra": the repository's path beneath %s`, c.base())
	}
	return name, nil
}

func (s *Service) lookUp(ctx context.Context, c *Connection, name string) (forge.Repository, error) {
	if c.Provider == Git {
		found := forge.Repository{Name: name, CloneURL: c.base() + "/" + name}
		refs, err := s.peek(ctx, c, found.CloneURL)
		found.DefaultBranch = errs.Scrub(refs.Default)
		return found, err
	}
	f, err := s.forge(c)
	if err != nil {
		return forge.Repository{}, err
	}
	found, err := f.Repository(ctx, name)
	// A forge may know itself by another address, to which the credential must not go.
	if !strings.HasPrefix(found.CloneURL, c.base()+"/") {
		found.CloneURL = c.base() + "/" + found.Name + ".git"
	}
	return found, err
}

// Attach returns the identifier of a repository's row, which it makes for the first workspace.
func (s *Service) Attach(ctx context.Context, tx *db.Tx, organizationID string, at *workspace.Location) (string, error) {
	connectionID, err := db.Find[string](ctx, tx, `SELECT id FROM vcs_connections WHERE token_id = $1 AND organization_id = $2`, at.TokenID, organizationID)
	if connectionID == nil {
		return "", errs.First(err, errs.Field("vcs-repo", "uses a connection that has just been deleted"))
	}
	newID := id.New("repo")
	secret, err := seal.Value(s.Keys, newID, id.NewSecret(""))
	if err != nil {
		return "", err
	}
	// The update locks a row that is there, against Release.
	repositoryID, err := db.Get[string](ctx, tx, `INSERT INTO repositories (id, connection_id, identifier, clone_url, web_url, default_branch, sealed_secret,
			trouble, hook_url, hook_trouble, heard_at, throttled_until, hook_due_at, poll_due_at, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, '', '', '', 0, 0, $8, $9, $10)
		ON CONFLICT (connection_id, identifier) DO UPDATE SET clone_url = $4, web_url = $5, default_branch = $6 RETURNING id`,
		newID, *connectionID, at.Name, at.CloneURL, at.WebURL, at.DefaultBranch, secret, tx.Now.Add(hookRepair), tx.Now.Add(s.config.PollInterval), tx.Now)
	if repositoryID != newID {
		return repositoryID, err
	}
	return repositoryID, s.hooks.Enqueue(ctx, tx, repositoryID, hookOrder{})
}

// CheckScope refuses a workspace in a project that its connection does not serve.
func (s *Service) CheckScope(ctx context.Context, tx *db.Tx, w *workspace.Workspace) error {
	_, err := s.serving(ctx, tx, w.OrganizationID, w.ProjectID, w.TokenID)
	return err
}

const unfollowed = `NOT EXISTS (SELECT 1 FROM workspaces WHERE repository_id = repositories.id)
	AND NOT EXISTS (SELECT 1 FROM registry_modules WHERE repository_id = repositories.id)
	AND NOT EXISTS (SELECT 1 FROM policy_sets WHERE repository_id = repositories.id)`

// Release removes a repository and its webhook, unless anything still follows it.
func (s *Service) Release(ctx context.Context, tx *db.Tx, repositoryID string) error {
	if err := tx.Lock(ctx, "repositories", repositoryID); err != nil {
		return err
	}
	r, err := db.Find[Repository](ctx, tx, `DELETE FROM repositories WHERE id = $1 AND `+unfollowed+` RETURNING *`, repositoryID)
	if r == nil {
		return err
	}
	c, err := db.Get[Connection](ctx, tx, `SELECT * FROM vcs_connections WHERE id = $1`, r.ConnectionID)
	if err != nil || c.Provider == Git {
		return err
	}
	if c.credential, err = seal.Open[credential](s.Keys, c.ID, c.Sealed); err != nil {
		return err
	}
	return s.hooks.Enqueue(ctx, tx, r.ID, hookOrder{Remove: &hookRemoval{Account: c.account(), Repository: r.Identifier, URL: r.HookURL}})
}

// remove deletes a connection that no workspace uses.
func (s *Service) remove(ctx context.Context, tx *db.Tx, connectionID string) error {
	if err := errs.First(checkNoModules(ctx, tx, connectionID), checkNoPolicies(ctx, tx, connectionID)); err != nil {
		return err
	}
	repositoryIDs, err := db.Select[string](ctx, tx, `SELECT id FROM repositories WHERE connection_id = $1 ORDER BY id`, connectionID)
	for _, repositoryID := range repositoryIDs {
		err = errs.First(err, s.Release(ctx, tx, repositoryID))
	}
	return errs.First(err, tx.Exec(ctx, `DELETE FROM vcs_connections WHERE id = $1`, connectionID))
}

// sweep removes the repositories of deleted workspaces, and the connections of deleted organizations.
func (s *Service) sweep(ctx context.Context) error {
	each := func(query string, remove func(context.Context, *db.Tx, string) error) error {
		ids, err := db.Select[string](ctx, s.DB, query)
		for _, rowID := range ids {
			err = errors.Join(err, s.DB.Write(ctx, func(tx *db.Tx) error { return remove(ctx, tx, rowID) }))
		}
		return err
	}
	return errors.Join(each(`SELECT id FROM repositories WHERE `+unfollowed, s.Release), each(`SELECT id FROM vcs_connections WHERE organization_id IS NULL`, s.remove))
}
