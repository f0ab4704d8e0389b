package statefile

import (
	"encoding/json"
	"io"
)

// Schemas know which attributes the providers call sensitive. Older engines
// leave those out of a state's own marks.
type Schemas map[schemaKey][]*paths

type schemaKey struct {
	kind string
	data bool
}

// block is a block or a nested type of a schema.
type block struct {
	Nesting    string `json:"nesting_mode"`
	Attributes map[string]struct {
		Sensitive bool   `json:"sensitive"`
		Nested    *block `json:"nested_type"`
	} `json:"attributes"`
	Blocks map[string]nestedBlock `json:"block_types"`
}

type nestedBlock struct {
	Nesting string `json:"nesting_mode"`
	Block   block  `json:"block"`
}

// Add reads what `providers schema -json` prints.
func (s Schemas) Add(r io.Reader) error {
	var document struct {
		Providers map[string]struct {
			Resources   map[string]nestedBlock `json:"resource_schemas"`
			DataSources map[string]nestedBlock `json:"data_source_schemas"`
		} `json:"provider_schemas"`
	}
	if err := json.NewDecoder(r).Decode(&document); err != nil {
		return err
	}
	for _, provider := range document.Providers {
		for data, types := range map[bool]map[string]nestedBlock{false: provider.Resources, true: provider.DataSources} {
			for kind, schema := range types {
				key := schemaKey{kind, data}
				s[key] = append(s[key], schema.Block.paths(""))
			}
		}
	}
	return nil
}

// paths returns nil for a block with nothing sensitive in it.
func (b *block) paths(nesting string) *paths {
	named := map[string]*paths{}
	add := func(name string, p *paths) {
		if p != nil {
			named[name] = p
		}
	}
	for name, attribute := range b.Attributes {
		if attribute.Sensitive {
			add(name, &paths{here: true})
		} else if attribute.Nested != nil {
			add(name, attribute.Nested.paths(attribute.Nested.Nesting))
		}
	}
	for name, nested := range b.Blocks {
		add(name, nested.Block.paths(nested.Nesting))
	}
	switch {
	case len(named) == 0:
		return nil
	case nesting == "list" || nesting == "set" || nesting == "map":
		return &paths{each: &paths{named: named}}
	default:
		return &paths{named: named}
	}
}
