package blob

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// holdTerm is how long a hold outlasts a process that was killed.
const holdTerm = time.Hour

// Trash marks for removal one blob, or all of an owner's, if tx commits.
func Trash(ctx context.Context, tx *db.Tx, keyOrOwner string) error {
	if keyOrOwner == "" {
		return nil
	}
	return tx.Exec(ctx, `INSERT INTO blob_trash VALUES ($1) ON CONFLICT DO NOTHING`, keyOrOwner)
}

// EmptyTrash removes what Trash marked, unless there is a hold.
func (s *Store) EmptyTrash(ctx context.Context, database *db.DB) error {
	// In one statement, so that what it finds was trashed before any hold that it misses.
	prefixes, err := db.Select[Key](ctx, database, `SELECT prefix FROM blob_trash
		WHERE NOT EXISTS (SELECT 1 FROM blob_holds WHERE expires_at > $1) LIMIT 1000`, database.Now())
	if err != nil || len(prefixes) == 0 {
		return err
	}
	for _, prefix := range prefixes {
		if err := s.shelf.remove(ctx, prefix); err != nil {
			return err
		}
	}
	return database.Write(ctx, func(tx *db.Tx) error {
		for _, prefix := range prefixes {
			if err := tx.Exec(ctx, `DELETE FROM blob_trash WHERE prefix = $1`, string(prefix)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Hold gives work a snapshot, and keeps every server from removing a blob that it names.
func Hold(ctx context.Context, database *db.DB, work func(*db.Snapshot) error) error {
	holdID := id.New("hold")
	renew := func(tx *db.Tx) error {
		return errs.First(tx.Exec(ctx, `DELETE FROM blob_holds WHERE id = $1 OR expires_at < $2`, holdID, tx.Now),
			tx.Exec(ctx, `INSERT INTO blob_holds (id, expires_at) VALUES ($1, $2)`, holdID, tx.Now.Add(holdTerm)))
	}
	if err := database.Write(ctx, renew); err != nil {
		return fmt.Errorf("holding the blobs: %w", err)
	}
	var renewing sync.WaitGroup
	done := make(chan struct{})
	renewing.Go(func() {
		for {
			select {
			case <-time.After(holdTerm / 12):
				_ = database.Write(ctx, renew) // should the hold lapse, work finds a blob missing
			case <-done:
				return
			}
		}
	})
	defer func() {
		close(done)
		renewing.Wait()
		ctx := context.WithoutCancel(ctx)
		_ = database.Write(ctx, func(tx *db.Tx) error { return tx.Exec(ctx, `DELETE FROM blob_holds WHERE id = $1`, holdID) }) // else it lapses
	}()
	return database.Read(ctx, work)
}
