package client

import (
	"context"
	"net/http"
	"net/url"
)

// Holder is a workspace or a variable set, as the path of its variables.
type Holder string

// Variables returns the holder of the workspace's own variables.
func (w Workspace) Variables() Holder { return Holder("workspaces/" + w.ID + "/vars") }

// VariableSet returns the holder of a set's variables.
func (c *Client) VariableSet(ctx context.Context, slug Slug) (Holder, error) {
	set, err := c.named(ctx, slug, "varsets", "variable set")
	return Holder("varsets/" + set.ID + "/relationships/vars"), err
}

// Variable is a variable.
type Variable struct {
	Identity
	Key string `json:"key"`
	// Value is nil if the variable is sensitive.
	Value        *string `json:"value"`
	Category     string  `json:"category"`
	HCL          bool    `json:"hcl"`
	Sensitive    bool    `json:"sensitive"`
	ApplyOnly    bool    `json:"apply-only"`
	HasPlanValue bool    `json:"has-plan-value"`
	Description  string  `json:"description"`
	// These two are set only by AllVariables.
	Origin      string `json:"origin,omitempty"`
	Overwritten string `json:"overwritten-reason,omitempty"`
}

// Variables returns a holder's own variables.
func (c *Client) Variables(ctx context.Context, holder Holder) ([]Variable, error) {
	return list[Variable](ctx, c, string(holder), nil, 0)
}

// AllVariables returns all that reach a workspace, whether or not they win.
func (c *Client) AllVariables(ctx context.Context, workspaceID string) ([]Variable, error) {
	return list[Variable](ctx, c, "workspaces/"+workspaceID+"/all-vars", url.Values{"include": {"overwritten"}}, 0)
}

// VariableSettings describe a variable. What is nil is left alone, and there is
// no way to say that one is not sensitive.
type VariableSettings struct {
	Key         string  `json:"key"`
	Category    string  `json:"category"`
	Value       *string `json:"value,omitzero"`
	HCL         *bool   `json:"hcl,omitzero"`
	Description *string `json:"description,omitzero"`
	Sensitive   bool    `json:"sensitive,omitzero"`
}

// SaveVariable changes the variable with that identifier, or with none creates one.
func (c *Client) SaveVariable(ctx context.Context, holder Holder, id string, s VariableSettings) (Variable, error) {
	if id == "" {
		return one[Variable](c.send(ctx, http.MethodPost, string(holder), body(s, nil)))
	}
	return one[Variable](c.send(ctx, http.MethodPatch, string(holder)+"/"+id, body(s, nil)))
}

// DeleteVariable removes a variable.
func (c *Client) DeleteVariable(ctx context.Context, holder Holder, id string) error {
	return c.remove(ctx, string(holder)+"/"+id)
}
