package provider

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/headland-iac/headland/internal/archive"
)

// HashZip reads all of a provider's archive, and returns the h1: hash that it
// has once unpacked. It fails for one that is damaged or unsafe to unpack.
func HashZip(source Source, packed io.ReaderAt, length int64) (string, error) {
	files, err := archive.OpenZip(packed, length)
	if err != nil {
		return "", err
	}
	return hash(source, files.Names(), func(name string) (io.ReadCloser, error) { return files[name].Open() })
}

// HashDir returns the h1: hash of an unpacked package.
func HashDir(source Source, dir fs.FS) (string, error) {
	names, err := fileNames(dir)
	if err != nil {
		return "", err
	}
	return hash(source, names, func(name string) (io.ReadCloser, error) { return dir.Open(name) })
}

func hash(source Source, names []string, open func(string) (io.ReadCloser, error)) (string, error) {
	if !slices.ContainsFunc(names, source.isExecutable) {
		return "", fmt.Errorf("it has no program whose name starts with %s", source.executable())
	}
	h1, err := dirhash.Hash1(names, open)
	if err != nil {
		return "", fmt.Errorf("it is damaged: %w", err)
	}
	return h1, nil
}

func (s Source) isExecutable(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), s.executable()) && !strings.Contains(name, "/")
}
