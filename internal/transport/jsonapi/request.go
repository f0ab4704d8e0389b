package jsonapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Members are the attributes or relationships of a request, not yet decoded.
type Members map[string]json.RawMessage

// Related is a resource that a request points to, or describes in full.
type Related struct {
	ID         string `json:"id"`
	Attributes struct {
		Name  string `json:"name"`
		Key   string `json:"key"`
		Value string `json:"value"`
	} `json:"attributes"`
}

// Relations are a request's relationships by name. A to-one relationship is a
// list of at most one.
type Relations map[string][]Related

// ID returns what a to-one relationship points to, or "".
func (r Relations) ID(name string) string {
	if len(r[name]) == 0 {
		return ""
	}
	return r[name][0].ID
}

// IDs returns what a to-many relationship points to, or nil if it is absent.
func (r Relations) IDs(name string) *[]string {
	related, ok := r[name]
	if !ok {
		return nil
	}
	return new(IDs(related))
}

// IDs returns the identifiers of resources.
func IDs(related []Related) []string {
	ids := make([]string, len(related))
	for i, resource := range related {
		ids[i] = resource.ID
	}
	return ids
}

// Read decodes a request for one resource. Its type is not checked, since the
// CLIs send wrong ones. known names the relationships that may be set.
func Read[A any](body io.Reader, known ...string) (attributes A, relations Relations, err error) {
	document, err := ReadJSON[struct {
		Data *struct {
			Attributes    Members `json:"attributes"`
			Relationships map[string]struct {
				Data json.RawMessage `json:"data"`
			} `json:"relationships"`
		} `json:"data"`
	}](body)
	if err != nil {
		return attributes, nil, err
	}
	if document.Data == nil {
		return attributes, nil, errs.New(errs.Invalid, `data is missing: the body must be {"data": {"attributes": {...}}}`)
	}
	relations = Relations{}
	for name, relationship := range document.Data.Relationships {
		raw := relationship.Data
		if !slices.Contains(known, name) {
			if err := refuseIfSet(name, raw); err != nil {
				return attributes, nil, err
			}
			continue
		}
		if bytes.HasPrefix(raw, []byte("{")) {
			raw = slices.Concat([]byte("["), raw, []byte("]"))
		}
		var related []Related
		if json.Unmarshal(raw, &related) != nil {
			return attributes, nil, errs.Field(name, `must be a relationship such as {"data": {"id": "..."}}`)
		}
		relations[name] = related
	}
	attributes, err = Attributes[A](document.Data.Attributes)
	return attributes, relations, err
}

// ReadList decodes a request that is a list of resources.
func ReadList(body io.Reader) ([]Related, error) {
	document, err := ReadJSON[struct {
		Data *[]Related `json:"data"`
	}](body)
	if err != nil {
		return nil, err
	}
	if document.Data == nil {
		return nil, errs.New(errs.Invalid, `data is missing: the body must be {"data": [...]}`)
	}
	return *document.Data, nil
}

// ReadJSON decodes a body of plain JSON. An empty one is the zero value.
func ReadJSON[T any](body io.Reader) (document T, err error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return document, err
	}
	// The decoder would replace such bytes, and so alter a value without a word.
	if !utf8.Valid(text) {
		return document, errs.New(errs.Malformed, "the body is not valid JSON: it must be UTF-8")
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); len(text) == 0 {
		return document, nil
	}
	err = json.Unmarshal(text, &document)
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		return document, errs.New(errs.Malformed, "the body is not valid JSON: %v, at byte %d", fault, fault.Offset)
	}
	if fault, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return document, errs.New(errs.Invalid, "%s must be %s, not a JSON %s", strings.TrimSpace("the body's "+fault.Field), kindOf(fault.Type), fault.Value)
	}
	return document, err
}

// Attributes decodes members into the fields of a struct. One that has no field
// is refused if it is switched on, so that no setting is accepted and ignored.
// A null leaves a pointer nil, or with the tag null:"clears" points it to zero.
func Attributes[A any](members Members) (attributes A, err error) {
	target := reflect.ValueOf(&attributes).Elem()
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field, known := fields[name]
		if !known {
			if err := refuseIfSet(name, members[name]); err != nil {
				return attributes, err
			}
			continue
		}
		value := target.FieldByIndex(field.Index)
		if field.Tag.Get("null") == "clears" && string(members[name]) == "null" {
			value.Set(reflect.New(field.Type.Elem()))
			continue
		}
		err := json.Unmarshal(members[name], value.Addr().Interface())
		if fault, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			kind, _, _ := strings.Cut(fault.Value, " ")
			return attributes, errs.Field(name, "has a JSON %s where %s belongs", kind, kindOf(fault.Type))
		} else if err != nil {
			return attributes, errs.Field(name, "is not valid: %v", err)
		}
	}
	return attributes, nil
}

func refuseIfSet(name string, raw json.RawMessage) error {
	var compact bytes.Buffer
	_ = json.Compact(&compact, raw) // what is absent stays empty
	if slices.Contains([]string{``, `null`, `false`, `0`, `""`, `[]`, `{}`}, compact.String()) {
		return nil
	}
	return errs.Field(name[:min(len(name), 100)], "is not supported by Headland: leave it out, or switch it off")
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}
