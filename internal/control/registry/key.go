package registry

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
	"github.com/headland-iac/headland/internal/release"
)

const maxArmor = 64 << 10

// Key is the public half of a key that signs an organization's providers.
type Key struct {
	ID             string  `db:"id"`
	OrganizationID string  `db:"organization_id"`
	KeyID          string  `db:"key_id"`
	Armor          string  `db:"armor"`
	CreatedAt      db.Time `db:"created_at"`

	Organization string `db:"organization"`
}

var keys = db.NewTable[Key]("gpg_keys", `id organization_id key_id armor created_at`)

const selectKeys = `SELECT k.*, o.name AS organization FROM gpg_keys k JOIN organizations o ON o.id = k.organization_id`

// AddKey lets a key sign providers.
func (s *Service) AddKey(ctx context.Context, caller *access.Caller, organization, armor string) (*Key, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Key, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.ManageProviders)
		if err != nil {
			return nil, err
		}
		if err := errs.CheckText("ascii-armor", armor, maxArmor); err != nil {
			return nil, err
		}
		// Only the first block is parsed, but every member can read the whole text.
		if strings.Contains(armor, "PRIVATE KEY") {
			return nil, errs.Field("ascii-armor", "holds a private key: send what `gpg --armor --export` prints")
		}
		armor = bom.Trim(armor)
		parsed, err := release.ParseKey(armor)
		if err != nil {
			return nil, errs.Field("ascii-armor", "was refused: %v", err)
		}
		k := &Key{ID: id.New("gpg"), OrganizationID: o.ID, Organization: o.Name, KeyID: parsed.ID(), Armor: armor, CreatedAt: tx.Now}
		if err := keys.Insert(ctx, tx, k); err != nil {
			return nil, db.Taken(err, "key-id", k.KeyID)
		}
		return k, k.record(ctx, tx, caller, "gpg-key.create")
	})
}

// Keys lists an organization's keys, oldest first.
func (s *Service) Keys(ctx context.Context, caller *access.Caller, organization string) ([]Key, error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.ReadRegistry)
	if err != nil {
		return nil, err
	}
	return db.Select[Key](ctx, s.db, selectKeys+` WHERE o.id = $1 ORDER BY k.created_at`, o.ID)
}

// Key returns a key by its OpenPGP identifier.
func (s *Service) Key(ctx context.Context, caller *access.Caller, organization, keyID string) (*Key, error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.ReadRegistry)
	if err != nil {
		return nil, err
	}
	return loadKey(ctx, s.db, o.ID, keyID)
}

// DeleteKey removes a key that no version names.
func (s *Service) DeleteKey(ctx context.Context, caller *access.Caller, organization, keyID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		o, err := org.Authorize(ctx, tx, caller, organization, access.ManageProviders)
		if err != nil {
			return err
		}
		k, err := acquireKey(ctx, tx, o.ID, keyID)
		if err != nil {
			return err
		}
		user, err := db.Find[string](ctx, tx, `SELECT p.name || ' ' || v.version FROM provider_versions v JOIN registry_providers p ON p.id = v.provider_id
			WHERE p.organization_id = $1 AND v.key_id = $2 AND NOT v.deleted ORDER BY 1 LIMIT 1`, o.ID, k.KeyID)
		if user != nil {
			return errs.New(errs.Conflict, "provider %s cannot be installed without key %s: delete the versions that it signs first", *user, k.KeyID)
		}
		return errs.First(err, tx.Exec(ctx, `DELETE FROM gpg_keys WHERE id = $1`, k.ID), k.record(ctx, tx, caller, "gpg-key.delete"))
	})
}

func loadKey(ctx context.Context, r db.Reader, organizationID, keyID string) (*Key, error) {
	k, err := db.Find[Key](ctx, r, selectKeys+` WHERE o.id = $1 AND k.key_id = $2`, organizationID, strings.ToUpper(errs.Scrub(keyID)))
	if k == nil {
		return nil, errs.First(err, errs.Missing("GPG key", keyID))
	}
	return k, nil
}

func acquireKey(ctx context.Context, tx *db.Tx, organizationID, keyID string) (*Key, error) {
	k, err := loadKey(ctx, tx, organizationID, keyID)
	if err == nil {
		err = tx.Lock(ctx, "gpg_keys", k.ID)
	}
	if err != nil {
		return nil, err
	}
	return loadKey(ctx, tx, organizationID, keyID)
}

func (k *Key) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: k.OrganizationID, Action: action, ResourceID: k.ID, Detail: k.KeyID})
}
