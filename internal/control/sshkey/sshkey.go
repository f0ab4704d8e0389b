// Package sshkey keeps the private keys with which runs fetch modules. A key
// goes only to jobs, and never comes back through the API.
package sshkey

import (
	"context"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const maxValue = 32 << 10

// Key is one private key.
type Key struct {
	ID             string `db:"id"`
	OrganizationID string `db:"organization_id"`
	Name           string `db:"name"`
	Sealed         []byte `db:"sealed_value"`
}

var table = db.NewTable[Key]("ssh_keys", `id organization_id name sealed_value`)

// Settings change a key. A nil field is left alone.
type Settings struct {
	Name  *string `json:"name"`
	Value *string `json:"value"`
}

// Service manages keys.
type Service struct {
	db   *db.DB
	keys *seal.Keys
}

// NewService returns a Service.
func NewService(database *db.DB, keys *seal.Keys) *Service {
	return &Service{db: database, keys: keys}
}

// Create adds a key to an organization.
func (s *Service) Create(ctx context.Context, caller *access.Caller, organization string, settings Settings) (*Key, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Key, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.ManageSSHKeys)
		if err != nil {
			return nil, err
		}
		if settings.Value == nil {
			return nil, errs.Field("value", "is required")
		}
		k := &Key{ID: id.New("sshkey"), OrganizationID: o.ID}
		if err := s.save(ctx, tx, k, settings, table.Insert); err != nil {
			return nil, err
		}
		return k, k.record(ctx, tx, caller, "ssh-key.create")
	})
}

// Update renames or replaces a key.
func (s *Service) Update(ctx context.Context, caller *access.Caller, keyID string, settings Settings) (*Key, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Key, error) {
		if err := tx.Lock(ctx, "ssh_keys", keyID); err != nil {
			return nil, err
		}
		k, err := authorize(ctx, tx, caller, keyID, access.ManageSSHKeys)
		if err != nil {
			return nil, err
		}
		if err := s.save(ctx, tx, k, settings, table.Update); err != nil {
			return nil, err
		}
		return k, k.record(ctx, tx, caller, "ssh-key.update")
	})
}

func (s *Service) save(ctx context.Context, tx *db.Tx, k *Key, settings Settings, write func(context.Context, *db.Tx, *Key) error) error {
	if db.Set(&k.Name, settings.Name); strings.TrimSpace(k.Name) == "" {
		return errs.Field("name", "is required")
	}
	if err := errs.CheckText("name", k.Name, 255); err != nil {
		return err
	}
	if settings.Value != nil {
		value, err := Clean("value", *settings.Value)
		if err != nil {
			return err
		}
		if k.Sealed, err = seal.Value(s.keys, k.ID, value); err != nil {
			return err
		}
	}
	return db.Taken(write(ctx, tx, k), "name", k.Name)
}

// Clean undoes what pasting does to a key. ssh rejects one with carriage
// returns, indentation or no final newline, and says only "invalid format".
func Clean(field, pasted string) (string, error) {
	var key strings.Builder
	for line := range strings.Lines(bom.TrimSpace(pasted)) {
		key.WriteString(strings.TrimSpace(line) + "\n")
	}
	switch {
	case key.Len() == 0:
		return "", errs.Field(field, "is required")
	case strings.HasPrefix(key.String(), "ssh-"), strings.HasPrefix(key.String(), "ecdsa-"):
		return "", errs.Field(field, "is a public key: send the private one, from the file without .pub")
	}
	return key.String(), errs.CheckText(field, key.String(), maxValue)
}

// Get returns a key.
func (s *Service) Get(ctx context.Context, caller *access.Caller, keyID string) (*Key, error) {
	return authorize(ctx, s.db, caller, keyID, access.BrowseOrganization)
}

// List returns an organization's keys by name.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization string, page db.Page) (db.List[Key], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Key]{}, err
	}
	return db.Paged[Key](ctx, s.db, `SELECT * FROM ssh_keys`, new(db.Filter).Where("organization_id = ?", o.ID), "lower(name)", page)
}

// Delete removes a key, also from the workspaces that use it.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, keyID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		k, err := authorize(ctx, tx, caller, keyID, access.ManageSSHKeys)
		if err != nil {
			return err
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM ssh_keys WHERE id = $1`, k.ID), k.record(ctx, tx, caller, "ssh-key.delete"))
	})
}

// Value returns a private key for a job, or "" if keyID is empty.
func (s *Service) Value(ctx context.Context, r db.Reader, keyID db.Ref) (string, error) {
	if keyID == "" {
		return "", nil
	}
	k, err := db.Find[Key](ctx, r, `SELECT * FROM ssh_keys WHERE id = $1`, keyID)
	if k == nil {
		return "", err
	}
	return seal.Open[string](s.keys, k.ID, k.Sealed)
}

func authorize(ctx context.Context, r db.Reader, caller *access.Caller, keyID string, p access.Permission) (*Key, error) {
	k, err := db.Need[Key](ctx, r, "SSH key", `SELECT * FROM ssh_keys WHERE id = $1`, keyID)
	if err != nil {
		return nil, err
	}
	return k, caller.Check(p, access.Scope{OrganizationID: k.OrganizationID, Noun: "SSH key", Name: keyID})
}

func (k *Key) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: k.OrganizationID, Action: action, ResourceID: k.ID, Detail: k.Name})
}
