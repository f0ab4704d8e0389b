package varfile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

func parseTFVars(name string, format Format, text []byte) (File, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return File{}, nil
	}
	parsed, diagnostics := parseHCL(name, format == JSON, text)
	if diagnostics.HasErrors() {
		return File{}, explain(name, diagnostics)
	}
	attributes, diagnostics := parsed.Body.JustAttributes()
	if diagnostics.HasErrors() {
		return File{}, explain(name, diagnostics)
	}
	var ordered []*hcl.Attribute
	for _, attribute := range attributes {
		ordered = append(ordered, attribute)
	}
	slices.SortFunc(ordered, func(a, b *hcl.Attribute) int { return cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte) })
	var file File
	for _, attribute := range ordered {
		value, diagnostics := attribute.Expr.Value(nil)
		if diagnostics.HasErrors() {
			return File{}, explain(name, diagnostics)
		}
		entry := Entry{Key: attribute.Name, Line: attribute.Range.Start.Line}
		if entry.HCL = value.IsNull() || value.Type() != cty.String; entry.HCL {
			entry.Value = constant(value)
		} else {
			entry.Value = value.AsString()
		}
		file.Entries = append(file.Entries, entry)
	}
	return file, nil
}

func parseHCL(name string, isJSON bool, text []byte) (*hcl.File, hcl.Diagnostics) {
	if isJSON {
		return hcljson.Parse(text, name)
	}
	// A heredoc's last marker needs a newline after it.
	return hclsyntax.ParseConfig(append(text, '\n'), name, hcl.InitialPos)
}

func constant(value cty.Value) string {
	tokens := hclwrite.TokensForValue(value)
	for _, token := range tokens {
		// hclwrite leaves this key bare, which would start a for expression.
		if token.Type == hclsyntax.TokenIdent && string(token.Bytes) == "for" {
			token.Bytes = []byte(`"for"`)
		}
	}
	return string(tokens.Bytes())
}

// Constant returns the entry's value as an HCL constant.
func (e Entry) Constant() string {
	if e.HCL {
		return e.Value
	}
	return constant(cty.StringVal(e.Value))
}

// explain leaves out a diagnostic's detail, which can quote the file.
func explain(name string, diagnostics hcl.Diagnostics) error {
	first := diagnostics[0]
	if first.Subject != nil {
		name = fmt.Sprintf("%s:%d", name, first.Subject.Start.Line)
	}
	return fmt.Errorf("%s: %s%s", name, first.Summary, advice(first.Summary))
}

func advice(summary string) string {
	switch summary {
	case "Variables not allowed", "Function calls not allowed":
		return ": a value must be a constant, with strings in double quotes and a literal ${ written $${"
	case "Attribute redefined", "Duplicate attribute definition":
		return ": an earlier line sets this variable too, so remove one of them"
	case "Invalid character":
		return `: strings need straight double quotes (")`
	case "Invalid expression":
		return ": a value must follow the =, and nothing, not even a space, may follow a heredoc's <<EOT"
	case "Invalid start of value", "Invalid JSON keyword":
		return ": JSON has no comments, and its strings need double quotes"
	case "Invalid escape sequence":
		return `: write a backslash as \\`
	case "Invalid multi-line string":
		return ": close the quote, or use a heredoc (<<EOT)"
	case "Argument or block definition required", "Invalid block definition":
		return ": each variable must be written NAME = VALUE"
	}
	return ""
}
