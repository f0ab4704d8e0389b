package lab

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Files maps relative paths to their content.
type Files map[string]string

// Config returns a configuration of one file.
func Config(mainTF string) Files { return Files{"main.tf": mainTF} }

// Write puts the files beneath dir.
func (f Files) Write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Check(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

// WriteScript writes an executable shell script.
func WriteScript(t testing.TB, path, script string) {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

// Archive packs the files, then the extra entries, as a configuration archive.
func (f Files) Archive(t testing.TB, extra ...Entry) []byte {
	t.Helper()
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(f)) {
		entries = append(entries, Entry{Name: name, Content: f[name]})
	}

	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, e := range append(entries, extra...) {
		Check(t, archive.WriteHeader(&tar.Header{
			Typeflag: cmp.Or(e.Type, tar.TypeReg),
			Name:     e.Name,
			Linkname: e.Target,
			Mode:     cmp.Or(e.Mode, 0o644),
			Size:     int64(len(e.Content)),
		}))
		_, err := io.WriteString(archive, e.Content)
		Check(t, err)
	}
	Check(t, archive.Close())
	Check(t, compressor.Close())
	return packed.Bytes()
}

// An Entry is a member of an archive. By default it is a plain file.
type Entry struct {
	Name    string
	Content string
	Target  string // of a link
	Type    byte   // one of archive/tar's
	Mode    int64
}

// Symlink returns the entry for a symbolic link.
func Symlink(name, target string) Entry {
	return Entry{Name: name, Target: target, Type: tar.TypeSymlink}
}

// ReadFile returns the content of a file that must exist.
func ReadFile(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	Check(t, err)
	return string(content)
}
