package valuediff

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// budget is the room that is left in a result.
type budget struct{ nodes, bytes int }

func (b *budget) spent() bool { return b.nodes <= 0 || b.bytes <= 0 }

type comparer struct {
	Options
	root   pair
	marked Secrets
	// What is folded away has a budget of its own, so that it crowds out no change.
	shown, folded budget
	steps         int
	// documents is how many more strings may be opened as JSON, one inside another.
	documents int
}

// Compare returns the difference between the two sides of a change. It fails
// only on JSON that is not valid.
func Compare(change Change, options Options) (Node, error) {
	before, err := readSide(change.Before, change.BeforeSensitive)
	if err != nil {
		return Node{}, fmt.Errorf("reading the old value: %w", err)
	}
	after, err := readSide(change.After, change.AfterSensitive)
	if err != nil {
		return Node{}, fmt.Errorf("reading the new value: %w", err)
	}
	unknown, err := parse(change.AfterUnknown, maxValues, false)
	if err != nil {
		return Node{}, fmt.Errorf("reading the marks of what is unknown: %w", err)
	}
	after.mark(unknown, func(v *value) { v.unknown = true })
	c := comparer{Options: options, shown: budget{10_000, 1 << 20}, folded: budget{2000, 256 << 10}, steps: maxSteps, documents: 3}
	for _, side := range []*value{before, after} {
		for _, path := range change.ReplacePaths {
			if !side.vacant() {
				side.force(path)
			}
		}
		side.seal()
		c.marked.collect(side)
	}
	c.root = pair{before: before, after: after}.present()
	return c.named(pair{before: before, after: after}, &c.shown), nil
}

func readSide(raw, sensitive json.RawMessage) (*value, error) {
	v, err := parse(raw, maxValues, false)
	if err != nil {
		return nil, err
	}
	marks, err := parse(sensitive, maxValues, false)
	if err != nil {
		return nil, err
	}
	v.mark(marks, func(v *value) { v.sensitive = true })
	return v, nil
}

func (p pair) either(test func(*value) bool) bool {
	return p.before != nil && test(p.before) || p.after != nil && test(p.after)
}

// all reports whether the sides that are there pass a test.
func (p pair) all(test func(*value) bool) bool {
	return !p.either(func(v *value) bool { return !test(v) })
}

func (p pair) are(kind jsonstream.Kind) bool {
	return p.all(func(v *value) bool { return v.kind == kind && !v.unknown })
}

func (p pair) action() Action {
	switch {
	case p.before == nil && p.after == nil:
		return Unchanged
	case p.before == nil:
		return Added
	case p.after == nil:
		return Removed
	case p.before.sum != p.after.sum || !sameMarks(p.before, p.after):
		return Changed
	default:
		return Unchanged
	}
}

// sameMarks is for values of equal content.
func sameMarks(a, b *value) bool {
	if a.sensitive || b.sensitive {
		return a.sensitive == b.sensitive
	}
	for key, member := range a.members {
		if !member.vacant() && !sameMarks(member, b.members[key]) {
			return false
		}
	}
	return slices.EqualFunc(a.elements, b.elements, sameMarks)
}

// present drops the sides that are null.
func (p pair) present() pair {
	if p.before.vacant() {
		p.before = nil
	}
	if p.after.vacant() {
		p.after = nil
	}
	return p
}

// named compares a root or a member, for which null is absence.
func (c *comparer) named(p pair, room *budget) Node {
	hidden := p.either(func(v *value) bool { return v.sensitive })
	if p = p.present(); c.SecretName != nil && c.SecretName(p.key) && !p.are(jsonstream.KindBool) {
		hidden = true
	}
	return c.node(p, hidden, room)
}

// member is named for a key that may itself be a secret.
func (c *comparer) member(p pair, room *budget) Node {
	copied := func(v *value) bool {
		return !v.sensitive && (c.marked.hasMember(p.key, v) || c.Secrets.hasMember(p.key, v))
	}
	if !p.either(copied) && !c.secretText(p.key) {
		return c.named(p, room)
	}
	p.key = "***"
	return c.node(p.present(), true, room)
}

func (c *comparer) unnamed(p pair, room *budget) Node { return c.node(p, false, room) }

func (c *comparer) secret(v *value) bool {
	return v.sensitive || c.secretText(v.scalar())
}

func (c *comparer) secretText(text string) bool {
	return text != "" && (c.marked.In(text) || c.Secrets.In(text) || c.SecretText != nil && c.SecretText(text))
}

func (c *comparer) node(p pair, hidden bool, room *budget) Node {
	n := Node{Action: p.action(), Unknown: p.after != nil && p.after.unknown, ForcesReplacement: p.either(func(v *value) bool { return v.forces })}
	n.Key = clip(p.key, "")
	room.nodes--
	switch {
	case p.before == nil && p.after == nil:
		n.Kind, n.After = Scalar, "null"
	case hidden || p.either(c.secret):
		n.Kind, n.Cosmetic = Sensitive, n.Action == Changed && p.before.sum == p.after.sum
		n.ForcesReplacement = p.either(func(v *value) bool { return v.anyPart(func(v *value) bool { return v.forces }) })
	case p.either(func(v *value) bool { return v.kind == kindOpaque }):
		n.Kind = Large
	case p.are(kindLine):
		n.Kind = Line
		line := cmp.Or(p.after, p.before)
		n.Text, n.Clipped = clip(string(line.raw), string(cmp.Or(line.rival, line).raw)), len(line.raw) > maxLiteral
	case p.are(jsonstream.KindObject) && c.Resource && p == c.root:
		n.Kind, n.Children = Object, c.children(members(p), false, c.named, room)
	case p.are(jsonstream.KindObject):
		n.Kind, n.Children = Object, c.children(members(p), false, c.member, room)
	case p.are(jsonstream.KindArray):
		n.Kind, n.Children = List, c.children(c.align(p.before.list(), p.after.list(), c.alike), true, c.unnamed, room)
	case p.are(jsonstream.KindString) && (c.document(&n, p, room) || c.lines(&n, p, room)):
	case p.before != nil && p.after != nil && p.either(compound):
		n.Kind, n.Unknown = Reshaped, false
		n.Children = []Node{c.unnamed(pair{before: p.before}, room), c.unnamed(pair{after: p.after}, room)}
		n.Children[0].ForcesReplacement, n.Children[1].ForcesReplacement = false, false
	default:
		n.Kind = Scalar
		if n.Action != Unchanged {
			n.Before = n.literal(p.before, p.after)
		}
		n.After = n.literal(p.after, p.before)
	}
	room.bytes -= n.ownBytes()
	return n
}

// compound reports whether a value takes more than a line to show.
func compound(v *value) bool {
	return !v.unknown && (v.kind == jsonstream.KindObject || v.kind == jsonstream.KindArray || multiline(v) || looksLikeJSON(v))
}

func multiline(v *value) bool { return strings.Contains(strings.TrimSuffix(v.text(), "\n"), "\n") }

func looksLikeJSON(v *value) bool {
	text := strings.TrimSpace(v.text())
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

func (v *value) list() []*value {
	if v == nil {
		return nil
	}
	return v.elements
}

func members(p pair) []pair {
	before, after := cmp.Or(p.before, null()).members, cmp.Or(p.after, null()).members
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	var pairs []pair
	for _, key := range slices.Compact(keys) {
		if !before[key].vacant() || !after[key].vacant() {
			pairs = append(pairs, pair{key, before[key], after[key]})
		}
	}
	return pairs
}

// children compares pairs for as long as there is room, and counts the rest.
func (c *comparer) children(pairs []pair, ordered bool, compare func(pair, *budget) Node, parent *budget) []Node {
	changed := func(i int) bool { return pairs[i].action() != Unchanged }
	var nodes []Node
	for i, near := range nearChanges(len(pairs), ordered, changed) {
		room := parent
		if !near {
			room = &c.folded
		}
		if !room.spent() {
			nodes = append(nodes, compare(pairs[i], room))
			continue
		}
		if len(nodes) == 0 || nodes[len(nodes)-1].Kind != Omitted {
			nodes = append(nodes, Node{Kind: Omitted, Action: Unchanged})
		}
		gap := &nodes[len(nodes)-1]
		if gap.Count++; changed(i) {
			gap.Action = Changed
		}
	}
	return nodes
}

// document compares two strings as JSON, if that is what they hold.
func (c *comparer) document(n *Node, p pair, room *budget) bool {
	if c.documents == 0 || !p.all(looksLikeJSON) {
		return false
	}
	open := func(v *value) *value {
		if v == nil {
			return nil
		}
		inner, err := parse([]byte(v.text()), maxValues, true)
		if err != nil { // a key that is too long
			inner = &value{kind: kindOpaque, raw: v.raw}
		}
		inner.seal()
		return inner
	}
	c.documents--
	child := c.unnamed(pair{before: open(p.before), after: open(p.after)}, room)
	c.documents++
	n.Kind, n.Children, n.Cosmetic = JSON, []Node{child}, n.Action == Changed && child.Action == Unchanged
	return true
}

// lines compares two strings line by line, if either has several.
func (c *comparer) lines(n *Node, p pair, room *budget) bool {
	// JSON that is shown as text would get past SecretName.
	if !p.either(multiline) || p.either(looksLikeJSON) || p.either(func(v *value) bool { return strings.Count(v.text(), "\n") > maxValues }) {
		return false
	}
	// A last newline shows, as an empty line, only if one side lacks it.
	trim := p.all(func(v *value) bool { return strings.HasSuffix(v.text(), "\n") })
	split := func(v *value) (lines []*value) {
		if v == nil {
			return nil
		}
		text := []byte(v.text())
		if trim {
			text = text[:len(text)-1]
		}
		for line := range bytes.SplitSeq(text, []byte("\n")) {
			lines = append(lines, &value{kind: kindLine, raw: line, sum: sha256.Sum256(line)})
		}
		return lines
	}
	n.Kind, n.Children = Text, c.children(c.align(split(p.before), split(p.after), rivals), true, c.unnamed, room)
	return true
}
