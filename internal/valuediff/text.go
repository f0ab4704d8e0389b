package valuediff

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// Symbol is the action's sign in a plan.
func (a Action) Symbol() string {
	switch a {
	case Added:
		return "+"
	case Removed:
		return "-"
	case Changed:
		return "~"
	default:
		return " "
	}
}

// WriteText prints a difference under a label, much as the engines would, with
// what is unchanged folded away. Nothing in it can act on a terminal.
func (n Node) WriteText(w io.Writer, label string) error {
	// A bufio.Writer keeps its first error for Flush.
	p := printer{bufio.NewWriter(w)}
	if label != "" {
		label = printable(label) + " "
	}
	p.node(n, 0, label)
	return p.out.Flush()
}

// String is what WriteText prints, with no label.
func (n Node) String() string {
	var text strings.Builder
	_ = n.WriteText(&text, "") // a Builder takes everything
	return text.String()
}

// Summary returns the value of a node that has no children, on one line.
func (n Node) Summary() string {
	const unknown = "(known after apply)"
	switch {
	case n.Kind == Sensitive && n.Unknown:
		return "(sensitive value, known after apply)"
	case n.Kind == Sensitive:
		return "(sensitive value)"
	case n.Kind == Large:
		return "(too large to show)"
	case n.Kind == Omitted:
		return fmt.Sprintf("(%d more, not shown)", n.Count)
	case n.Kind == Line:
		return printable(n.Text)
	case n.Unknown:
		n.After = unknown
	}
	if n.Before != "" && n.After != "" {
		return n.Before + " -> " + n.After
	}
	return n.Before + n.After
}

// Remark returns what else a reader should know of a node, or "".
func (n Node) Remark() string {
	var remarks []string
	if n.Cosmetic && n.Kind == JSON {
		remarks = append(remarks, "only the layout changed")
	} else if n.Cosmetic {
		remarks = append(remarks, "only its sensitivity changed")
	}
	if n.ForcesReplacement {
		remarks = append(remarks, "forces replacement")
	}
	return strings.Join(remarks, "; ")
}

// Brackets returns what surrounds the children of a kind, and what one of them is
// called. All are empty for a kind that has none of its own.
func (k Kind) Brackets() (opener, closer, noun string) {
	switch k {
	case Object:
		return "{", "}", "attribute"
	case List:
		return "[", "]", "element"
	case Text:
		return "<<-EOT", "EOT", "line"
	case JSON:
		return "jsonencode(", ")", "document"
	default:
		return "", "", ""
	}
}

type printer struct{ out *bufio.Writer }

func (p printer) line(depth int, action Action, text string) {
	fmt.Fprintf(p.out, "%*s%s %s\n", 4*depth, "", action.Symbol(), text)
}

func (p printer) node(n Node, depth int, label string) {
	remark := n.Remark()
	if remark != "" {
		remark = " # " + remark
	}
	opener, closer, noun := n.Kind.Brackets()
	switch {
	case n.Kind == Reshaped:
		for _, side := range n.Children {
			side.ForcesReplacement = n.ForcesReplacement && side.Action == Added
			p.node(side, depth, label)
		}
		return
	case noun == "":
		p.line(depth, n.Action, label+n.Summary()+remark)
		return
	}
	if len(n.Children) == 0 {
		p.line(depth, n.Action, label+opener+closer+remark)
		return
	}
	p.line(depth, n.Action, label+opener+remark)
	for _, group := range n.Groups() {
		p.group(group, n.Kind == Object, depth+1, noun)
	}
	p.line(depth, Unchanged, closer)
}

func (p printer) group(g Group, keyed bool, depth int, noun string) {
	if g.Folded {
		if g.Len() > 1 {
			noun += "s"
		}
		p.line(depth, Unchanged, fmt.Sprintf("# (%d unchanged %s hidden)", g.Len(), noun))
		return
	}
	width := 0
	for _, n := range g.Nodes {
		width = max(width, min(len(n.Name()), 40))
	}
	for _, n := range g.Nodes {
		label := ""
		if keyed && n.Kind != Omitted {
			label = fmt.Sprintf("%-*s = ", width, n.Name())
		}
		p.node(n, depth, label)
	}
}

var identifier = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// Name is the node's key as a configuration would write it.
func (n Node) Name() string {
	if identifier.MatchString(n.Key) {
		return n.Key
	}
	return strconv.Quote(n.Key)
}

// printable spells out the characters that cannot be seen, tabs apart.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\t' || strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
