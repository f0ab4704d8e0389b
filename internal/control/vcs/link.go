package vcs

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Link is a repository, and the means to reach it.
type Link struct {
	Repository
	// Forge is nil for plain Git.
	Forge forge.Forge
	// Login is the connection's account at the forge.
	Login string
	Git   *gitrepo.Repo
}

// Link opens a repository for some minutes' work, with no check of permission.
func (s *Service) Link(ctx context.Context, repositoryID string) (*Link, error) {
	r, c, err := s.loadRepository(ctx, s.DB, repositoryID)
	if err != nil {
		return nil, err
	}
	link := &Link{Repository: *r, Login: c.Login}
	if link.Forge, err = s.forge(c); err != nil {
		return nil, err
	}
	remote := c.remote(r.CloneURL)
	if link.Forge != nil {
		if remote.Username, remote.Password, err = link.Forge.GitCredentials(ctx); err != nil {
			return nil, err
		}
	}
	link.Git = s.clones.Open(r.ID, remote)
	return link, nil
}

// Store returns the archive of a commit, which is packed and checked only for
// the first who asks. Unless a version comes to name it, it lasts half an hour.
func (s *Service) Store(ctx context.Context, link *Link, commit string, submodules bool) (configuration.Stored, error) {
	return s.Configurations.StoreCommit(ctx, configuration.Commit{RepositoryID: link.ID, ID: commit, Submodules: submodules}, func(w io.Writer) error {
		return link.Git.Archive(ctx, commit, submodules, w)
	})
}

// Prune removes this server's clones of the repositories that are gone.
func (s *Service) Prune(ctx context.Context) error {
	s.mu.Lock()
	clear(s.forges) // or deleted connections would stay in memory
	s.mu.Unlock()
	return s.clones.Prune(func(repositoryID string) bool {
		found, err := db.Find[string](ctx, s.DB, `SELECT id FROM repositories WHERE id = $1`, repositoryID)
		return found != nil || err != nil
	})
}

type cachedForge struct {
	forge.Forge
	revision int
}

// forge returns the client for a connection as it is stored, or nil for plain Git.
func (s *Service) forge(c *Connection) (forge.Forge, error) {
	if c.Provider == Git {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cached, ok := s.forges[c.ID]; ok && cached.revision == c.Revision {
		return cached.Forge, nil
	}
	made, err := s.newForge(c.account())
	if err == nil {
		s.forges[c.ID] = cachedForge{made, c.Revision}
	}
	return made, err
}

// account is all that it takes to call a forge. Its JSON is a stored format.
type account struct {
	Provider       Provider   `json:"provider"`
	HTTPURL        string     `json:"http_url"`
	APIURL         string     `json:"api_url"`
	AppID          int64      `json:"app_id"`
	InstallationID int64      `json:"installation_id"`
	Credential     credential `json:"credential"`
}

func (c *Connection) account() account {
	return account{c.Provider, c.base(), strings.TrimRight(c.APIURL, "/"), c.AppID, c.InstallationID, c.credential}
}

func (s *Service) newForge(a account) (forge.Forge, error) {
	config := forge.Config{Kind: a.Provider.Kind(), WebURL: a.HTTPURL, APIURL: a.APIURL, Token: a.Credential.Token, Client: s.client}
	if a.AppID != 0 {
		config.App = &forge.App{ID: a.AppID, InstallationID: a.InstallationID, PrivateKey: a.Credential.AppKey}
	}
	return forge.New(config)
}

func (c *Connection) base() string { return strings.TrimRight(c.HTTPURL, "/") }

func (c *Connection) remote(cloneURL string) gitrepo.Remote {
	remote := gitrepo.Remote{URL: cloneURL, Username: c.Username, Password: c.credential.Token, SSHKey: c.credential.SSHKey, KnownHosts: c.KnownHosts}
	if remote.Password != "" {
		remote.Username = cmp.Or(remote.Username, "git")
	}
	return remote
}

// peek lists the refs of a plain Git repository, which need not have a row.
func (s *Service) peek(ctx context.Context, c *Connection, cloneURL string) (gitrepo.Refs, error) {
	ctx, cancel := context.WithTimeout(ctx, 25*time.Second)
	defer cancel()
	return s.clones.Open(c.ID, c.remote(cloneURL)).Refs(ctx)
}
