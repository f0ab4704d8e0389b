package web

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
)

func (v *visit) readForm() error {
	if v.r.Method != http.MethodPost {
		return nil
	}
	body, err := io.ReadAll(edge.LimitedBody(v.r, v.MaxRequest, "the form"))
	if err != nil {
		return err
	}
	// A browser sends every line break as CRLF, whatever was typed or pasted.
	if v.form, err = url.ParseQuery(strings.ReplaceAll(string(body), "%0D%0A", "%0A")); err != nil {
		return errs.New(errs.Malformed, "the form cannot be read: %v", err)
	}
	return nil
}

// field returns the last value of a name, since a checkbox follows its default.
func (v *visit) field(name string) string {
	if values := v.form[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (v *visit) checked(name string) bool { return v.field(name) == "true" }

// chosen returns the values of a ui.Checks, or nil if the form has none of that name.
func (v *visit) chosen(name string) *[]string {
	if !v.form.Has(name) {
		return nil
	}
	return new(slices.DeleteFunc(slices.Clone(v.form[name]), func(value string) bool { return value == "" }))
}

// settings fills the texts, numbers and switches of a control method's settings from the
// fields that have their JSON names. What the form lacks is left alone.
func settings[S any](v *visit) (s S) {
	target := reflect.ValueOf(&s).Elem()
	for _, field := range reflect.VisibleFields(target.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" || !v.form.Has(name) {
			continue
		}
		kind := field.Type
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		value := reflect.New(kind)
		switch kind.Kind() {
		case reflect.String:
			value.Elem().SetString(v.field(name))
		case reflect.Bool:
			value.Elem().SetBool(v.checked(name))
		case reflect.Int:
			// What is no number is out of every range, and so gets the setting's own refusal.
			number, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(v.field(name)), "0"), 10, 32)
			if err != nil {
				number = -1
			}
			value.Elem().SetInt(number)
		default:
			continue
		}
		if field.Type == kind {
			value = value.Elem()
		}
		target.FieldByIndex(field.Index).Set(value)
	}
	return s
}

// lines returns those of a field that are not blank.
func (v *visit) lines(name string) []string {
	lines := []string{}
	for line := range strings.Lines(v.field(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// confirmed refuses a deletion for which the name was not typed.
func (v *visit) confirmed(name string) error {
	if strings.TrimSpace(v.field("confirmation")) != name {
		return errs.Field("confirmation", "must be the name, %s", name)
	}
	return nil
}

// keepIfBlank is for a secret, which an edit form cannot show.
func keepIfBlank(value *string) *string {
	if value == nil || *value == "" {
		return nil
	}
	return value
}
