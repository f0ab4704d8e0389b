package explain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const (
	// unknown stands for a key, or a part of a text, that only the engine can work out.
	unknown = "\x00"
	// maxSteps bounds the references followed from one setting, which may go round.
	maxSteps = 1_000
)

// reference returns the names and keys of a reference, or nil for any other expression.
func reference(e hclsyntax.Expression) []string {
	extend := func(source hclsyntax.Expression, more ...string) []string {
		if steps := reference(source); steps != nil {
			return append(steps, more...)
		}
		return nil
	}
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return stepsOf(e.Traversal)
	case *hclsyntax.TemplateWrapExpr:
		return reference(e.Wrapped)
	case *hclsyntax.RelativeTraversalExpr:
		return extend(e.Source, stepsOf(e.Traversal)...)
	case *hclsyntax.IndexExpr:
		return extend(e.Collection, unknown)
	case *hclsyntax.SplatExpr:
		if each, ok := e.Each.(*hclsyntax.RelativeTraversalExpr); ok {
			return extend(e.Source, append([]string{unknown}, stepsOf(each.Traversal)...)...)
		}
	}
	return nil
}

func stepsOf(traversal hcl.Traversal) (steps []string) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			steps = append(steps, step.Name)
		case hcl.TraverseAttr:
			steps = append(steps, step.Name)
		case hcl.TraverseIndex:
			steps = append(steps, plain(step.Key))
		}
	}
	return steps
}

func plain(value cty.Value) string {
	switch {
	case value.IsNull() || !value.IsKnown():
	case value.Type() == cty.String:
		return value.AsString()
	case value.Type() == cty.Number:
		if number, _ := value.AsBigFloat().Float64(); number > -1e15 && number < 1e15 {
			return value.AsBigFloat().Text('g', 16)
		}
	case value.Type() == cty.Bool && value.True():
		return "true"
	}
	return unknown
}

// lookUp returns the local value, the argument of a call or the output that a reference
// names, and the steps left over. A root variable's default is not it: a run may set another.
func (m *module) lookUp(steps []string) (in *module, s *setting, rest []string) {
	if m == nil || len(steps) < 2 {
		return nil, nil, nil
	}
	switch name, rest := steps[1], steps[2:]; steps[0] {
	case "local":
		return m, m.declared["local."+name], rest
	case "var":
		if s := m.call.get(name); s != nil || m.parent == nil {
			return m.parent, s, rest
		}
		return m, m.declared["var."+name].get("default"), rest
	case "module":
		child := m.children[name]
		if child != nil && len(rest) > 0 && child.call.repeats() {
			rest = rest[1:]
		}
		if child != nil && len(rest) > 0 {
			return child, child.declared["output."+rest[0]].get("value"), rest[1:]
		}
	}
	return nil, nil, nil
}

func (s *setting) repeats() bool { return s.get("count") != nil || s.get("for_each") != nil }

// text returns a setting's string, with unknown for each part that cannot be read off the configuration.
func (m *module) text(s *setting) string {
	budget := 50
	return m.textOf(s, &budget)
}

func (m *module) textOf(s *setting, budget *int) string {
	if s == nil {
		return unknown
	}
	switch e := s.value.(type) {
	case *hclsyntax.LiteralValueExpr:
		return plain(e.Val)
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range e.Parts {
			text.WriteString(m.textOf(&setting{value: part}, budget))
		}
		return text.String()
	}
	if *budget--; *budget < 0 {
		return unknown
	}
	steps := reference(s.value)
	if m != nil && len(steps) == 2 && steps[0] == "path" {
		return m.pathNamed(steps[1])
	}
	in, target, rest := m.lookUp(steps)
	return in.textOf(target.get(rest...), budget)
}

// pathNamed returns path.module, path.root or path.cwd, from the root module.
func (m *module) pathNamed(name string) string {
	if name != "module" {
		return "."
	}
	root := m
	for root.parent != nil {
		root = root.parent
	}
	relative, _ := filepath.Rel(root.dir, m.dir) // both are relative to one root
	return filepath.ToSlash(relative)
}

// origins are what a value is made from.
type origins struct {
	resources []source
	// timestamp is a call of that function on which the value depends whatever the conditions.
	timestamp *hcl.Range

	steps int
	// onlyCertain leaves out what a condition or a key may choose, which can be a whole inventory.
	onlyCertain bool
}

// source is a managed resource, and what is taken from it.
type source struct {
	object
	rest []string
}

// includes reports whether an instance's address is among those referred to.
func (s source) includes(instance string) bool {
	if len(s.rest) == 0 || s.rest[0] == unknown || !s.repeats() {
		return true
	}
	return strings.HasSuffix(instance, "["+s.rest[0]+"]") || strings.HasSuffix(instance, `["`+s.rest[0]+`"]`)
}

// trace follows a setting through local values, variables, outputs and data sources.
func (m *module) trace(s *setting) *origins {
	var o origins
	o.follow(m, s, nil, true)
	return &o
}

// timestampIn returns the call of timestamp() on which the part of a setting that path names depends, or nil.
func (m *module) timestampIn(s *setting, path []string) *hcl.Range {
	o := origins{onlyCertain: true}
	o.follow(m, s, path, true)
	return o.timestamp
}

func (o *origins) follow(m *module, s *setting, path []string, certain bool) {
	switch {
	case s == nil, o.onlyCertain && !certain:
	case s.value != nil:
		_ = hclsyntax.Walk(s.value, &tracer{origins: o, module: m, whole: s.value, path: path, certain: certain}) // it reports nothing
	case len(path) == 0:
		for _, part := range s.parts {
			o.follow(m, part, nil, certain)
		}
	default:
		for _, part := range s.parts {
			if part.name == path[0] || part.name == "" || path[0] == unknown {
				o.follow(m, part, path[1:], certain && (part.name == path[0] || len(s.parts) == 1))
			}
		}
	}
}

func (o *origins) followReference(m *module, steps []string, certain bool) {
	if o.steps++; o.steps > maxSteps || len(steps) < 2 {
		return
	}
	switch steps[0] {
	case "local", "var", "module":
		in, target, rest := m.lookUp(steps)
		o.follow(in, target, rest, certain)
	case "data", "ephemeral":
		o.follow(m, m.declared[strings.Join(steps[:min(3, len(steps))], ".")], nil, false)
	default:
		if resource := m.find(steps[0] + "." + steps[1]); resource.setting != nil {
			o.resources = append(o.resources, source{resource, steps[2:]})
		}
	}
}

// choosers are the functions that may leave an argument out of their result.
var choosers = []string{"try", "coalesce", "coalescelist", "lookup", "element"}

// tracer walks one expression.
type tracer struct {
	*origins
	module  *module
	whole   hclsyntax.Expression
	path    []string
	certain bool
	// inReference and inChoice are the outermost such nodes that the walk is in.
	inReference, inChoice hclsyntax.Node
}

func (t *tracer) Enter(node hclsyntax.Node) hcl.Diagnostics {
	e, isExpression := node.(hclsyntax.Expression)
	if !isExpression || t.inReference != nil {
		return nil
	}
	certain := t.certain && t.inChoice == nil
	if steps := reference(e); steps != nil {
		if t.inReference = e; e == t.whole {
			steps = append(steps, t.path...)
		}
		t.followReference(t.module, steps, certain && (e == t.whole || len(t.path) == 0))
		return nil
	}
	chooses := false
	switch e := e.(type) {
	case *hclsyntax.ConditionalExpr, *hclsyntax.ForExpr, *hclsyntax.IndexExpr, *hclsyntax.RelativeTraversalExpr:
		chooses = true
	case *hclsyntax.FunctionCallExpr:
		if chooses = slices.Contains(choosers, e.Name); e.Name == "timestamp" && certain && len(t.path) == 0 && t.timestamp == nil {
			t.timestamp = &e.NameRange
		}
	}
	if chooses && t.inChoice == nil {
		t.inChoice = e
	}
	return nil
}

func (t *tracer) Exit(node hclsyntax.Node) hcl.Diagnostics {
	// Other nodes need not be comparable.
	if e, isExpression := node.(hclsyntax.Expression); isExpression && e == t.inReference {
		t.inReference = nil
	} else if isExpression && e == t.inChoice {
		t.inChoice = nil
	}
	return nil
}
