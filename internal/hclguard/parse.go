package hclguard

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// Parse reads a file, as JSON if its name says so. An error means that the parser
// was not let near it, and continues a sentence that starts with the file's name.
func Parse(name string, source []byte) (file *hcl.File, problems hcl.Diagnostics, err error) {
	switch isJSON := strings.HasSuffix(name, ".json"); {
	case isJSON && !json.Valid(source): // which also bounds the depth
		err = errors.New("is not valid JSON")
	case isJSON:
		file, problems = hcljson.Parse(source, name)
	case TooDeep(source, hclsyntax.LexConfig):
		err = errors.New("is nested too deeply, or has too many brackets")
	default:
		file, problems = hclsyntax.ParseConfig(source, name, hcl.InitialPos)
	}
	return file, problems, err
}

// Text returns the value of a plain string. It computes nothing, since nested for
// expressions could take any time.
func Text(e hcl.Expression) (_ string, ok bool) {
	if _, native := e.(hclsyntax.Expression); native {
		template, ok := e.(*hclsyntax.TemplateExpr)
		if !ok || slices.ContainsFunc(template.Parts, isComputed) {
			return "", false
		}
	}
	value, problems := e.Value(nil)
	if problems.HasErrors() || value.IsNull() || value.Type() != cty.String {
		return "", false
	}
	return value.AsString(), true
}

func isComputed(e hclsyntax.Expression) bool {
	_, literal := e.(*hclsyntax.LiteralValueExpr)
	return !literal
}
