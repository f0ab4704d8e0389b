package varfile

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/platform/bom"
)

// Declared returns the variables of the module in dir, each with whether the
// engines read its value on a command line as HCL. They do unless it has a
// primitive type or none. ok is false if the module cannot be read, which its
// engine will explain better.
func Declared(dir fs.FS) (takesHCL map[string]bool, ok bool) {
	var names []string
	for _, pattern := range []string{"[^.]*.tf", "[^.]*.tf.json", "[^.]*.tofu", "[^.]*.tofu.json"} {
		found, _ := fs.Glob(dir, pattern) // the patterns are valid
		names = append(names, found...)
	}
	takesHCL, ok = map[string]bool{}, len(names) > 0
	for _, name := range names {
		text, err := fs.ReadFile(dir, name)
		file, diagnostics := parseHCL(name, strings.HasSuffix(name, ".json"), bom.Trim(text))
		if err != nil || diagnostics.HasErrors() {
			ok = false
			continue
		}
		module, _, _ := file.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "variable", LabelNames: []string{"name"}}}})
		for _, block := range module.Blocks {
			content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "type"}}})
			kind, key := content.Attributes["type"], block.Labels[0]
			takesHCL[key] = takesHCL[key] || kind != nil && !slices.Contains([]string{"string", "number", "bool"}, hcl.ExprAsKeyword(kind.Expr))
		}
	}
	return takesHCL, ok
}
