package moduledoc

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/hclguard"
	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/errs"
)

var (
	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "variable", LabelNames: []string{"name"}}, {Type: "output", LabelNames: []string{"name"}},
	}}
	blockSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "type"}, {Name: "description"}, {Name: "default"}}}
)

// add notes the variables and outputs of a file. A name that comes again, as in
// an override file, adds to what is known of it.
func (d *Doc) add(name string, source []byte) error {
	source = bom.Trim(source)
	file, problems, err := hclguard.Parse(name, source)
	if err != nil {
		return errs.New(errs.Invalid, "%.200q %v", name, err)
	}
	if problems.HasErrors() {
		return invalid(problems)
	}
	content, _, problems := file.Body.PartialContent(fileSchema)
	if problems.HasErrors() {
		return invalid(problems)
	}
	if len(d.Inputs)+len(d.Outputs)+len(content.Blocks) > maxEntries {
		return errs.New(errs.TooLarge, "it has more than %d inputs and outputs", maxEntries)
	}
	for _, block := range content.Blocks {
		if len(block.Labels[0]) > maxLabel {
			return errs.New(errs.TooLarge, "the name %.40q... is past the limit of %d bytes", block.Labels[0], maxLabel)
		}
		body, _, problems := block.Body.PartialContent(blockSchema)
		if problems.HasErrors() {
			return invalid(problems)
		}
		label, set := block.Labels[0], func(field *string, attribute string, read func(hcl.Expression) string) {
			if a, ok := body.Attributes[attribute]; ok {
				*field = errs.Scrub(read(a.Expr))
			}
		}
		if block.Type == "output" {
			set(&entry(&d.Outputs, Output{Name: label}, func(o Output) bool { return o.Name == label }).Description, "description", literal)
			continue
		}
		written := func(e hcl.Expression) string { return string(e.Range().SliceBytes(source)) }
		input := entry(&d.Inputs, Input{Name: label, Type: "any"}, func(i Input) bool { return i.Name == label })
		set(&input.Description, "description", literal)
		set(&input.Type, "type", written)
		set(&input.Default, "default", written)
		input.Type, input.Required = strings.Trim(input.Type, `"`), input.Default == ""
	}
	return nil
}

func entry[T any](list *[]T, fresh T, same func(T) bool) *T {
	if i := slices.IndexFunc(*list, same); i >= 0 {
		return &(*list)[i]
	}
	*list = append(*list, fresh)
	return &(*list)[len(*list)-1]
}

func invalid(problems hcl.Diagnostics) error {
	return errs.New(errs.Invalid, "%.500s", errs.Scrub(problems.Error()))
}

const (
	maxEntries = 5000
	maxLabel   = 256
)

// literal returns the text of a plain string, and "" for what would need evaluating.
func literal(e hcl.Expression) string {
	text, _ := hclguard.Text(e)
	return strings.TrimSpace(text)
}
