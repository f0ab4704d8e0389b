package web

import (
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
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

// settings fills the text and switches of a control method's settings from the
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
