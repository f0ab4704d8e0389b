package planjson

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
	"github.com/headland-iac/headland/internal/statefile"
	"github.com/headland-iac/headland/internal/valuediff"
)

// Effect is what a plan does to something.
type Effect string

// The effects.
const (
	Destroy Effect = "destroy"
	Replace Effect = "replace"
	Forget  Effect = "forget" // it leaves the state, and stays in the world
	Update  Effect = "update"
	Create  Effect = "create"
	Import  Effect = "import"
	Move    Effect = "move"
	Read    Effect = "read" // a data source that must wait for the apply
)

// Effects returns them all, the gravest first.
func Effects() []Effect {
	return []Effect{Destroy, Replace, Forget, Update, Create, Import, Move, Read}
}

// Entry is one resource or output that changes. It holds none of their values.
type Entry struct {
	// Index is its place among the outline's resources, then drift, then outputs.
	Index           int
	Address, Module string
	Effect          Effect
	// Reason is the engine's code for why, if it gives one.
	Reason string
	// A resource can be moved or imported besides any other effect.
	MovedFrom string
	Imported  bool
	// Deposed means an old object that a replacement left behind.
	Deposed bool
	// CreatesFirst means that the new object is made before the old one goes.
	CreatesFirst bool
	// Abandons means that a new object takes the place of one which is forgotten, not destroyed.
	Abandons bool

	// offset and length locate the change in the plan's JSON.
	offset, length int64
	// subject stands for the true address, and change for all that happens to it.
	subject, change digest
}

// Has reports whether an effect is among the entry's.
func (e Entry) Has(effect Effect) bool {
	return e.Effect == effect || effect == Move && e.MovedFrom != "" || effect == Import && e.Imported || effect == Forget && e.Abandons
}

// Outline is a plan's table of contents, gravest changes first. It is small
// enough to keep, and finds each change in the plan without parsing that again.
type Outline struct {
	Resources []Entry
	// Drift is what the refresh found to have changed outside the engine.
	Drift   []Entry
	Outputs []Entry

	secrets  valuediff.Secrets
	isSecret func(string) bool
	index    wordIndex
}

type marks struct {
	Actions   []string  `json:"actions"`
	Importing *struct{} `json:"importing"`
	valuediff.Change
}

// ReadOutline reads a plan. isSecret knows texts to hide besides those that the plan marks.
func ReadOutline(plan io.Reader, isSecret func(string) bool) (*Outline, error) {
	o, r := &Outline{isSecret: isSecret}, jsonstream.NewReader(plan)
	err := r.Object(func(key string) error {
		switch key {
		case "resource_changes":
			return r.Elements(func() error { return o.readResource(r, &o.Resources) })
		case "resource_drift":
			return r.Elements(func() error { return o.readResource(r, &o.Drift) })
		case "output_changes":
			return r.Members(func(name string) error {
				e := Entry{Address: name, subject: digestOf(name)}
				err := o.readChange(r, &e)
				if e.Effect != "" {
					o.Outputs = append(o.Outputs, e)
				}
				return err
			})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	o.arrange()
	return o, nil
}

func (o *Outline) readResource(r *jsonstream.Reader, list *[]Entry) error {
	var e Entry
	var deposed string
	err := r.Members(func(key string) (err error) {
		switch key {
		case "address":
			e.Address, err = jsonstream.Decode[string](r, maxValue)
		case "module_address":
			e.Module, err = jsonstream.Decode[string](r, maxValue)
		case "previous_address":
			e.MovedFrom, err = jsonstream.Decode[string](r, maxValue)
		case "action_reason":
			e.Reason, err = jsonstream.Decode[string](r, maxValue)
		case "deposed":
			e.Deposed = true
			deposed, err = jsonstream.Decode[string](r, maxValue)
		case "change":
			err = o.readChange(r, &e)
		}
		return err
	})
	if e.MovedFrom == e.Address {
		e.MovedFrom = ""
	}
	e.subject = digestOf(e.Address, deposed, e.MovedFrom)
	// The plan lists a move twice: as what was found, and as what it will record.
	if e.Effect == "" && e.MovedFrom != "" && list == &o.Resources {
		e.Effect = Move
	}
	if e.Effect != "" {
		*list = append(*list, e)
	}
	return err
}

func (o *Outline) readChange(r *jsonstream.Reader, e *Entry) error {
	raw, err := r.Raw(maxValue)
	if err != nil {
		return err
	}
	var change marks
	if err := json.Unmarshal(raw, &change); err != nil {
		return err
	}
	e.length, e.offset = int64(len(raw)), r.Offset()-int64(len(raw))
	e.change = sha256.Sum256(raw)
	e.Effect, e.Imported = effectOf(change.Actions), change.Importing != nil
	e.CreatesFirst = e.Effect == Replace && change.Actions[0] == "create"
	e.Abandons = e.Effect == Create && len(change.Actions) > 1
	if e.Effect == "" && e.Imported {
		e.Effect = Import
	}
	for _, s := range []struct{ value, marks json.RawMessage }{{change.Before, change.BeforeSensitive}, {change.After, change.AfterSensitive}} {
		if bytes.Contains(s.marks, []byte("true")) {
			if err := o.secrets.Collect(s.value, s.marks); err != nil {
				return err
			}
		}
	}
	return nil
}

// effectOf takes an action that it does not know for an update, so that it is shown.
func effectOf(actions []string) Effect {
	switch action := strings.Join(actions, " "); action {
	case "no-op", "":
		return ""
	case "delete":
		return Destroy
	case "delete create", "create delete":
		return Replace
	case "forget create", "create forget":
		return Create
	case "create", "read", "forget":
		return Effect(action)
	default:
		return Update
	}
}

func (o *Outline) arrange() {
	effects, index := Effects(), 0
	for _, list := range [][]Entry{o.Resources, o.Drift, o.Outputs} {
		slices.SortStableFunc(list, func(a, b Entry) int { return slices.IndexFunc(effects, a.Has) - slices.IndexFunc(effects, b.Has) })
		for i := range list {
			e := &list[i]
			e.Index, e.Address, e.Module, e.MovedFrom = index, o.veil(e.Address), o.veil(e.Module), o.veil(e.MovedFrom)
			index++
		}
	}
}

// veil hides the keys of an address that were made from a secret.
func (o *Outline) veil(address string) string {
	return statefile.MaskKeys(address, func(key string) string {
		if text := decode[string](json.RawMessage(key)); o.isSecret(text) || o.isSecret(key) || o.secrets.In(text) {
			return `"***"`
		}
		return key
	})
}

// Entry returns the one that has an index.
func (o *Outline) Entry(index int) (Entry, bool) {
	for _, list := range [][]Entry{o.Resources, o.Drift, o.Outputs} {
		if index >= 0 && index < len(list) {
			return list[index], true
		}
		index -= len(list)
	}
	return Entry{}, false
}

// Diffs returns how some entries change, by their indexes, from the plan that
// the outline was read from. They hold no sensitive value.
func (o *Outline) Diffs(plan io.Reader, entries []Entry) (map[int]valuediff.Node, error) {
	diffs := make(map[int]valuediff.Node, len(entries))
	return diffs, o.eachDiff(plan, entries, func(e Entry, diff valuediff.Node) { diffs[e.Index] = diff })
}

func (o *Outline) eachDiff(plan io.Reader, entries []Entry, visit func(Entry, valuediff.Node)) error {
	var at int64
	for _, e := range slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return cmp.Compare(a.offset, b.offset) }) {
		if _, err := io.CopyN(io.Discard, plan, e.offset-at); err != nil {
			return err
		}
		raw := make([]byte, e.length)
		if _, err := io.ReadFull(plan, raw); err != nil {
			return err
		}
		var change valuediff.Change
		var diff valuediff.Node
		err := json.Unmarshal(raw, &change)
		if err == nil {
			diff, err = valuediff.Compare(change, valuediff.Options{Secrets: &o.secrets, Resource: e.Index < len(o.Resources)+len(o.Drift), SecretText: o.isSecret})
		}
		if err != nil {
			return fmt.Errorf("reading the change to %s: %w", e.Address, err)
		}
		visit(e, diff)
		at = e.offset + e.length
	}
	return nil
}
