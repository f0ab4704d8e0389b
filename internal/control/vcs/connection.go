package vcs

import (
	"context"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const connectionNoun = "OAuth client"

// Connection is an account at a Git server: an OAuth client and its one OAuth
// token, in HCP Terraform's words.
type Connection struct {
	ID string `db:"id"`
	// OrganizationID is empty between an organization's deletion and the next sweep.
	OrganizationID db.Ref   `db:"organization_id"`
	TokenID        string   `db:"token_id"`
	Name           string   `db:"name" audit:"name"`
	Provider       Provider `db:"provider" audit:"service-provider"`
	// The URLs never change, so the credential goes only where its owner sent it.
	HTTPURL string `db:"http_url" audit:"http-url"`
	APIURL  string `db:"api_url" audit:"api-url"`
	// OrganizationScoped opens the connection to all projects, and not only to Projects.
	OrganizationScoped bool   `db:"organization_scoped" audit:"organization-scoped"`
	Sealed             []byte `db:"sealed_credential"`
	// Revision counts the edits, so that a verdict on an older credential is ignored.
	Revision       int    `db:"revision"`
	Username       string `db:"username" audit:"username"`
	KnownHosts     string `db:"known_hosts" audit:"known-hosts"`
	HasSSHKey      bool   `db:"has_ssh_key" audit:"has-ssh-key"`
	AppID          int64  `db:"app_id" audit:"github-app-id"`
	InstallationID int64  `db:"installation_id" audit:"github-app-installation-id"`
	Health
	CreatedAt db.Time `db:"created_at"`

	Organization string   `db:"organization"`
	Projects     []string `db:"-" audit:"projects"`

	credential credential
}

// credential is sealed whole. Its JSON is a stored format.
type credential struct {
	Token  string `json:"token,omitzero"`
	AppKey string `json:"app_key,omitzero"`
	SSHKey string `json:"ssh_key,omitzero"`
}

var connections = db.NewTable[Connection]("vcs_connections", `id organization_id token_id name provider http_url api_url organization_scoped
	sealed_credential revision username known_hosts has_ssh_key app_id installation_id
	login expires_at failure announced checked_at check_due_at created_at`)

const selectConnections = `SELECT c.*, o.name AS organization FROM vcs_connections c JOIN organizations o ON o.id = c.organization_id`

// Scope is the connection as the subject of a permission.
func (c *Connection) Scope() access.Scope {
	return access.Scope{OrganizationID: string(c.OrganizationID), Noun: connectionNoun, Name: c.ID}
}

// Serves reports whether a project's workspaces may use the connection.
func (c *Connection) Serves(projectID string) bool {
	return c.OrganizationScoped || slices.Contains(c.Projects, projectID)
}

// OverSSH reports whether the connection's own address is one for SSH.
func (c *Connection) OverSSH() bool { return strings.HasPrefix(strings.ToLower(c.HTTPURL), "ssh:") }

// Create adds a connection, if its credential works.
func (s *Service) Create(ctx context.Context, caller *access.Caller, organization string, settings Settings) (*Connection, error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.ManageGit)
	if err != nil {
		return nil, err
	}
	c := &Connection{ID: id.New("oc"), TokenID: id.New("ot"), OrganizationID: db.Ref(o.ID), Organization: o.Name, OrganizationScoped: true}
	before := *c
	if err := settings.place(c); err != nil {
		return nil, err
	}
	if err := settings.applyTo(c); err != nil {
		return nil, err
	}
	if err := s.admit(ctx, c); err != nil {
		return nil, err
	}
	return c, s.DB.Write(ctx, func(tx *db.Tx) error {
		c.CreatedAt = tx.Now
		if err := s.save(ctx, tx, c, connections.Insert); err != nil {
			return err
		}
		if settings.Projects != nil {
			if err := c.changeProjects(ctx, tx, org.Add, *settings.Projects); err != nil {
				return err
			}
		}
		return c.record(ctx, tx, caller, "oauth-client.create", audit.Changes(&before, c))
	})
}

// Update changes a connection. A new credential replaces the old one only if it works.
func (s *Service) Update(ctx context.Context, caller *access.Caller, connectionID string, settings Settings) (*Connection, error) {
	tried, err := s.authorize(ctx, s.DB, caller, connectionID, access.ManageGit)
	if err != nil {
		return nil, err
	}
	old := tried.credential
	if err := errs.First(settings.checkInPlace(tried), settings.applyTo(tried)); err != nil {
		return nil, err
	}
	if settings.touchCredential() {
		if err := s.admit(ctx, tried); err != nil {
			return nil, err
		}
	}
	return db.Change(ctx, s.DB, func(tx *db.Tx) (*Connection, error) {
		before, err := s.edit(ctx, tx, caller, connectionID)
		if err != nil {
			return nil, err
		}
		if before.Revision != tried.Revision {
			return nil, errs.New(errs.Conflict, "someone else changed the connection meanwhile: try again")
		}
		c := *tried
		c.Revision, c.Projects, c.Announced = c.Revision+1, before.Projects, before.Announced
		if !settings.touchCredential() {
			c.Health = before.Health
		} else if err := s.retryRepositories(ctx, tx, c.ID); err != nil {
			return nil, err
		}
		if err := s.save(ctx, tx, &c, connections.Update); err != nil {
			return nil, err
		}
		if settings.Projects != nil {
			if err := c.changeProjects(ctx, tx, org.Replace, *settings.Projects); err != nil {
				return nil, err
			}
		}
		changes := audit.Changes(before, &c)
		if c.credential != old {
			changes = strings.TrimSuffix("credential replaced, "+changes, ", ")
		}
		return &c, errs.First(c.checkNoneStranded(ctx, tx, caller), c.record(ctx, tx, caller, "oauth-client.update", changes))
	})
}

func (s *Service) save(ctx context.Context, tx *db.Tx, c *Connection, write func(context.Context, *db.Tx, *Connection) error) (err error) {
	if c.Sealed, err = seal.Value(s.Keys, c.ID, c.credential); err != nil {
		return err
	}
	if err := s.announce(ctx, tx, c); err != nil {
		return err
	}
	return write(ctx, tx, c)
}

// Delete removes a connection that no workspace uses.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, connectionID string) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		c, err := s.edit(ctx, tx, caller, connectionID)
		if err != nil {
			return err
		}
		if users, err := c.nameUsers(ctx, tx, caller, "TRUE"); err != nil || users != "" {
			return errs.First(err, errs.New(errs.Conflict, "the connection is used by %s: disconnect each, or move it to another connection", users))
		}
		if err := s.remove(ctx, tx, c.ID); err != nil {
			return err
		}
		return c.record(ctx, tx, caller, "oauth-client.delete", "")
	})
}

// Get returns a connection.
func (s *Service) Get(ctx context.Context, caller *access.Caller, connectionID string) (*Connection, error) {
	return s.authorize(ctx, s.DB, caller, connectionID, access.BrowseOrganization)
}

// GetByToken is Get by the identifier of the connection's OAuth token.
func (s *Service) GetByToken(ctx context.Context, caller *access.Caller, tokenID string) (*Connection, error) {
	const noun = "OAuth token"
	connectionID, err := db.Need[string](ctx, s.DB, noun, `SELECT id FROM vcs_connections WHERE token_id = $1 AND organization_id IS NOT NULL`, tokenID)
	if err != nil {
		return nil, err
	}
	c, err := s.Get(ctx, caller, *connectionID)
	return c, access.Through(err, noun, tokenID)
}

// List returns an organization's connections by name.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization string) ([]Connection, error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return nil, err
	}
	all, err := db.Select[Connection](ctx, s.DB, selectConnections+` WHERE o.id = $1 ORDER BY lower(c.name), c.created_at`, o.ID)
	if err != nil {
		return nil, err
	}
	return all, loadProjects(ctx, s.DB, db.List[Connection]{Items: all}.Pointers()...)
}

func (s *Service) authorize(ctx context.Context, r db.Reader, caller *access.Caller, connectionID string, p access.Permission) (*Connection, error) {
	c, err := s.load(ctx, r, connectionID)
	if err != nil {
		return nil, err
	}
	return c, errs.First(caller.Check(p, c.Scope()), loadProjects(ctx, r, c))
}

// edit is authorize that keeps other writers out. It holds the organization
// too, as does whoever links a workspace.
func (s *Service) edit(ctx context.Context, tx *db.Tx, caller *access.Caller, connectionID string) (*Connection, error) {
	c, err := s.authorize(ctx, tx, caller, connectionID, access.ManageGit)
	if err != nil {
		return nil, err
	}
	if err := errs.First(org.HoldDefaults(ctx, tx, string(c.OrganizationID)), tx.Lock(ctx, "vcs_connections", c.ID)); err != nil {
		return nil, err
	}
	return s.authorize(ctx, tx, caller, connectionID, access.ManageGit)
}

func (s *Service) load(ctx context.Context, r db.Reader, connectionID string) (*Connection, error) {
	c, err := db.Need[Connection](ctx, r, connectionNoun, selectConnections+` WHERE c.id = $1`, connectionID)
	if err != nil {
		return nil, err
	}
	c.credential, err = seal.Open[credential](s.Keys, c.ID, c.Sealed)
	return c, err
}

func (c *Connection) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, changes string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: string(c.OrganizationID), Action: action, ResourceID: c.ID, Detail: audit.About(c.Name, changes)})
}
