package tfconfig

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/headland-iac/headland/internal/hclguard"
	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/size"
)

const maxFile = 64 * size.MB

// ReadFile refuses what could block or fill the memory, since a run may have put anything in a file's place.
func ReadFile(files fs.FS, name string) ([]byte, error) {
	switch info, err := fs.Stat(files, name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a plain file", name)
	case info.Size() > int64(maxFile):
		return nil, maxFile.Exceeded(name)
	}
	content, err := fs.ReadFile(files, name)
	return bom.Trim(content), err
}

// ReadBlocks returns some kinds of a file's top-level blocks. With an error, it still returns those that could be read.
func ReadBlocks(files fs.FS, name string, wanted ...hcl.BlockHeaderSchema) (hcl.Blocks, error) {
	content, err := ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(name, ".json") {
		file, problems, err := hclguard.Parse(name, content)
		if err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
		return Blocks(file.Body, wanted...), firstError(problems)
	}
	var found hcl.Blocks
	var problems hcl.Diagnostics
	for _, p := range pieces(content) {
		file, more := hclsyntax.ParseConfig(p.text, name, p.start)
		found, problems = append(found, Blocks(file.Body, wanted...)...), append(problems, more...)
	}
	return found, firstError(problems)
}

func firstError(problems hcl.Diagnostics) error {
	if failures := problems.Errs(); len(failures) > 0 {
		return failures[0]
	}
	return nil
}

type piece struct {
	text  []byte
	start hcl.Pos
}

// pieces returns a file in parts that are safe to parse. A generated file may have
// more brackets than that allows, and is cut between its blocks. A single such block is emptied.
func pieces(content []byte) []piece {
	if !hclguard.TooDeep(content, hclsyntax.LexConfig) {
		return []piece{{content, hcl.InitialPos}}
	}
	var all []piece
	tokens, _ := hclsyntax.LexConfig(content, "", hcl.InitialPos) // the parser reports its errors
	start, depth := hcl.InitialPos, 0
	for _, token := range tokens {
		switch endsLine := bytes.HasSuffix(token.Bytes, []byte("\n")); {
		case token.Type == hclsyntax.TokenOBrace:
			depth++
		case token.Type == hclsyntax.TokenCBrace:
			depth--
		case token.Type == hclsyntax.TokenEOF, depth == 0 && endsLine:
			p := piece{content[start.Byte:token.Range.End.Byte], start}
			if hclguard.TooDeep(p.text, hclsyntax.LexConfig) {
				header, _, _ := bytes.Cut(p.text[:1024], []byte("{"))
				p.text = slices.Concat(header, []byte("{}"))
			}
			all, start = append(all, p), token.Range.End
		}
	}
	return all
}

// Blocks returns some kinds of the blocks in a body.
func Blocks(body hcl.Body, wanted ...hcl.BlockHeaderSchema) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: wanted})
	return content.Blocks
}

func expression(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attribute := content.Attributes[name]; attribute != nil {
		return attribute.Expr
	}
	return nil
}

// Literal returns the value of an attribute that is a plain string, and "" for any other.
func Literal(body hcl.Body, name string) string {
	value, _ := text(expression(body, name))
	return value
}

// text returns the value of a plain string or number.
func text(e hcl.Expression) (_ string, ok bool) {
	switch e := e.(type) {
	case nil:
		return "", false
	case *hclsyntax.ObjectConsKeyExpr:
		return text(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		if slices.ContainsFunc(e.Parts, func(part hclsyntax.Expression) bool {
			_, plain := part.(*hclsyntax.LiteralValueExpr)
			return !plain
		}) {
			return "", false
		}
	case *hclsyntax.LiteralValueExpr:
	case hclsyntax.Expression:
		return "", false
	}
	switch value, problems := e.Value(nil); {
	case problems.HasErrors() || value.IsNull():
	case value.Type() == cty.String:
		return value.AsString(), !strings.Contains(value.AsString(), "${") // JSON's templates come back as they are
	case value.Type() == cty.Number:
		return value.AsBigFloat().Text('g', 10), true
	}
	return "", false
}

// firstName returns the name with which a reference starts: aws, for aws.west[each.key].
func firstName(body hcl.Body, attribute string) string {
	e := expression(body, attribute)
	if written, _ := text(e); written != "" {
		written = strings.TrimPrefix(written, "${")
		return written[:strings.IndexAny(written+".", ".[}")]
	}
	if indexed, ok := e.(*hclsyntax.IndexExpr); ok {
		e = indexed.Collection
	}
	if reference, ok := e.(*hclsyntax.ScopeTraversalExpr); ok {
		return reference.Traversal.RootName()
	}
	return ""
}
