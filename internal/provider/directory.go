package provider

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/bom"
)

// Local is a package in a filesystem mirror.
type Local struct {
	Package
	// Path is that of the archive if the package is Packed, and else of a directory.
	Path   string
	Packed bool
}

// Scan finds the packages of a filesystem mirror, in both of its layouts:
//
//	HOST/NAMESPACE/TYPE/terraform-provider-TYPE_VERSION_OS_ARCH.zip
//	HOST/NAMESPACE/TYPE/VERSION/OS_ARCH/
//
// Archives come first. Strays lie where a package would, under a name that none has.
func Scan(dir string) (found []Local, strays []string, _ error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, nil, err
	}
	found, strays = ScanFS(os.DirFS(dir), dir)
	return found, strays, nil
}

// ScanFS is Scan for a mirror that is reached as files, and lies at dir.
func ScanFS(files fs.FS, dir string) (found []Local, strays []string) {
	// Glob fails only for a bad pattern.
	archives, _ := fs.Glob(files, "*/*/*/[^.]*.zip")
	unpacked, _ := fs.Glob(files, "*/*/*/*/[^.]*")
	for i, name := range slices.Concat(archives, unpacked) {
		local := Local{Path: filepath.Join(dir, filepath.FromSlash(name)), Packed: i < len(archives)}
		parts := strings.Split(name, "/")
		var version, platform string
		if local.Packed {
			rest := strings.TrimPrefix(strings.TrimSuffix(parts[3], ".zip"), "terraform-provider-"+parts[2]+"_")
			version, platform, _ = strings.Cut(rest, "_")
		} else if info, err := fs.Stat(files, name); err == nil && !info.IsDir() {
			continue // such as the lock that OpenTofu keeps beside a package
		} else {
			version, platform = parts[3], parts[4]
		}
		var err error
		if local.Package, err = ParsePackage(path.Join(parts[:3]...), version, platform); err != nil {
			strays = append(strays, local.Path)
		} else {
			found = append(found, local)
		}
	}
	return found, strays
}

// Hash returns the package's h1: hash. An archive must agree with the index that
// `providers mirror` writes beside it, if there is one.
func (l Local) Hash() (string, error) {
	if !l.Packed {
		return HashDir(l.Source, os.DirFS(l.Path))
	}
	file, err := os.Open(l.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	length, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	h1, err := HashZip(l.Source, file, length)
	if err != nil {
		return "", err
	}
	return h1, l.checkIndex(h1)
}

func (l Local) checkIndex(h1 string) error {
	name := l.Version + ".json"
	text, err := os.ReadFile(filepath.Join(filepath.Dir(l.Path), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var index struct {
		Archives map[string]struct{ Hashes []string }
	}
	if err := json.Unmarshal(bom.Trim(text), &index); err != nil {
		return fmt.Errorf("%s beside it is damaged: %w", name, err)
	}
	listed := slices.DeleteFunc(index.Archives[l.Platform].Hashes, func(h string) bool { return !strings.HasPrefix(h, "h1:") })
	if len(listed) > 0 && !slices.Contains(listed, h1) {
		return fmt.Errorf("its hash is %s, but %s beside it says %s", h1, name, listed[0])
	}
	return nil
}

// Pack writes an unpacked package as an archive.
func (l Local) Pack(w io.Writer) error {
	names, err := fileNames(os.DirFS(l.Path))
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	for _, name := range names {
		if err := l.add(archive, name); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (l Local) add(archive *zip.Writer, name string) error {
	file, err := os.DirFS(l.Path).Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	// The media that cross an air gap often lose the right to execute.
	if header.SetMode(0o644); info.Mode()&0o100 != 0 || l.Source.isExecutable(name) {
		header.SetMode(0o755)
	}
	entry, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	return err
}

func fileNames(dir fs.FS) (names []string, err error) {
	err = fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names, err
}
