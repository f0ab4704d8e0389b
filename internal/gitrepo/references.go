package gitrepo

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/headland-iac/headland/internal/hclguard"
	"github.com/headland-iac/headland/internal/platform/size"
)

const maxConfigurationFile = 2 * size.MB

func isConfiguration(name string) bool {
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(path.Base(name), ".")
}

// references are what a configuration file needs from the rest of the repository.
type references struct {
	// modules are local sources, relative to the file's module.
	modules []string
	paths   []namedPath
	// unknown means that there may be others.
	unknown bool
}

// A namedPath is relative to the file's module, or else to the root module, where
// the engine runs.
type namedPath struct {
	path     string
	fromRoot bool
}

var (
	moduleBlocks    = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "module", LabelNames: []string{"name"}}}}
	sourceAttribute = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "source"}}}
)

func findReferences(text []byte, isJSON bool) references {
	var found references
	scan := found.scanNative
	if isJSON {
		scan = found.scanJSON
	}
	if !scan(text) {
		return references{unknown: true}
	}
	return found
}

func (r *references) scanNative(text []byte) (ok bool) {
	if hclguard.TooDeep(text, hclsyntax.LexConfig) {
		return false
	}
	file, problems := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
	if problems.HasErrors() {
		return false
	}
	body := file.Body.(*hclsyntax.Body)
	for _, block := range body.Blocks {
		if source := block.Body.Attributes["source"]; block.Type == "module" && source != nil {
			r.addSource(source.Expr)
			delete(block.Body.Attributes, "source")
		}
	}
	r.addPaths(body)
	return true
}

func (r *references) scanJSON(text []byte) (ok bool) {
	if !json.Valid(text) { // which also bounds its depth
		return false
	}
	file, problems := hcljson.Parse(text, "")
	if problems.HasErrors() {
		return false
	}
	content, _, problems := file.Body.PartialContent(moduleBlocks)
	sourceEnds := map[int64]bool{}
	for _, block := range content.Blocks {
		module, _, more := block.Body.PartialContent(sourceAttribute)
		problems = append(problems, more...)
		if source := module.Attributes["source"]; source != nil {
			sourceEnds[int64(source.Expr.Range().End.Byte)] = true
		}
	}
	// Any string may be a template.
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		token, err := decoder.Token()
		if err != nil {
			return !problems.HasErrors()
		}
		value, isString := token.(string)
		if !isString {
			continue
		}
		if hclguard.TooDeep([]byte(value), hclsyntax.LexTemplate) {
			return false
		}
		template, malformed := hclsyntax.ParseTemplate([]byte(value), "", hcl.InitialPos)
		switch isSource := sourceEnds[decoder.InputOffset()]; {
		case malformed.HasErrors(): // a comment or a description, perhaps
			r.unknown = r.unknown || isSource
		case isSource:
			r.addSource(template)
		default:
			r.addPaths(template)
		}
	}
}

func (r *references) addSource(source hclsyntax.Expression) {
	start, whole := literalStart(parts(source))
	start = strings.ReplaceAll(start, `\`, "/")
	switch local := strings.HasPrefix(start, "./") || strings.HasPrefix(start, "../"); {
	case whole && local:
		r.modules = append(r.modules, start)
	case !whole && (local || strings.Trim(start, ".") == ""):
		r.unknown = true // OpenTofu takes variables in a source
	}
}

// addPaths finds the arguments of functions that read files, and any other string
// that starts like a path, since providers read files too.
func (r *references) addPaths(within hclsyntax.Node) {
	_ = hclsyntax.VisitAll(within, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.TemplateExpr:
			for i, part := range node.Parts {
				if i == 0 || pathAnchor(part) != "" {
					r.addPath(node.Parts[i:], false)
				}
			}
		case *hclsyntax.FunctionCallExpr:
			switch name := strings.TrimPrefix(node.Name, "core::"); {
			case name == "fileset" && len(node.Args) == 2:
				slash := &hclsyntax.LiteralValueExpr{Val: cty.StringVal("/")}
				r.addPath(slices.Concat(parts(node.Args[0]), []hclsyntax.Expression{slash}, parts(node.Args[1])), true)
			case (strings.HasPrefix(name, "file") || name == "templatefile") && len(node.Args) > 0:
				r.addPath(parts(node.Args[0]), true)
			}
		}
		return nil
	})
}

// addPath takes a path that is known only in part for the directory that it starts with.
func (r *references) addPath(template []hclsyntax.Expression, certain bool) {
	if len(template) == 0 {
		return
	}
	anchor := pathAnchor(template[0])
	if anchor != "" {
		template = template[1:]
	}
	start, whole := literalStart(template)
	if anchor == "" && (path.IsAbs(start) || !certain && !strings.HasPrefix(start, "../")) {
		return
	}
	if end := strings.IndexAny(start, " \n\"'"); end >= 0 && !certain { // a word in a command, perhaps
		r.paths = append(r.paths, namedPath{path: start[:end], fromRoot: anchor != "module"})
	}
	if wildcard := strings.IndexAny(start, "*?[{"); wildcard >= 0 {
		start, whole = start[:wildcard], false
	}
	if !whole {
		start, _ = path.Split(start)
	}
	r.paths = append(r.paths, namedPath{path: start, fromRoot: anchor != "module"})
}

// pathAnchor returns "module" for path.module, and likewise for its siblings.
func pathAnchor(e hclsyntax.Expression) string {
	if call, ok := e.(*hclsyntax.FunctionCallExpr); ok && call.Name == "abspath" && len(call.Args) == 1 {
		e = call.Args[0]
	}
	if name, ok := e.(*hclsyntax.ScopeTraversalExpr); ok && len(name.Traversal) == 2 && name.Traversal.RootName() == "path" {
		attribute, _ := name.Traversal[1].(hcl.TraverseAttr)
		return attribute.Name
	}
	return ""
}

// parts returns the expressions that e strings together.
func parts(e hclsyntax.Expression) []hclsyntax.Expression {
	switch e := e.(type) {
	case *hclsyntax.TemplateExpr:
		return e.Parts
	case *hclsyntax.TemplateWrapExpr:
		return parts(e.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return parts(e.Expression)
	}
	return []hclsyntax.Expression{e}
}

// literalStart returns a template's text up to the first part that is computed.
func literalStart(template []hclsyntax.Expression) (start string, whole bool) {
	var text strings.Builder
	for _, part := range template {
		literal, ok := part.(*hclsyntax.LiteralValueExpr)
		if !ok || literal.Val.Type() != cty.String {
			return text.String(), false
		}
		text.WriteString(literal.Val.AsString())
	}
	return text.String(), true
}
