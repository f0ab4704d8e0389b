package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const (
	day = 24 * time.Hour
	// orphanAge is far more than a blob ever waits for its row, and than clocks differ. In that
	// time a copy of the database that shares the store has also left a witness.
	orphanAge = 7 * day
	// orphanBatch bounds one day's collection.
	orphanBatch = 10_000
	// headSize is how much of an orphan is read. A state names its lineage in its first lines.
	headSize = 64 << 10

	witnessOwner = "witnesses"
	witnessDays  = 30
)

// CollectOrphans trashes the old blobs that no row names, which crashes leave, and returns how
// many. Of all servers, only the first to call it on a day does anything.
//
// It spares what the installation's keys cannot decrypt, since that is somebody else's. It stops
// at the sign of another database with the same keys: a copy, or this one before it was set back.
// It spares states too: a database that is set back by hours gives no sign, and they are the only copies.
func CollectOrphans(ctx context.Context, database *db.DB, store *blob.Store, now time.Time) (int, error) {
	c := collector{db: database, store: store, now: now, seed: maphash.MakeSeed()}
	if first, err := c.leaveWitness(ctx); !first || err != nil {
		return 0, err
	}
	if err := database.Read(ctx, func(snapshot *db.Snapshot) error { return c.readNames(ctx, snapshot) }); err != nil {
		return 0, err
	}
	// A newer schema may name blobs in a column that this binary does not know.
	if version, err := database.Version(ctx); err != nil || version != db.Latest() {
		return 0, err
	}
	orphans, witnesses, err := c.search(ctx)
	if err != nil {
		return 0, err
	}
	if err := c.checkWitnesses(ctx, witnesses); err != nil || len(orphans) == 0 {
		return 0, err
	}
	return len(orphans), database.Write(ctx, func(tx *db.Tx) error {
		for _, key := range orphans {
			if err := blob.Trash(ctx, tx, string(key)); err != nil {
				return err
			}
		}
		return nil
	})
}

type collector struct {
	db    *db.DB
	store *blob.Store
	now   time.Time

	// named has the hashes of the keys that rows name, sorted. A collision only spares an orphan for a day.
	named []uint64
	seed  maphash.Seed
}

// leaveWitness reports whether today's is this call's. The row comes before the blob
// and goes after it, so a witness with no row is never this database's.
func (c *collector) leaveWitness(ctx context.Context) (bool, error) {
	today, key := c.now.Unix()/int64(day.Seconds()), blob.Key(witnessOwner+"/"+id.New("witness"))
	won, err := db.Change(ctx, c.db, func(tx *db.Tx) (*int64, error) {
		return db.Find[int64](ctx, tx, `INSERT INTO blob_witnesses (day, name) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING day`, today, string(key))
	})
	if won == nil || err != nil {
		return false, err
	}
	if err := c.store.Mark(ctx, key); err != nil {
		return false, err
	}
	old, err := db.Select[blob.Key](ctx, c.db, `SELECT name FROM blob_witnesses WHERE day < $1`, today-witnessDays)
	for _, key := range old {
		err = errs.First(err, c.store.Remove(ctx, key))
	}
	if err != nil || len(old) == 0 {
		return true, err
	}
	return true, c.db.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `DELETE FROM blob_witnesses WHERE day < $1`, today-witnessDays)
	})
}

func (c *collector) readNames(ctx context.Context, snapshot *db.Snapshot) error {
	for _, column := range blobColumns() {
		err := column.each(ctx, snapshot, func(r reference) error {
			c.named = append(c.named, maphash.String(c.seed, string(r.key)))
			return nil
		})
		if err != nil {
			return err
		}
	}
	slices.Sort(c.named)
	return nil
}

func (c *collector) search(ctx context.Context) (orphans, witnesses []blob.Key, err error) {
	for object, err := range c.store.List(ctx) {
		if err != nil {
			return nil, nil, err
		}
		key := object.Key
		_, named := slices.BinarySearch(c.named, maphash.String(c.seed, string(key)))
		switch {
		case named || !key.Valid():
		case path.Dir(string(key)) == witnessOwner:
			witnesses = append(witnesses, key)
		case len(orphans) == orphanBatch || c.now.Sub(object.Modified) < orphanAge:
		case halfWritten(key):
			orphans = append(orphans, key)
		default:
			if head, ours, err := c.peek(ctx, key); err != nil {
				return nil, nil, err
			} else if ours && !bytes.Contains(head, []byte(`"lineage"`)) {
				orphans = append(orphans, key)
			}
		}
	}
	return orphans, witnesses, nil
}

// halfWritten recognizes what a crash leaves of durable.Write.
func halfWritten(key blob.Key) bool {
	name := path.Base(string(key))
	return strings.HasPrefix(name, ".") && strings.TrimLeft(name[1:], "0123456789") == ".tmp"
}

// peek returns the start of a file, and whether it is there and was encrypted with this installation's keys.
func (c *collector) peek(ctx context.Context, key blob.Key) (head []byte, ours bool, err error) {
	sealed, _, err := c.store.OpenSealed(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer sealed.Close()
	source := &watched{Reader: sealed}
	plain, err := c.store.Unseal(key, source)
	if err == nil {
		head, err = io.ReadAll(io.LimitReader(plain, headSize))
	}
	return head, err == nil, source.err
}

func (c *collector) checkWitnesses(ctx context.Context, found []blob.Key) error {
	known, err := db.Select[blob.Key](ctx, c.db, `SELECT name FROM blob_witnesses`)
	if err != nil {
		return err
	}
	for _, key := range found {
		if slices.Contains(known, key) {
			continue
		}
		if _, ours, err := c.peek(ctx, key); err != nil || ours {
			return errs.First(err, fmt.Errorf("no orphans are collected, since %s shows that a copy of this database uses the same blob store, "+
				"or that this one was set back: once no copy does, delete %s/ there", key, witnessOwner))
		}
	}
	return nil
}
