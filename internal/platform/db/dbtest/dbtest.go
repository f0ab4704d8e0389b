// Package dbtest runs a test on every database that Headland supports. The
// package that uses it calls testpg.Main from its TestMain.
package dbtest

import (
	"path/filepath"
	"testing"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/testpg"
)

// Each runs test on a new SQLite database and on a new PostgreSQL one, in parallel.
func Each(t *testing.T, test func(*testing.T, *db.DB)) {
	t.Helper()
	t.Parallel()
	for name, open := range map[string]func(*testing.T) (*db.DB, error){
		"sqlite": func(t *testing.T) (*db.DB, error) {
			return db.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "a b?.db"))
		},
		"postgres": func(t *testing.T) (*db.DB, error) { return db.OpenPostgres(t.Context(), testpg.URL(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database, err := open(t)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				if err := database.Close(); err != nil {
					t.Error(err)
				}
			})
			test(t, database)
		})
	}
}
