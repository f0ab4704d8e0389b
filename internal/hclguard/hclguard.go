// Package hclguard stands before the HCL parser, whose stack overflowing would
// end the process, and before the evaluator, which need never return.
package hclguard

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const (
	// MaxOpeners bounds brackets however they nest, since the parser skips
	// closers when it recovers from an error, and then goes deeper than they show.
	MaxOpeners = 20_000
	// maxChained bounds what makes the parser recurse with no bracket.
	maxChained = 10_000
)

// TooDeep reports whether parsing a text could recurse too far. lex is the
// lexer of that parser, such as hclsyntax.LexConfig.
func TooDeep(text []byte, lex func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)) bool {
	if len(text) < min(MaxOpeners, maxChained) { // too short to hold that many tokens
		return false
	}
	tokens, _ := lex(text, "", hcl.InitialPos) // the parser reports its errors
	var openers, chained int
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			openers++
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar, hclsyntax.TokenTemplateControl:
			chained++
		default:
		}
	}
	return openers >= MaxOpeners || chained > maxChained
}
