package policyset

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	// MaxSize bounds the Rego and data of a set.
	MaxSize = 16 * size.MB
	// maxEntries ends a walk that links have made endless.
	maxEntries = 200_000
)

var dataFiles = []string{"data.json", "data.yaml", "data.yml"}

// Read returns the set in a directory of files. What is its author's to mend is an errs.Error.
func Read(files fs.FS, dir string) (Bundle, error) {
	r := reader{files: files, root: dir, found: map[string]string{}, room: int64(MaxSize)}
	policies, err := r.manifest()
	if err != nil {
		return Bundle{}, err
	}
	return Bundle{Policies: policies, Files: r.found}, r.walk(".")
}

type reader struct {
	files   fs.FS
	root    string
	found   map[string]string
	room    int64
	entries int
}

// walk follows links, since a rule that is left out may well let a plan pass.
func (r *reader) walk(dir string) error {
	entries, err := fs.ReadDir(r.files, path.Join(r.root, dir))
	if err != nil {
		return unreadable(dir, err)
	}
	if r.entries += len(entries); r.entries > maxEntries {
		return errs.New(errs.TooLarge, "the policy set has more than %d files, or links that lead in a circle", maxEntries)
	}
	for _, entry := range entries {
		name, isDir := path.Join(dir, entry.Name()), entry.IsDir()
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if entry.Type() == fs.ModeSymlink {
			target, err := fs.Stat(r.files, path.Join(r.root, name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return unreadable(name, err)
			}
			isDir = err == nil && target.IsDir()
		}
		switch {
		case isDir:
			err = r.walk(name)
		case IsRego(name) && !strings.HasSuffix(name, "_test.rego"), slices.Contains(dataFiles, entry.Name()):
			r.found[name], err = r.text(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IsRego tells a bundle's code from its data.
func IsRego(name string) bool { return path.Ext(name) == ".rego" }

func (r *reader) text(name string) (string, error) {
	file, err := r.files.Open(path.Join(r.root, name))
	if err != nil {
		return "", unreadable(name, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, r.room+1))
	if err != nil {
		return "", unreadable(name, err)
	}
	if r.room -= int64(len(content)); r.room < 0 {
		return "", MaxSize.Exceeded("the policy set")
	}
	return Text(name, content)
}

func unreadable(name string, err error) error {
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		err = fault.Err
	}
	return errs.New(errs.Invalid, "%.200q cannot be read: %v", name, err)
}

// Text decodes a file as editors and PowerShell save it.
func Text(name string, content []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !utf8.Valid(decoded) || bytes.IndexByte(decoded, 0) >= 0 {
		return "", errs.New(errs.Invalid, "%.200q is not text in UTF-8 or UTF-16", name)
	}
	return strings.ReplaceAll(string(decoded), "\r\n", "\n"), nil
}
