package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// world is an installation that a server has used.
type world struct {
	Installation
	ctx   context.Context
	store *blob.Store
}

func newWorld(t *testing.T, database *db.DB) *world {
	w := &world{ctx: t.Context(), Installation: Installation{DB: database, Blobs: blob.Location{Dir: t.TempDir()}, MasterKeyFile: filepath.Join(t.TempDir(), "key")}}
	w.store = must(blob.NewStore(w.Blobs, must(seal.Load(w.ctx, database, w.MasterKeyFile))))
	return w
}

// target returns an empty installation with the world's key.
func (w *world) target(t *testing.T, postgres bool) Installation {
	in := Installation{Blobs: blob.Location{Dir: t.TempDir()}, MasterKeyFile: w.MasterKeyFile}
	if postgres {
		in.DB = must(db.OpenPostgres(w.ctx, testpg.URL(t), db.Unmigrated))
	} else {
		in.DB = newSQLite(t, db.Unmigrated)
	}
	t.Cleanup(func() { check(in.DB.Close()) })
	return in
}

func newSQLite(t *testing.T, options ...db.Option) *db.DB {
	database := must(db.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), options...))
	t.Cleanup(func() { check(database.Close()) })
	return database
}

func (w *world) exec(query string, args ...any) {
	check(w.DB.Write(w.ctx, func(tx *db.Tx) error { return tx.Exec(w.ctx, query, args...) }))
}

func (w *world) put(content string) blob.Key {
	return must(w.store.Put(w.ctx, "commits", strings.NewReader(content)))
}

// add stores a blob, and a row that names it.
func (w *world) add(content string) blob.Key {
	key := w.put(content)
	w.exec(`INSERT INTO commit_archives VALUES ($1, $2, 'repo', $1, TRUE, 0)`, string(key), fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
	return key
}

func (w *world) path(key blob.Key) string { return filepath.Join(w.Blobs.Dir, string(key)) }

func (w *world) has(key blob.Key) bool { return must(has(w.ctx, w.store, key)) }

func (w *world) backUp() []byte {
	var file bytes.Buffer
	must(w.Write(w.ctx, &file))
	return file.Bytes()
}

func restore(t *testing.T, to Installation, file []byte) (Report, error) {
	from, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return Report{}, err
	}
	return to.Restore(t.Context(), from)
}

func refused(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q", err, phrase)
	}
}
