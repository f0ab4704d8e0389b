package cache

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// stamp sums up the names, modes, sizes and times in a tree. It reads no file, so every job can
// afford it. It also shows a change of mode, which no sandbox prevents and no hash covers.
func stamp(dir string) (string, error) {
	sum := sha256.New()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if fmt.Fprintln(sum, name, info.Mode()); !info.IsDir() {
			fmt.Fprintln(sum, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// Untouched reports whether the entry is still in its place, and looks as it did when it was filled.
func (e *Entry) Untouched() bool {
	dir := filepath.Dir(e.Path)
	then, _ := os.ReadFile(filepath.Join(dir, stampFile)) // one that is lost matches nothing
	now, err := stamp(e.Path)
	return err == nil && now == string(then) && isAt(e.lock, dir)
}
