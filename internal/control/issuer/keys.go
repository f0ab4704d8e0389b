package issuer

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const (
	// Notice is how long a key is published before it signs, for those who cache the key set.
	Notice = 24 * time.Hour
	// afterlife keeps a key published past its end, for clocks that differ.
	afterlife = time.Hour
	keyBits   = 2048
)

// Status is where a key is in its life. All keys are published.
type Status string

// The statuses, in order.
const (
	Next    Status = "next"    // will sign
	Signing Status = "signing" // one key is
	Retired Status = "retired" // its tokens may still be in use
)

// Key is one signing key.
type Key struct {
	ID string `db:"id"`
	// Public is in PKCS #1, as is what Sealed holds.
	Public    []byte  `db:"public_key"`
	Sealed    []byte  `db:"sealed_key"`
	CreatedAt db.Time `db:"created_at"`
	SignsFrom db.Time `db:"signs_from"`
	// TokensEndAt is when the last of its tokens expires, or zero if it has signed none.
	TokensEndAt db.Time `db:"tokens_end_at"`
	Status      Status  `db:"-"`
}

var table = db.NewTable[Key]("identity_keys", `id public_key sealed_key created_at signs_from tokens_end_at`)

// ring is all keys, the latest first. Which one signs follows from the time,
// so servers need not agree on a moment to switch.
type ring []Key

func loadRing(ctx context.Context, r db.Reader, now db.Time) (ring, error) {
	keys, err := db.Select[Key](ctx, r, `SELECT * FROM identity_keys ORDER BY signs_from DESC`)
	status := Next
	for i := range keys {
		switch {
		case status != Next:
			status = Retired
		// The oldest signs in any case, since the clock of the server that made it may be ahead.
		case keys[i].SignsFrom <= now || i == len(keys)-1:
			status = Signing
		}
		keys[i].Status = status
	}
	return keys, err
}

func lockRing(ctx context.Context, tx *db.Tx) (ring, error) {
	if err := tx.Lock(ctx, "issuer", "issuer"); err != nil {
		return nil, err
	}
	return loadRing(ctx, tx, tx.Now)
}

func (r ring) find(status Status) *Key {
	if i := slices.IndexFunc(r, func(k Key) bool { return k.Status == status }); i >= 0 {
		return &r[i]
	}
	return nil
}

// Keys lists the keys, the latest first.
func (s *Service) Keys(ctx context.Context, caller *access.Caller) ([]Key, error) {
	if err := caller.Check(access.ManageIdentityKeys, access.Scope{}); err != nil {
		return nil, err
	}
	return loadRing(ctx, s.db, s.db.Now())
}

// Begin makes the first key, unless there is one.
func (s *Service) Begin(ctx context.Context) error {
	s.beginning.Lock()
	defer s.beginning.Unlock()
	return s.addIf(ctx, func(r ring) bool { return len(r) == 0 })
}

// Rotation is an administrator's order for a new key.
type Rotation struct {
	// Revoke is for a leak: the new key signs at once, and all others are withdrawn.
	Revoke bool `json:"revoke-others"`
}

// Rotate adds a key, which signs once Notice has passed.
func (s *Service) Rotate(ctx context.Context, caller *access.Caller, rotation Rotation) (*Key, error) {
	if err := caller.Check(access.ManageIdentityKeys, access.Scope{}); err != nil {
		return nil, err
	}
	k, err := s.generate()
	if err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Key, error) {
		r, err := lockRing(ctx, tx)
		if err != nil {
			return nil, err
		}
		if rotation.Revoke {
			for _, old := range r {
				if err := old.remove(ctx, tx, caller, "identity-key.revoke"); err != nil {
					return nil, err
				}
			}
			r = nil
		}
		if next := r.find(Next); next != nil {
			return nil, errs.New(errs.Conflict, "a rotation is under way: key %s is published, and signs from %s", next.ID, next.SignsFrom.Time().Format(time.RFC3339))
		}
		return k, k.join(ctx, tx, caller, r)
	})
}

// Upkeep replaces a key that has signed for long enough, and removes those that no token needs.
func (s *Service) Upkeep(ctx context.Context, now time.Time) error {
	err := s.addIf(ctx, func(r ring) bool {
		return s.rotation > 0 && len(r) > 0 && r[0].Status == Signing && r[0].SignsFrom.Add(s.rotation-Notice) <= db.At(now)
	})
	if err != nil {
		return err
	}
	if r, err := loadRing(ctx, s.db, db.At(now)); len(r) < 2 {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		r, err := lockRing(ctx, tx)
		if err != nil {
			return err
		}
		for i, k := range r {
			if k.Status == Retired && max(k.TokensEndAt, r[i-1].SignsFrom).Add(afterlife) < db.At(now) {
				if err := k.remove(ctx, tx, access.System(), "identity-key.delete"); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// addIf asks twice: generating is too slow for a transaction, and another server may do the same meanwhile.
func (s *Service) addIf(ctx context.Context, due func(ring) bool) error {
	if r, err := loadRing(ctx, s.db, s.db.Now()); err != nil || !due(r) {
		return err
	}
	k, err := s.generate()
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		r, err := lockRing(ctx, tx)
		if err != nil || !due(r) {
			return err
		}
		return k.join(ctx, tx, access.System(), r)
	})
}

func (s *Service) generate() (*Key, error) {
	private, err := rsa.GenerateKey(rand.Reader, keyBits)
	if err != nil {
		return nil, fmt.Errorf("generating an identity key: %w", err)
	}
	k := &Key{ID: id.New("idkey"), Public: x509.MarshalPKCS1PublicKey(&private.PublicKey)}
	k.Sealed, err = seal.Value(s.keys, k.ID, x509.MarshalPKCS1PrivateKey(private))
	return k, err
}

func (k *Key) join(ctx context.Context, tx *db.Tx, caller *access.Caller, others ring) error {
	k.CreatedAt, k.SignsFrom, k.Status = tx.Now, tx.Now, Signing
	if len(others) > 0 {
		k.SignsFrom, k.Status = tx.Now.Add(Notice), Next
	}
	entry := audit.Entry{Action: "identity-key.create", ResourceID: k.ID, Detail: "signs from " + k.SignsFrom.Time().Format(time.RFC3339)}
	return errs.First(table.Insert(ctx, tx, k), audit.Record(ctx, tx, caller, entry))
}

func (k *Key) remove(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	return errs.First(tx.Exec(ctx, `DELETE FROM identity_keys WHERE id = $1`, k.ID), audit.Record(ctx, tx, caller, audit.Entry{Action: action, ResourceID: k.ID}))
}
