package web

import (
	"cmp"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func (v *visit) readForm() error {
	if v.r.Method != http.MethodPost {
		return nil
	}
	if kind, parameters, _ := mime.ParseMediaType(v.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		return v.readUpToFile(parameters["boundary"])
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

// readUpToFile reads the fields of a ui.Upload. Its file is left for whoever may send one.
func (v *visit) readUpToFile(boundary string) error {
	body := &io.LimitedReader{R: edge.Body(v.r), N: int64(v.MaxRequest)}
	parts := multipart.NewReader(body, boundary)
	for v.form = (url.Values{}); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a form that is cut short gives a wrapped one
			return nil
		}
		if err == nil && part.FormName() == "file" {
			v.file, body.N = part, math.MaxInt64
			return nil
		}
		var value []byte
		if err == nil {
			value, err = io.ReadAll(part)
		}
		if err != nil {
			return errs.New(errs.Malformed, "the form cannot be read, or is past the limit of %s: %v", v.MaxRequest, err)
		}
		v.form.Add(part.FormName(), string(value))
	}
}

// field returns the last value of a name, since a checkbox follows its default.
func (v *visit) field(name string) string {
	if values := v.form[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (v *visit) checked(name string) bool { return v.field(name) == "true" }

// edited reports whether a field is to be saved: in a ui.Editing, only if it was changed.
func (v *visit) edited(name string) bool { return ui.Edited(v.form, name) }

// ifEdited returns value if a field is to be saved, and otherwise nil.
func ifEdited[T any](v *visit, name string, value T) *T {
	if !v.edited(name) {
		return nil
	}
	return &value
}

// rechosen returns what a list is now, with the boxes of a ui.Checks that were ticked
// and without those that were cleared. It returns nil if none was.
func rechosen[T ~string](v *visit, name string, now []T) *[]T {
	on, off := ui.Toggled(v.form, name)
	if len(on)+len(off) == 0 {
		return nil
	}
	list := slices.DeleteFunc(slices.Clone(now), func(value T) bool { return slices.Contains(off, string(value)) })
	for _, value := range on {
		if !slices.Contains(list, T(value)) {
			list = append(list, T(value))
		}
	}
	return &list
}

// chosen returns the values of a ui.Checks, or nil if the form has none of that name.
func (v *visit) chosen(name string) *[]string {
	if !v.form.Has(name) {
		return nil
	}
	return new(slices.DeleteFunc(slices.Clone(v.form[name]), func(value string) bool { return value == "" }))
}

// settings fills the texts, numbers and switches of a control method's settings from the
// fields that have their JSON names. What was not edited is left alone.
func settings[S any](v *visit) S { return fill[S](v, v.edited) }

func fill[S any](v *visit, wanted func(name string) bool) (s S) {
	target := reflect.ValueOf(&s).Elem()
	for _, field := range reflect.VisibleFields(target.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" || !wanted(name) {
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
