package valuediff

import "slices"

const (
	// maxEdits bounds the search for the fewest edits, whose memory is its square.
	maxEdits = 1000
	// maxSteps bounds the work of aligning, over all the lists of one change.
	maxSteps = 20_000_000
)

// pair is a value on both sides, or on one.
type pair struct {
	key           string
	before, after *value
}

// align pairs the equal elements of two lists, and leaves each stretch between
// them to gap. Lists that differ too much are one such stretch.
func (c *comparer) align(before, after []*value, gap func(before, after []*value) []pair) []pair {
	var pairs []pair
	for len(before) > 0 && len(after) > 0 && before[0].sum == after[0].sum {
		pairs, before, after = append(pairs, pair{before: before[0], after: after[0]}), before[1:], after[1:]
	}
	n, m := len(before), len(after)
	for n > 0 && m > 0 && before[n-1].sum == after[m-1].sum {
		n, m = n-1, m-1
	}
	matches := c.common(before[:n], after[:m])
	for i := range len(before) - n {
		matches = append(matches, match{n + i, m + i})
	}
	var next match
	for _, at := range matches {
		pairs = append(pairs, gap(before[next.x:at.x], after[next.y:at.y])...)
		pairs, next = append(pairs, pair{before: before[at.x], after: after[at.y]}), match{at.x + 1, at.y + 1}
	}
	return append(pairs, gap(before[next.x:], after[next.y:])...)
}

// match is the indexes of two equal elements.
type match struct{ x, y int }

// common returns a longest common subsequence by Myers's algorithm, or nothing
// if finding one costs too much.
func (c *comparer) common(a, b []*value) []match {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	// rounds[d][i] is how far into a one gets with d edits, i of them removals.
	var rounds [][]int
	for d := 0; d <= maxEdits && c.steps > 0; d++ {
		round := make([]int, d+1)
		rounds = append(rounds, round)
		for i := range round {
			x, _ := stepInto(rounds, d, i)
			y := x - (2*i - d)
			for c.steps--; x < len(a) && y < len(b) && a[x].sum == b[y].sum; c.steps-- {
				x, y = x+1, y+1
			}
			if round[i] = x; x >= len(a) && y >= len(b) {
				return retrace(rounds, i)
			}
		}
	}
	return nil
}

// stepInto returns where the d'th edit lands, and its place in the round before.
func stepInto(rounds [][]int, d, i int) (x, from int) {
	switch {
	case d == 0:
		return 0, 0
	case i == 0 || i < d && rounds[d-1][i-1] < rounds[d-1][i]:
		return rounds[d-1][i], i
	default:
		return rounds[d-1][i-1] + 1, i - 1
	}
}

func retrace(rounds [][]int, i int) []match {
	var matches []match
	for d := len(rounds) - 1; d >= 0; d-- {
		start, from := stepInto(rounds, d, i)
		for x := rounds[d][i] - 1; x >= start; x-- {
			matches = append(matches, match{x, x - (2*i - d)})
		}
		i = from
	}
	slices.Reverse(matches)
	return matches
}

// apart removes all of one stretch and adds all of the other.
func apart(before, after []*value) []pair {
	var pairs []pair
	for _, v := range before {
		pairs = append(pairs, pair{before: v})
	}
	for _, v := range after {
		pairs = append(pairs, pair{after: v})
	}
	return pairs
}

// alike pairs each element of the shorter stretch with the one of the longer
// that is most like it, so that an edit beside an insertion stays an edit.
func (c *comparer) alike(before, after []*value) []pair {
	var pairs []pair
	for len(before) > 0 && len(after) > 0 {
		var x, y int
		if spare := len(after) - len(before); spare > 0 {
			y = c.closest(before[0], after[:spare+1])
		} else {
			x = c.closest(after[0], before[:1-spare])
		}
		pairs = append(append(pairs, apart(before[:x], after[:y])...), pair{before: before[x], after: after[y]})
		before, after = before[x+1:], after[y+1:]
	}
	return append(pairs, apart(before, after)...)
}

func (c *comparer) closest(v *value, candidates []*value) (best int) {
	bestScore := 0
	for i, candidate := range candidates {
		if c.steps -= 1 + len(v.members); c.steps < 0 {
			break
		}
		score := 0
		if candidate.kind == v.kind && candidate.sensitive == v.sensitive {
			score++
		}
		for key, member := range v.members {
			if other := candidate.members[key]; other != nil && other.sum == member.sum {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}
