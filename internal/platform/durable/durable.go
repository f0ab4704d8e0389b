// Package durable writes files that survive a crash: a reader finds the old
// content or the new, never a part, and once a call returns the new content is
// on disk.
package durable

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path with data.
func WriteFile(path string, data []byte, perm os.FileMode) error {
	return Write(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write replaces the file at path with what fill writes, unbuffered. The file
// gets exactly perm, whatever the umask. If fill fails, its error is returned
// and path is left as it was.
//
// A crash can leave a file whose name ends in ".tmp" beside path.
func Write(path string, perm os.FileMode, fill func(io.Writer) error) (err error) {
	dir := filepath.Dir(path)
	// The name does not repeat that of path, which may be as long as names get.
	temp, err := os.CreateTemp(dir, ".*.tmp")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer func() {
		if err != nil {
			// The first error is the one worth reporting.
			_ = temp.Close()
			_ = os.Remove(temp.Name())
		}
	}()

	if err := fill(temp); err != nil {
		return err
	}
	if err := publish(temp, path, perm); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return SyncDir(dir)
}

func publish(temp *os.File, path string, perm os.FileMode) error {
	if err := temp.Chmod(perm); err != nil {
		return err
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// SyncDir makes the creation, renaming and removal of entries in dir durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err == nil {
		err = errors.Join(d.Sync(), d.Close())
	}
	if err != nil {
		return fmt.Errorf("syncing directory: %w", err)
	}
	return nil
}
