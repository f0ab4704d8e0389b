package tfconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Installed is a module that an engine has installed, or found to be local.
type Installed struct {
	// Key is the names of the calls that lead to it, joined by dots.
	Key     string
	Source  string
	Version string
	// Dir is relative to the file system, and not to the root module.
	Dir string
}

var commitID = lazyre.New(`^[0-9a-f]{40,64}$`)

// Commit returns the one that is checked out, or "" if the module is no Git clone. root is the root module's directory.
func (m Installed) Commit(files fs.FS, root string) string {
	read := func(name string) string {
		content, _ := ReadFile(files, path.Join(root, ".terraform/modules", m.Key, ".git", name))
		return strings.TrimSpace(string(content))
	}
	head := read("HEAD")
	if branch, symbolic := strings.CutPrefix(head, "ref: "); symbolic {
		head = read(branch)
	}
	return commitID.FindString(head)
}

// ReadInstalled returns the modules that `get` or `init` has recorded for the root
// module in dir, and that are still called. They are none if neither has run.
func ReadInstalled(files fs.FS, dir string, engine agentproto.Engine) ([]Installed, error) {
	name := path.Join(dir, ".terraform/modules/modules.json")
	content, err := ReadFile(files, name)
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
	return stillCalled(files, dir, engine, record.Modules), nil
}

// stillCalled is needed because the engines never take a module out of their record.
func stillCalled(files fs.FS, root string, engine agentproto.Engine, recorded []Installed) (called []Installed) {
	callers := map[string]func(name string) bool{"": callsOf(files, root, engine, false)}
	testCalls := callsOf(files, root, engine, true)
	// A key sorts after that of its caller.
	slices.SortFunc(recorded, func(a, b Installed) int { return strings.Compare(a.Key, b.Key) })
	for _, m := range recorded {
		dot := strings.LastIndex(m.Key, ".")
		calls, name := callers[m.Key[:max(dot, 0)]], m.Key[dot+1:]
		if m.Key != "" && (calls != nil && calls(name) || strings.HasPrefix(m.Key, "test.") && testCalls(name)) {
			called, callers[m.Key] = append(called, m), callsOf(files, m.Dir, engine, false)
		}
	}
	return called
}

// callsOf tells whether a module, or else one of its tests, has a call of some name. One that cannot be read may have any.
func callsOf(files fs.FS, dir string, engine agentproto.Engine, inTests bool) func(name string) bool {
	read := sync.OnceValues(func() (*module, error) { return readModule(files, dir, engine, inTests) })
	return func(name string) bool {
		m, err := read()
		return err != nil || slices.ContainsFunc(m.allCalls(), func(c Call) bool {
			return !inTests && c.Name == name || inTests && strings.HasSuffix(c.Name, ":"+name)
		})
	}
}
