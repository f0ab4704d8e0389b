package statefile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// maxSteps bounds a path. A longer one marks more than it says.
const maxSteps = 32

// paths is a tree of the ways to sensitive values.
type paths struct {
	// here means that this value is sensitive as a whole.
	here bool
	// named goes on by key or index, and each into every element.
	named map[string]*paths
	each  *paths
	// exact means that the paths were recorded for this very value, so one that
	// leads nowhere is not understood.
	exact bool
}

func (p *paths) step(name string) *paths {
	if p.named == nil {
		p.named = map[string]*paths{}
	}
	if p.named[name] == nil {
		p.named[name] = &paths{exact: p.exact}
	}
	return p.named[name]
}

// recordedPaths reads "sensitive_attributes". What it cannot read marks everything.
func recordedPaths(raw json.RawMessage) *paths {
	var list [][]struct{ Value json.RawMessage }
	if json.Unmarshal(raw, &list) != nil {
		return &paths{here: true}
	}
	if len(list) == 0 {
		return nil
	}
	root := &paths{exact: true}
	for _, path := range list {
		at := root
		for _, step := range path[:min(len(path), maxSteps)] {
			// An attribute is a string, and an index is a value with its type.
			var index struct{ Value json.RawMessage }
			if json.Unmarshal(step.Value, &index) == nil {
				step.Value = index.Value
			}
			name := string(step.Value)
			_ = json.Unmarshal(step.Value, &name) // a number stays as it is
			at = at.step(name)
		}
		at.here = true
	}
	return root
}

// SensitiveID reports whether the state marks the instance's ID as sensitive.
func (i Instance) SensitiveID() bool {
	return i.sensitive != nil && (i.sensitive.here || i.sensitive.named["id"] != nil)
}

// Values returns the attributes and their marks, as a plan's JSON would have
// them. The marks are those that the state records, those of the schemas, and
// those that the type's name suggests. Attributes past MaxValue are nil.
func (i Instance) Values(schemas Schemas) (attributes, sensitive json.RawMessage) {
	attributes = untyped(i.attributes)
	return attributes, marksOf(attributes, i.paths(schemas))
}

// Marked reports whether Values may mark anything. It is far quicker.
func (i Instance) Marked(schemas Schemas) bool { return len(i.paths(schemas)) > 0 }

func (i Instance) paths(schemas Schemas) []*paths {
	all := append([]*paths{i.sensitive, likelyPaths(i.Type)}, schemas[schemaKey{i.Type, i.Data}]...)
	if i.Type == "terraform_data" && i.sensitive != nil && i.sensitive.named["input"] != nil {
		// Its output is a copy of its input, less the marks.
		all = append(all, &paths{named: map[string]*paths{"output": i.sensitive.named["input"]}})
	}
	return slices.DeleteFunc(all, func(p *paths) bool { return p == nil })
}

// untyped unwraps the attributes that may be of any type, which a state stores
// as a value beside its type. Paths take no notice of that wrapping.
func untyped(attributes json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if !bytes.Contains(attributes, []byte(`"type"`)) || json.Unmarshal(attributes, &members) != nil {
		return attributes
	}
	for name, member := range members {
		var wrapper map[string]json.RawMessage
		if member[0] != '{' || json.Unmarshal(member, &wrapper) != nil || len(wrapper) != 2 || wrapper["value"] == nil {
			continue
		}
		if _, err := ctyjson.UnmarshalType(wrapper["type"]); err == nil {
			members[name] = wrapper["value"]
		}
	}
	return encode(members)
}

func marksOf(value json.RawMessage, all []*paths) json.RawMessage {
	if len(all) == 0 || len(value) == 0 {
		return encode(false)
	}
	if slices.ContainsFunc(all, func(p *paths) bool { return p.here }) {
		return encode(true)
	}
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	if json.Unmarshal(value, &members) != nil && json.Unmarshal(value, &elements) == nil {
		members = map[string]json.RawMessage{}
		for i, element := range elements {
			members[strconv.Itoa(i)] = element
		}
	}
	for _, p := range all {
		for name := range p.named {
			if p.exact && members[name] == nil {
				return encode(true)
			}
		}
	}
	for name, member := range members {
		members[name] = marksOf(member, below(all, name))
	}
	if elements == nil {
		return encode(members)
	}
	for i := range elements {
		elements[i] = members[strconv.Itoa(i)]
	}
	return encode(elements)
}

func below(all []*paths, name string) (next []*paths) {
	for _, p := range all {
		next = append(next, p.named[name], p.each)
	}
	return slices.DeleteFunc(next, func(p *paths) bool { return p == nil })
}

// encode is for values that came from valid JSON, and so cannot fail.
func encode[T any](value T) json.RawMessage {
	raw, _ := json.Marshal(value)
	return raw
}
