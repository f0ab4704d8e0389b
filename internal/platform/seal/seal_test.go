package seal_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

func TestValueOpensOnlyInItsOwnRow(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		keys := must.Get(seal.Load(t.Context(), database, filepath.Join(t.TempDir(), "key")))
		sealed := must.Get(seal.Value(keys, "var-1", "marker"))
		if got, err := seal.Open[string](keys, "var-1", sealed); got != "marker" || bytes.Contains(sealed, []byte("marker")) {
			t.Errorf("%q opened as %q: %v", sealed, got, err)
		}
		if _, err := seal.Open[string](keys, "var-2", sealed); err == nil {
			t.Error("it opened in another row")
		}
	})
}

func TestSignatureServesOnePurposeForAWhile(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		keys, now := must.Get(seal.Load(t.Context(), database, filepath.Join(t.TempDir(), "key"))), time.Now()
		signed := keys.Sign("log", "run-1", now.Add(time.Hour))
		if subject, ok := keys.Verify("log", signed, now); subject != "run-1" || !ok {
			t.Errorf("verified as %q, %v", subject, ok)
		}
		_, otherPurpose := keys.Verify("state", signed, now)
		_, otherSubject := keys.Verify("log", strings.Replace(signed, "run-1", "run-2", 1), now)
		_, expired := keys.Verify("log", signed, now.Add(2*time.Hour))
		if otherPurpose || otherSubject || expired {
			t.Errorf("accepted for another purpose: %v, another subject: %v, after expiry: %v", otherPurpose, otherSubject, expired)
		}
	})
}

func TestOnlyTheRightMasterKeyOpensADatabase(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		path := filepath.Join(t.TempDir(), "key")
		must.Get(seal.Load(t.Context(), database, path))
		right := strings.TrimSpace(string(must.Get(os.ReadFile(path))))
		for content, want := range map[string]string{
			"\uFEFF" + right + "\r\n\r\n": "", strings.Repeat("ab", 32): "is wrong", "hunter2": "is not a master key", "": "is not a master key",
		} {
			must.Do(os.WriteFile(path, []byte(content), 0o600))
			if _, err := seal.Load(t.Context(), database, path); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("with %q got %v, want %q", content, err, want)
			}
		}
		must.Do(os.Remove(path))
		if _, err := seal.Load(t.Context(), database, path); err == nil || !strings.Contains(err.Error(), "is missing") {
			t.Errorf("with no file got %v", err)
		}
	})
}

func TestRotationKeepsDataAndSurvivesACrash(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		path := filepath.Join(t.TempDir(), "key")
		before := must.Get(seal.Load(t.Context(), database, path))
		sealed, old := must.Get(seal.Value(before, "row", "kept")), must.Get(os.ReadFile(path))
		must.Do(seal.Rotate(t.Context(), database, path, ""))

		// As if it had stopped between its commit and its rename.
		must.Do(os.Rename(path, path+".next"))
		must.Do(os.WriteFile(path, old, 0o600))
		after := must.Get(seal.Load(t.Context(), database, path))
		if got, err := seal.Open[string](after, "row", sealed); got != "kept" {
			t.Errorf("old data opened as %q: %v", got, err)
		}
		if _, err := seal.Open[string](before, "row", must.Get(seal.Value(after, "row", "new"))); err == nil {
			t.Error("new data is still under the old keys")
		}
		must.Do(os.WriteFile(path, old, 0o600))
		if _, err := seal.Load(t.Context(), database, path); err == nil {
			t.Error("the old master key still works")
		}
	})
}
