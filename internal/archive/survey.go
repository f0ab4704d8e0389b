package archive

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// survey looks through dir, a real path, for the links that go-slug mishandles.
// It refuses one to a directory around dir, which would be packed without end,
// and reports whether any reaches a file inside dir by way of the outside.
func survey(dir string) (roundabout bool, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil // it may be ignored, and packing reports it if not
		case entry.Name() == ".git" && entry.IsDir():
			return filepath.SkipDir
		case entry.Type() != fs.ModeSymlink:
			return nil
		}
		if target, err := filepath.EvalSymlinks(path); err == nil && target != dir && within(target, dir) {
			return fmt.Errorf("the link %s leads to a directory that contains it, and so has no end: remove it, or pack that directory and set the workspace's working-directory", path)
		}
		roundabout = roundabout || shortcut(dir, path) != ""
		return nil
	})
	return roundabout, err
}

// shortcut returns the direct target of a link that leaves dir only to come back, or "".
func shortcut(dir, link string) string {
	written, err := os.Readlink(link)
	name, _ := filepath.Rel(dir, link)
	if err != nil || !filepath.IsAbs(written) && filepath.IsLocal(filepath.Join(filepath.Dir(name), written)) {
		return ""
	}
	target, err := filepath.EvalSymlinks(link)
	if err != nil || !within(dir, target) {
		return ""
	}
	direct, _ := filepath.Rel(filepath.Dir(link), target)
	return direct
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
