// Package blob keeps large content outside the database, encrypted.
//
// A blob is written once, under a fresh key, and is durable before Put returns.
// Callers commit the row that names it afterwards, so a crash can leave a blob
// with no row but never a row with no blob.
package blob

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const bufferSize = 64 << 10

// Key names a blob, as OWNER/NAME.
type Key string

// A shelf holds the encrypted bytes.
type shelf interface {
	// write stores what fill writes, whole and durably, or else nothing.
	write(ctx context.Context, key Key, fill func(io.Writer) error) error
	open(ctx context.Context, key Key) (io.ReadCloser, error)
	// fetch is open that gives the size too, and fs.ErrNotExist for what is missing.
	fetch(ctx context.Context, key Key) (io.ReadCloser, int64, error)
	list(ctx context.Context) iter.Seq2[Object, error]
	// remove succeeds if there is nothing to remove.
	remove(ctx context.Context, keyOrOwner Key) error
}

// Store keeps blobs in a directory or a bucket.
type Store struct {
	shelf shelf
	keys  *seal.Keys
}

// NewStore returns the store at a location. A directory is created if need be.
func NewStore(l Location, keys *seal.Keys) (_ *Store, err error) {
	s := &Store{keys: keys}
	if l.Dir != "" {
		s.shelf, err = newDisk(l.Dir)
	} else {
		s.shelf, err = newBucket(l)
	}
	return s, err
}

// Put stores what is left of content under owner, an identifier.
func (s *Store) Put(ctx context.Context, owner string, content io.Reader) (Key, error) {
	return s.PutChecked(ctx, owner, content, func(io.Reader) error { return nil })
}

// PutChecked is Put for content that check reads as it streams by. If check
// fails, nothing is stored.
func (s *Store) PutChecked(ctx context.Context, owner string, content io.Reader, check func(io.Reader) error) (Key, error) {
	key := Key(owner + "/" + id.New("blob"))
	err := s.shelf.write(ctx, key, func(w io.Writer) error {
		sealed, err := s.keys.Writer(string(key), w)
		if err != nil {
			return err
		}
		out := &watched{Writer: sealed}
		passing := io.TeeReader(content, out)
		// Check sees a failure to write as one to read, and may blame the content.
		if err := check(passing); err != nil || out.err != nil {
			return cmp.Or(out.err, err)
		}
		if _, err := io.Copy(io.Discard, passing); err != nil {
			return err
		}
		return sealed.Close()
	})
	if err != nil {
		return "", fmt.Errorf("storing a blob: %w", err)
	}
	return key, nil
}

// watched remembers a write that failed.
type watched struct {
	io.Writer
	err error
}

func (w *watched) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// Open streams a blob. A read fails if the blob was altered.
func (s *Store) Open(ctx context.Context, key Key) (io.ReadCloser, error) {
	file, err := s.shelf.open(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("opening a blob: %w", err)
	}
	plain, err := s.keys.Reader(string(key), bufio.NewReaderSize(file, bufferSize))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("decrypting blob %s: %w", key, err), file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{plain, file}, nil
}

// Abandon removes a blob that no row came to name. A failure only wastes space.
func (s *Store) Abandon(ctx context.Context, key Key) {
	if key != "" {
		_ = s.shelf.remove(context.WithoutCancel(ctx), key)
	}
}

// Ping reports whether blobs can be written.
func (s *Store) Ping(ctx context.Context) error {
	key, err := s.Put(ctx, "health", strings.NewReader("ok"))
	s.Abandon(ctx, key)
	return err
}
