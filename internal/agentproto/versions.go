package agentproto

// MaxComponents is how many a job reports.
const MaxComponents = 500

// Component is the engine, a provider or a module, at the version that a job had.
type Component struct {
	// Name is "engine", or such as "provider hashicorp/helm" and "module.network".
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Bounded returns the component cut to size.
func (c Component) Bounded() Component { return Component{cut(c.Name, 256), cut(c.Version, 256)} }

// Baseline is what a workspace's last good run was made with.
type Baseline struct {
	RunID      string      `json:"run_id"`
	Components []Component `json:"components"`
}
