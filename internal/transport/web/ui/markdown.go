package ui

import (
	"context"
	"io"
	"regexp"
	"strings"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Aligning a cell would take a style attribute, which the pages' policy forbids.
var markdown = goldmark.New(goldmark.WithExtensions(
	extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignNone)), extension.Strikethrough))

var absoluteLink = regexp.MustCompile(`(?i)^(https?://|mailto:)`)

// Markdown shows a user's document beneath a section's heading. It makes the
// browser fetch nothing: raw HTML is dropped, and an image leaves only its
// description. So does a relative link, which would lead into Headland.
func Markdown(document string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		source := []byte(document)
		if mayExplode(document) {
			_, err := io.WriteString(w, "<pre>"+templ.EscapeString(document)+"</pre>")
			return err
		}
		root := markdown.Parser().Parse(text.NewReader(source))
		var unwanted []ast.Node
		err := ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering && !tame(node, source) {
				unwanted = append(unwanted, node)
			}
			return ast.WalkContinue, nil
		})
		if err != nil {
			return err
		}
		for _, node := range unwanted {
			parent := node.Parent()
			for node.HasChildren() {
				parent.InsertBefore(parent, node, node.FirstChild())
			}
			parent.RemoveChild(parent, node)
		}
		return markdown.Renderer().Render(w, source, root)
	})
}

// mayExplode reports whether a small document could make a huge page: a table's
// rows are padded to its width, and a link's definition is copied to each use.
func mayExplode(document string) bool {
	const maxCells, maxLinkBytes = 200_000, 16 << 20
	var lines, columns, longest int
	for line := range strings.Lines(document) {
		lines, columns = lines+1, max(columns, strings.Count(line, "|"))
	}
	// A definition ends with its paragraph at the latest.
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(document, "\r", ""), "\n\n") {
		if strings.Contains(paragraph, "]:") {
			longest = max(longest, len(paragraph))
		}
	}
	return lines*columns > maxCells || longest*strings.Count(document, "[") > maxLinkBytes
}

// tame fits a node to the page, or reports that only its children may stay.
func tame(node ast.Node, source []byte) bool {
	switch n := node.(type) {
	case *ast.Heading:
		n.Level = min(n.Level+2, 6)
	case *ast.Link:
		return absoluteLink.Match(n.Destination)
	case *ast.AutoLink:
		return n.AutoLinkType == ast.AutoLinkEmail || absoluteLink.Match(n.URL(source))
	case *ast.Image, *ast.RawHTML, *ast.HTMLBlock:
		return false
	}
	return true
}
