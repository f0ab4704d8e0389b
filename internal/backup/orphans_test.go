package backup

import (
	"os"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/seal"
)

func (w *world) collect(days time.Duration) (int, error) {
	count, err := CollectOrphans(w.ctx, w.DB, w.store, time.Now().Add(days*day))
	check(w.store.EmptyTrash(w.ctx, w.DB))
	return count, err
}

func TestOnlyOldOrphansOfOurOwnAreCollected(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w, neighbour := newWorld(t, database), newWorld(t, newSQLite(t))
		neighbour.store = must(blob.NewStore(w.Blobs, must(seal.Load(w.ctx, neighbour.DB, neighbour.MasterKeyFile))))
		kept := []blob.Key{w.add("named"), neighbour.add("another installation's"), "commits/notes.txt", "README"}
		gone := []blob.Key{w.put("orphan"), "commits/.123.tmp"}
		for _, key := range []blob.Key{kept[2], kept[3], gone[1]} {
			check(os.WriteFile(w.path(key), nil, 0o600))
		}
		must(neighbour.collect(0))

		if young, old := must(w.collect(6)), must(w.collect(8)); young != 0 || old != len(gone) || w.has(gone[0]) || w.has(gone[1]) {
			t.Errorf("collected %d, and then %d", young, old)
		}
		w.put("another orphan")
		if again, later := must(w.collect(8)), must(w.collect(60)); again != 0 || later != 1 {
			t.Errorf("collected %d on the same day, and %d later", again, later)
		}
		for _, key := range kept {
			if !w.has(key) {
				t.Errorf("%s was collected", key)
			}
		}
		if witnesses := must(os.ReadDir(w.path(witnessOwner))); len(witnesses) != 2 {
			t.Errorf("%d witnesses are left, want one for each installation", len(witnesses))
		}
	})
}

func TestACopyOfTheDatabaseCollectsNothingOfItsOriginals(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newSQLite(t))
	clone := &world{Installation: w.target(t, false), ctx: w.ctx, store: w.store}
	must(restore(t, clone.Installation, w.backUp()))
	newer := w.add("a state from after the copy")
	must(w.collect(1))

	_, err := clone.collect(8)
	refused(t, err, "a copy of this database")
	if !w.has(newer) {
		t.Error("the copy removed the original's blob")
	}
}

// A database that is set back by a few hours knows every witness.
func TestAStateThatNoRowNamesIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newSQLite(t))
	state, log := w.put(`{"version": 4, "serial": 7, "lineage": "abc", "resources": []}`), w.put("a log")
	if must(w.collect(8)) != 1 || !w.has(state) || w.has(log) {
		t.Errorf("the state is there: %t, and the log: %t", w.has(state), w.has(log))
	}
}

func TestNothingIsCollectedUnderANewerSchema(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newSQLite(t))
	key := w.put("named in a column that is yet to come")
	w.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
	if must(w.collect(8)) != 0 || !w.has(key) {
		t.Error("it was collected")
	}
}
