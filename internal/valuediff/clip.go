package valuediff

import (
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

const (
	// maxLiteral bounds one literal, line or key, in bytes before escaping.
	maxLiteral = 4096
	// margin is how much of a longer one is kept on each side of a difference.
	margin = 100
)

func (n *Node) literal(v, other *value) string {
	if v == nil || v.unknown {
		return ""
	}
	if v.kind != jsonstream.KindString {
		n.Clipped = n.Clipped || len(v.raw) > maxLiteral
		return clip(string(v.raw), other.scalar())
	}
	text := v.text()
	n.Clipped = n.Clipped || len(text) > maxLiteral
	return strconv.Quote(clip(text, other.scalar()))
}

// rivals is apart for lines, and tells each which one it is to be read against.
func rivals(before, after []*value) []pair {
	for i := range min(len(before), len(after)) {
		before[i].rival, after[i].rival = after[i], before[i]
	}
	return apart(before, after)
}

// clip shortens a long text to where it differs from another, or else to its start.
// It copies what it keeps, so that a result does not hold on to its source.
func clip(text, other string) string {
	if len(text) <= maxLiteral {
		return text
	}
	from, to := 0, maxLiteral
	if other != "" && other != text {
		head, tail := commonEnds(text, other)
		from, to = max(head-margin, 0), min(len(text)-tail+margin, len(text))
	}
	kept := text[from:to]
	if len(kept) > maxLiteral {
		kept = kept[:maxLiteral/2] + "…" + kept[len(kept)-maxLiteral/2:]
	}
	if from > 0 {
		kept = "…" + kept
	}
	if to < len(text) {
		kept += "…"
	}
	return strings.ToValidUTF8(kept, "")
}

// commonEnds counts the bytes that two texts share at their starts, and then at their ends.
func commonEnds(a, b string) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}
