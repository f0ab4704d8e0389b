package variable

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Override is a Terraform variable that is set for one run.
type Override struct {
	Key string `json:"key"`
	// Value is an HCL constant.
	Value string `json:"value"`
}

func (o Override) definition() Definition {
	return Definition{Key: o.Key, Category: Terraform, HCL: true, Values: Values{Value: o.Value}}
}

// CheckOverrides refuses run variables that are not well formed.
func (s *Service) CheckOverrides(overrides []Override) error {
	seen := make(map[string]bool, len(overrides))
	for _, o := range overrides {
		if err := o.definition().check(s.limit); err != nil {
			return errs.Field("variables", "are not valid: %v", err)
		}
		if seen[o.Key] {
			return errs.Field("variables", "name %s twice", o.Key)
		}
		seen[o.Key] = true
	}
	return nil
}

// Inputs are the variables that a run was made with.
type Inputs struct {
	Workspace []Definition
	Overrides []Override
}

// For returns what one job receives. planOnly says that no apply can follow.
func (in Inputs) For(phase agentproto.Phase, planOnly bool) ([]agentproto.Variable, error) {
	definitions := slices.Clone(in.Workspace)
	stored := map[string]Definition{}
	for _, d := range in.Workspace {
		if d.Category == Terraform {
			stored[d.Key] = d
		}
	}
	for _, o := range in.Overrides {
		if d := o.definition(); !stored[d.Key].Priority {
			d.Sensitive = stored[d.Key].Sensitive
			definitions = append(definitions, d)
		}
	}
	var variables []agentproto.Variable
	for _, d := range definitions {
		value := d.Value
		// The engine fixes input variables in the plan file, so a plan that may
		// be applied must have the values of the apply.
		if phase == agentproto.Plan && (planOnly || !d.isInput()) {
			if d.ApplyOnly {
				continue
			}
			if d.PlanValue != "" {
				value = d.PlanValue
			}
		}
		encoded, err := d.encode(value)
		if err != nil {
			return nil, fmt.Errorf("the value of %s %w", d.Key, err)
		}
		variables = append(variables, agentproto.Variable{Key: d.Key, Value: encoded, Environment: d.Category == Environment, Sensitive: d.Sensitive})
	}
	return variables, nil
}

func (d Definition) isInput() bool {
	return d.Category == Terraform || strings.HasPrefix(d.Key, "TF_VAR_")
}

func (d Definition) encode(value string) (string, error) {
	switch {
	case d.Category == Environment:
		return value, nil
	case d.HCL:
		return constantJSON(value, d.Sensitive)
	default:
		encoded, err := json.Marshal(value)
		return string(encoded), err
	}
}
