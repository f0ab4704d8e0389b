package tfconfig

import (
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

// localTarget returns the directory of a local module. The engines climb from where the caller really lies.
func localTarget(files fs.FS, caller, source string) string {
	if source = path.Clean(strings.ReplaceAll(source, `\`, "/")); strings.HasPrefix(source, "..") {
		caller = followLinks(files, caller)
	}
	return path.Join(caller, source)
}

// followLinks returns a path without its relative links, or as it is if they go round.
func followLinks(files fs.FS, name string) string {
	const maxLinks = 40
	followed, links := ".", 0
	for parts := strings.Split(name, "/"); len(parts) > 0; {
		next := path.Join(followed, parts[0])
		if target, err := fs.ReadLink(files, next); err != nil || path.IsAbs(target) {
			followed, parts = next, parts[1:]
		} else if links++; links <= maxLinks {
			parts = append(strings.Split(target, "/"), parts[1:]...)
		} else {
			return name
		}
	}
	return followed
}
