package planjson

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// object is a JSON object whose members are passed on as they are.
type object map[string]json.RawMessage

// Redaction turns a plan into the form that the CLIs render: its changes, with
// stand-ins for the sensitive values, and the schemas of its types.
type Redaction struct {
	// Schemas is what TrimSchemas wrote. It may be nil, and may lack some types.
	Schemas io.Reader
	// Mask hides secrets that the engine has not marked. It may be nil.
	Mask func(string) string
}

// Write writes the redacted form of a plan.
func (q Redaction) Write(w io.Writer, plan io.Reader) error {
	var stored schemas
	if q.Schemas != nil {
		if err := json.NewDecoder(q.Schemas).Decode(&stored); err != nil {
			return fmt.Errorf("reading the plan's schemas: %w", err)
		}
	}
	known := newCatalogue(stored)
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"provider_format_version":%s`, encode(cmp.Or(stored.FormatVersion, "1.0")))
	r := jsonstream.NewReader(plan)
	err := r.Object(func(key string) error {
		switch key {
		case "format_version":
			value, err := r.Raw(maxValue)
			fmt.Fprintf(out, `,"plan_format_version":%s`, value)
			return err
		case "relevant_attributes":
			value, err := r.Raw(maxValue)
			fmt.Fprintf(out, `,%q:%s`, key, q.masked(value))
			return err
		case "output_changes":
			outputs, err := jsonstream.Decode[map[string]object](r, maxValue)
			for _, change := range outputs {
				q.change(change, nil)
			}
			fmt.Fprintf(out, `,%q:%s`, key, encode(outputs))
			return err
		case "resource_changes", "resource_drift":
			fmt.Fprintf(out, `,%q:[`, key)
			defer fmt.Fprint(out, "]")
			return q.resources(out, r, known)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}
	fmt.Fprintf(out, `,"provider_schemas":%s}`, encode(known.providers()))
	return out.Flush()
}

func (q Redaction) resources(out io.Writer, r *jsonstream.Reader, known *catalogue) error {
	separator := ""
	return r.Array(func() error {
		resource, err := jsonstream.Decode[object](r, maxValue)
		if err != nil {
			return err
		}
		if change := decode[object](resource["change"]); change != nil {
			kind := typeKey{decode[string](resource["provider_name"]), decode[string](resource["mode"]), decode[string](resource["type"])}
			if kind.name == "terraform_data" {
				markOutputLikeInput(change)
			}
			q.change(change, known.names(kind, change))
			resource["change"] = encode(change)
		}
		q.maskMembers(resource, "address", "previous_address", "module_address", "name", "index")
		fmt.Fprintf(out, "%s%s", separator, encode(resource))
		separator = ","
		return nil
	})
}

// markOutputLikeInput is for terraform_data, whose output is a copy of its input
// without the marks.
func markOutputLikeInput(change object) {
	for _, side := range []string{"before", "after"} {
		marks := decode[object](change[side+"_sensitive"])
		if hasMarks(marks["input"]) && !hasMarks(marks["output"]) && decode[object](change[side])["output"] != nil {
			marks["output"] = marks["input"]
			change[side+"_sensitive"] = encode(marks)
		}
	}
}

// change redacts a change in place. names are those of its type's attributes.
func (q Redaction) change(change object, names map[string]bool) {
	// The CLIs do not show identities, and the engines do not mark them.
	delete(change, "before_identity")
	delete(change, "after_identity")
	q.maskMembers(change, "importing", "generated_config")
	if paths := decode[[][]json.RawMessage](change["replace_paths"]); paths != nil {
		for i, path := range paths {
			paths[i] = visiblePart(path, change["before_sensitive"], change["after_sensitive"])
		}
		change["replace_paths"] = q.masked(encode(paths))
	}
	var whole part
	for i, name := range partNames {
		whole[i] = change[name]
	}
	for i, value := range newRedactor(q.Mask, names, whole).redact(whole, 0) {
		if value != nil {
			change[partNames[i]] = value
		}
	}
}

// visiblePart cuts a path where it enters a sensitive value, or a set, whose
// elements it would name by their content.
func visiblePart(path []json.RawMessage, beforeMarks, afterMarks json.RawMessage) []json.RawMessage {
	for i, step := range path {
		if isTrue(beforeMarks) || isTrue(afterMarks) || step[0] == '{' || step[0] == '[' {
			return path[:i]
		}
		key := cmp.Or(decode[string](step), string(step))
		beforeMarks, afterMarks = children(beforeMarks)[key], children(afterMarks)[key]
	}
	return path
}

func (q Redaction) maskMembers(o object, names ...string) {
	for _, name := range names {
		if o[name] != nil {
			o[name] = q.masked(o[name])
		}
	}
}

// masked masks the strings in a value that has no marks.
func (q Redaction) masked(value json.RawMessage) json.RawMessage {
	if q.Mask == nil || len(value) == 0 {
		return value
	}
	switch value[0] {
	case '"':
		return encode(q.Mask(decode[string](value)))
	case '{', '[':
		parts := children(value)
		for key, part := range parts {
			parts[key] = q.masked(part)
		}
		return rebuild(value, parts)
	}
	return value
}

// decode returns the zero value for JSON of another shape.
func decode[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

// encode is for values that came from valid JSON, and so cannot fail.
func encode[T any](value T) json.RawMessage {
	raw, _ := json.Marshal(value)
	return raw
}
