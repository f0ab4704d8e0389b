package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

// nowhere is the destination of an archive that is only checked.
type nowhere struct{}

func (nowhere) mkdir(*node) error                { return nil }
func (nowhere) writeFile(*node, io.Reader) error { return nil }
func (nowhere) hardLink(_, _ *node) error        { return nil }
func (nowhere) finish(*tree) error               { return nil }

// disk writes entries beneath root.
type disk struct {
	root                  *os.Root
	addToFiles, addToDirs os.FileMode
}

func (d *disk) mkdir(dir *node) error {
	return d.root.MkdirAll(dir.path(), 0o755)
}

func (d *disk) writeFile(file *node, content io.Reader) error {
	return d.replace(file, func(name string) error {
		f, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if _, err := io.Copy(f, content); err != nil {
			_ = f.Close()
			return err
		}
		if err := errors.Join(f.Chmod(file.meta.perm|d.addToFiles), f.Close()); err != nil {
			return err
		}
		return d.root.Chtimes(name, time.Time{}, file.meta.modified)
	})
}

func (d *disk) hardLink(file, original *node) error {
	return d.replace(file, func(name string) error { return d.root.Link(original.path(), name) })
}

// finish makes the links, which have only now been judged, and then settles the
// directories, whose times and permissions could not survive being filled.
func (d *disk) finish(t *tree) error {
	for _, link := range t.symlinks {
		if err := d.replace(link, func(name string) error { return d.root.Symlink(link.target, name) }); err != nil {
			return err
		}
	}
	for _, dir := range slices.Backward(t.dirs) {
		if dir.meta == nil {
			continue
		}
		name := dir.path()
		if err := d.root.Chtimes(name, time.Time{}, dir.meta.modified); err != nil {
			return err
		}
		if err := d.root.Chmod(name, dir.meta.perm|d.addToDirs); err != nil {
			return err
		}
	}
	return nil
}

// replace calls create, removing what is in its way. Writing into an existing
// file instead would also change the files that are linked to it.
func (d *disk) replace(n *node, create func(name string) error) error {
	name := n.path()
	if err := create(name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := d.root.Remove(name); err != nil {
		return err
	}
	return create(name)
}
