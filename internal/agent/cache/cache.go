// Package cache keeps read-only directories for all of an agent's jobs, which are
// processes of their own and agree through file locks alone.
//
// An entry is a directory KEY, with the files in KEY/content. It is made as
// .fill-KEY under an exclusive lock, synced, and renamed, so it is whole or
// absent. Whoever uses it holds a shared lock, which keeps it from eviction.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	contentDir = "content"
	sizeFile   = "size"
	hashFile   = "hash"
	stampFile  = "stamp"
	fillPrefix = ".fill-"
)

// Cache is a directory of entries.
type Cache struct {
	Dir string
	// Limit is exceeded only by entries that are in use.
	Limit size.Bytes
}

// Entry is a directory that stays until it is released.
type Entry struct {
	// Path has the files. It is the same whenever the key is.
	Path string
	// Hash is what its Fill returned.
	Hash string
	// Filled means that the entry was not there before, and Mended that it was, but altered.
	Filled, Mended bool

	cache Cache
	lock  *os.File
}

// Fill writes an entry's files into the directory content, and returns their hash. It may keep others in scratch meanwhile.
type Fill func(content, scratch string) (hash string, _ error)

// Hold returns the entry for a key, which must determine its content. If it is
// missing or was touched, one of those who ask fills it and the others wait.
func (c Cache) Hold(ctx context.Context, key string, fill Fill) (*Entry, error) {
	if !filepath.IsLocal(key) || key != filepath.Base(key) || key[0] == '.' {
		return nil, fmt.Errorf("%.80q is not a key for the agent's cache", key)
	}
	e := &Entry{Path: filepath.Join(c.Dir, key, contentDir), cache: c}
	for dir := filepath.Join(c.Dir, key); ctx.Err() == nil; {
		var err error
		switch e.lock, err = lockDir(ctx, dir, syscall.LOCK_SH); {
		case err == nil && (e.Filled || e.Untouched()):
			return e, e.open()
		case err == nil:
			e.Mended, err = true, e.Discard()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if e.Filled, err = c.fillOrAwait(ctx, key, fill); err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

func (e *Entry) open() error {
	dir := filepath.Dir(e.Path)
	hash, err := os.ReadFile(filepath.Join(dir, hashFile))
	if err != nil {
		return errors.Join(err, e.Discard())
	}
	e.Hash = string(hash)
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // which only orders evictions
	if e.Filled {
		e.cache.trim()
	}
	return nil
}

// fillOrAwait returns when an entry has been filled, or somebody else's attempt is over.
func (c Cache) fillOrAwait(ctx context.Context, key string, fill Fill) (filled bool, err error) {
	staging, final := filepath.Join(c.Dir, fillPrefix+key), filepath.Join(c.Dir, key)
	if err := os.MkdirAll(staging, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, fmt.Errorf("making room in the agent's cache: %w", err)
	}
	lock, err := lockDir(ctx, staging, syscall.LOCK_EX|syscall.LOCK_NB)
	busy := errors.Is(err, syscall.EWOULDBLOCK)
	if busy {
		lock, err = lockDir(ctx, staging, syscall.LOCK_SH)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer lock.Close()
	if busy {
		return false, nil
	}
	if _, err := os.Stat(final); err == nil {
		return false, discard(staging)
	}
	if err := stage(staging, fill); err != nil {
		return false, errors.Join(err, discard(staging))
	}
	return true, os.Rename(staging, final)
}

// stage starts afresh, since a process that died may have left anything.
func stage(dir string, fill Fill) error {
	content, scratch := filepath.Join(dir, contentDir), filepath.Join(dir, "scratch")
	for _, part := range []string{content, scratch} {
		if err := errors.Join(RemoveTree(part), os.Mkdir(part, 0o700)); err != nil {
			return err
		}
	}
	hash, err := fill(content, scratch)
	if err := errors.Join(err, os.RemoveAll(scratch)); err != nil {
		return err
	}
	total, err := seal(content)
	if err != nil {
		return err
	}
	looks, err := stamp(content)
	for name, text := range map[string]string{sizeFile: strconv.FormatInt(total, 10), hashFile: hash, stampFile: looks} {
		err = errors.Join(err, durable.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return err
}

// seal makes a tree read-only and durable, and returns its size.
func seal(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if !info.IsDir() {
			total += info.Size()
		}
		return errors.Join(file.Chmod(info.Mode().Perm()&^0o222), file.Sync())
	})
	return total, err
}

// Release lets the entry be evicted.
func (e *Entry) Release() {
	_ = e.lock.Close() // it was only read
	if e.Filled {
		e.cache.trim()
	}
}

// Discard removes an entry that has proved damaged, whoever else holds it.
func (e *Entry) Discard() error {
	defer e.lock.Close()
	if dir := filepath.Dir(e.Path); isAt(e.lock, dir) {
		// Another holder may find the same damage.
		if err := discard(dir); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// lockDir locks the directory at a path. If that is moved meanwhile, it does not exist.
func lockDir(ctx context.Context, path string, how int) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	locked := make(chan error, 1)
	go func() { locked <- syscall.Flock(int(dir.Fd()), how) }()
	select {
	case err = <-locked:
	case <-ctx.Done():
		go func() { <-locked; _ = dir.Close() }() // the call cannot be interrupted
		return nil, context.Cause(ctx)
	}
	if err == nil && !isAt(dir, path) {
		err = fs.ErrNotExist
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	named, namedErr := os.Stat(path)
	return err == nil && namedErr == nil && os.SameFile(opened, named)
}
