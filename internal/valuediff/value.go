package valuediff

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

const (
	// maxValues bounds the values of one document that are held in memory.
	maxValues = 100_000
	maxDepth  = 64
)

// The kinds of value that JSON does not have.
const (
	kindLine   jsonstream.Kind = "line"
	kindOpaque jsonstream.Kind = "opaque" // a container that was not taken apart
)

type digest [sha256.Size]byte

// value is one side of a comparison. Nil is an absent one.
type value struct {
	kind     jsonstream.Kind
	raw      []byte // a part of the source, not a copy
	members  map[string]*value
	elements []*value
	// sum is equal for equal content, whatever its layout and its sensitivity.
	sum digest
	// rival is, for a line that is removed or added, the one that stands in its place.
	rival *value

	sensitive, unknown, forces bool
	// literal means that the value lies in a string's JSON, where null is not absence.
	literal bool
}

func null() *value { return &value{kind: jsonstream.KindNull, raw: []byte("null")} }

func (v *value) is(kind jsonstream.Kind) bool { return v != nil && v.kind == kind }

// vacant reports whether a member or a root counts as absent.
func (v *value) vacant() bool {
	return v == nil || v.kind == jsonstream.KindNull && !v.unknown && !v.literal
}

func (v *value) text() (text string) {
	if v.is(jsonstream.KindString) {
		_ = json.Unmarshal(v.raw, &text) // the parser has validated it
	}
	return text
}

// scalar returns a string's text or a number's digits, and "" for anything else.
func (v *value) scalar() string {
	if v.is(jsonstream.KindNumber) {
		return string(v.raw)
	}
	return v.text()
}

func (v *value) each(visit func(*value)) {
	for _, member := range v.members {
		visit(member)
	}
	for _, element := range v.elements {
		visit(element)
	}
}

type parser struct {
	source  []byte
	r       *jsonstream.Reader
	room    int
	literal bool
}

func parse(source []byte, room int, literal bool) (*value, error) {
	if len(source) == 0 {
		return null(), nil
	}
	p := parser{source: source, r: jsonstream.NewReader(bytes.NewReader(source)), room: room, literal: literal}
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	return v, p.r.End()
}

func (p *parser) value(depth int) (*value, error) {
	kind, err := p.r.Peek()
	if err != nil {
		return nil, err
	}
	p.room--
	v, start, room := &value{kind: kind, literal: p.literal}, p.r.Offset(), p.room
	part := func(keep func(*value)) error {
		if p.room <= 0 || depth == maxDepth {
			v.kind = kindOpaque
			return nil
		}
		child, err := p.value(depth + 1)
		keep(child)
		return err
	}
	switch kind {
	case jsonstream.KindObject:
		v.members = map[string]*value{}
		err = p.r.Object(func(key string) error { return part(func(child *value) { v.members[key] = child }) })
	case jsonstream.KindArray:
		err = p.r.Array(func() error { return part(func(child *value) { v.elements = append(v.elements, child) }) })
	default:
		err = p.r.Skip()
	}
	if v.kind == kindOpaque {
		v.members, v.elements, p.room = nil, nil, room
	}
	v.raw = p.source[start:p.r.Offset()]
	return v, err
}

// mark calls set on the parts of v that marks names. Where the marks do not fit
// the value's shape, all of it is marked.
func (v *value) mark(marks *value, set func(*value)) {
	switch {
	case !bytes.Contains(marks.raw, []byte("true")):
	case marks.kind == jsonstream.KindObject && v.kind == marks.kind:
		for key, inner := range marks.members {
			if v.members[key] == nil {
				v.members[key] = null() // a plan leaves out what is unknown
			}
			v.members[key].mark(inner, set)
		}
	case marks.kind == jsonstream.KindArray && v.kind == marks.kind:
		for i, inner := range marks.elements[:min(len(marks.elements), len(v.elements))] {
			v.elements[i].mark(inner, set)
		}
	case marks.holdsTrue():
		set(v)
	}
}

func (v *value) holdsTrue() bool {
	found := string(v.raw) == "true" || v.kind == kindOpaque && bytes.Contains(v.raw, []byte("true"))
	v.each(func(part *value) { found = found || part.holdsTrue() })
	return found
}

// force flags the value at path, or the nearest one above it. The nearest is the
// right one for a set, whose elements a path names by their content.
func (v *value) force(path []json.RawMessage) {
	for _, step := range path {
		var key string
		index, err := strconv.Atoi(string(step))
		switch {
		case v.sensitive:
		case json.Unmarshal(step, &key) == nil && v.kind == jsonstream.KindObject:
			if v = v.members[key]; v == nil {
				return // it is on the other side
			}
			continue
		case err == nil && v.kind == jsonstream.KindArray:
			if index < 0 || index >= len(v.elements) {
				return
			}
			v = v.elements[index]
			continue
		}
		break
	}
	v.forces = true
}

// seal works out the sums, once the marks are on.
func (v *value) seal() {
	v.each((*value).seal)
	h := sha256.New()
	h.Write([]byte(v.kind))
	switch {
	case v.unknown:
		h.Write([]byte("?"))
	case v.kind == jsonstream.KindObject:
		for _, key := range slices.Sorted(maps.Keys(v.members)) {
			if member := v.members[key]; !member.vacant() {
				h.Write(binary.AppendUvarint(nil, uint64(len(key))))
				h.Write([]byte(key))
				h.Write(member.sum[:])
			}
		}
	case v.kind == jsonstream.KindArray:
		for _, element := range v.elements {
			h.Write(element.sum[:])
		}
	case v.kind == jsonstream.KindString:
		h.Write([]byte(v.text()))
	default:
		h.Write(v.raw)
	}
	h.Sum(v.sum[:0])
}

// anyPart reports whether v or something in it passes a test.
func (v *value) anyPart(test func(*value) bool) bool {
	if v == nil {
		return false
	}
	found := test(v)
	v.each(func(part *value) { found = found || part.anyPart(test) })
	return found
}
