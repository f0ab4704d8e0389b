package planjson

import (
	"encoding/json"
	"io"
	"maps"
)

type schemas struct {
	FormatVersion string                    `json:"format_version"`
	Providers     map[string]providerSchema `json:"provider_schemas"`
}

type providerSchema struct {
	Provider    json.RawMessage            `json:"provider,omitempty"`
	Resources   map[string]json.RawMessage `json:"resource_schemas,omitempty"`
	DataSources map[string]json.RawMessage `json:"data_source_schemas,omitempty"`
	Ephemeral   map[string]json.RawMessage `json:"ephemeral_resource_schemas,omitempty"`
}

// TrimSchemas copies what `providers schema -json` prints, keeping only the
// given types. A large provider's whole schema is tens of megabytes.
func TrimSchemas(w io.Writer, all io.Reader, types map[string]bool) error {
	var s schemas
	if err := json.NewDecoder(all).Decode(&s); err != nil {
		return err
	}
	unused := func(name string, _ json.RawMessage) bool { return !types[name] }
	for _, provider := range s.Providers {
		maps.DeleteFunc(provider.Resources, unused)
		maps.DeleteFunc(provider.DataSources, unused)
		maps.DeleteFunc(provider.Ephemeral, unused)
	}
	return json.NewEncoder(w).Encode(s)
}
