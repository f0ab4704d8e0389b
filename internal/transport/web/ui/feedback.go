package ui

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"
)

// Feedback is what a page has to say of the action before it.
type Feedback struct {
	Notice  string
	Secret  *Secret
	Refusal *Refusal
}

// Secret is something that is shown only once.
type Secret struct {
	Title, Value string
	// Advice introduces Command, which shows the value in use.
	Advice, Command string
}

// Refusal is a form that was turned away. The form with its action shows what
// was typed again, and marks the field.
type Refusal struct {
	Action         string
	Values         url.Values
	Field, Message string
	// Link is the way on, if it is on another page.
	Link *Link
}

// Label has the message name its field as the page does, and not as the API does.
// Only rendering the page tells how that is.
func (r *Refusal) Label(ctx context.Context, page templ.Component) error {
	if r == nil || r.Field == "" {
		return nil
	}
	return page.Render(WithFeedback(ctx, Feedback{Refusal: r}), io.Discard)
}

type (
	feedbackKey struct{}
	formKey     struct{}
)

// WithFeedback returns the context in which to render a page.
func WithFeedback(ctx context.Context, f Feedback) context.Context {
	return context.WithValue(ctx, feedbackKey{}, f)
}

func feedback(ctx context.Context) Feedback {
	f, _ := ctx.Value(feedbackKey{}).(Feedback)
	return f
}

// Refused reports whether the form with this action was just turned away.
func Refused(ctx context.Context, action string) bool {
	refusal := feedback(ctx).Refusal
	return refusal != nil && refusal.Action == action
}

// form is the one that is being rendered, by its action.
type form string

func withForm(ctx context.Context, action string) context.Context {
	return context.WithValue(ctx, formKey{}, form(action))
}

// Field describes one control. Its name is that of the API's attribute, so that
// the control layer's refusals find it.
type Field struct {
	Name, Label, Hint  string
	Value, Placeholder string
	// Type is an input's, and Autocomplete is off unless it is given.
	Type, Autocomplete string
	Required, Mono     bool
	// Secret means that what was typed is never sent back. The browser keeps it instead.
	Secret bool
	Rows   int
}

// Option is one choice of a field.
type Option struct {
	Value, Label, Hint string
}

// Options makes choices that read as their values.
func Options[T ~string](values ...T) []Option {
	options := make([]Option, len(values))
	for i, value := range values {
		options[i] = Option{Value: string(value), Label: string(value)}
	}
	return options
}

// control is a Field as it stands in its form.
type control struct {
	Field
	id, problem string
	chosen      []string
	// refused is what the form sent, if it was just turned away.
	refused url.Values
}

func (f Field) in(ctx context.Context, chosen ...string) control {
	action, _ := ctx.Value(formKey{}).(form)
	c := control{Field: f, id: fmt.Sprintf("%s-%.3x", f.Name, sha256.Sum256([]byte(action))), chosen: append(slices.Clone(chosen), f.Value)}
	if Refused(ctx, string(action)) {
		refusal := feedback(ctx).Refusal
		c.refused = refusal.Values
		if c.Value, c.chosen = "", refusal.Values[f.Name]; !f.Secret && len(c.chosen) > 0 {
			c.Value = c.chosen[len(c.chosen)-1]
		}
		if refusal.Field == f.Name {
			if rest, named := strings.CutPrefix(refusal.Message, f.Name+" "); named {
				refusal.Message = "“" + f.Label + "” " + rest
			}
			c.problem = refusal.Message
		}
	}
	return c
}

// offering adds to options what is chosen but not among them, so that saving a
// form cannot drop it.
func (c control) offering(options []Option) []Option {
	listed := map[string]bool{"": true}
	for _, option := range options {
		listed[option.Value] = true
	}
	return slices.Concat(options, Options(slices.DeleteFunc(slices.Clone(c.chosen), func(value string) bool { return listed[value] })...))
}

func (c control) has(value string) bool { return slices.Contains(c.chosen, value) }
