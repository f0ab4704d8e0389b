package seal_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/seal"
)

func TestServersReadEachOtherAcrossARotation(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		succeeds := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		reads := func(reader, writer *seal.Keys) bool {
			sealed, err := seal.Value(writer, "row", "secret")
			succeeds(err)
			_, err = seal.Open[string](reader, "row", sealed)
			_, signed := reader.Verify("log", writer.Sign("log", "run", time.Now().Add(time.Hour)), time.Now())
			return err == nil && signed
		}
		// They start together, and none finds a key.
		path, next := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "next")
		servers, failures := make([]*seal.Keys, 4), make([]error, 4)
		var starting sync.WaitGroup
		for i := range servers {
			starting.Go(func() { servers[i], failures[i] = seal.Load(t.Context(), database, path) })
		}
		starting.Wait()
		succeeds(errors.Join(failures...))
		running, slow := servers[0], servers[1]

		succeeds(os.WriteFile(next, []byte(strings.Repeat("ab", 32)), 0o600))
		succeeds(seal.Rotate(t.Context(), database, path, next))
		if _, err := running.Refresh(t.Context(), database, path); err == nil || !strings.Contains(err.Error(), "put the new key in "+path) {
			t.Errorf("with the old master key: %v", err)
		}
		succeeds(os.Rename(next, path))
		if fresh, err := running.Refresh(t.Context(), database, path); !fresh || err != nil {
			t.Fatalf("with the new master key: %v, %v", fresh, err)
		}
		restarted, err := seal.Load(t.Context(), database, path)
		succeeds(err)
		if !reads(running, restarted) || !reads(restarted, running) || !reads(slow, running) {
			t.Error("a server cannot read what another wrote")
		}
	})
}
