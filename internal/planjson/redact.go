package planjson

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// object is a JSON object whose members are passed on as they are.
type object map[string]json.RawMessage

// Redact writes a plan in the form that the CLIs render: its changes, with
// stand-ins for the sensitive values, and the schemas of its types.
func Redact(w io.Writer, plan, trimmedSchemas io.Reader) error {
	var s schemas
	if err := json.NewDecoder(trimmedSchemas).Decode(&s); err != nil {
		return fmt.Errorf("reading the plan's schemas: %w", err)
	}
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"provider_format_version":%s,"provider_schemas":%s`, encode(s.FormatVersion), encode(s.Providers))
	r := jsonstream.NewReader(plan)
	err := r.Object(func(key string) error {
		switch key {
		case "format_version", "relevant_attributes":
			value, err := r.Raw(maxValue)
			if key == "format_version" {
				key = "plan_format_version"
			}
			fmt.Fprintf(out, `,%q:%s`, key, value)
			return err
		case "output_changes":
			outputs, err := jsonstream.Decode[map[string]object](r, maxValue)
			for _, change := range outputs {
				redactChange(change)
			}
			fmt.Fprintf(out, `,%q:%s`, key, encode(outputs))
			return err
		case "resource_changes", "resource_drift":
			fmt.Fprintf(out, `,%q:[`, key)
			defer fmt.Fprint(out, "]")
			return redactResources(out, r)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}
	fmt.Fprint(out, "}")
	return out.Flush()
}

func redactResources(out io.Writer, r *jsonstream.Reader) error {
	separator := ""
	return r.Array(func() error {
		resource, err := jsonstream.Decode[object](r, maxValue)
		if err != nil {
			return err
		}
		if change := decode[object](resource["change"]); change != nil {
			redactChange(change)
			resource["change"] = encode(change)
		}
		fmt.Fprintf(out, "%s%s", separator, encode(resource))
		separator = ","
		return nil
	})
}

func redactChange(change object) {
	before := side{change["before"], change["before_sensitive"]}
	after := side{change["after"], change["after_sensitive"]}
	for name, value := range map[string]json.RawMessage{"before": redact(before, after, false), "after": redact(after, before, true)} {
		if value != nil {
			change[name] = value
		}
	}
}

// side is a value before or after a change, and the marks of its sensitive
// parts: true, or a container of the same shape.
type side struct {
	value, marks json.RawMessage
}

func (s side) sensitive() bool { return string(s.marks) == "true" }

// redact replaces the leaves that either side marks. Shapes stay, and so does
// whether a leaf differs from the other side's, since the CLI works out the
// difference itself.
func redact(own, other side, isAfter bool) json.RawMessage {
	if len(own.value) == 0 || !bytes.Contains(own.marks, []byte("true")) && !bytes.Contains(other.marks, []byte("true")) {
		return own.value
	}
	switch own.value[0] {
	case '{':
		ownAt, otherAt := members(own), members(other)
		result := decode[object](own.value)
		for key := range result {
			result[key] = redact(ownAt(key), otherAt(key), isAfter)
		}
		return encode(result)
	case '[':
		ownAt, otherAt := elements(own), elements(other)
		result := decode[[]json.RawMessage](own.value)
		for i := range result {
			result[i] = redact(ownAt(i), otherAt(i), isAfter)
		}
		return encode(result)
	}
	if !own.sensitive() && !other.sensitive() {
		return own.value
	}
	return standIn(own.value, isAfter && !bytes.Equal(own.value, other.value))
}

func standIn(leaf json.RawMessage, differs bool) json.RawMessage {
	switch leaf[0] {
	case 'n':
		return leaf
	case '"':
		return encode(fmt.Sprintf("(sensitive %d)", one(differs)))
	case 't', 'f':
		return encode(differs)
	default:
		return encode(one(differs))
	}
}

func members(s side) func(string) side {
	values, marks := decode[object](s.value), decode[object](s.marks)
	return func(key string) side { return s.part(values[key], marks[key]) }
}

func elements(s side) func(int) side {
	values, marks := decode[[]json.RawMessage](s.value), decode[[]json.RawMessage](s.marks)
	at := func(list []json.RawMessage, i int) json.RawMessage {
		if i < len(list) {
			return list[i]
		}
		return nil
	}
	return func(i int) side { return s.part(at(values, i), at(marks, i)) }
}

func (s side) part(value, marks json.RawMessage) side {
	if s.sensitive() {
		marks = s.marks
	}
	return side{value, marks}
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
