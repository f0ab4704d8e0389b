package blob

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

func newStore(t *testing.T, database *db.DB) *Store {
	keys := must.Get(seal.Load(t.Context(), database, filepath.Join(t.TempDir(), "key")))
	return must.Get(NewStore(Location{Dir: filepath.Join(t.TempDir(), "blobs")}, keys))
}

func (s *Store) path(key Key) string { return s.shelf.(disk).path(key) }

func read(t *testing.T, s *Store, key Key) (string, error) {
	content, err := s.Open(t.Context(), key)
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	return string(data), err
}

func TestBlobIsEncryptedAndReadWholeOrNotAtAll(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		s, content := newStore(t, database), strings.Repeat("marker", 10_000)
		key, other := must.Get(s.Put(t.Context(), "ws-1", strings.NewReader(content))), must.Get(s.Put(t.Context(), "ws-1", strings.NewReader("other")))
		stored := must.Get(os.ReadFile(s.path(key)))
		if got, err := read(t, s, key); got != content || err != nil || bytes.Contains(stored, []byte("marker")) {
			t.Errorf("read %d of %d bytes, or stored them in clear: %v", len(got), len(content), err)
		}
		for damage, data := range map[string][]byte{"cut at a segment": stored[:8192], "swapped": must.Get(os.ReadFile(s.path(other)))} {
			if err := os.WriteFile(s.path(key), data, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := read(t, s, key); err == nil {
				t.Errorf("a blob that was %s was read", damage)
			}
		}
	})
}

func TestRefusedContentLeavesNoFile(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		s, refusal := newStore(t, database), errors.New("no")
		_, err := s.PutChecked(t.Context(), "ws-1", strings.NewReader("x"), func(io.Reader) error { return refusal })
		if left := must.Get(os.ReadDir(s.path("ws-1"))); !errors.Is(err, refusal) || len(left) > 0 {
			t.Errorf("got %v and %d files", err, len(left))
		}
	})
}

func TestTrashIsEmptiedOnlyIfItsTransactionCommits(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		s := newStore(t, database)
		gone, kept := must.Get(s.Put(t.Context(), "ws-1", strings.NewReader("x"))), must.Get(s.Put(t.Context(), "ws-2", strings.NewReader("x")))
		_ = database.Write(t.Context(), func(tx *db.Tx) error { return errors.Join(Trash(t.Context(), tx, "ws-2"), io.EOF) })
		err := database.Write(t.Context(), func(tx *db.Tx) error {
			return errors.Join(Trash(t.Context(), tx, "ws-1"), Trash(t.Context(), tx, ""))
		})
		if err := errors.Join(err, s.EmptyTrash(t.Context(), database)); err != nil {
			t.Fatal(err)
		}
		_, goneErr := read(t, s, gone)
		if _, keptErr := read(t, s, kept); goneErr == nil || keptErr != nil {
			t.Errorf("reading the trashed blob gave %v, and the other %v", goneErr, keptErr)
		}
	})
}
