package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const (
	// unfinished is in a store whose blobs are those of a restore that failed, so another may use it.
	unfinished blob.Key = "restore/unfinished"
	// holds is the table of blob.Hold, whose rows mean nothing in a copy.
	holds = "blob_holds"
)

// Restore fills an empty installation, whose database was opened unmigrated, and verifies
// it. No row is committed unless the whole backup was sound. The schema stays the backup's
// own, so the release that made it can run on the result.
func (in Installation) Restore(ctx context.Context, from *Reader) (Report, error) {
	tables, err := db.Schema(ctx, from.header.Schema)
	if err != nil {
		return Report{}, err
	}
	store, err := blob.NewStore(in.Blobs, nil) // it only gets ciphertexts
	if err != nil {
		return Report{}, err
	}
	if err := errs.First(in.checkNew(ctx, from.header.Schema), checkEmpty(ctx, store)); err != nil {
		return Report{}, err
	}
	if err := in.DB.Migrate(ctx, from.header.Schema); err != nil {
		return Report{}, fmt.Errorf("making the tables: %w", err)
	}
	err = in.DB.Write(ctx, func(tx *db.Tx) error {
		if used, err := hasKeys(ctx, tx); err != nil || used { // a server may have started meanwhile
			return errs.First(err, errUsed)
		}
		r := restorer{from: from, tx: tx, store: store, tables: tables, masterKeyFile: in.MasterKeyFile}
		return tx.Refill(ctx, tables, func() error { return r.fill(ctx) })
	})
	if err != nil {
		return Report{}, fmt.Errorf("nothing was restored: %w", err)
	}
	// Only after the commit, which can fail too.
	claimErr := ClaimStore(ctx, store)
	report, err := in.Verify(ctx)
	if err = errs.First(claimErr, err); err != nil {
		return report, fmt.Errorf("the data was restored, but not verified, so run `headland admin verify`: %w", err)
	}
	return report, nil
}

// ClaimStore keeps later restores out of a store that is now a database's. Every
// server calls it too, for a restore that was cut off just after its commit.
func ClaimStore(ctx context.Context, store *blob.Store) error { return store.Remove(ctx, unfinished) }

var errUsed = errors.New("the target database already holds an installation, and is never overwritten: use a new data directory or database")

func (in Installation) checkNew(ctx context.Context, schema int64) error {
	if used, err := in.Used(ctx); err != nil || used {
		return errs.First(err, errUsed)
	}
	if version, err := in.DB.Version(ctx); err != nil || version <= schema {
		return err
	}
	return errors.New("the target database has the tables of a later release than the backup's: use a new database")
}

// Used reports whether a server has ever started on the database.
func (in Installation) Used(ctx context.Context) (bool, error) {
	if version, err := in.DB.Version(ctx); err != nil || version == 0 {
		return false, err
	}
	return hasKeys(ctx, in.DB)
}

// hasKeys looks for the first rows that a server makes.
func hasKeys(ctx context.Context, r db.Reader) (bool, error) {
	return db.Get[bool](ctx, r, `SELECT count(*) > 0 FROM keysets`)
}

func checkEmpty(ctx context.Context, store *blob.Store) error {
	if resumed, err := has(ctx, store, unfinished); resumed || err != nil {
		return err
	}
	for object, err := range store.List(ctx) {
		return errs.First(err, fmt.Errorf("the target blob store already holds %.80q, and a copy that shared a store with its original "+
			"would remove the original's blobs: use an empty directory or prefix", object.Key))
	}
	return nil
}

type restorer struct {
	from          *Reader
	tx            *db.Tx
	store         *blob.Store
	tables        []db.Layout
	masterKeyFile string
}

func (r *restorer) fill(ctx context.Context) error {
	entry, err := r.from.next()
	for ; entry != nil && strings.HasPrefix(entry.Name, rowsDir+"/"); entry, err = r.from.next() {
		if err := r.loadRows(ctx, strings.Split(entry.Name, "/")[1]); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	if err := seal.Check(ctx, r.tx, r.masterKeyFile); err != nil {
		return err
	}
	if err := r.store.PutSealed(ctx, unfinished, strings.NewReader("")); err != nil {
		return err
	}
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for ; entry != nil; entry, err = r.from.next() {
		if err = errs.First(r.storeBlob(working, group, entry), working.Err()); err != nil {
			break
		}
	}
	return errs.First(group.Wait(), err)
}

func (r *restorer) loadRows(ctx context.Context, name string) error {
	i := slices.IndexFunc(r.tables, func(l db.Layout) bool { return l.Name == name })
	if i < 0 || !slices.Equal(r.tables[i].Names(), r.from.header.Columns[name]) {
		return damaged(fmt.Errorf("its table %.60q is not that of its schema", name))
	}
	rows, err := r.from.rows(r.tables[i])
	if err != nil || name == holds {
		return err
	}
	return r.tx.Load(ctx, r.tables[i], rows)
}

func (r *restorer) storeBlob(ctx context.Context, group *errgroup.Group, entry *tar.Header) error {
	name, isBlob := strings.CutPrefix(entry.Name, blobsDir+"/")
	key := blob.Key(name)
	if !isBlob || !key.Valid() {
		return damaged(fmt.Errorf("it has the entry %.80q", entry.Name))
	}
	if entry.Size > partSize {
		return r.store.PutSealed(ctx, key, r.from.content())
	}
	content, err := io.ReadAll(r.from.content())
	if err == nil {
		group.Go(func() error { return r.store.PutSealed(ctx, key, bytes.NewReader(content)) })
	}
	return err
}
