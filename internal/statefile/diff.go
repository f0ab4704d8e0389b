package statefile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/headland-iac/headland/internal/valuediff"
)

// Past these bounds a change is listed without its values.
const (
	// maxHeld is for the new values that wait for the old ones.
	maxHeld  = 64 << 20
	maxNodes = 200_000
	maxText  = 16 << 20
)

// Diff is the resources and outputs that differ between two states, by name.
type Diff struct {
	Resources, Outputs []Change
	// Truncated means that some changes come without their values.
	Truncated bool
}

// Change is the difference in one instance or output.
type Change struct {
	// Name is an instance's address or an output's name.
	Name    string           `json:"name"`
	Deposed string           `json:"deposed,omitempty"`
	Action  valuediff.Action `json:"action"`
	// Status is "tainted" or "untainted" if the instance became so.
	Status string         `json:"status,omitempty"`
	Diff   valuediff.Node `json:"diff"`
}

// A Source streams a state through a visitor, as often as it is called.
type Source func(Visitor) error

type itemKey struct {
	output        bool
	name, deposed string
}

// item is an instance or an output.
type item struct {
	itemKey
	fingerprint
	values func() (value, marks json.RawMessage)
	size   int
	// large means that the value was not read, and may have changed.
	large bool
}

type fingerprint struct {
	sum     [sha256.Size]byte
	tainted bool
}

type differ struct {
	Diff
	schemas     Schemas
	secrets     valuediff.Secrets
	mask        func(string) string
	nodes, text int
}

// Compare returns what changed between two states. It reads the old one twice,
// so as to hold only digests and what changed. mask hides secrets that the states do not mark.
func Compare(from, to Source, schemas Schemas, mask func(string) string) (Diff, error) {
	d := differ{schemas: schemas, mask: mask}
	old := map[itemKey]fingerprint{}
	err := d.read(from, true, func(it item) error {
		old[it.itemKey] = it.fingerprint
		return nil
	})
	if err != nil {
		return Diff{}, err
	}
	fresh, held := map[itemKey]*item{}, 0
	err = d.read(to, true, func(it item) error {
		if old[it.itemKey] == it.fingerprint && !it.large {
			delete(old, it.itemKey)
			return nil
		}
		if held += it.size; held > maxHeld {
			held, it.large, it.values = held-it.size, true, func() (_, _ json.RawMessage) { return nil, nil }
		}
		fresh[it.itemKey] = &it
		return nil
	})
	if err == nil && len(old) > 0 {
		err = d.read(from, false, func(it item) error {
			if _, differs := old[it.itemKey]; !differs {
				return nil
			}
			defer delete(fresh, it.itemKey)
			return d.add(&it, fresh[it.itemKey])
		})
	}
	for _, it := range slices.SortedFunc(maps.Values(fresh), func(a, b *item) int { return cmp.Compare(a.name, b.name) }) {
		if err == nil {
			err = d.add(nil, it)
		}
	}
	for _, changes := range [][]Change{d.Resources, d.Outputs} {
		slices.SortFunc(changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Deposed, b.Deposed)) })
		for i := range changes {
			changes[i].Name = MaskKeys(changes[i].Name, mask)
		}
	}
	return d.Diff, err
}

func (d *differ) isSecret(text string) bool { return SecretText(text) || d.mask(text) != text }

// read visits the items of a state and, if asked to, learns their sums and secrets.
func (d *differ) read(source Source, learn bool, visit func(item) error) error {
	var compact bytes.Buffer
	found := func(it item, raw json.RawMessage, marked bool) error {
		if !learn {
			return visit(it)
		}
		compact.Reset()
		_ = json.Compact(&compact, raw) // what is absent stays empty
		it.sum, it.size = sha256.Sum256(compact.Bytes()), len(raw)
		if marked {
			if err := d.secrets.Collect(it.values()); err != nil {
				return err
			}
		}
		return visit(it)
	}
	return source(Visitor{
		Values: true,
		Instance: func(i Instance) error {
			it := item{large: i.large, itemKey: itemKey{name: i.Address(), deposed: i.Deposed}, fingerprint: fingerprint{tainted: i.Tainted}}
			it.values = func() (_, _ json.RawMessage) { return i.Values(d.schemas) }
			return found(it, i.attributes, i.Marked(d.schemas))
		},
		Output: func(o Output) error {
			it := item{large: o.large, itemKey: itemKey{output: true, name: o.Name}}
			it.values = func() (_, _ json.RawMessage) {
				return o.Value, []byte(strconv.FormatBool(o.Sensitive || SecretName(o.Name)))
			}
			// An output is sensitive as a whole for one secret in it, and its other parts are common.
			return found(it, o.Value, o.Sensitive && bytes.HasPrefix(o.Value, []byte(`"`)))
		},
	})
}

// add records the change of an item, either side of which may be nil.
func (d *differ) add(before, after *item) error {
	it := cmp.Or(after, before)
	change := Change{Name: it.name, Deposed: it.deposed, Action: valuediff.Changed}
	var values valuediff.Change
	if before == nil {
		change.Action = valuediff.Added
	} else {
		values.Before, values.BeforeSensitive = before.values()
	}
	if after == nil {
		change.Action = valuediff.Removed
	} else {
		values.After, values.AfterSensitive = after.values()
		if was := before != nil && before.tainted; was != after.tainted {
			change.Status = map[bool]string{true: "tainted", false: "untainted"}[after.tainted]
		}
	}
	if before != nil && before.large || after != nil && after.large || d.nodes > maxNodes || d.text > maxText {
		change.Diff, d.Truncated = valuediff.Node{Kind: valuediff.Large, Action: change.Action}, true
	} else {
		var err error
		options := valuediff.Options{Secrets: &d.secrets, Resource: !it.output, SecretName: SecretName, SecretText: d.isSecret}
		if change.Diff, err = valuediff.Compare(values, options); err != nil {
			return err
		}
		nodes, text := change.Diff.Size()
		d.nodes, d.text = d.nodes+nodes, d.text+text
	}
	switch {
	case change.Action == valuediff.Changed && change.Diff.Action == valuediff.Unchanged && change.Status == "":
	case it.output:
		d.Outputs = append(d.Outputs, change)
	default:
		d.Resources = append(d.Resources, change)
	}
	return nil
}
