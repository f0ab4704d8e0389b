package agentproto

// Supply is a zip archive that the server has for a job: an engine or a provider.
// While the server is still fetching it, only Version is set, and the agent asks again.
type Supply struct {
	// ID is for RouteSupply.
	ID      string `json:"id,omitempty"`
	Version string `json:"version"`
	Size    int64  `json:"size,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	// ContentHash is the h1: hash of the files in the archive.
	ContentHash string `json:"content_hash,omitempty"`
}

// Ready reports whether the archive can be downloaded.
func (s Supply) Ready() bool { return s.ID != "" }
