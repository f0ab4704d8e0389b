package workspace

import (
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/client"
)

func (v variable) names(stored client.Variable) bool {
	return v.Category == stored.Category && v.Key == stored.Key
}

// looksLike cannot compare a sensitive value, which Headland never gives back.
func (v variable) looksLike(stored client.Variable) bool {
	return v.names(stored) && v.HCL == stored.HCL && v.Sensitive == stored.Sensitive && (v.Sensitive || stored.Value != nil && *stored.Value == v.Value)
}

// drifted reports whether somebody has changed the workspace's variables.
func (p *pass) drifted(ctx context.Context, wanted []variable) (bool, error) {
	stored, err := p.server.Variables(ctx, p.workspace.Variables())
	return len(stored) != len(wanted) || slices.ContainsFunc(wanted, func(v variable) bool { return !slices.ContainsFunc(stored, v.looksLike) }), err
}

func (p *pass) setVariables(ctx context.Context, wanted []variable) error {
	holder := p.workspace.Variables()
	stored, err := p.server.Variables(ctx, holder)
	if err != nil {
		return err
	}
	kept := make([]client.Variable, len(wanted))
	for _, s := range stored {
		// A sensitive variable cannot be made plain.
		if i := slices.IndexFunc(wanted, func(v variable) bool { return v.names(s) && (v.Sensitive || !s.Sensitive) }); i >= 0 {
			kept[i] = s
		} else if err := p.server.DeleteVariable(ctx, holder, s.ID); err != nil {
			return err
		}
	}
	for i, v := range wanted {
		if !v.Sensitive && v.looksLike(kept[i]) {
			continue
		}
		_, err := p.server.SaveVariable(ctx, holder, kept[i].ID, client.VariableSettings{Key: v.Key, Category: v.Category, Value: &v.Value, HCL: &v.HCL, Sensitive: v.Sensitive})
		if err != nil {
			return fmt.Errorf("the variable %s: %w", v.Key, err)
		}
	}
	return nil
}
