package provider

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/headland-iac/headland/internal/platform/size"
)

// maxUnpacked is several times the size of the largest known provider.
const maxUnpacked = 8 * size.GB

// HashZip reads all of a provider's archive, and returns the h1: hash that it
// has once unpacked. It fails for one that is damaged or unsafe to unpack.
func HashZip(source Source, archive io.ReaderAt, length int64) (string, error) {
	reader, err := zip.NewReader(archive, length)
	if err != nil {
		return "", fmt.Errorf("it is not a whole zip archive: %w", err)
	}
	files, room := map[string]*zip.File{}, uint64(maxUnpacked)
	for _, file := range reader.File {
		switch name := strings.TrimPrefix(file.Name, "./"); {
		case file.Mode().IsDir():
		case !fs.ValidPath(name) || strings.Contains(name, `\`) || !file.Mode().IsRegular():
			return "", fmt.Errorf("its entry %.100q is not a plain file inside the archive", file.Name)
		case files[name] != nil:
			return "", fmt.Errorf("it has two entries named %.100q", name)
		case file.UncompressedSize64 > room: // reading fails past the stated size
			return "", fmt.Errorf("it unpacks to more than the limit of %s", maxUnpacked)
		default:
			files[name], room = file, room-file.UncompressedSize64
		}
	}
	return hash(source, slices.Collect(maps.Keys(files)), func(name string) (io.ReadCloser, error) { return files[name].Open() })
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
