package agentproto

// MaxProviders is how many one ProviderOrder may want.
const MaxProviders = 200

// ProviderOrder asks for a job's providers.
type ProviderOrder struct {
	// Platform is OS_ARCH.
	Platform string         `json:"platform"`
	Wants    []ProviderWant `json:"wants"`
}

// ProviderWant is one version of a provider, or else the newest that meets some constraints.
type ProviderWant struct {
	// Source is HOST/NAMESPACE/TYPE.
	Source      string   `json:"source"`
	Version     string   `json:"version,omitempty"`
	Constraints []string `json:"constraints,omitempty"`
	// Private means that the host is one of the server's names, not all of which it knows itself.
	Private bool `json:"private,omitempty"`
}

// ProviderAnswer answers the want at the same place in its order.
type ProviderAnswer struct {
	Supply Supply `json:"supply"`
	// Lack, if set, says why there is no Supply, and what to do.
	Lack string `json:"lack,omitempty"`
}
