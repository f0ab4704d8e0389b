package planjson

import (
	"cmp"
	"encoding/json"
	"maps"
)

type typeKey struct{ provider, mode, name string }

// catalogue has a schema for every type in a plan. For one that has none stored,
// it makes one up from the values. The CLIs then show the same changes, with
// nested blocks as lists and objects.
type catalogue struct {
	stored map[string]providerSchema
	// known holds the names of each type's attributes.
	known  map[typeKey]map[string]bool
	madeUp map[typeKey]map[string]*guess
}

func newCatalogue(stored schemas) *catalogue {
	c := &catalogue{stored: map[string]providerSchema{}, known: map[typeKey]map[string]bool{}, madeUp: map[typeKey]map[string]*guess{}}
	maps.Copy(c.stored, stored.Providers)
	return c
}

// table returns the schemas among which a type's belongs.
func (c *catalogue) table(key typeKey) map[string]json.RawMessage {
	provider := c.stored[key.provider]
	table := &provider.Resources
	switch key.mode {
	case "data":
		table = &provider.DataSources
	case "ephemeral":
		table = &provider.Ephemeral
	}
	if *table == nil {
		*table = map[string]json.RawMessage{}
		c.stored[key.provider] = provider
	}
	return *table
}

// names returns those of a type's attributes, and learns from a change if it must.
func (c *catalogue) names(key typeKey, change object) map[string]bool {
	if c.known[key] == nil {
		schema := c.table(key)[key.name]
		c.known[key] = map[string]bool{}
		if addKeys(c.known[key], schema); schema == nil {
			c.madeUp[key] = map[string]*guess{}
		}
	}
	if guesses := c.madeUp[key]; guesses != nil {
		learn(guesses, change)
		for name := range guesses {
			c.known[key][name] = true
		}
	}
	return c.known[key]
}

// guess is what a plan's values tell of an attribute.
type guess struct {
	// kind is the type that all of them have, in the JSON form of cty.
	kind   string
	forces bool
}

const anyType = `"dynamic"`

func learn(guesses map[string]*guess, change object) {
	for _, side := range []string{"before", "after", "after_unknown"} {
		for name, value := range decode[object](change[side]) {
			if guesses[name] == nil {
				guesses[name] = &guess{}
			}
			if g, kind := guesses[name], typeOf(value); side != "after_unknown" && kind != "" && kind != g.kind {
				if g.kind != "" {
					kind = anyType
				}
				g.kind = kind
			}
		}
	}
	for _, path := range decode[[][]json.RawMessage](change["replace_paths"]) {
		if len(path) > 0 && guesses[decode[string](path[0])] != nil {
			guesses[decode[string](path[0])].forces = true
		}
	}
}

func typeOf(value json.RawMessage) string {
	switch value[0] {
	case 'n':
		return ""
	case '"':
		return `"string"`
	case 't', 'f':
		return `"bool"`
	case '{':
		return `["map","dynamic"]`
	case '[':
		return `["list","dynamic"]`
	default:
		return `"number"`
	}
}

// schema leaves the type open, which gives the finest diff, unless the CLIs need
// one to say that the attribute forces a replacement.
func (g *guess) schema() json.RawMessage {
	kind := anyType
	if g.forces {
		kind = cmp.Or(g.kind, anyType)
	}
	return json.RawMessage(`{"type":` + kind + `,"optional":true}`)
}

func addKeys(keys map[string]bool, value json.RawMessage) {
	for key, inner := range children(value) {
		if value[0] == '{' {
			keys[key] = true
		}
		if isContainer(inner) {
			addKeys(keys, inner)
		}
	}
}

func (c *catalogue) providers() map[string]providerSchema {
	for key, guesses := range c.madeUp {
		attributes := object{}
		for name, g := range guesses {
			attributes[name] = g.schema()
		}
		c.table(key)[key.name] = encode(object{"block": encode(object{"attributes": encode(attributes)})})
	}
	return c.stored
}
