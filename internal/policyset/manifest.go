package policyset

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/hclguard"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	// MaxPolicies bounds the policies of a set.
	MaxPolicies = 500
	maxManifest = 512 * size.KB
)

// manifest returns the policies that the set declares.
func (r *reader) manifest() ([]Policy, error) {
	has := func(name string) bool {
		_, err := fs.Stat(r.files, path.Join(r.root, name))
		return err == nil
	}
	name := "policies.hcl"
	switch inHCL, inJSON := has(name), has("policies.json"); {
	case inHCL && inJSON:
		return nil, errs.New(errs.Invalid, "the policy set has both policies.hcl and policies.json: keep one")
	case inJSON:
		name = "policies.json"
	case inHCL:
	case has("sentinel.hcl") || has("sentinel.json"):
		return nil, errs.New(errs.Invalid, "the policy set is for Sentinel, which is not supported: Headland evaluates OPA policies")
	case r.root != ".":
		return nil, errs.New(errs.Invalid, "there is no policies.hcl or policies.json in %.200q", r.root)
	default:
		return nil, errs.New(errs.Invalid, "there is no policies.hcl or policies.json at the top of the policy set")
	}
	source, err := r.text(name)
	if err != nil {
		return nil, err
	}
	body, err := parse(name, []byte(source))
	if err != nil {
		return nil, err
	}
	content, problems := body.Content(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "policy", LabelNames: []string{"name"}}}})
	switch {
	case problems.HasErrors():
		return nil, invalid(problems)
	case len(content.Blocks) == 0:
		return nil, errs.New(errs.Invalid, `%s declares no policy: add a block such as policy "NAME" { query = "data.terraform.NAME.deny" }`, name)
	case len(content.Blocks) > MaxPolicies:
		return nil, errs.New(errs.TooLarge, "%s declares more than %d policies: split the set", name, MaxPolicies)
	}
	var policies []Policy
	for _, block := range content.Blocks {
		p, err := readPolicy(block)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(policies, func(other Policy) bool { return other.Name == p.Name }) {
			return nil, faultAt(block.DefRange, "the policy %q is declared twice", p.Name)
		}
		policies = append(policies, p)
	}
	return policies, nil
}

func parse(name string, source []byte) (hcl.Body, error) {
	if len(source) > int(maxManifest) {
		return nil, maxManifest.Exceeded(name)
	}
	file, problems, err := hclguard.Parse(name, source)
	if err != nil {
		return nil, errs.New(errs.Invalid, "%s %v", name, err)
	}
	if problems.HasErrors() {
		return nil, invalid(problems)
	}
	return file.Body, nil
}

func readPolicy(block *hcl.Block) (Policy, error) {
	p := Policy{Name: block.Labels[0], Level: Advisory}
	schema := []hcl.AttributeSchema{{Name: "query", Required: true}, {Name: "enforcement_level"}, {Name: "description"}}
	content, problems := block.Body.Content(&hcl.BodySchema{Attributes: schema})
	if problems.HasErrors() {
		return p, invalid(problems)
	}
	for i, field := range []*string{&p.Query, (*string)(&p.Level), &p.Description} {
		if attribute := content.Attributes[schema[i].Name]; attribute != nil {
			var ok bool
			if *field, ok = hclguard.Text(attribute.Expr); !ok {
				return p, faultAt(attribute.Range, "%s must be plain text in quotes", attribute.Name)
			}
		}
	}
	if err := p.Check(); err != nil {
		return p, faultAt(block.DefRange, "policy %.100q: %s", p.Name, strings.Replace(err.Error(), "enforcement-level", "enforcement_level", 1))
	}
	return p, nil
}

func invalid(problems hcl.Diagnostics) error {
	first := problems[0]
	if first.Subject == nil {
		return errs.New(errs.Invalid, "%s: %.500s", first.Summary, first.Detail)
	}
	return faultAt(*first.Subject, "%s: %.500s", first.Summary, first.Detail)
}

func faultAt(place hcl.Range, format string, args ...any) error {
	return errs.New(errs.Invalid, "%s:%d: %s", place.Filename, place.Start.Line, fmt.Sprintf(format, args...))
}
