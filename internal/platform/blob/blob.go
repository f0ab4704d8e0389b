// Package blob keeps large content outside the database, encrypted.
//
// A blob is written once, under a fresh key, and is on disk before Put returns.
// Callers commit the row that names it afterwards, so a crash can leave a blob
// with no row but never a row with no blob.
package blob

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const bufferSize = 64 << 10

// Key names a blob, as OWNER/NAME.
type Key string

// Store keeps blobs in a directory.
type Store struct {
	dir  string
	keys *seal.Keys
}

// NewStore returns the store in dir, creating the directory if need be.
func NewStore(dir string, keys *seal.Keys) (*Store, error) {
	s := &Store{dir: dir, keys: keys}
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o700), makeDir(dir)); err != nil {
		return nil, fmt.Errorf("making the blob directory: %w", err)
	}
	return s, nil
}

// Put stores what is left of content under owner, an identifier.
func (s *Store) Put(ctx context.Context, owner string, content io.Reader) (Key, error) {
	return s.PutChecked(ctx, owner, content, func(io.Reader) error { return nil })
}

// PutChecked is Put for content that check reads as it streams by. If check
// fails, nothing is stored.
func (s *Store) PutChecked(_ context.Context, owner string, content io.Reader, check func(io.Reader) error) (Key, error) {
	key := Key(owner + "/" + id.New("blob"))
	if err := makeDir(s.path(Key(owner))); err != nil {
		return "", fmt.Errorf("storing a blob: %w", err)
	}
	err := durable.Write(s.path(key), 0o600, func(file io.Writer) error {
		buffered := bufio.NewWriterSize(file, bufferSize)
		sealed, err := s.keys.Writer(string(key), buffered)
		if err != nil {
			return err
		}
		passing := io.TeeReader(content, sealed)
		if err := check(passing); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, passing); err != nil {
			return err
		}
		return errors.Join(sealed.Close(), buffered.Flush())
	})
	if err != nil {
		return "", fmt.Errorf("storing a blob: %w", err)
	}
	return key, nil
}

// Open streams a blob. A read fails if the blob was altered.
func (s *Store) Open(_ context.Context, key Key) (io.ReadCloser, error) {
	file, err := os.Open(s.path(key))
	if err != nil {
		return nil, fmt.Errorf("opening a blob: %w", err)
	}
	plain, err := s.keys.Reader(string(key), bufio.NewReaderSize(file, bufferSize))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("decrypting blob %s: %w", key, err), file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{plain, file}, nil
}

// Abandon removes a blob that no row came to name. A failure only wastes space.
func (s *Store) Abandon(_ context.Context, key Key) {
	if key != "" {
		_ = os.Remove(s.path(key))
	}
}

// Ping reports whether blobs can be written.
func (s *Store) Ping(ctx context.Context) error {
	key, err := s.Put(ctx, "health", strings.NewReader("ok"))
	s.Abandon(ctx, key)
	return err
}

// Trash marks for removal one blob, or all of an owner's, if tx commits.
func Trash(ctx context.Context, tx *db.Tx, keyOrOwner string) error {
	if keyOrOwner == "" {
		return nil
	}
	return tx.Exec(ctx, `INSERT INTO blob_trash VALUES ($1) ON CONFLICT DO NOTHING`, keyOrOwner)
}

// EmptyTrash removes what Trash marked.
func (s *Store) EmptyTrash(ctx context.Context, database *db.DB) error {
	prefixes, err := db.Select[Key](ctx, database, `SELECT prefix FROM blob_trash LIMIT 1000`)
	if err != nil || len(prefixes) == 0 {
		return err
	}
	for _, prefix := range prefixes {
		if err := os.RemoveAll(s.path(prefix)); err != nil {
			return err
		}
	}
	return database.Write(ctx, func(tx *db.Tx) error {
		for _, prefix := range prefixes {
			if err := tx.Exec(ctx, `DELETE FROM blob_trash WHERE prefix = $1`, string(prefix)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) path(key Key) string {
	return filepath.Join(s.dir, filepath.FromSlash(string(key)))
}

// makeDir syncs the parent too, or a crash could take the directory away from
// under a synced blob.
func makeDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(dir))
}
