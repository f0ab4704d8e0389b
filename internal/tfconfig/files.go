package tfconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Files lists the files of a module that an engine loads, overrides last.
func Files(files fs.FS, dir string, engine agentproto.Engine) []string {
	names := loaded(files, dir, engine, ".tf", ".tofu")
	overrides := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isOverride(name) })
	return append(slices.DeleteFunc(names, isOverride), overrides...)
}

func isOverride(name string) bool {
	plain := strings.TrimSuffix(name, ".json")
	stem := strings.TrimSuffix(plain, path.Ext(plain))
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

// testFiles returns the paths of a root module's tests, whose providers and modules init installs too.
func testFiles(files fs.FS, root string, engine agentproto.Engine) (paths []string) {
	for _, dir := range []string{root, path.Join(root, "tests")} {
		for _, name := range slices.Concat(
			loaded(files, dir, engine, ".tftest.hcl", ".tofutest.hcl"), loaded(files, dir, engine, ".tftest.json", ".tofutest.json"),
		) {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths
}

// loaded lists the files with an extension, in either syntax. For OpenTofu, a file
// with its own extension takes the place of the shared one.
func loaded(files fs.FS, dir string, engine agentproto.Engine, shared, own string) (names []string) {
	entries, _ := fs.ReadDir(files, dir)
	exists := make(map[string]bool, len(entries))
	for _, entry := range entries {
		exists[entry.Name()] = !entry.IsDir()
	}
	isTofu := engine == agentproto.OpenTofu
	for _, entry := range entries {
		name := entry.Name()
		for _, syntax := range []string{"", ".json"} {
			stem, isShared := strings.CutSuffix(name, shared+syntax)
			wanted := isShared && (!isTofu || !exists[stem+own+syntax]) || isTofu && strings.HasSuffix(name, own+syntax)
			if wanted && exists[name] && !strings.HasPrefix(name, ".") {
				names = append(names, name)
			}
		}
	}
	return names
}

// Installed is a module that an engine has installed, or found to be local.
type Installed struct {
	// Key is the names of the calls that lead to it, joined by dots.
	Key     string
	Source  string
	Version string
	// Dir is relative to the file system, and not to the root module.
	Dir string
}

// ReadInstalled returns the modules that `get` or `init` has recorded for the
// root module in dir, which are none if neither has run.
func ReadInstalled(files fs.FS, dir string) ([]Installed, error) {
	name := path.Join(dir, ".terraform/modules/modules.json")
	content, err := readFile(files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var record struct{ Modules []Installed }
	if err := json.Unmarshal(content, &record); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	for i, m := range record.Modules {
		record.Modules[i].Dir = path.Join(dir, strings.ReplaceAll(m.Dir, `\`, "/"))
	}
	return slices.DeleteFunc(record.Modules, func(m Installed) bool { return m.Key == "" }), nil
}
