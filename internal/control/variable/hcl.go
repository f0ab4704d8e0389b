package variable

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/headland-iac/headland/internal/hclguard"
)

// These bound the parser's recursion and the size of what a value evaluates to.
const (
	maxDepth          = 100
	maxOperators      = 100
	maxExponentDigits = 3
)

// constantJSON evaluates an HCL constant to JSON. An error continues the
// sentence "the value ...", and quotes nothing of a sensitive one.
func constantJSON(text string, sensitive bool) (string, error) {
	// A heredoc must start its expression, and needs a newline after its marker.
	source := []byte(strings.TrimLeft(text, " \t\r\n\uFEFF") + "\n")
	if len(source) == 1 {
		return "", errors.New(`is empty, which is not valid HCL: write "" or null`)
	}
	if err := checkCost(source); err != nil {
		return "", err
	}
	expression, diagnostics := hclsyntax.ParseExpression(source, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return "", invalidHCL(diagnostics, sensitive)
	}
	// HCP Terraform's clients set such values. With nothing to refer to, a lone word can only mean itself.
	if word, ok := expression.(*hclsyntax.ScopeTraversalExpr); ok && len(word.Traversal) == 1 {
		expression = &hclsyntax.LiteralValueExpr{Val: cty.StringVal(word.Traversal.RootName())}
	}
	var loops bool
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		_, isFor := node.(*hclsyntax.ForExpr)
		loops = loops || isFor
		return nil
	})
	if loops {
		return "", errors.New("must be a constant, with no for expression")
	}
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() {
		return "", fmt.Errorf("%w; it must be a constant, with strings in quotes", invalidHCL(diagnostics, sensitive))
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err != nil {
		return "", fmt.Errorf("is not a usable HCL constant: %w", err)
	}
	return string(encoded), nil
}

func invalidHCL(diagnostics hcl.Diagnostics, sensitive bool) error {
	first, where := diagnostics[0], ""
	if first.Subject != nil {
		where = fmt.Sprintf(" at line %d, column %d", first.Subject.Start.Line, first.Subject.Start.Column)
	}
	if sensitive {
		return fmt.Errorf("is not valid HCL%s: %s", where, first.Summary)
	}
	detail, _, _ := strings.Cut(first.Detail, "\n") // the rest can be a stack trace
	return fmt.Errorf("is not valid HCL%s: %s: %s", where, first.Summary, strings.TrimSuffix(detail, "."))
}

func checkCost(source []byte) error {
	tokens, _ := hclsyntax.LexExpression(source, "", hcl.InitialPos) // the parser reports these faults
	depth, openers, operators := 0, 0, 0
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			depth++
			openers++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		case hclsyntax.TokenTemplateControl:
			depth++
			operators++
		case hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPlus:
			operators++
		case hclsyntax.TokenMinus:
			if tokens[i+1].Type != hclsyntax.TokenNumberLit {
				operators++
			}
		case hclsyntax.TokenNumberLit:
			if _, exponent, _ := bytes.Cut(bytes.ToLower(token.Bytes), []byte("e")); len(bytes.TrimLeft(exponent, "+-0")) > maxExponentDigits {
				return fmt.Errorf("holds a number whose exponent is past the limit of %d digits", maxExponentDigits)
			}
		default:
		}
		if openers >= hclguard.MaxOpeners {
			return fmt.Errorf("reaches the limit of %d lists, objects and parentheses", hclguard.MaxOpeners)
		}
		if depth > maxDepth || operators > maxOperators {
			return fmt.Errorf("is past the limit of %d levels of nesting or %d operators", maxDepth, maxOperators)
		}
	}
	return nil
}
