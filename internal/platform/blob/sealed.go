package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// Blobs as they are stored, for those who copy and count them.

// Object is a file in a store. In one that is shared, it may be no blob at all.
type Object struct {
	Key      Key
	Modified time.Time
}

// Valid reports whether k has the form OWNER/NAME, and so stays within a store.
func (k Key) Valid() bool { return fs.ValidPath(string(k)) && strings.Count(string(k), "/") == 1 }

// OpenSealed streams a blob's ciphertext, and gives its size. For one that is missing, the error is fs.ErrNotExist.
func (s *Store) OpenSealed(ctx context.Context, key Key) (io.ReadCloser, int64, error) {
	return s.shelf.fetch(ctx, key)
}

// PutSealed stores a ciphertext under the key that it was made for.
func (s *Store) PutSealed(ctx context.Context, key Key, sealed io.Reader) error {
	if !key.Valid() {
		return fmt.Errorf("%.80q is not the key of a blob", key)
	}
	return s.shelf.write(ctx, key, func(w io.Writer) error {
		_, err := io.Copy(w, sealed)
		return err
	})
}

// Unseal decrypts a ciphertext. A read fails if it was altered, or is another installation's.
func (s *Store) Unseal(key Key, sealed io.Reader) (io.Reader, error) {
	return s.keys.Reader(string(key), sealed)
}

// Mark stores an empty blob under a key of the caller's choosing.
func (s *Store) Mark(ctx context.Context, key Key) error {
	return s.shelf.write(ctx, key, func(w io.Writer) error {
		sealed, err := s.keys.Writer(string(key), w)
		if err != nil {
			return err
		}
		return sealed.Close()
	})
}

// Remove deletes a blob at once, whatever holds there are. It is for those that no row ever names.
func (s *Store) Remove(ctx context.Context, key Key) error { return s.shelf.remove(ctx, key) }

// List returns all that is in the store. An error ends it.
func (s *Store) List(ctx context.Context) iter.Seq2[Object, error] { return s.shelf.list(ctx) }

func (d disk) fetch(_ context.Context, key Key) (io.ReadCloser, int64, error) {
	file, err := os.Open(d.path(key))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (d disk) list(ctx context.Context) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		err := fs.WalkDir(os.DirFS(string(d)), ".", func(name string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil && !entry.IsDir() {
				info, err = entry.Info()
			}
			switch {
			case name == "lost+found": // at the root of a volume, and only root may read it
				return fs.SkipDir
			case err != nil && !errors.Is(err, fs.ErrNotExist):
				return err
			case info != nil && !yield(Object{Key(name), info.ModTime()}, nil):
				return fs.SkipAll
			}
			return ctx.Err()
		})
		if err != nil {
			yield(Object{}, fmt.Errorf("listing %s: %w", d, err))
		}
	}
}

func (b *bucket) fetch(ctx context.Context, key Key) (io.ReadCloser, int64, error) {
	content, info, _, err := b.client.GetObject(ctx, b.name, b.object(key), minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, 0, fs.ErrNotExist
	}
	return content, info.Size, b.explain(err)
}

func (b *bucket) list(ctx context.Context) iter.Seq2[Object, error] {
	prefix := strings.TrimPrefix(b.prefix+"/", "/")
	return func(yield func(Object, error) bool) {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if object.Err == nil && strings.HasSuffix(object.Key, "/") { // a folder that a console made
				continue
			}
			if !yield(Object{Key(strings.TrimPrefix(object.Key, prefix)), object.LastModified}, b.explain(object.Err)) || object.Err != nil {
				return
			}
		}
		if err := ctx.Err(); err != nil { // which ends the list with no error of its own
			yield(Object{}, err)
		}
	}
}
