package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/headland-iac/headland/internal/hclguard"
)

// setting is a block, an argument or a member of an object. Rules need not tell
// them apart, nor JSON from the native syntax. A nil one is absent, and has no parts.
type setting struct {
	name  string
	place hcl.Range
	// It has either parts or a value.
	parts []*setting
	value hclsyntax.Expression
}

func readBlock(block *hcl.Block) *setting {
	s := &setting{name: block.Type, place: block.DefRange}
	if len(block.Labels) > 0 {
		s.name = block.Labels[len(block.Labels)-1]
	}
	var attributes hcl.Attributes
	if body, native := block.Body.(*hclsyntax.Body); native {
		attributes = hcl.Attributes{}
		for name, attribute := range body.Attributes {
			attributes[name] = attribute.AsHCLAttribute()
		}
		for _, inner := range body.Blocks {
			part := readBlock(inner.AsHCLBlock())
			if inner.Type == "dynamic" {
				part.parts = part.get("content").members()
			}
			s.parts = append(s.parts, part)
		}
	} else {
		attributes, _ = block.Body.JustAttributes() // what is malformed is for the engine to explain
	}
	for name, attribute := range attributes {
		s.parts = append(s.parts, readValue(name, attribute.NameRange, attribute.Expr))
	}
	slices.SortFunc(s.parts, func(a, b *setting) int { return cmp.Compare(a.place.Start.Byte, b.place.Start.Byte) })
	return s
}

func readValue(name string, place hcl.Range, e hcl.Expression) *setting {
	s := &setting{name: name, place: place}
	if pairs, problems := hcl.ExprMap(e); !problems.HasErrors() {
		for _, pair := range pairs {
			key := &setting{value: nativeExpression(pair.Key)}
			if wrapper, ok := key.value.(*hclsyntax.ObjectConsKeyExpr); ok {
				key.value = wrapper.Wrapped
			}
			s.parts = append(s.parts, readValue(key.keyword(), pair.Key.Range(), pair.Value))
		}
	} else if items, problems := hcl.ExprList(e); !problems.HasErrors() {
		for _, item := range items {
			s.parts = append(s.parts, readValue("", item.Range(), item))
		}
	} else {
		s.value = nativeExpression(e)
	}
	return s
}

// nativeExpression parses the template in one of JSON's strings.
func nativeExpression(e hcl.Expression) hclsyntax.Expression {
	if native, ok := e.(hclsyntax.Expression); ok {
		return native
	}
	value, _ := e.Value(nil)
	if value.Type() != cty.String || hclguard.TooDeep([]byte(value.AsString()), hclsyntax.LexTemplate) {
		return &hclsyntax.LiteralValueExpr{Val: value}
	}
	template, _ := hclsyntax.ParseTemplate([]byte(value.AsString()), e.Range().Filename, e.Range().Start)
	return template
}

// overriddenBy merges as an override file does: a part takes the place of all of its name.
func (s *setting) overriddenBy(override *setting) *setting {
	if s == nil {
		return override
	}
	if lifecycle := override.get("lifecycle"); lifecycle != nil {
		*lifecycle = *s.get("lifecycle").overriddenBy(lifecycle)
	}
	s.parts = append(slices.DeleteFunc(s.parts, func(part *setting) bool { return override.get(part.name) != nil }), override.parts...)
	return s
}

func (s *setting) members() []*setting {
	if s == nil {
		return nil
	}
	return s.parts
}

// get follows names to a part.
func (s *setting) get(names ...string) *setting {
	if len(names) == 0 {
		return s
	}
	for _, part := range s.members() {
		if part.name == names[0] {
			return part.get(names[1:]...)
		}
	}
	return nil
}

// search returns the first part, at any depth, that is wanted.
func (s *setting) search(wanted func(*setting) bool) *setting {
	for _, part := range s.members() {
		if wanted(part) {
			return part
		}
		if found := part.search(wanted); found != nil {
			return found
		}
	}
	return nil
}

func named(names ...string) func(*setting) bool {
	return func(s *setting) bool { return slices.Contains(names, s.name) }
}

// literal returns a value that is written out, or "".
func (s *setting) literal() string {
	if text := (*module)(nil).text(s); !strings.Contains(text, unknown) {
		return text
	}
	return ""
}

// keyword returns a name, with or without quotes, such as that of a provider.
func (s *setting) keyword() string {
	if s == nil {
		return ""
	}
	if steps := reference(s.value); steps != nil {
		return strings.TrimSuffix(strings.Join(steps, "."), "."+unknown)
	}
	return s.literal()
}
