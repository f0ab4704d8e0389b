package archive

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
)

// Snapshot writes the tree beneath root as it is, for [Restore]. Links are
// stored and never followed. Sockets, pipes and devices are left out, as is
// each path for which skip, if not nil, returns true, with all beneath it.
func Snapshot(root *os.Root, w io.Writer, skip func(slashPath string) bool) error {
	// The compressor writes a few hundred bytes at a time.
	buffered := bufio.NewWriterSize(w, 64<<10)
	zw, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	s := snapshotter{root: root, tar: tar.NewWriter(zw), skip: skip}
	if err := s.addChildren("."); err != nil {
		return err
	}
	return errors.Join(s.tar.Close(), zw.Close(), buffered.Flush())
}

type snapshotter struct {
	root *os.Root
	tar  *tar.Writer
	skip func(string) bool
}

// addChildren does without io/fs, which refuses names that are not UTF-8.
func (s *snapshotter) addChildren(dir string) error {
	d, err := s.root.Open(dir)
	if err != nil {
		return err
	}
	names, err := d.Readdirnames(0)
	if err := errors.Join(err, d.Close()); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if name = path.Join(dir, name); s.skip != nil && s.skip(name) {
			continue
		}
		if err := s.add(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshotter) add(name string) error {
	info, err := s.root.Lstat(name)
	if err != nil {
		return err
	}
	// Only PAX keeps times finer than a second.
	h := &tar.Header{Format: tar.FormatPAX, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case 0:
		h.Typeflag, h.Size = tar.TypeReg, info.Size()
		return s.addFile(h)
	case fs.ModeDir:
		h.Typeflag, h.Name = tar.TypeDir, name+"/"
		if err := s.tar.WriteHeader(h); err != nil {
			return err
		}
		return s.addChildren(name)
	case fs.ModeSymlink:
		h.Typeflag = tar.TypeSymlink
		if h.Linkname, err = s.root.Readlink(name); err != nil {
			return err
		}
		return s.tar.WriteHeader(h)
	default:
		return nil
	}
}

func (s *snapshotter) addFile(h *tar.Header) error {
	f, err := s.root.Open(h.Name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if err := s.tar.WriteHeader(h); err != nil {
		return err
	}
	if _, err := io.CopyN(s.tar, f, h.Size); err != nil {
		return fmt.Errorf("archiving %s: %w", h.Name, err)
	}
	return nil
}
