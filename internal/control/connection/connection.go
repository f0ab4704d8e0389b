// Package connection keeps the credentials of private infrastructure, says which
// runs get them, and has agents try them. A credential goes only to agents, and
// never comes back through the API. Connections to Git servers are package vcs's.
package connection

import (
	"context"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Connection is a named credential.
type Connection struct {
	ID             string `db:"id"`
	OrganizationID string `db:"organization_id"`
	Name           string `db:"name" audit:"name"`
	Sealed         []byte `db:"sealed_credential"`
	// PoolID is the pool whose agents check it, or empty for the built-in agent.
	PoolID db.Ref `db:"agent_pool_id" audit:"agent-pool-id"`
	// Presented is the target's own certificate, as a check last met it.
	Presented db.JSON[agentproto.PresentedCertificate] `db:"presented"`
	// Announced has the ends of the certificates that people were told of.
	Announced db.JSON[[]db.Time] `db:"announced"`
	CreatedAt db.Time            `db:"created_at"`
	UpdatedAt db.Time            `db:"updated_at"`
	Check

	Organization string          `db:"organization"`
	Kind         credential.Kind `db:"-"`
	// Target is the address that the credential is for.
	Target string `db:"-" audit:"target"`
	// ClientCertificate is an LXD client's, for an administrator to trust by hand.
	ClientCertificate string `db:"-"`
	// Attachments are those that the caller may see.
	Attachments []Attachment `db:"-"`

	credential credential.Credential
}

var connections = db.NewTable[Connection]("connections", `id organization_id name sealed_credential agent_pool_id presented announced
	created_at updated_at check_id check_status check_reason check_pool_id check_agent_id check_agent_name check_steps
	check_requested_at check_deadline check_finished_at`)

const selectConnections = `SELECT c.*, o.name AS organization FROM connections c JOIN organizations o ON o.id = c.organization_id`

// Settings change a connection. A nil field, or an empty Source, is left alone.
type Settings struct {
	Name   *string `json:"name"`
	PoolID *string `json:"agent-pool-id" null:"clears"`
	Source
}

// Dependencies are what a Service calls.
type Dependencies struct {
	DB            *db.DB
	Keys          *seal.Keys
	Fleet         *fleet.Service
	Notifications *notify.Service
}

// Service manages connections.
type Service struct {
	Dependencies
	siteURL string
}

// NewService returns a Service. siteURL starts the links in its notifications.
func NewService(dependencies Dependencies, siteURL string) *Service {
	return &Service{Dependencies: dependencies, siteURL: siteURL}
}

// Create adds a connection to an organization, and starts its first check.
func (s *Service) Create(ctx context.Context, caller *access.Caller, organization string, settings Settings) (*Connection, error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.ManageConnections)
	if err != nil {
		return nil, err
	}
	given, err := settings.read()
	if err != nil {
		return nil, err
	}
	return db.Change(ctx, s.DB, func(tx *db.Tx) (*Connection, error) {
		c := &Connection{ID: id.New("conn"), OrganizationID: o.ID, Organization: o.Name, PoolID: o.PoolID, CreatedAt: tx.Now, UpdatedAt: tx.Now}
		if err := errs.First(c.configure(ctx, tx, caller, settings), s.seal(c, given)); err != nil {
			return nil, err
		}
		if err := c.startCheck(ctx, tx, c.PoolID); err != nil {
			return nil, err
		}
		if err := db.Taken(connections.Insert(ctx, tx, c), "name", c.Name); err != nil {
			return nil, err
		}
		return c, c.record(ctx, tx, caller, "connection.create", string(c.Kind)+" at "+c.Target)
	})
}

// Update changes a connection, and checks it again unless only its name is new.
func (s *Service) Update(ctx context.Context, caller *access.Caller, connectionID string, settings Settings) (*Connection, error) {
	return s.edit(ctx, caller, connectionID, func(tx *db.Tx, c *Connection) error {
		before, replaced := *c, settings.Source != Source{}
		if err := c.configure(ctx, tx, caller, settings); err != nil {
			return err
		}
		action := "connection.update"
		if replaced {
			given, err := settings.replace(c.credential)
			if err != nil {
				return err
			}
			if err := s.seal(c, given); err != nil {
				return err
			}
			action, c.Presented.V = "connection.replace-credential", agentproto.PresentedCertificate{}
		}
		if replaced || c.PoolID != before.PoolID {
			if err := c.startCheck(ctx, tx, c.PoolID); err != nil {
				return err
			}
		}
		c.UpdatedAt = tx.Now
		if err := db.Taken(connections.Update(ctx, tx, c), "name", c.Name); err != nil {
			return err
		}
		return c.record(ctx, tx, caller, action, audit.Changes(&before, c))
	})
}

// A name becomes that of a context, a remote or a cloud, and of a file.
var namePattern = lazyre.New(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

func (c *Connection) configure(ctx context.Context, tx *db.Tx, caller *access.Caller, settings Settings) error {
	switch db.Set(&c.Name, settings.Name); {
	case c.Name == "":
		return errs.Field("name", "is required")
	case !namePattern.MatchString(c.Name):
		return errs.Field("name", "must be at most 63 letters, digits, - and _, and start with a letter or a digit")
	case settings.PoolID == nil || db.Ref(*settings.PoolID) == c.PoolID:
		return nil
	}
	c.PoolID = db.Ref(*settings.PoolID)
	return c.checkPool(ctx, tx, caller, c.PoolID)
}

// Get returns a connection.
func (s *Service) Get(ctx context.Context, caller *access.Caller, connectionID string) (*Connection, error) {
	c, err := s.authorize(ctx, s.DB, caller, connectionID, access.BrowseOrganization)
	if err != nil {
		return nil, err
	}
	return c, describe(ctx, s.DB, caller, c)
}

// List returns an organization's connections by name, or just the one that is named.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization, name string, page db.Page) (db.List[Connection], error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Connection]{}, err
	}
	filter := new(db.Filter).Where("c.organization_id = ?", o.ID)
	if name != "" {
		filter.Where("lower(c.name) = lower(?)", name)
	}
	list, err := db.Paged[Connection](ctx, s.DB, selectConnections, filter, "lower(c.name)", page)
	if err != nil {
		return list, err
	}
	return list, errs.First(s.open(list.Pointers()...), describe(ctx, s.DB, caller, list.Pointers()...))
}

// Delete removes a connection, also from all that it is attached to. The target is not told.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, connectionID string) error {
	_, err := s.edit(ctx, caller, connectionID, func(tx *db.Tx, c *Connection) error {
		tx.Announce(checkTopic(c.ID))
		return errs.First(tx.Exec(ctx, `DELETE FROM connections WHERE id = $1`, c.ID), c.record(ctx, tx, caller, "connection.delete", ""))
	})
	return err
}

// edit has work change a connection that the caller manages, with other writers kept out.
func (s *Service) edit(ctx context.Context, caller *access.Caller, connectionID string, work func(*db.Tx, *Connection) error) (*Connection, error) {
	return db.Change(ctx, s.DB, func(tx *db.Tx) (*Connection, error) {
		if err := tx.Lock(ctx, "connections", connectionID); err != nil {
			return nil, err
		}
		c, err := s.authorize(ctx, tx, caller, connectionID, access.ManageConnections)
		if err != nil {
			return nil, err
		}
		if err := work(tx, c); err != nil {
			return nil, err
		}
		return c, describe(ctx, tx, caller, c)
	})
}

// acquire is edit's lock for what the server does by itself. It returns nil if the connection is gone.
func (s *Service) acquire(ctx context.Context, tx *db.Tx, connectionID string) (*Connection, error) {
	if err := tx.Lock(ctx, "connections", connectionID); err != nil {
		return nil, err
	}
	c, err := db.Find[Connection](ctx, tx, selectConnections+` WHERE c.id = $1`, connectionID)
	if c == nil {
		return nil, err
	}
	return c, s.open(c)
}

func (s *Service) authorize(ctx context.Context, r db.Reader, caller *access.Caller, connectionID string, p access.Permission) (*Connection, error) {
	c, err := db.Need[Connection](ctx, r, "connection", selectConnections+` WHERE c.id = $1`, connectionID)
	if err != nil {
		return nil, err
	}
	if err := caller.Check(p, c.scope()); err != nil {
		return nil, err
	}
	return c, s.open(c)
}

func (c *Connection) scope() access.Scope {
	return access.Scope{OrganizationID: c.OrganizationID, Noun: "connection", Name: c.ID}
}

// open completes rows that were just read.
func (s *Service) open(list ...*Connection) error {
	for _, c := range list {
		stored, err := seal.Open[credential.Credential](s.Keys, c.ID, c.Sealed)
		if err != nil {
			return err
		}
		c.hold(stored)
		c.lapse(s.DB.Now())
	}
	return nil
}

func (s *Service) seal(c *Connection, given credential.Credential) (err error) {
	c.hold(given)
	c.Sealed, err = seal.Value(s.Keys, c.ID, given)
	return err
}

func (c *Connection) hold(held credential.Credential) {
	c.credential, c.Kind, c.Target = held, held.Kind(), held.Target()
	if held.LXD != nil {
		c.ClientCertificate = held.LXD.ClientCertificate
	}
}

func (c *Connection) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, more string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: c.OrganizationID, Action: action, ResourceID: c.ID, Detail: audit.About(c.Name, more)})
}
