// Package explain says why a run failed, and warns of harm that a plan would do.
// It evaluates nothing and calls nobody. Where it is not sure, it says nothing.
//
// A rule for a failure is an entry of failureRules, and one for a warning an entry
// of warningRules. Each has its fixtures in testdata, under its name.
package explain

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/statefile"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// maxModules also ends calls that go round.
const maxModules = 2_000

// Configuration is a root module with the modules that it calls.
type Configuration struct {
	// Unread says what is wrong with each file that could not be read in full.
	Unread []error
	// Missing are the addresses of the modules that are left out, as they are not installed.
	Missing []string

	files  fs.FS
	dir    string
	engine agentproto.Engine
	// modules has each caller before what it calls.
	modules []*module
	lock    tfconfig.Lock
}

// module is one call of a directory.
type module struct {
	// prefix starts the addresses within, such as "module.a.module.b.".
	prefix, dir string
	parent      *module
	call        *setting
	children    map[string]*module
	// declared is by address: TYPE.NAME, data.TYPE.NAME, provider.NAME.ALIAS, var.NAME, local.NAME and so on.
	declared map[string]*setting
	// order is those addresses, sorted.
	order []string
}

// object is something declared, in one module. Its zero value is something unknown.
type object struct {
	*setting
	module *module
	// local is its address within the module.
	local string
}

func (o object) address() string {
	if o.module == nil {
		return ""
	}
	return o.module.prefix + o.local
}

// kind is the type of a managed resource, or else a keyword such as "data" or "provider".
func (o object) kind() string {
	kind, _, _ := strings.Cut(o.local, ".")
	return kind
}

// Load reads the root module in dir, its local modules and those that are installed.
func Load(files fs.FS, dir string, engine agentproto.Engine) *Configuration {
	c := &Configuration{files: files, dir: path.Clean(dir), engine: engine}
	var err error
	c.lock, err = tfconfig.ReadLock(files, dir)
	c.passOver(err)
	recorded, err := tfconfig.ReadInstalled(files, dir, engine)
	c.passOver(err)
	installed := map[string]string{}
	for _, m := range recorded {
		installed["module."+strings.ReplaceAll(m.Key, ".", ".module.")+"."] = m.Dir
	}

	firstCall := map[string]*module{}
	c.modules = []*module{{dir: c.dir}}
	for i := 0; i < len(c.modules); i++ {
		m := c.modules[i]
		if first := firstCall[m.dir]; first != nil {
			m.declared, m.order = first.declared, first.order
		} else {
			firstCall[m.dir], m.declared = m, c.readDirectory(m.dir)
			m.order = slices.Sorted(maps.Keys(m.declared))
		}
		m.children = map[string]*module{}
		for _, call := range m.all("module") {
			child := &module{prefix: call.address() + ".", dir: installed[call.address()+"."], parent: m, call: call.setting}
			if source := (tfconfig.Call{Source: call.get("source").literal()}); source.IsLocal() {
				child.dir = source.Target(files, m.dir)
			}
			if _, err := fs.Stat(files, child.dir); err == nil && !m.within(child.dir) && len(c.modules) < maxModules {
				m.children[call.name], c.modules = child, append(c.modules, child)
			} else {
				c.Missing = append(c.Missing, call.address())
			}
		}
	}
	return c
}

func (c *Configuration) passOver(err error) {
	if err != nil {
		c.Unread = append(c.Unread, err)
	}
}

func (m *module) within(dir string) bool { return m != nil && (m.dir == dir || m.parent.within(dir)) }

var topBlocks = []hcl.BlockHeaderSchema{
	{Type: "terraform"},
	{Type: "locals"},
	{Type: "provider", LabelNames: []string{"name"}},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "output", LabelNames: []string{"name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "resource", LabelNames: []string{"type", "name"}},
	{Type: "data", LabelNames: []string{"type", "name"}},
	{Type: "ephemeral", LabelNames: []string{"type", "name"}},
}

func (c *Configuration) readDirectory(dir string) map[string]*setting {
	declared := map[string]*setting{}
	for _, name := range tfconfig.Files(c.files, dir, c.engine) {
		blocks, err := tfconfig.ReadBlocks(c.files, path.Join(dir, name), topBlocks...)
		c.passOver(err)
		for _, block := range blocks {
			s, address := readBlock(block), strings.Join(append([]string{block.Type}, block.Labels...), ".")
			switch block.Type {
			case "locals":
				for _, local := range s.parts {
					declared["local."+local.name] = local
				}
				continue
			case "terraform":
				for _, required := range s.get("required_providers").members() {
					declared["required_providers."+required.name] = required
				}
				continue
			case "resource":
				address = strings.Join(block.Labels, ".")
			case "variable":
				address = "var." + s.name
			case "provider":
				address = strings.TrimSuffix(address+"."+s.get("alias").literal(), ".")
			}
			declared[address] = declared[address].overriddenBy(s)
		}
	}
	return declared
}

func (m *module) find(local string) object {
	if s := m.declared[local]; s != nil {
		return object{s, m, local}
	}
	return object{}
}

// all returns the objects of some kinds, or with none all objects, in order.
func (m *module) all(kinds ...string) (found []object) {
	for _, local := range m.order {
		if o := m.find(local); len(kinds) == 0 || slices.Contains(kinds, o.kind()) {
			found = append(found, o)
		}
	}
	return found
}

func (c *Configuration) all(kinds ...string) (found []object) {
	for _, m := range c.modules {
		found = append(found, m.all(kinds...)...)
	}
	return found
}

// allOnce is all, from only the first call of each directory.
func (c *Configuration) allOnce() (found []object) {
	seen := map[string]bool{}
	for _, m := range c.modules {
		if !seen[m.dir] {
			seen[m.dir], found = true, append(found, m.all()...)
		}
	}
	return found
}

// find returns the object that has an instance of some address.
func (c *Configuration) find(address string) object {
	m, rest := c.modules[0], statefile.WithoutKeys(address)
	for m != nil {
		parts := strings.SplitN(rest, ".", 3)
		if len(parts) < 3 || parts[0] != "module" {
			return m.find(rest)
		}
		m, rest = m.children[parts[1]], parts[2]
	}
	return object{}
}

// providerOf returns the block that configures a resource's provider, if there is one.
func providerOf(resource object) object {
	if resource.module == nil || resource.kind() == "provider" {
		return resource
	}
	name := providerName(resource)
	for m := resource.module; m != nil; m = m.parent {
		if block := m.find("provider." + name); len(block.members()) > 0 || block.setting != nil && m.parent == nil {
			return block
		}
		if passed := m.call.get("providers", name); passed != nil {
			name = passed.keyword()
		}
	}
	return object{}
}

// providerName returns a module's own name for a resource's provider, with its alias.
func providerName(resource object) string {
	if named := resource.get("provider").keyword(); named != "" {
		return named
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(resource.local, "data."), "ephemeral."), "_")
	return name
}

// at places a finding at a part of an object, or else at the object.
func (c *Configuration) at(f agentproto.Finding, o object, part *setting) agentproto.Finding {
	if part == nil {
		part = o.setting
	}
	if part != nil {
		f.Address, f.File, f.Line = o.address(), c.relative(part.place.Filename), part.place.Start.Line
	}
	return f
}

func (c *Configuration) relative(name string) string {
	relative, _ := filepath.Rel(c.dir, name) // both are relative to one root
	return filepath.ToSlash(relative)
}
