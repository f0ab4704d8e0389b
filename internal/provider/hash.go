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
	if err := source.checkProgram(files.Names()); err != nil {
		return "", err
	}
	return files.Hash()
}

// HashDir returns the h1: hash of an unpacked package.
func HashDir(source Source, dir fs.FS) (string, error) {
	names, err := fileNames(dir)
	if err != nil {
		return "", err
	}
	if err := source.checkProgram(names); err != nil {
		return "", err
	}
	h1, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return dir.Open(name) })
	if err != nil {
		return "", fmt.Errorf("it is damaged: %w", err)
	}
	return h1, nil
}

func (s Source) checkProgram(names []string) error {
	if !slices.ContainsFunc(names, s.isExecutable) {
		return fmt.Errorf("it has no program whose name starts with %s", s.executable())
	}
	return nil
}

func (s Source) isExecutable(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), s.executable()) && !strings.Contains(name, "/")
}
