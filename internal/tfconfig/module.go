package tfconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/agentproto"
)

// module is one directory's files, merged. Its maps are keyed so that an override file replaces what it repeats.
type module struct {
	dir    string
	engine []Constraint
	// required is by the module's own name for a provider.
	required map[string]requirement
	// users are the blocks that need a provider, by their addresses.
	users map[string]user
	calls map[string]Call
}

type requirement struct{ source, version, file string }

type user struct {
	provider string
	// constraint is the deprecated one of a provider block.
	constraint Constraint
}

var (
	resourceLabels = []string{"type", "name"}
	nameLabel      = []string{"name"}

	dataBlock    = hcl.BlockHeaderSchema{Type: "data", LabelNames: resourceLabels}
	moduleBlocks = []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "import"},
		dataBlock,
		{Type: "provider", LabelNames: nameLabel},
		{Type: "module", LabelNames: nameLabel},
		{Type: "check", LabelNames: nameLabel},
		{Type: "resource", LabelNames: resourceLabels},
		{Type: "ephemeral", LabelNames: resourceLabels},
		{Type: "action", LabelNames: resourceLabels},
	}
	testBlocks = []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: nameLabel}, {Type: "run", LabelNames: nameLabel}}
)

func readModule(files fs.FS, dir string, engine agentproto.Engine, withTests bool) (*module, error) {
	m := &module{dir: dir, required: map[string]requirement{}, users: map[string]user{}, calls: map[string]Call{}}
	_, err := fs.Stat(files, dir)
	problems := []error{err}
	for _, name := range Files(files, dir, engine) {
		found, err := ReadBlocks(files, path.Join(dir, name), moduleBlocks...)
		problems = append(problems, err)
		m.addFile(found, isOverride(name))
	}
	if withTests {
		for _, name := range testFiles(files, dir, engine) {
			found, err := ReadBlocks(files, name, testBlocks...)
			problems = append(problems, err)
			m.addTest(found, engine)
		}
	}
	return m, errors.Join(problems...)
}

func (m *module) addFile(found hcl.Blocks, overrides bool) {
	var engine []Constraint
	for _, block := range found {
		switch block.Type {
		case "terraform":
			if text := Literal(block.Body, "required_version"); text != "" {
				engine = append(engine, Constraint{text, block.DefRange.Filename})
			}
			for _, requirements := range Blocks(block.Body, hcl.BlockHeaderSchema{Type: "required_providers"}) {
				m.addRequirements(requirements)
			}
		case "provider":
			m.addProvider("", block)
		case "module":
			m.addCall(block.Labels[0], block)
		case "import":
			m.addImport(block)
		case "check":
			for _, data := range Blocks(block.Body, dataBlock) {
				m.addResource(data)
			}
		default:
			m.addResource(block)
		}
	}
	if overrides && len(engine) > 0 {
		m.engine = nil
	}
	m.engine = append(m.engine, engine...)
}

// addTest leaves out what init does not install: a provider that is only mocked and, for Terraform, one that is only configured.
func (m *module) addTest(found hcl.Blocks, engine agentproto.Engine) {
	for _, block := range found {
		file := block.DefRange.Filename
		if block.Type == "provider" {
			if engine == agentproto.OpenTofu {
				m.addProvider(file, block)
			}
			continue
		}
		for _, call := range Blocks(block.Body, hcl.BlockHeaderSchema{Type: "module"}) {
			m.addCall(file+":"+block.Labels[0], call)
		}
	}
}

func (m *module) addRequirements(block *hcl.Block) {
	attributes, _ := block.Body.JustAttributes() // what is malformed is for the engine to explain
	for name, attribute := range attributes {
		r := requirement{file: block.DefRange.Filename}
		r.version, _ = text(attribute.Expr)
		pairs, _ := hcl.ExprMap(attribute.Expr)
		for _, pair := range pairs {
			quoted, _ := text(pair.Key)
			switch cmp.Or(hcl.ExprAsKeyword(pair.Key), quoted) {
			case "source":
				r.source, _ = text(pair.Value)
			case "version":
				r.version, _ = text(pair.Value)
			}
		}
		m.required[name] = r
	}
}

func (m *module) addProvider(scope string, block *hcl.Block) {
	address := strings.Join([]string{scope, "provider", block.Labels[0], Literal(block.Body, "alias")}, ".")
	u := m.users[address]
	if u.provider = block.Labels[0]; Literal(block.Body, "version") != "" {
		u.constraint = Constraint{Literal(block.Body, "version"), block.DefRange.Filename}
	}
	m.users[address] = u
}

func (m *module) addResource(block *hcl.Block) {
	address := block.Type + "." + strings.Join(block.Labels, ".")
	m.users[address] = user{provider: cmp.Or(firstName(block.Body, "provider"), m.users[address].provider, impliedProvider(block.Labels[0]))}
}

// addImport counts only a provider that is named. Any other is that of the resource imported to.
func (m *module) addImport(block *hcl.Block) {
	if name := firstName(block.Body, "provider"); name != "" {
		m.users["import."+name] = user{provider: name}
	}
}

func impliedProvider(resourceType string) string {
	name, _, _ := strings.Cut(resourceType, "_")
	return name
}

func (m *module) addCall(name string, block *hcl.Block) {
	call := m.calls[name]
	call.Name = name
	for setting, field := range map[string]*string{"source": &call.Source, "version": &call.Version} {
		if e := expression(block.Body, setting); e != nil {
			value, isLiteral := text(e)
			*field, call.Computed, call.File = value, call.Computed || !isLiteral, block.DefRange.Filename
		}
	}
	m.calls[name] = call
}

func (m *module) allCalls() []Call {
	return slices.SortedFunc(maps.Values(m.calls), func(a, b Call) int { return strings.Compare(a.Name, b.Name) })
}

// providersByName returns the constraints of every provider that the module requires or uses.
func (m *module) providersByName() map[string][]Constraint {
	all := map[string][]Constraint{}
	add := func(name string, c Constraint) {
		if all[name] = slices.Clip(all[name]); c.Text != "" {
			all[name] = append(all[name], c)
		}
	}
	for name, r := range m.required {
		add(name, Constraint{r.version, r.file})
	}
	for _, address := range slices.Sorted(maps.Keys(m.users)) {
		add(m.users[address].provider, m.users[address].constraint)
	}
	return all
}
