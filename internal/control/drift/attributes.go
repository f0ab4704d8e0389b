package drift

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/valuediff"
)

const unknown = "(known after apply)"

// Attribute is one value that differs. Before and After are ready to print, and
// empty where there is no value. Of a text they have only the lines that differ.
type Attribute struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`

	// place is Path without its indexes, on which two diffs need not agree. Each step ends with a dot.
	place string
}

// attributesOf lists the differences in a diff. A container that only came to
// be empty instead of null is none.
func attributesOf(diff valuediff.Node) []Attribute { return collect(nil, diff, Attribute{}) }

func collect(list []Attribute, n valuediff.Node, at Attribute) []Attribute {
	switch {
	case n.Action == valuediff.Unchanged, n.Action == "", n.Cosmetic:
		return list
	case n.Unknown:
		at.Before, at.After = n.Before, unknown
	case n.Kind == valuediff.Reshaped && slices.ContainsFunc(n.Children, func(c valuediff.Node) bool { return c.Unknown }):
		// Its members are not being removed.
		at.Before, at.After = "(its present content)", unknown
	case n.Kind == valuediff.Object, n.Kind == valuediff.List, n.Kind == valuediff.JSON, n.Kind == valuediff.Reshaped:
		return collectChildren(list, n, at)
	case n.Kind == valuediff.Text:
		at.Before, at.After = lines(n, valuediff.Removed), lines(n, valuediff.Added)
	case n.Kind == valuediff.Scalar:
		at.Before, at.After = n.Before, n.After
	default:
		if n.Action != valuediff.Added {
			at.Before = n.Summary()
		}
		if n.Action != valuediff.Removed {
			at.After = n.Summary()
		}
	}
	return append(list, at)
}

func collectChildren(list []Attribute, n valuediff.Node, at Attribute) []Attribute {
	index := 0
	for _, child := range n.Children {
		inner := at
		switch {
		case child.Kind == valuediff.Omitted:
		case n.Kind == valuediff.Object:
			inner.Path, inner.place = strings.TrimPrefix(at.Path+"."+child.Name(), "."), at.place+child.Name()+"."
		case n.Kind == valuediff.List:
			inner.Path = fmt.Sprintf("%s[%d]", at.Path, index)
		}
		if child.Action != valuediff.Removed || n.Action == valuediff.Removed {
			index += max(child.Count, 1)
		}
		list = collect(list, child, inner)
	}
	return list
}

func lines(text valuediff.Node, action valuediff.Action) string {
	var kept []string
	for _, line := range text.Children {
		if line.Action == action {
			kept = append(kept, line.Summary())
		}
	}
	return strings.Join(kept, "\n")
}

// overlap returns those of found that are in, at or around one of planned. What is
// unknown does not count: any update may leave every computed attribute so.
func overlap(found, planned []Attribute) []Attribute {
	return slices.DeleteFunc(slices.Clone(found), func(f Attribute) bool {
		return !slices.ContainsFunc(planned, func(p Attribute) bool {
			return p.After != unknown && (strings.HasPrefix(f.place, p.place) || strings.HasPrefix(p.place, f.place))
		})
	})
}
