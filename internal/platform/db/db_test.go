package db_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

type user struct {
	ID        string  `db:"id"`
	Name      string  `db:"username"`
	Email     string  `db:"email"`
	Admin     bool    `db:"site_admin"`
	CreatedAt db.Time `db:"created_at"`
}

var users = db.NewTable[user]("users", "id username email site_admin created_at")

func add(t *testing.T, database *db.DB, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := database.Write(t.Context(), func(tx *db.Tx) error { return users.Insert(t.Context(), tx, &user{ID: name, Name: name}) }); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFailedWorkLeavesNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		failure := errors.New("no")
		err := database.Write(t.Context(), func(tx *db.Tx) error {
			return errors.Join(users.Insert(t.Context(), tx, &user{ID: "a"}), failure)
		})
		if !errors.Is(err, failure) {
			t.Fatalf("got %v", err)
		}
		if _, err := db.Need[user](t.Context(), database, "user", `SELECT id, username, created_at FROM users WHERE id = $1`, "a"); !errs.Is(err, errs.NotFound) {
			t.Errorf("reading the row gave %v, want not found", err)
		}
	})
}

func TestDuplicateAndUnstorableTextAreRefusals(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		add(t, database, "ada")
		for name, want := range map[string]string{"ADA": "already been taken", "a\x00b": "NUL", "a\xffb": "UTF-8"} {
			err := database.Write(t.Context(), func(tx *db.Tx) error {
				return db.Taken(users.Insert(t.Context(), tx, &user{ID: "other", Name: name}), "name", name)
			})
			if !errs.Is(err, errs.Invalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("inserting %q gave %v, want a refusal with %q", name, err, want)
			}
		}
	})
}

func TestMatchTreatsOnlyTheStarAsSpecial(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		add(t, database, "a_b", "axb", "a%b", `a\b`)
		for pattern, want := range map[string][]string{"A_B": {"a_b"}, "*%*": {"a%b"}, `*\*`: {`a\b`}, "*x*": {"axb"}, "'?": nil} {
			got, err := db.All[string](t.Context(), database, `SELECT id FROM users`, new(db.Filter).Match("username", pattern), "id")
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%q: %v %s", pattern, err, diff)
			}
		}
	})
}

func TestPageCountsTheWholeList(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		add(t, database, "a", "b", "c", "d")
		got, err := db.Paged[string](t.Context(), database, `SELECT id FROM users`, db.In(new(db.Filter), "id", []string{"a", "b", "d"}), "id", db.Page{Number: 2, Size: 2})
		if diff := cmp.Diff(db.List[string]{Items: []string{"d"}, Total: 3}, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	})
}

func TestLockedRowLosesNoUpdate(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		add(t, database, "a")
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				err := database.Write(t.Context(), func(tx *db.Tx) error {
					if err := tx.Lock(t.Context(), "users", "a"); err != nil {
						return err
					}
					row, err := db.Get[user](t.Context(), tx, `SELECT id, username, created_at FROM users`)
					row.CreatedAt++
					return errors.Join(err, users.Update(t.Context(), tx, &row))
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if got, err := db.Get[int](t.Context(), database, `SELECT created_at FROM users`); got != 20 {
			t.Errorf("counted %d of 20: %v", got, err)
		}
	})
}

func TestWaiterSeesWhatWasAnnounced(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		var seen int
		var writer sync.WaitGroup
		defer writer.Wait()
		write := sync.OnceFunc(func() {
			writer.Go(func() {
				if err := database.Write(t.Context(), func(tx *db.Tx) error {
					tx.Announce("users")
					return users.Insert(t.Context(), tx, &user{ID: "a"})
				}); err != nil {
					t.Error(err)
				}
			})
		})
		err := database.Events.Await(t.Context(), "users", time.Minute, func() (done bool, err error) {
			defer write()
			seen, err = db.Get[int](t.Context(), database, `SELECT count(*) FROM users`)
			return seen > 0, err
		})
		if seen != 1 || err != nil {
			t.Errorf("saw %d rows: %v", seen, err)
		}
	})
}

func TestDatabaseOfANewerReleaseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	database, err := db.OpenSQLite(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	err = database.Write(t.Context(), func(tx *db.Tx) error {
		return tx.Exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
	})
	if err := errors.Join(err, database.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := db.OpenSQLite(t.Context(), path); err == nil || !strings.Contains(err.Error(), "newer Headland") {
		t.Errorf("got %v", err)
	}
}
