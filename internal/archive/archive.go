// Package archive reads and writes the tar.gz archives that carry a
// configuration to the server, and a planned working directory between agents.
//
// Archives are untrusted. go-slug, which the CLIs use, sets no limits when it
// unpacks and judges a link by its text alone, so reading is done here: every
// entry is first placed in a model of the tree, where links resolve as the
// kernel would resolve them, and only then written, through an [os.Root].
//
// The model compares names exactly. On a file system that folds case, nothing
// is written outside the root either, but a link that is left there may lead
// somewhere else than the model says.
package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
)

// Limits bound what an archive unpacks to. Zero means no limit.
type Limits struct {
	Unpacked int64 // bytes of file content
	Files    int   // entries of any type, and directories that they imply
}

// An Error is a fault of the archive itself, in words fit for its author.
// Failures of the source or the disk are never an Error.
type Error struct {
	Entry    string // empty if no single entry is to blame
	Reason   string
	TooLarge bool // a limit was passed
}

func (e *Error) Error() string {
	if e.Entry == "" {
		return "archive " + e.Reason
	}
	return fmt.Sprintf("archive entry %.300q %s", e.Entry, e.Reason)
}

// Check reports whether [Unpack] would accept a configuration archive. It
// writes nothing, and succeeds only after reading r to its end.
func Check(r io.Reader, l Limits) error {
	return extract(r, l, configuration, nowhere{})
}

// Unpack extracts a configuration archive into root, which should be empty.
// Permissions and modification times are kept, except that the owner can always
// read and write. The "._" files of macOS are left out.
//
// After an error root may hold part of the archive, but no link to outside.
func Unpack(r io.Reader, root *os.Root, l Limits) error {
	return extract(r, l, configuration, &disk{root: root, addToFiles: 0o600, addToDirs: 0o700})
}

// Restore extracts a [Snapshot] into root. Its links may lead anywhere, but
// nothing is written outside root.
func Restore(r io.Reader, root *os.Root) error {
	return extract(r, Limits{}, snapshot, &disk{root: root})
}

// flavor selects the rules that differ between the two uses of an archive.
type flavor int

const (
	configuration flavor = iota
	snapshot
)

// A destination receives entries that the tree has accepted.
type destination interface {
	mkdir(dir *node) error
	writeFile(file *node, content io.Reader) error
	hardLink(file, original *node) error
	// finish is called once the whole archive is known to be sound.
	finish(t *tree) error
}

func extract(r io.Reader, l Limits, f flavor, dest destination) error {
	entries := newReader(r, l)
	x := extraction{flavor: f, dest: dest}
	x.tree = newTree(func(dir *node, implied bool) error {
		if implied {
			if err := entries.countFile(); err != nil {
				return err
			}
		}
		return dest.mkdir(dir)
	})
	for {
		h, err := entries.next()
		if err != nil {
			return err
		}
		if h == nil {
			break
		}
		if err := x.add(h, entries); err != nil {
			return blame(h.Name, err)
		}
	}
	if f == configuration {
		if err := x.tree.checkLinks(); err != nil {
			return err
		}
	}
	return dest.finish(x.tree)
}

// A refusal is the reason for an [Error] whose entry is yet to be named.
type refusal string

func (r refusal) Error() string { return string(r) }

func blame(entry string, err error) error {
	if r, ok := errors.AsType[refusal](err); ok {
		return &Error{Entry: entry, Reason: string(r)}
	}
	return err
}

type extraction struct {
	flavor flavor
	tree   *tree
	dest   destination
}

func (x *extraction) add(h *tar.Header, content io.Reader) error {
	if h.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if err := checkName(h.Name); err != nil {
		return err
	}
	name := path.Clean(h.Name)
	// The engine would try to parse macOS's "._main.tf".
	ignored := x.flavor == configuration && strings.HasPrefix(path.Base(name), "._")
	meta := metadata{perm: os.FileMode(h.Mode).Perm(), modified: h.ModTime}

	switch h.Typeflag {
	case tar.TypeDir:
		return x.tree.addDir(name, meta)
	case tar.TypeSymlink:
		return x.addSymlink(name, h.Linkname)
	case tar.TypeLink:
		if ignored {
			return nil
		}
		return x.addHardLink(name, h.Linkname)
	case tar.TypeReg, tar.TypeGNUSparse:
		if ignored {
			return nil
		}
		file, err := x.tree.addFile(name)
		if err != nil {
			return err
		}
		file.meta = &meta
		return x.dest.writeFile(file, content)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return refusal("is a device or a named pipe; only files, directories and links are allowed")
	default:
		return refusal(fmt.Sprintf("has the unsupported type %q", h.Typeflag))
	}
}

func (x *extraction) addSymlink(name, target string) error {
	if target == "" {
		return refusal("is a link without a target")
	}
	if x.flavor == configuration && len(target) > maxTarget {
		return refusal(fmt.Sprintf("is a link whose target is longer than %d bytes", maxTarget))
	}
	return x.tree.addSymlink(name, target)
}

func (x *extraction) addHardLink(name, target string) error {
	original := x.tree.findFile(target)
	if original == nil {
		return refusal(fmt.Sprintf("is a hard link to %.300q, which is not an earlier file of the archive", target))
	}
	file, err := x.tree.addFile(name)
	// GNU tar links a file to itself when it is named twice.
	if err != nil || file == original {
		return err
	}
	return x.dest.hardLink(file, original)
}

func checkName(name string) error {
	switch {
	case len(name) > maxPath:
		return errPathTooLong
	case path.IsAbs(name):
		return refusal("has an absolute path")
	case slices.Contains(strings.Split(name, "/"), ".."):
		return refusal(`has ".." in its path, which could lead outside the archive`)
	}
	return nil
}
