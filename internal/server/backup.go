package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/backup"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// movedDir is where a move leaves the SQLite database and the blobs, in the data directory.
const movedDir = "moved"

// with opens the data, and leaves its schema alone: an older server may be running on it.
func (d Data) with(ctx context.Context, open func(context.Context, ...db.Option) (*db.DB, error), work func(backup.Installation) error) error {
	blobs, err := d.blobs()
	if err != nil {
		return err
	}
	database, err := open(ctx, db.Unmigrated)
	if err != nil {
		return err
	}
	defer database.Close()
	return work(backup.Installation{DB: database, Blobs: blobs, MasterKeyFile: d.masterKey()})
}

// withExisting is with for data that a server has used.
func (d Data) withExisting(ctx context.Context, work func(backup.Installation) error) error {
	return d.with(ctx, d.openExisting, func(in backup.Installation) error {
		if used, err := in.Used(ctx); err != nil || !used {
			return errs.First(err, errors.New("no server has used this database: check --data-dir and --database-url"))
		}
		return work(in)
	})
}

// Backup streams all rows and blobs to w.
func (d Data) Backup(ctx context.Context, w io.Writer) (report backup.Report, err error) {
	err = d.withExisting(ctx, func(in backup.Installation) error {
		if err := audit.Note(ctx, in.DB, hostAdministrator(), audit.Entry{Action: "installation.back-up"}); err != nil {
			return err
		}
		report, err = in.Write(ctx, w)
		return err
	})
	return report, err
}

// Verify checks every row's blob.
func (d Data) Verify(ctx context.Context) (report backup.Report, err error) {
	err = d.withExisting(ctx, func(in backup.Installation) error {
		report, err = in.Verify(ctx)
		return err
	})
	return report, err
}

// Restore fills a data directory, database and blob store that nobody has used.
func (d Data) Restore(ctx context.Context, from *backup.Reader) (report backup.Report, err error) {
	if !exists(d.masterKey()) {
		return report, fmt.Errorf("there is no master key at %s, and a backup holds none: put there the one that was in use when it was taken, or name it with --master-key-file", d.masterKey())
	}
	_, lock, err := d.claimDirectory()
	if err != nil {
		return report, err
	}
	defer lock.Close()
	return d.restore(ctx, from)
}

func (d Data) restore(ctx context.Context, from *backup.Reader) (report backup.Report, err error) {
	err = d.with(ctx, d.openDatabase, func(in backup.Installation) error {
		if report, err = in.Restore(ctx, from); err != nil {
			return err
		}
		return audit.Note(ctx, in.DB, hostAdministrator(), audit.Entry{Action: "installation.restore", Detail: "as of " + from.TakenAt().Format(time.RFC3339)})
	})
	return report, err
}

// Moved is the result of a move.
type Moved struct {
	backup.Report
	MasterKeyFile string `json:"master-key-file"`
	// Former is the directory that has what the server used before. It is empty if problems stopped the move.
	Former string `json:"former,omitzero"`
}

// Move copies a stopped server's data from SQLite to PostgreSQL and another blob store,
// and verifies it. Only then does it put the original aside, where no server finds it by a slip.
func (d Data) Move(ctx context.Context, databaseURL, blobURL string) (moved Moved, err error) {
	if d.DatabaseURL != "" || exists(filepath.Join(d.DataDir, postgresMark)) {
		return moved, errors.New("the data is in PostgreSQL already: to move it again, stop every server, then use `headland admin backup` and `restore`")
	}
	target := d
	target.DatabaseURL, target.BlobURL = databaseURL, blobURL
	if err := d.checkMoveTarget(blobURL); err != nil {
		return moved, fmt.Errorf("--to-blob-url: %w", err)
	}
	if databaseURL == "" {
		return moved, errors.New("--to-database-url must be a postgres:// URL")
	}
	var lock *os.File
	err = d.withExisting(ctx, func(source backup.Installation) (err error) {
		if _, lock, err = d.claimDirectory(); err != nil {
			return fmt.Errorf("the server must be stopped for a move: %w", err)
		}
		// First, since a target that was filled cannot be used again.
		if moved.Report, err = source.Verify(ctx); err != nil || len(moved.Problems) > 0 {
			return err
		}
		moved.Report, err = target.copyFrom(ctx, source)
		return err
	})
	if lock != nil {
		defer lock.Close()
	}
	if err != nil || len(moved.Problems) > 0 {
		return moved, err
	}
	moved.MasterKeyFile, moved.Former = d.masterKey(), filepath.Join(d.DataDir, movedDir)
	if err := d.putAside(moved.Former); err != nil {
		return moved, fmt.Errorf("the data was moved and verified, so start the server with the new --database-url and --blob-url; but the original could not be put aside: %w", err)
	}
	return moved, nil
}

// checkMoveTarget refuses a directory that would be taken for a part of the original.
func (d Data) checkMoveTarget(blobURL string) error {
	to, err := blob.ParseLocation(blobURL)
	if err != nil || to.Dir == "" {
		return err
	}
	dataDir, _ := os.Stat(d.DataDir) // if it is missing, opening the data says so
	for dir := filepath.Clean(to.Dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent, err := os.Stat(filepath.Dir(dir))
		if name := filepath.Base(dir); err == nil && os.SameFile(parent, dataDir) && (name == "blobs" || name == movedDir) {
			return fmt.Errorf("a move leaves what is in %s for you to delete: choose another directory", dir)
		}
	}
	return nil
}

func (d Data) copyFrom(ctx context.Context, source backup.Installation) (backup.Report, error) {
	reader, writer := io.Pipe()
	var sent, arrived backup.Report
	var sendErr error
	var sending sync.WaitGroup
	sending.Go(func() {
		sent, sendErr = source.Write(ctx, writer)
		writer.CloseWithError(sendErr)
	})
	from, err := backup.NewReader(reader)
	if err == nil {
		arrived, err = d.restore(ctx, from)
	}
	_ = reader.Close()
	sending.Wait()
	switch {
	case sendErr != nil && !errors.Is(sendErr, io.ErrClosedPipe):
		return arrived, sendErr
	case err == nil && (sent.Rows != arrived.Rows || sent.Blobs != arrived.Blobs):
		return arrived, fmt.Errorf("%d rows and %d blobs were sent, but %d and %d arrived; the original is as it was", sent.Rows, sent.Blobs, arrived.Rows, arrived.Blobs)
	}
	return arrived, err
}

func (d Data) putAside(dir string) error {
	if err := errs.First(durable.WriteFile(filepath.Join(d.DataDir, postgresMark), nil, 0o600), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	for _, path := range []string{d.sqlitePath(), d.sqlitePath() + "-wal", d.sqlitePath() + "-shm", filepath.Join(d.DataDir, "blobs")} {
		if err := os.Rename(path, filepath.Join(dir, filepath.Base(path))); err != nil && exists(path) {
			return err
		}
	}
	return errs.First(durable.SyncDir(dir), durable.SyncDir(d.DataDir))
}
