package ui

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A form that edits something sends back what each control first showed. Only what
// differs from that is saved, so it undoes nothing that someone else did meanwhile.

type editingKey struct{}

func editing(ctx context.Context) context.Context { return context.WithValue(ctx, editingKey{}, true) }

func shownName(name string) string { return "shown:" + name }

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// asLine and asLines return what a browser sends for a text that nobody touched.

func asLine(text string) string { return strings.ReplaceAll(asLines(text), "\n", "") }

func asLines(text string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) }

// shown returns what a control is to send back of how it started.
func (c control) shown(ctx context.Context, start ...string) []string {
	switch {
	case ctx.Value(editingKey{}) == nil:
		return nil
	case c.refused == nil:
		return start
	case c.Secret:
		// It comes back blank, and saving that must not wipe the value.
		return append(slices.Clone(c.refused[shownName(c.Name)]), digest(""))
	default:
		return c.refused[shownName(c.Name)]
	}
}

// Edited reports whether a form has a field, and not just as the page showed it.
func Edited(form url.Values, name string) bool {
	values := form[name]
	return len(values) > 0 && !slices.Contains(form[shownName(name)], digest(values[len(values)-1]))
}

// Toggled returns the values of a Checks that were ticked, and those that were cleared.
func Toggled(form url.Values, name string) (on, off []string) {
	if !form.Has(name) {
		return nil, nil
	}
	without := func(values, others []string) []string {
		return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" || slices.Contains(others, value) })
	}
	return without(form[name], form[shownName(name)]), without(form[shownName(name)], form[name])
}
