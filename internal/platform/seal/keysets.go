package seal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tink-crypto/tink-go/v2/aead"
	"github.com/tink-crypto/tink-go/v2/keyset"
	"github.com/tink-crypto/tink-go/v2/mac"
	tinkpb "github.com/tink-crypto/tink-go/v2/proto/tink_go_proto"
	"github.com/tink-crypto/tink-go/v2/streamingaead"
	"github.com/tink-crypto/tink-go/v2/tink"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/durable"
)

// use is the name of a keyset.
type use string

const (
	forColumns use = "columns"
	forStreams use = "streams"
	forURLs    use = "urls"
)

var uses = []use{forColumns, forStreams, forURLs}

func (u use) template() *tinkpb.KeyTemplate {
	switch u {
	case forColumns:
		return aead.AES256GCMKeyTemplate()
	case forStreams:
		return streamingaead.AES256GCMHKDF4KBKeyTemplate()
	default:
		return mac.HMACSHA256Tag128KeyTemplate()
	}
}

type keysets map[use]*keyset.Handle

var errWrongMaster = errors.New("wrong master key")

// nextSuffix marks the file of a master key that Rotate has not yet put in place.
const nextSuffix = ".next"

// Load unwraps the database's keysets with the master key in the file at path.
// For a new database it makes the keysets, and the file too if there is none.
func Load(ctx context.Context, database *db.DB, path string) (*Keys, error) {
	keys := new(Keys)
	sets, err := db.Change(ctx, database, func(tx *db.Tx) (keysets, error) {
		if err := initialize(ctx, tx, path); err != nil {
			return nil, err
		}
		sets, err := unlock(ctx, tx, path)
		if err == nil {
			keys.loaded, err = edition(ctx, tx)
		}
		return sets, err
	})
	if err != nil {
		return nil, err
	}
	if keys.writing, err = sets.primitives(); err != nil {
		return nil, err
	}
	keys.reading.Store(keys.writing)
	return keys, nil
}

func (sets keysets) primitives() (_ *primitives, err error) {
	var p primitives
	if p.columns, err = aead.New(sets[forColumns]); err != nil {
		return nil, err
	}
	if p.streams, err = streamingaead.New(sets[forStreams]); err != nil {
		return nil, err
	}
	if p.urls, err = mac.New(sets[forURLs]); err != nil {
		return nil, err
	}
	return &p, nil
}

// Check reports whether the master key in the file at path unwraps the keysets that tx sees.
func Check(ctx context.Context, tx *db.Tx, path string) error {
	_, err := unlock(ctx, tx, path)
	return err
}

// Rotate replaces the master key and adds a new key to each keyset for what is
// written from now on. Older keys stay, so nothing has to be encrypted again.
//
// The new master key is the one in the file at newPath. With no newPath, one is
// generated and takes the place of the file at path.
func Rotate(ctx context.Context, database *db.DB, path, newPath string) error {
	err := database.Write(ctx, func(tx *db.Tx) error {
		sets, err := unlock(ctx, tx, path)
		if err != nil {
			return err
		}
		var master tink.AEAD
		if newPath != "" {
			master, err = readMaster(newPath)
		} else {
			master, err = generateMaster(path + nextSuffix)
		}
		if err != nil {
			return err
		}
		for _, u := range uses {
			wrapped, err := extend(keyset.NewManagerFromHandle(sets[u]), u, master)
			if err != nil {
				return err
			}
			if err := tx.Exec(ctx, `UPDATE keysets SET sealed_keys = $1 WHERE id = $2`, wrapped, string(u)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || newPath != "" {
		return err
	}
	return promoteNext(path)
}

func promoteNext(path string) error {
	if err := os.Rename(path+nextSuffix, path); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}

func initialize(ctx context.Context, tx *db.Tx, path string) error {
	// Or servers that start together would each write a master key over the others'.
	if err := tx.LockName(ctx, "keysets"); err != nil {
		return err
	}
	if stored, err := db.Get[int](ctx, tx, `SELECT count(*) FROM keysets`); err != nil || stored > 0 {
		return err
	}
	master, err := readMaster(path)
	if errors.Is(err, fs.ErrNotExist) {
		master, err = generateMaster(path)
	}
	if err != nil {
		return err
	}
	for _, u := range uses {
		wrapped, err := extend(keyset.NewManager(), u, master)
		if err != nil {
			return err
		}
		if err := tx.Exec(ctx, `INSERT INTO keysets VALUES ($1, $2) ON CONFLICT DO NOTHING`, string(u), wrapped); err != nil {
			return err
		}
	}
	return nil
}

// extend gives a keyset a new primary key, and wraps it.
func extend(set *keyset.Manager, u use, master tink.AEAD) ([]byte, error) {
	primary, err := set.Add(u.template())
	if err != nil {
		return nil, err
	}
	if err := set.SetPrimary(primary); err != nil {
		return nil, err
	}
	handle, err := set.Handle()
	if err != nil {
		return nil, err
	}
	var wrapped bytes.Buffer
	err = handle.WriteWithAssociatedData(keyset.NewBinaryWriter(&wrapped), master, []byte(u))
	return wrapped.Bytes(), err
}

// unlock unwraps the keysets. It also completes a rotation that was cut off
// between its commit and the renaming of its file.
func unlock(ctx context.Context, tx *db.Tx, path string) (keysets, error) {
	if err := tx.Lock(ctx, "keysets", string(forColumns)); err != nil {
		return nil, err
	}
	sets, err := unwrap(ctx, tx, path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the master key %s is missing, and this database is encrypted with it: restore the file, or name it with --master-key-file", path)
	case errors.Is(err, errWrongMaster):
		if sets, err := unwrap(ctx, tx, path+nextSuffix); err == nil {
			return sets, promoteNext(path)
		}
		return nil, fmt.Errorf("the master key in %s is wrong: this database was encrypted with another; restore that one, or name it with --master-key-file", path)
	}
	return sets, err
}

func unwrap(ctx context.Context, r db.Reader, path string) (keysets, error) {
	master, err := readMaster(path)
	if err != nil {
		return nil, err
	}
	sets := keysets{}
	for _, u := range uses {
		wrapped, err := db.Get[[]byte](ctx, r, `SELECT sealed_keys FROM keysets WHERE id = $1`, string(u))
		if err != nil {
			return nil, fmt.Errorf("reading the keyset for %s: %w", u, err)
		}
		if sets[u], err = keyset.ReadWithAssociatedData(keyset.NewBinaryReader(bytes.NewReader(wrapped)), master, []byte(u)); err != nil {
			return nil, errWrongMaster
		}
	}
	return sets, nil
}
