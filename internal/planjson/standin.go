package planjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/headland-iac/headland/internal/valuediff"
)

// maxDepth is where a value is hidden instead of being searched further.
const maxDepth = 64

// part is one place in a change: its values, and the marks on them. A mark is
// true, or a container of the value's shape.
type part [5]json.RawMessage

const (
	before = iota
	after
	beforeMarks
	afterMarks
	unknown
	// marksOf is added to a side to get its marks.
	marksOf = beforeMarks - before
)

var partNames = [...]string{"before", "after", "before_sensitive", "after_sensitive", "after_unknown"}

// redactor replaces what is sensitive in one change. The CLI works out the
// difference itself, so shapes stay, and equal secrets get equal stand-ins.
type redactor struct {
	mask func(string) string
	// names are the keys that say nothing of a value, since a schema has them.
	names  map[string]bool
	copies valuediff.Secrets
	// unread means that the copies are not known, so that any string may be one.
	unread  bool
	numbers map[string]int
}

func newRedactor(mask func(string) string, names map[string]bool, whole part) *redactor {
	r := &redactor{mask: mask, names: names, numbers: map[string]int{}}
	for _, side := range []int{before, after} {
		if hasMarks(whole[side+marksOf]) && r.copies.Collect(whole[side], whole[side+marksOf]) != nil {
			r.unread = true
		}
	}
	return r
}

func isTrue(marks json.RawMessage) bool { return string(marks) == "true" }

func hasMarks(marks json.RawMessage) bool { return bytes.Contains(marks, []byte("true")) }

func isContainer(value json.RawMessage) bool {
	return len(value) > 0 && (value[0] == '{' || value[0] == '[')
}

func (r *redactor) redact(p part, depth int) part {
	switch {
	case depth == 0 && r.mask == nil && !hasMarks(p[beforeMarks]) && !hasMarks(p[afterMarks]):
		return p
	case isTrue(p[beforeMarks]) || isTrue(p[afterMarks]):
		return r.hide(p, isTrue(p[beforeMarks]), isTrue(p[afterMarks]), depth)
	case depth == maxDepth:
		return r.hide(p, true, true, depth)
	}
	old, now := r.leaf(p[before]), r.leaf(p[after])
	// A change that masking would cover up is shown as that of a sensitive value.
	if old == nil && p[before] != nil || now == nil && p[after] != nil || bytes.Equal(old, now) && !bytes.Equal(p[before], p[after]) {
		return r.hide(p, true, true, depth)
	}
	if p[before], p[after] = old, now; !isContainer(old) && !isContainer(now) {
		return p
	}
	if isContainer(old) && isContainer(now) && (old[0] != now[0] || old[0] == '[' && len(children(old)) != len(children(now))) {
		// Their parts do not answer to each other.
		one := r.redact(part{before: old, beforeMarks: p[beforeMarks]}, depth)
		p = r.redact(part{after: now, afterMarks: p[afterMarks], unknown: p[unknown]}, depth)
		p[before], p[beforeMarks] = one[before], one[beforeMarks]
		return p
	}
	rename := func(key string) string {
		if depth > 0 && r.copies.HasKey(key) {
			return r.hideKey(key)
		}
		return r.maskKey(key)
	}
	return r.descend(p, rename, func(inner part) part { return r.redact(inner, depth+1) })
}

// leaf masks a string. It returns nil for a value that must be hidden whole.
func (r *redactor) leaf(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || isContainer(value) || slices.Contains([]byte("tfn"), value[0]) {
		return value
	}
	if value[0] != '"' {
		if r.copies.In(string(value)) || r.mask != nil && r.mask(string(value)) != string(value) {
			return nil
		}
		return value
	}
	text := decode[string](value)
	switch {
	case r.unread || r.copies.In(text):
		return nil
	case r.mask != nil:
		return encode(r.mask(text))
	default:
		return value
	}
}

func (r *redactor) maskKey(key string) string {
	if r.mask == nil || r.mask(key) == key {
		return key
	}
	return r.hideKey(key)
}

func (r *redactor) hideKey(key string) string {
	if r.names[key] {
		return key
	}
	return fmt.Sprintf("(sensitive %d)", r.number("key "+key))
}

// hide replaces both sides, and marks them as told.
func (r *redactor) hide(p part, markBefore, markAfter bool, depth int) part {
	p = r.standIns(part{before: p[before], after: p[after], unknown: p[unknown]}, depth)
	p[beforeMarks], p[afterMarks] = encode(markBefore), encode(markAfter)
	return p
}

func (r *redactor) standIns(p part, depth int) part {
	differs := !bytes.Equal(p[before], p[after])
	for _, side := range []int{before, after} {
		switch value := p[side]; {
		case len(value) == 0, value[0] == 'n', isContainer(value) && depth < maxDepth:
		case value[0] == 't' || value[0] == 'f':
			p[side] = encode(side == after && differs)
		case value[0] == '"' || isContainer(value):
			p[side] = encode(fmt.Sprintf("(sensitive %d)", r.number(string(value))))
		default:
			p[side] = encode(r.number(string(value)))
		}
	}
	if depth == maxDepth && isContainer(p[unknown]) {
		p[unknown] = encode(hasMarks(p[unknown]))
	}
	return r.descend(p, r.hideKey, func(inner part) part { return r.standIns(inner, depth+1) })
}

func (r *redactor) number(secret string) int {
	if _, seen := r.numbers[secret]; !seen {
		r.numbers[secret] = len(r.numbers)
	}
	return r.numbers[secret]
}

// descend rewrites each place inside p, and the keys of its objects.
func (r *redactor) descend(p part, rename func(string) string, rewrite func(part) part) part {
	var old, fresh [len(p)]object
	var keys []string
	for i := range p {
		old[i], fresh[i] = children(p[i]), object{}
		keys = slices.AppendSeq(keys, maps.Keys(old[i]))
	}
	// The marks take the shape of their value, since rewrite may add some.
	shapes := p
	for _, side := range []int{before, after} {
		if isContainer(p[side]) {
			shapes[side+marksOf] = p[side]
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		var inner part
		for i := range inner {
			inner[i] = old[i][key]
		}
		for i, value := range rewrite(inner) {
			if value != nil && isContainer(shapes[i]) && shapes[i][0] == '{' {
				fresh[i][rename(key)] = value
			} else if value != nil {
				fresh[i][key] = value
			}
		}
	}
	for i, shape := range shapes {
		if isContainer(shape) {
			p[i] = rebuild(shape, fresh[i])
		}
	}
	return p
}

// children returns the parts of an object by key, or of a list by index.
func children(value json.RawMessage) object {
	if len(value) == 0 || value[0] != '[' {
		return decode[object](value)
	}
	parts := object{}
	for i, element := range decode[[]json.RawMessage](value) {
		parts[strconv.Itoa(i)] = element
	}
	return parts
}

// rebuild puts parts together in the shape of a container. A gap in a list is false.
func rebuild(shape json.RawMessage, parts object) json.RawMessage {
	if shape[0] == '{' {
		return encode(parts)
	}
	elements := decode[[]json.RawMessage](shape)
	for i := range elements {
		if elements[i] = parts[strconv.Itoa(i)]; elements[i] == nil {
			elements[i] = encode(false)
		}
	}
	return encode(elements)
}
