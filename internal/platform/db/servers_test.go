package db_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/testpg"
)

// together opens a new database from several servers at once, which relay their wake-ups.
func together(t *testing.T, url string, count int) []*db.DB {
	t.Helper()
	servers, failures := make([]*db.DB, count), make([]error, count)
	var opening, relaying sync.WaitGroup
	for i := range servers {
		opening.Go(func() { servers[i], failures[i] = db.OpenPostgres(t.Context(), url) })
	}
	opening.Wait()
	if err := errors.Join(failures...); err != nil {
		t.Fatal(err)
	}
	for _, server := range servers {
		relaying.Go(func() { server.Relay(t.Context(), slog.New(slog.DiscardHandler)) })
		t.Cleanup(func() { relaying.Wait(); server.Close() })
	}
	return servers
}

// wakes repeats an announcement until a waiter elsewhere is woken, in a wait too short for its own timer.
func wakes(t *testing.T, from, to *db.DB) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		looks := 0
		_ = to.Events.Await(t.Context(), "news", 200*time.Millisecond, func() (bool, error) {
			if looks++; looks > 1 {
				return true, nil
			}
			return false, from.Write(t.Context(), func(tx *db.Tx) error { tx.Announce("other"); tx.Announce("news"); return nil })
		})
		if looks > 1 {
			return
		}
	}
	t.Fatal("no wake-up arrived")
}

func TestServersThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	servers := together(t, testpg.URL(t), 4)
	repeated, err := db.Select[int](t.Context(), servers[0], `SELECT version_id FROM goose_db_version GROUP BY 1 HAVING count(*) > 1`)
	if err != nil || len(repeated) > 0 {
		t.Errorf("repeated migrations: %v, %v", repeated, err)
	}
}

func TestAnOutageIsNamedAndPasses(t *testing.T) {
	t.Parallel()
	postgres := testpg.Start(t)
	servers := together(t, postgres.URL, 2)
	add(t, servers[0], "ada")
	wakes(t, servers[0], servers[1])

	says := func(err error, want string) {
		t.Helper()
		if o, ok := errors.AsType[*errs.Outage](err); !ok || o.Message != want {
			t.Errorf("got %v, want the outage %q", err, want)
		}
	}
	says(servers[0].Write(t.Context(), func(*db.Tx) error { postgres.Crash(); return nil }),
		"the server lost its database while saving this change, which may or may not have been made")
	for _, server := range servers {
		says(server.Ping(t.Context()), "the server cannot reach its database")
		says(server.Write(t.Context(), func(tx *db.Tx) error { return tx.Lock(t.Context(), "users", "ada") }), "the server cannot reach its database")
	}

	postgres.Resume()
	wakes(t, servers[1], servers[0])
	wakes(t, servers[0], servers[1])
	if _, err := db.Get[string](t.Context(), servers[1], `SELECT id FROM users`); err != nil {
		t.Errorf("reading what was acknowledged: %v", err)
	}
}

func TestConnectionsThatWereEndedCostNoRequest(t *testing.T) {
	t.Parallel()
	servers := together(t, testpg.URL(t), 2)
	for _, use := range []func() error{
		func() error { return servers[0].Ping(t.Context()) },
		func() error { return servers[0].Write(t.Context(), func(*db.Tx) error { return nil }) },
	} {
		// The driver looks at a connection only if it has been idle for a second.
		before := use()
		_, err := db.Select[bool](t.Context(), servers[1], `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid()`)
		if err := errors.Join(before, err, use()); err != nil {
			t.Error(err)
		}
	}
}

func TestAServerOutlivesANewerOnesColumns(t *testing.T) {
	t.Parallel()
	old := together(t, testpg.URL(t), 1)[0]
	exec := func(ctx context.Context, statement string) {
		if err := old.Write(ctx, func(tx *db.Tx) error { return tx.Exec(ctx, statement) }); err != nil {
			t.Fatal(err)
		}
	}
	exec(t.Context(), `CREATE TABLE notes AS SELECT 'a' AS id`)
	for _, column := range []string{"first", "second"} {
		rows, err := db.Select[user](t.Context(), old, `SELECT * FROM notes WHERE id = $1`, "a")
		if err != nil || len(rows) != 1 {
			t.Fatalf("before the %s new column: %v, %v", column, rows, err)
		}
		exec(t.Context(), `ALTER TABLE notes ADD COLUMN `+column+` TEXT`)
	}
}
