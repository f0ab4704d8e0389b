package hclguard

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// What passes must parse in half of the stack that Go allows.
func TestWhatPassesDoesNotOverflowTheParser(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(512 << 20))
	for repeated, most := range map[string]int{"(": MaxOpeners - 1, "[)": MaxOpeners - 1, `"${`: MaxOpeners - 1, "\na{\nb}": MaxOpeners - 1, "!": maxChained, "a?b:": maxChained} {
		for count, refused := range map[int]bool{most: false, most + 1: true} {
			source := []byte("a = " + strings.Repeat(repeated, count))
			if TooDeep(source, hclsyntax.LexConfig) != refused {
				t.Fatalf("%q %d times: refused is not %t", repeated, count, refused)
			}
			if !refused {
				_, _ = hclsyntax.ParseConfig(source, "", hcl.InitialPos)
			}
		}
	}
}
