package module

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

// The limits of a package once it is unpacked, which every run does anew.
const (
	MaxUnpacked = 2 * size.GB
	MaxFiles    = 100_000
)

// Limits returns MaxUnpacked and MaxFiles for reading an archive.
func Limits() archive.Limits { return archive.Limits{Unpacked: int64(MaxUnpacked), Files: MaxFiles} }

// Pack writes a directory as a tar.gz that depends only on the names and content
// of its files, and on which of them are executable.
//
// The engines unpack a link as an empty file, so each is replaced by what it
// leads to. One that leads nowhere, outside, or to a directory around it is left out.
func Pack(w io.Writer, root *os.Root) error {
	top, err := root.Stat(".")
	if err != nil {
		return err
	}
	packed := gzip.NewWriter(w)
	p := packer{files: root.FS(), out: tar.NewWriter(packed)}
	if err := p.writeChildren(".", []fs.FileInfo{top}); err != nil {
		return err
	}
	return errs.First(p.out.Close(), packed.Close())
}

type packer struct {
	files   fs.FS
	out     *tar.Writer
	entries int
	size    size.Bytes
}

// writeChildren packs what is in dir, which is the last of around.
func (p *packer) writeChildren(dir string, around []fs.FileInfo) error {
	children, err := fs.ReadDir(p.files, dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if p.entries++; p.entries > MaxFiles {
			return errs.New(errs.TooLarge, "with its links followed, it holds more than the limit of %d files", MaxFiles)
		}
		name := path.Join(dir, child.Name())
		info, err := fs.Stat(p.files, name)
		switch {
		case err != nil && child.Type() == fs.ModeSymlink:
			continue
		case err != nil:
		case !info.IsDir():
			err = p.writeFile(name, info)
		case !slices.ContainsFunc(around, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }):
			if err = p.out.WriteHeader(header(tar.TypeDir, name+"/", 0o755, 0)); err == nil {
				err = p.writeChildren(name, append(around, info))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) writeFile(name string, info fs.FileInfo) error {
	if p.size += size.Bytes(info.Size()); p.size > MaxUnpacked {
		return MaxUnpacked.Exceeded("the package, with its links followed,")
	}
	mode := int64(0o644)
	if info.Mode()&0o111 != 0 {
		mode = 0o755
	}
	file, err := p.files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := p.out.WriteHeader(header(tar.TypeReg, name, mode, info.Size())); err != nil {
		return err
	}
	_, err = io.Copy(p.out, file)
	return err
}

func header(kind byte, name string, mode, length int64) *tar.Header {
	// Modules put their own files in zip archives, which hold no time before 1980.
	return &tar.Header{Typeflag: kind, Name: name, Mode: mode, Size: length, ModTime: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)}
}

var configurationFile = regexp.MustCompile(`\.(tf|tofu)(\.json)?$`)

// Hash reads all of a module's tar.gz, and returns the h1: hash of its files. It
// fails for one that is damaged, that the engines would unpack wrongly, or that
// has no configuration beneath subdir.
func Hash(packed io.ReaderAt, length int64, subdir string) (string, error) {
	if err := archive.Check(io.NewSectionReader(packed, 0, length), Limits()); err != nil {
		return "", err
	}
	sums, err := sumFiles(io.NewSectionReader(packed, 0, length))
	if err != nil {
		return "", err
	}
	summary, found := sha256.New(), false
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintf(summary, "%x  %s\n", sums[name], name)
		found = found || configurationFile.MatchString(name) && (subdir == "" || strings.HasPrefix(name, subdir+"/"))
	}
	if !found {
		return "", fmt.Errorf("it has no .tf file beneath %.200q", "/"+subdir)
	}
	return "h1:" + base64.StdEncoding.EncodeToString(summary.Sum(nil)), nil
}

func sumFiles(packed io.Reader) (map[string][]byte, error) {
	inflated, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	sums, entries := map[string][]byte{}, tar.NewReader(inflated)
	for {
		switch h, err := entries.Next(); {
		case errors.Is(err, io.EOF):
			return sums, nil
		case err != nil:
			return nil, err
		case h.Typeflag == tar.TypeSymlink, h.Typeflag == tar.TypeLink:
			return nil, fmt.Errorf("its entry %.200q is a link, which the engines would unpack as an empty file", h.Name)
		case strings.Contains(h.Name, "\n"):
			return nil, fmt.Errorf("its entry %.200q has a line break in its name", h.Name)
		case h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeXGlobalHeader:
			sum := sha256.New()
			if _, err := io.Copy(sum, entries); err != nil {
				return nil, err
			}
			sums[path.Clean(h.Name)] = sum.Sum(nil)
		}
	}
}
