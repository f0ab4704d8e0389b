package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/seal"
)

func allRows(t *testing.T, database *db.DB, tables []db.Layout) (rows []string) {
	check(database.Read(t.Context(), func(snapshot *db.Snapshot) error {
		for _, table := range tables {
			check(snapshot.Dump(t.Context(), table, func(row db.Row) error {
				rows = append(rows, table.Name+string(must(json.Marshal(row))))
				return nil
			}))
		}
		return nil
	}))
	slices.Sort(rows)
	return rows
}

func TestEveryValueSurvivesATripThroughBothDatabases(t *testing.T) {
	t.Parallel()
	w, tables := newWorld(t, newSQLite(t)), must(db.Schema(t.Context(), db.Latest()))
	for _, content := range []string{"", "small", strings.Repeat("large", partSize)} {
		w.add(content)
	}
	// An organization and its pool refer to each other.
	w.exec(`INSERT INTO organizations (id, name, email, default_engine, default_project_id, created_at) VALUES ('org', 'ö"<\', '', '', '', $1)`, int64(1<<62+1))
	w.exec(`INSERT INTO agent_pools (id, organization_id, name, organization_scoped, created_at) VALUES ('pool', 'org', 'pool', FALSE, -1)`)
	w.exec(`UPDATE organizations SET agent_pool_id = 'pool'`)
	for i, code := range [][]byte{nil, {}, {0, 255}, bytes.Repeat([]byte("x"), partSize), {1}} {
		w.exec(`INSERT INTO policies VALUES ($1, 'org', $1, '', '', '', $2, 0)`, fmt.Sprint(i), code)
	}
	want := allRows(t, w.DB, tables)

	for _, postgres := range []bool{true, false} {
		to := w.target(t, postgres)
		// The problems are the four codes that are not null, since none is a ciphertext.
		if report := must(restore(t, to, w.backUp())); report.Blobs != 3 || report.Rows != int64(len(want)) || len(report.Problems) != 4 {
			t.Errorf("restored %+v of %d rows", report, len(want))
		}
		if diff := cmp.Diff(want, allRows(t, to.DB, tables)); diff != "" {
			t.Errorf("%.2000s", diff)
		}
		w.Installation = to
		if err := to.DB.Write(w.ctx, func(tx *db.Tx) error { return tx.Exec(w.ctx, `UPDATE policies SET organization_id = 'none'`) }); err == nil {
			t.Error("the restored database has lost a foreign key")
		}
	}
}

type interrupted struct {
	io.Writer
	first func()
}

func (i interrupted) Write(p []byte) (int, error) {
	i.first()
	return i.Writer.Write(p)
}

func TestBlobsThatAreTrashedDuringABackupAreInIt(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		// More than are read at once, and too large for the file's buffer.
		for range transfers + 1 {
			w.add(strings.Repeat("x", partSize))
		}
		last := w.add("last")
		var file bytes.Buffer
		must(w.Write(w.ctx, interrupted{&file, sync.OnceFunc(func() {
			w.exec(`DELETE FROM commit_archives`)
			w.exec(`INSERT INTO blob_trash VALUES ('commits')`)
			check(w.store.EmptyTrash(w.ctx, database))
		})}))
		if report := must(restore(t, w.target(t, false), file.Bytes())); report.Blobs != transfers+2 || len(report.Problems) > 0 {
			t.Errorf("restored %+v", report)
		}
		if check(w.store.EmptyTrash(w.ctx, database)); w.has(last) {
			t.Error("the hold outlasted the backup")
		}
	})
}

func TestARestoreThatIsRefusedCanBeTriedAgain(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, newSQLite(t))
		sealed := must(os.ReadFile(w.path(w.add("content"))))
		file, to := w.backUp(), Installation{DB: database, Blobs: blob.Location{Dir: t.TempDir()}, MasterKeyFile: w.MasterKeyFile}
		flipped := func(at int) []byte {
			damaged := bytes.Clone(file)
			damaged[at] ^= 1
			return damaged
		}
		for _, c := range []struct {
			file   []byte
			phrase string
		}{
			{nil, "not a backup"},
			{file[:bytes.Index(file, sealed)+10], "cut short"},
			{file[:bytes.LastIndex(file, []byte(sumName))], "cut short"},
			{flipped(bytes.Index(file, sealed) + 50), "checksum does not match"},
			{flipped(bytes.Index(file, []byte(rowsDir+"/keysets")) + 600), "damaged"},
			{bytes.Replace(file, []byte(`"format":1`), []byte(`"format":2`), 1), "that release or a later one"},
		} {
			_, err := restore(t, to, c.file)
			refused(t, err, c.phrase)
		}
		other := newWorld(t, newSQLite(t))
		_, err := restore(t, Installation{database, to.Blobs, other.MasterKeyFile}, file)
		refused(t, err, "is wrong")
		_, err = restore(t, Installation{database, w.Blobs, w.MasterKeyFile}, file)
		refused(t, err, "blob store already holds")

		if report := must(restore(t, to, file)); report.Blobs != 1 || len(report.Problems) > 0 {
			t.Errorf("restored %+v", report)
		}
		_, err = restore(t, Installation{database, other.Blobs, w.MasterKeyFile}, file)
		refused(t, err, "already holds an installation")
		_, err = restore(t, Installation{other.target(t, false).DB, to.Blobs, w.MasterKeyFile}, file)
		refused(t, err, "blob store already holds")
	})
}

func TestARestoreWhoseCommitFailsCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newSQLite(t))
	w.add("content")
	sound, to := w.backUp(), w.target(t, false)
	// SQLite forgets a deferred breach when deferring is switched off. A restore meets it at its commit.
	w.exec(`PRAGMA defer_foreign_keys = ON; INSERT INTO policies VALUES ('stray', 'none', '', '', '', '', NULL, 0); PRAGMA defer_foreign_keys = OFF`)
	_, err := restore(t, to, w.backUp())
	refused(t, err, "committing")
	if report, err := restore(t, to, sound); err != nil || report.Blobs != 1 {
		t.Errorf("restored %+v: %v", report, err)
	}
}

func TestBadBlobsAreNamedAndDoNotCostTheBackup(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		missing, cut, other, whole := w.add("missing"), w.add(strings.Repeat("cut", 10_000)), w.add("other"), w.add("whole")
		check(errors.Join(os.Remove(w.path(missing)), os.Truncate(w.path(cut), 8192)))
		w.exec(`UPDATE commit_archives SET archive_sha256 = 'abc' WHERE archive_blob = $1`, string(other))

		for _, report := range []Report{must(w.Verify(w.ctx)), must(w.Write(w.ctx, io.Discard)), must(restore(t, w.target(t, false), w.backUp()))} {
			faults := map[blob.Key]string{}
			for _, p := range report.Problems {
				faults[p.Blob] = p.Fault
			}
			if len(faults) != 3 || faults[missing] != "is missing" || !strings.Contains(faults[cut], "damaged") || !strings.HasSuffix(faults[other], "row says abc") {
				t.Errorf("found %v, and only %s is whole", faults, whole)
			}
		}
	})
}

func TestAStoreWithNoneOfTheBlobsIsTheWrongOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newSQLite(t))
	check(CheckStore(w.ctx, w.DB, w.store))
	first, second := w.add("one"), w.add("two")
	check(os.Remove(w.path(first)))
	check(CheckStore(w.ctx, w.DB, w.store))
	check(os.Remove(w.path(second)))
	_, err := w.Write(w.ctx, io.Discard)
	if !errors.Is(CheckStore(w.ctx, w.DB, w.store), ErrWrongStore) || !errors.Is(err, ErrWrongStore) {
		t.Errorf("a backup gave %v", err)
	}
}

func TestAStoreThatWasUsedAfterALossIsTheRightOne(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		const lost = 20
		w := newWorld(t, database)
		for i := range lost {
			w.exec(`INSERT INTO commit_archives VALUES ($1, '', 'repo', $1, TRUE, 0)`, fmt.Sprint("commits/a", i))
		}
		w.put("named by no row")
		refused(t, CheckStore(w.ctx, w.DB, w.store), "none of the blobs")

		w.add("new")
		check(CheckStore(w.ctx, w.DB, w.store))
		if report := must(w.Write(w.ctx, io.Discard)); len(report.Problems) != lost {
			t.Errorf("the backup found %v", report.Problems)
		}
	})
}

func TestASealedValueThatCannotBeDecryptedIsNamed(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		sealed := must(seal.Value(must(seal.Load(w.ctx, database, w.MasterKeyFile)), "whole", "code"))
		w.exec(`INSERT INTO organizations (id, name, email, default_engine, default_project_id, created_at) VALUES ('org', 'org', '', '', '', 0)`)
		for name, code := range map[string][]byte{"whole": sealed, "misplaced": sealed, "unwritten": nil} {
			w.exec(`INSERT INTO policies VALUES ($1, 'org', $1, '', '', '', $2, 0)`, name, code)
		}
		if got := fmt.Sprint(must(w.Verify(w.ctx)).Problems); got != "[policies, misplaced: sealed_code is damaged: it cannot be decrypted]" {
			t.Errorf("found %s", got)
		}
	})
}
