package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// OpenFolder returns the source in a directory: an export, or else state files.
// It also takes one such file.
func OpenFolder(dir string) (Source, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: a source is a folder, s3://BUCKET, or https://HOST/ORG", err)
	}
	if !info.IsDir() {
		f := &folder{files: os.DirFS(filepath.Dir(dir)), states: looseStates{}}
		f.states.add(info.Name(), info.Name(), "")
		return f, nil
	}
	if _, err := os.Stat(filepath.Join(dir, organizationFile)); err == nil {
		return exported{os.DirFS(dir)}, nil
	}
	f := &folder{files: os.DirFS(dir), states: looseStates{}}
	if err := fs.WalkDir(f.files, ".", f.visit); err != nil {
		return nil, err
	}
	if len(f.states) == 0 {
		return nil, fmt.Errorf("%s holds no file whose name ends in %s", dir, stateSuffix)
	}
	return f, nil
}

// folder is a tree of state files, as the local backend or `state pull` leaves them.
type folder struct {
	files  fs.FS
	states looseStates
}

func (f *folder) visit(file string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil || file == ".":
		return err
	// .terraform holds a file of the same name that is no state.
	case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
		return fs.SkipDir
	case strings.HasPrefix(entry.Name(), ".") || entry.IsDir() || !strings.HasSuffix(file, stateSuffix):
		return nil
	}
	if above := path.Dir(path.Dir(file)); path.Base(above) == "terraform.tfstate.d" {
		f.states.add(file, path.Join(path.Dir(above), entry.Name()), path.Base(path.Dir(file)))
	} else {
		f.states.add(file, file, "")
	}
	return nil
}

func (f *folder) Survey(context.Context) (*Organization, error) { return f.states.organization(), nil }

func (f *folder) Workspace(ctx context.Context, name string) (*Workspace, error) {
	h, err := f.History(ctx, name)
	return describeLoose(ctx, h, err)
}

func (f *folder) History(ctx context.Context, name string) (h History, err error) {
	current, err := f.states.file(name)
	if err != nil {
		return h, err
	}
	for _, file := range []string{current + ".backup", current} {
		info, err := fs.Stat(f.files, file)
		if file != current && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return h, err
		}
		v := Version{Name: file, CreatedAt: info.ModTime(), content: func(ctx context.Context, read func(io.Reader) error) error {
			return fileContent(f.files, file)(ctx, func(r io.Reader) error { return read(asSaved(r)) })
		}}
		if file != current {
			if _, err := describeLoose(ctx, History{Versions: []Version{v}}, nil); err != nil {
				h.Notes = append(h.Notes, "the backup is not copied: "+err.Error())
				continue
			}
		}
		h.Versions = append(h.Versions, v)
	}
	return h, nil
}

func fileContent(files fs.FS, name string) content {
	return func(_ context.Context, read func(io.Reader) error) error {
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return read(file)
	}
}
