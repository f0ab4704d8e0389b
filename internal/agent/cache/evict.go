package cache

import (
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// trim evicts the entries that were used longest ago until the rest fit, and
// clears what dead processes left. What it cannot do is left for the next time.
func (c Cache) trim() {
	type usage struct {
		dir  string
		size int64
		used time.Time
	}
	var entries []usage
	var total int64
	listed, _ := os.ReadDir(c.Dir)
	for _, entry := range listed {
		dir := filepath.Join(c.Dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") {
			discardIfFree(dir)
		} else if info, err := entry.Info(); err == nil {
			text, _ := os.ReadFile(filepath.Join(dir, sizeFile))
			size, _ := strconv.ParseInt(string(text), 10, 64)
			entries, total = append(entries, usage{dir, size, info.ModTime()}), total+size
		}
	}
	slices.SortFunc(entries, func(a, b usage) int { return a.used.Compare(b.used) })
	for _, entry := range entries {
		if total > int64(c.Limit) && discardIfFree(entry.dir) {
			total -= entry.size
		}
	}
}

func discardIfFree(dir string) bool {
	lock, err := lockDir(context.Background(), dir, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return false
	}
	defer lock.Close()
	return discard(dir) == nil
}

// discard moves a directory aside first, so that nobody finds a part of it.
func discard(dir string) error {
	aside := filepath.Join(filepath.Dir(dir), ".gone-"+rand.Text())
	if err := os.Rename(dir, aside); err != nil {
		return err
	}
	return RemoveTree(aside)
}

// RemoveTree is os.RemoveAll that copes with read-only directories, such as
// this cache's and those of Go's module cache.
func RemoveTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // the removal below reports what this could not mend
		}
		return nil
	})
	return os.RemoveAll(path)
}
