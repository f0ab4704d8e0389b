package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// Changes words how two versions of a row differ, as in `auto-apply false -> true`.
// Only a field with an `audit` tag, which is its name in the API, is looked at, so
// no secret gets in by oversight. The fields of a tagged struct go by their JSON names.
func Changes[Row any](before, after *Row) string {
	return strings.Join(compare("", reflect.ValueOf(*before), reflect.ValueOf(*after)), ", ")
}

func compare(name string, before, after reflect.Value) (changes []string) {
	if before.Kind() != reflect.Struct {
		if name == "" || show(before) == show(after) {
			return nil
		}
		return []string{fmt.Sprintf("%s %s -> %s", name, show(before), show(after))}
	}
	for i := range before.NumField() {
		field := before.Type().Field(i)
		inner := field.Tag.Get("audit")
		if name != "" {
			inner = cmp.Or(field.Tag.Get("json"), name)
		}
		changes = append(changes, compare(inner, before.Field(i), after.Field(i))...)
	}
	return changes
}

func show(v reflect.Value) string {
	if encoder, ok := v.Interface().(json.Marshaler); ok {
		text, _ := encoder.MarshalJSON() // only times have one, and it cannot fail
		return string(text)
	}
	if v.Kind() == reflect.String || v.Kind() == reflect.Slice {
		return fmt.Sprintf("%q", v.Interface())
	}
	return fmt.Sprint(v.Interface())
}

// About returns the detail of an entry: what it concerns, and any more that there is to say.
func About(subject, more string) string {
	if more == "" {
		return subject
	}
	return subject + ": " + more
}
