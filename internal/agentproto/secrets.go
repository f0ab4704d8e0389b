package agentproto

import (
	"encoding/json"
	"maps"
	"slices"
)

// Secrets returns the texts that would give away sensitive variables.
func Secrets(variables []Variable) []string {
	var secrets []string
	for _, v := range variables {
		switch {
		case !v.Sensitive:
		case v.Environment:
			secrets = append(secrets, v.Value)
		default:
			secrets = append(secrets, leaves(json.RawMessage(v.Value))...)
		}
	}
	return secrets
}

// leaves returns the strings and numbers in a JSON value.
func leaves(value json.RawMessage) []string {
	var text string
	var list []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case slices.Contains([]string{"true", "false", "null"}, string(value)):
		return nil
	case json.Unmarshal(value, &text) == nil:
		return []string{text}
	case json.Unmarshal(value, &object) == nil:
		list = slices.Collect(maps.Values(object))
	case json.Unmarshal(value, &list) != nil:
		return []string{string(value)}
	}
	var all []string
	for _, element := range list {
		all = append(all, leaves(element)...)
	}
	return all
}
