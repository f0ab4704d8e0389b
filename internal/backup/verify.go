package backup

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// transfers is how many blobs are under way at once. Most are small, so a bucket's delay is what counts.
const transfers = 8

// Verify reads every blob that a row names, and holds it against the row's size and checksum.
// It also decrypts every sealed column.
func (in Installation) Verify(ctx context.Context) (report Report, err error) {
	err = in.look(ctx, func(v view) error {
		report, err = v.audit(ctx, nil)
		return err
	})
	return report, err
}

// audit checks the view. With a file, it copies the blobs there on the way.
func (v view) audit(ctx context.Context, file *writer) (Report, error) {
	a := &auditor{store: v.store, file: file, report: Report{Problems: []Problem{}}}
	if err := errs.First(a.checkRows(ctx, v), a.checkSealed(ctx, v), a.checkBlobs(ctx, v)); err != nil {
		return Report{}, err
	}
	slices.SortFunc(a.report.Problems, func(a, b Problem) int { return strings.Compare(a.String(), b.String()) })
	return a.report, nil
}

type auditor struct {
	store *blob.Store

	// writing guards file, and counting guards report.
	writing, counting sync.Mutex
	file              *writer
	report            Report
}

func (a *auditor) checkRows(ctx context.Context, v view) error {
	for _, table := range v.tables {
		count, err := db.Get[int64](ctx, v.snapshot, `SELECT count(*) FROM `+table.Name)
		if err != nil {
			return err
		}
		if table.Name != holds {
			a.report.Rows += count
		}
	}
	damage, err := v.snapshot.Damage(ctx)
	if err != nil {
		return err
	}
	stateless, err := db.Select[string](ctx, v.snapshot, `SELECT 'workspace ' || id || ' lacks its current state, ' || current_state_id FROM workspaces w
		WHERE current_state_id <> '' AND NOT EXISTS (SELECT 1 FROM state_versions s WHERE s.id = w.current_state_id AND s.state_blob <> '')`)
	for _, fault := range slices.Concat(damage, stateless) {
		a.report.Problems = append(a.report.Problems, Problem{Fault: fault})
	}
	return err
}

func (a *auditor) checkBlobs(ctx context.Context, v view) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	seen := map[string]bool{}
	for _, column := range blobColumnsIn(v.tables) {
		err := column.each(ctx, v.snapshot, func(r reference) error {
			if column.shared {
				if seen[string(r.key)+r.sum] {
					return nil
				}
				seen[string(r.key)+r.sum] = true
			}
			group.Go(func() error { return a.checkBlob(working, r) })
			return working.Err()
		})
		if err != nil {
			return errs.First(group.Wait(), err)
		}
	}
	return group.Wait()
}

func (a *auditor) checkBlob(ctx context.Context, r reference) error {
	fault, size, err := a.read(ctx, r)
	if err != nil {
		return fmt.Errorf("blob %s: %w", r.key, err)
	}
	a.counting.Lock()
	defer a.counting.Unlock()
	a.report.Blobs++
	a.report.Bytes += size
	if fault != "" {
		a.report.Problems = append(a.report.Problems, r.problem(fault))
	}
	return nil
}

// read returns an error for a store that fails, and a fault for a blob that is bad.
func (a *auditor) read(ctx context.Context, r reference) (fault string, size int64, err error) {
	sealed, size, err := a.store.OpenSealed(ctx, r.key)
	if errors.Is(err, fs.ErrNotExist) {
		return "is missing", 0, nil
	} else if err != nil {
		return "", 0, err
	}
	defer sealed.Close()
	switch {
	case a.file == nil:
		fault, err = a.pass(r, sealed, io.Discard)
	case size > partSize:
		_ = sealed.Close() // a store would not wait for its turn
		fault, err = a.copyLarge(ctx, r)
	default:
		var content bytes.Buffer
		if fault, err = a.pass(r, sealed, &content); err == nil {
			a.writing.Lock()
			defer a.writing.Unlock()
			err = a.file.add(blobsDir+"/"+string(r.key), content.Bytes())
		}
	}
	return fault, size, err
}

func (a *auditor) copyLarge(ctx context.Context, r reference) (fault string, err error) {
	a.writing.Lock()
	defer a.writing.Unlock()
	sealed, size, err := a.store.OpenSealed(ctx, r.key)
	if err != nil {
		return "", err
	}
	defer sealed.Close()
	entry, err := a.file.begin(blobsDir+"/"+string(r.key), size)
	if err != nil {
		return "", err
	}
	return a.pass(r, sealed, entry)
}

// pass copies all of a ciphertext to w, and examines it as it goes by.
func (a *auditor) pass(r reference, sealed io.Reader, w io.Writer) (fault string, err error) {
	source := &watched{Reader: io.TeeReader(sealed, w)}
	buffered := bufio.NewReaderSize(source, 64<<10)
	fault = r.examine(a.store, buffered)
	_, _ = io.Copy(io.Discard, buffered) // source keeps the error
	return fault, source.err
}

// watched keeps a reader's failure, which decryption would pass off as damage.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF && w.err == nil { // a wrapped EOF is a connection that broke
		w.err = err
	}
	return n, err
}

// ErrWrongStore means that a blob store is not the one that goes with a database.
var ErrWrongStore = errors.New("the blob store has none of the blobs that the database names")

// WrongStoreAdvice is what to do when no blob is found.
const WrongStoreAdvice = "check --blob-url and --data-dir, and that their volume is mounted"

// CheckStore looks for a few of the blobs that rows name, and is content with one.
func CheckStore(ctx context.Context, database *db.DB, store *blob.Store) error {
	return checkStore(ctx, database, store, blobColumns())
}

func checkStore(ctx context.Context, rows db.Reader, store *blob.Store, columns []blobColumn) error {
	var missing blob.Key
	for _, c := range columns {
		keys, err := db.Select[blob.Key](ctx, rows, fmt.Sprintf(`SELECT %s FROM %s WHERE %[1]s <> '' LIMIT 5`, c.name, c.table))
		if err != nil {
			return err
		}
		for _, missing = range keys {
			if found, err := has(ctx, store, missing); found || err != nil {
				return err
			}
		}
	}
	if missing == "" {
		return nil
	}
	if named, err := hasNamedBlob(ctx, rows, store, columns); named || err != nil {
		return err
	}
	return fmt.Errorf("%w, such as %s: %s", ErrWrongStore, missing, WrongStoreAdvice)
}

// hasNamedBlob looks from the store's side. That is slower, but knows a store that
// lost all its blobs and was used since, whose rows are mostly those of the lost ones.
func hasNamedBlob(ctx context.Context, rows db.Reader, store *blob.Store, columns []blobColumn) (bool, error) {
	const sample = 200
	var keys []blob.Key
	for object, err := range store.List(ctx) {
		if err != nil {
			return false, err
		}
		if !object.Key.Valid() {
			continue
		}
		if keys = append(keys, object.Key); len(keys) == sample {
			break
		}
	}
	for _, c := range columns {
		named, err := db.All[blob.Key](ctx, rows, `SELECT DISTINCT `+c.name+` FROM `+c.table, db.In(new(db.Filter), c.name, keys), c.name)
		if len(named) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

func has(ctx context.Context, store *blob.Store, key blob.Key) (bool, error) {
	sealed, _, err := store.OpenSealed(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, sealed.Close()
}
