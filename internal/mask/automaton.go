package mask

import (
	"bytes"
	"slices"
)

// denseStates is how many of the shallowest states get a full table of
// transitions. Ordinary text seldom leaves them, and a table for every state of
// a large secret would take gigabytes.
const denseStates = 128

// automaton is an immutable Aho-Corasick matcher. A state stands for a prefix
// of some pattern; state 0 is the empty one. States are numbered breadth first,
// so the children of each are adjacent.
type automaton struct {
	states  []state
	labels  []byte // the last byte of each state's prefix
	dense   [][256]int32
	longest int
}

type state struct {
	firstChild, endChild int32
	fallback             int32 // the longest proper suffix that is a state
	match                int32 // length of the longest pattern that ends here
	open                 int32 // length of the longest suffix that may yet grow into one
}

func (a *automaton) step(s int32, c byte) int32 {
	for int(s) >= len(a.dense) {
		st := &a.states[s]
		if i := bytes.IndexByte(a.labels[st.firstChild:st.endChild], c); i >= 0 {
			return st.firstChild + int32(i)
		}
		s = st.fallback
	}
	return a.dense[s][c]
}

func compile(patterns []string) *automaton {
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	size := countPrefixes(patterns)
	a := &automaton{
		states: make([]state, 1, size),
		labels: make([]byte, 1, size),
		dense:  make([][256]int32, 0, min(size, denseStates)),
	}
	// level holds, for each state of one depth, the patterns that it is a prefix of.
	level, next := [][]string{patterns}, [][]string(nil)
	for s, depth := int32(0), 0; len(level) > 0; depth++ {
		for _, group := range level {
			next = a.expand(s, depth, group, next)
			s++
		}
		level, next, a.longest = next, level[:0], depth
	}
	return a
}

// expand completes state s and adds its children, appending their groups to
// next. All shallower states are complete, which is all that step needs here.
func (a *automaton) expand(s int32, depth int, group []string, next [][]string) [][]string {
	st := a.states[s]
	st.match, st.open = a.states[st.fallback].match, a.states[st.fallback].open
	if len(group) > 0 && len(group[0]) == depth {
		st.match, group = int32(depth), group[1:]
	}
	if len(group) > 0 {
		st.open = int32(depth)
	}

	st.firstChild = int32(len(a.states))
	for len(group) > 0 {
		c, n := group[0][depth], 1
		for n < len(group) && group[n][depth] == c {
			n++
		}
		var child state
		if s != 0 {
			child.fallback = a.step(st.fallback, c)
		}
		a.states, a.labels = append(a.states, child), append(a.labels, c)
		next, group = append(next, group[:n]), group[n:]
	}
	st.endChild = int32(len(a.states))
	a.states[s] = st

	if s < denseStates {
		a.dense = a.dense[:s+1]
		a.dense[s] = a.dense[st.fallback]
		for child := st.firstChild; child < st.endChild; child++ {
			a.dense[s][a.labels[child]] = child
		}
	}
	return next
}

// countPrefixes returns the number of states, so that the millions of a large
// secret are allocated once.
func countPrefixes(sorted []string) int {
	count, previous := 1, ""
	for _, p := range sorted {
		shared := 0
		for shared < min(len(p), len(previous)) && p[shared] == previous[shared] {
			shared++
		}
		count, previous = count+len(p)-shared, p
	}
	return count
}
