package archive

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	// maxZipContent is several times the size of the largest known provider.
	maxZipContent = 8 * size.GB
	maxZipEntries = 10_000
	// maxZipIndex bounds the list of entries, which is read whole before they can be counted.
	maxZipIndex = 4 * size.MB
)

// Zip is the archive of a program: plain files that are safe to unpack, by their names.
type Zip map[string]*zip.File

// OpenZip reads an archive's list of entries.
func OpenZip(archive io.ReaderAt, length int64) (Zip, error) {
	rationed := &ration{ReaderAt: archive, left: int64(maxZipIndex)}
	reader, err := zip.NewReader(rationed, length)
	if errors.Is(err, errRation) || err == nil && len(reader.File) > maxZipEntries {
		return nil, fmt.Errorf("it has more than the limit of %d entries", maxZipEntries)
	} else if err != nil {
		return nil, fmt.Errorf("it is not a whole zip archive: %w", err)
	}
	rationed.lifted = true
	files, room := Zip{}, uint64(maxZipContent)
	for _, file := range reader.File {
		switch name := strings.TrimPrefix(file.Name, "./"); {
		case file.Mode().IsDir():
		case !fs.ValidPath(name) || strings.Contains(name, `\`) || !file.Mode().IsRegular():
			return nil, fmt.Errorf("its entry %.100q is not a plain file inside the archive", file.Name)
		case files[name] != nil:
			return nil, fmt.Errorf("it has two entries named %.100q", name)
		case file.UncompressedSize64 > room: // reading fails past the stated size
			return nil, fmt.Errorf("it unpacks to more than the limit of %s", maxZipContent)
		default:
			files[name], room = file, room-file.UncompressedSize64
		}
	}
	return files, nil
}

var errRation = errors.New("read too much")

type ration struct {
	io.ReaderAt
	left   int64
	lifted bool
}

func (r *ration) ReadAt(p []byte, offset int64) (int, error) {
	if !r.lifted {
		if r.left -= int64(len(p)); r.left < 0 {
			return 0, errRation
		}
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// Names returns the files' names, in order.
func (z Zip) Names() []string { return slices.Sorted(maps.Keys(z)) }

// Hash reads all files, and returns the h1: hash that they have once unpacked.
func (z Zip) Hash() (string, error) {
	h1, err := dirhash.Hash1(z.Names(), func(name string) (io.ReadCloser, error) { return z[name].Open() })
	if err != nil {
		return "", fmt.Errorf("it is damaged: %w", err)
	}
	return h1, nil
}

// Unpack writes the files beneath root, and returns their h1: hash. All can be
// executed, since an archive made on Windows does not say which is the program.
func (z Zip) Unpack(root *os.Root) (string, error) {
	return dirhash.Hash1(z.Names(), func(name string) (io.ReadCloser, error) {
		content, err := z[name].Open()
		if err := errors.Join(err, root.MkdirAll(path.Dir(name), 0o755)); err != nil {
			return nil, err
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
		if err != nil {
			return nil, err
		}
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(content, file), file}, nil
	})
}
