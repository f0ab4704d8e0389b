package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/headland-iac/headland/internal/platform/durable"
)

// The files of an export. A workspace's are in workspaces/NAME.
const (
	organizationFile  = "organization.json"
	workspaceFile     = "workspace.json"
	configurationFile = "configuration.tar.gz"
	exportFormat      = 1
)

type organizationRecord struct {
	Format int `json:"format"`
	Organization
}

// workspaceRecord is written last, so a directory that has one is complete.
type workspaceRecord struct {
	Workspace
	States []Version `json:"states"`
}

// Export writes all that a source has into dir, which must be new or empty.
func Export(ctx context.Context, source Source, dir string, batch Batch) (*Report, error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty, and an export replaces nothing: name a new directory", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	o, err := batch.survey(ctx, source)
	if err != nil {
		return nil, err
	}
	if err := writeRecord(filepath.Join(dir, organizationFile), organizationRecord{exportFormat, *o}); err != nil {
		return nil, err
	}
	report := newReport(o)
	for _, set := range o.VariableSets {
		report.needAll(setHolder+set.Name, set.Variables)
	}
	batch.each(ctx, report.Workspaces, func(result *Result) error {
		if !fs.ValidPath(result.Name) || path.Base(result.Name) != result.Name {
			return errors.New("its name cannot be a directory's")
		}
		return exportWorkspace(ctx, source, filepath.Join(dir, "workspaces", result.Name), result, report)
	})
	return report.finish(), nil
}

func exportWorkspace(ctx context.Context, source Source, dir string, result *Result, report *Report) error {
	w, err := source.Workspace(ctx, result.Name)
	if err != nil {
		return err
	}
	h, err := source.History(ctx, result.Name)
	if err != nil {
		return err
	}
	result.Notes, result.States = append(w.Notes, h.Notes...), len(h.Versions)
	for i := range h.Versions {
		v, name := &h.Versions[i], fmt.Sprintf("history/%06d%s", i+1, stateSuffix)
		if i == len(h.Versions)-1 {
			name = "terraform" + stateSuffix
		}
		file, err := v.fetch(ctx)
		if err == nil {
			err = file.saveAs(filepath.Join(dir, name))
		}
		if err != nil {
			return err
		}
		v.Name, result.MD5 = name, v.MD5
		result.Copied++
	}
	if w.configuration != nil {
		if file, err := fetch(ctx, w.configuration); err != nil {
			result.note("its configuration is left out: %v", err)
		} else if err := file.saveAs(filepath.Join(dir, configurationFile)); err != nil {
			return err
		}
	}
	report.needAll(workspaceHolder+result.Name, w.Variables)
	if w.SSHKey != "" {
		report.need(sshKeyHolder+w.SSHKey, sshKeyWanted)
	}
	result.Outcome = Copied
	return writeRecord(filepath.Join(dir, workspaceFile), workspaceRecord{*w, h.Versions})
}

// saveAs also closes the spool.
func (s *spool) saveAs(name string) error {
	defer s.Close()
	return writeFile(name, s.reader())
}

func writeRecord[T any](name string, record T) error {
	text, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(name, section(append(text, '\n')))
}

func writeFile(name string, from io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return durable.Write(name, 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, from)
		return err
	})
}

// exported is an export, as a Source.
type exported struct{ files fs.FS }

func readRecord[T any](ctx context.Context, files fs.FS, name string) (record T, err error) {
	err = fileContent(files, name)(ctx, func(r io.Reader) error { return json.NewDecoder(asSaved(r)).Decode(&record) })
	if errors.Is(err, fs.ErrNotExist) {
		return record, fmt.Errorf("%s is missing, so the export of it did not finish", name)
	} else if err != nil {
		return record, fmt.Errorf("reading %s: %w", name, err)
	}
	return record, nil
}

func (e exported) Survey(ctx context.Context) (*Organization, error) {
	record, err := readRecord[organizationRecord](ctx, e.files, organizationFile)
	if err == nil && record.Format != exportFormat {
		err = fmt.Errorf("%s has the format %d, and this headland reads exports of format %d", organizationFile, record.Format, exportFormat)
	}
	return &record.Organization, err
}

func (e exported) Workspace(ctx context.Context, name string) (*Workspace, error) {
	record, err := readRecord[workspaceRecord](ctx, e.files, path.Join("workspaces", name, workspaceFile))
	archive := path.Join("workspaces", name, configurationFile)
	if _, err := fs.Stat(e.files, archive); err == nil {
		record.configuration = fileContent(e.files, archive)
	}
	return &record.Workspace, err
}

func (e exported) History(ctx context.Context, name string) (History, error) {
	record, err := readRecord[workspaceRecord](ctx, e.files, path.Join("workspaces", name, workspaceFile))
	for i, v := range record.States {
		record.States[i].content = fileContent(e.files, path.Join("workspaces", name, v.Name))
	}
	return History{Versions: record.States}, err
}
