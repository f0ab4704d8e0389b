// Package tfconfig reads what `init` would install for a configuration: the
// engine, the providers and the modules. It evaluates nothing.
package tfconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
)

// maxDirectories also ends a chain of calls that a link has made endless.
const maxDirectories = 10_000

// Needs is what some modules require between them.
type Needs struct {
	// Engine has every required_version.
	Engine []Constraint
	// Providers has the constraints of each provider, which may be none.
	Providers map[provider.Source][]Constraint
	// Calls are those of modules that are not local.
	Calls []Call

	engine agentproto.Engine
}

// Constraint limits a version, in the file that says so.
type Constraint struct{ Text, File string }

// Texts returns constraints without their places, each once.
func Texts(constraints []Constraint) []string {
	texts := make([]string, len(constraints))
	for i, c := range constraints {
		texts[i] = c.Text
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Call is a module block.
type Call struct {
	Name, Source, Version, File string
	// Computed means that Source or Version is an expression, which only the engine can evaluate.
	Computed bool
}

// IsLocal reports whether the source is a relative path.
func (c Call) IsLocal() bool {
	return slices.ContainsFunc([]string{"./", "../", `.\`, `..\`}, func(prefix string) bool { return strings.HasPrefix(c.Source, prefix) })
}

// Target returns the directory of a local module that is called from dir.
func (c Call) Target(files fs.FS, dir string) string { return localTarget(files, dir, c.Source) }

// NewNeeds returns the needs of nothing yet.
func NewNeeds(engine agentproto.Engine) *Needs {
	return &Needs{Providers: map[provider.Source][]Constraint{}, engine: engine}
}

// Read returns the needs of the root module in dir, of its tests, and of the local modules that these call.
// With an error, which names each file that could not be read, it still returns what it found.
func Read(files fs.FS, dir string, engine agentproto.Engine) (*Needs, error) {
	n := NewNeeds(engine)
	return n, n.walk(files, []string{dir}, true)
}

// Add is Read for modules that were fetched, whose tests do not count.
func (n *Needs) Add(files fs.FS, dirs ...string) error { return n.walk(files, dirs, false) }

// Sources returns the providers, in order.
func (n *Needs) Sources() []provider.Source {
	return slices.SortedFunc(maps.Keys(n.Providers), provider.Source.Compare)
}

func (n *Needs) walk(files fs.FS, queue []string, isRoot bool) error {
	var problems []error
	for seen := map[string]bool{}; len(queue) > 0; queue, isRoot = queue[1:], false {
		dir := path.Clean(queue[0])
		if seen[dir] {
			continue
		}
		if seen[dir] = true; len(seen) > maxDirectories {
			return fmt.Errorf("the configuration has more than %d local modules", maxDirectories)
		}
		m, err := readModule(files, dir, n.engine, isRoot)
		problems = append(problems, err, n.take(m))
		for _, call := range m.allCalls() {
			if !call.IsLocal() {
				n.Calls = append(n.Calls, call)
			} else if target := localTarget(files, dir, call.Source); fs.ValidPath(target) {
				queue = append(queue, target)
			} else {
				problems = append(problems, fmt.Errorf("%s: module %q is at %s, which is outside the configuration", call.File, call.Name, call.Source))
			}
		}
	}
	return errors.Join(problems...)
}

// take turns a module's own names for providers into their addresses.
func (n *Needs) take(m *module) error {
	n.Engine = append(n.Engine, m.engine...)
	var problems []error
	for name, constraints := range m.providersByName() {
		required := m.required[name]
		source, builtIn, err := ProviderSource(n.engine, cmp.Or(required.source, name))
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: provider %q: %w", cmp.Or(required.file, m.dir), name, err))
		} else if !builtIn {
			n.Providers[source] = append(n.Providers[source], constraints...)
		}
	}
	return errors.Join(problems...)
}

// RegistryHost is the registry that an engine means by an address without a host.
func RegistryHost(engine agentproto.Engine) string {
	if engine == agentproto.OpenTofu {
		return "registry.opentofu.org"
	}
	return "registry.terraform.io"
}

// ProviderSource completes a provider's address as an engine does. One that is built in needs no installing.
func ProviderSource(engine agentproto.Engine, written string) (_ provider.Source, builtIn bool, _ error) {
	if written == "terraform" || strings.HasPrefix(strings.ToLower(written), "terraform.io/builtin/") {
		return provider.Source{}, true, nil
	}
	parts := strings.Split(written, "/")
	if defaults := []string{RegistryHost(engine), "hashicorp"}; len(parts) <= len(defaults) {
		parts = append(defaults[:3-len(parts)], parts...)
	}
	parts[0] = strings.TrimSuffix(parts[0], ":443")
	source, err := provider.ParseSource(strings.Join(parts, "/"))
	return source, false, err
}
