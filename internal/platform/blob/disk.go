package blob

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/headland-iac/headland/internal/platform/durable"
)

// disk is a shelf in a directory.
type disk string

func newDisk(dir string) (disk, error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o700), makeDir(dir)); err != nil {
		return "", fmt.Errorf("making the blob directory: %w", err)
	}
	return disk(dir), nil
}

func (d disk) path(key Key) string { return filepath.Join(string(d), filepath.FromSlash(string(key))) }

func (d disk) write(_ context.Context, key Key, fill func(io.Writer) error) error {
	if err := makeDir(filepath.Dir(d.path(key))); err != nil {
		return err
	}
	return durable.Write(d.path(key), 0o600, func(file io.Writer) error {
		buffered := bufio.NewWriterSize(file, bufferSize)
		if err := fill(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

func (d disk) open(_ context.Context, key Key) (io.ReadCloser, error) { return os.Open(d.path(key)) }

func (d disk) remove(_ context.Context, keyOrOwner Key) error {
	return os.RemoveAll(d.path(keyOrOwner))
}

// makeDir syncs the parent too, or a crash could take the directory away from
// under a synced blob.
func makeDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(dir))
}
