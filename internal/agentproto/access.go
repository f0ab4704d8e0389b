package agentproto

import "strconv"

// Access is how a job gets at infrastructure: the files and variables that
// providers read by default. It is laid out anew for each phase, and is in no artifact.
type Access struct {
	Files []HomeFile `json:"files,omitempty"`
	// Downloads replace files, with what only an agent can reach. If one fails, its file stays.
	Downloads []HomeDownload `json:"downloads,omitempty"`
	// Environment loses to the workspace's own variables.
	Environment []Setting `json:"environment,omitempty"`
	// Secrets are the texts to mask.
	Secrets []string `json:"secrets,omitempty"`
	// Sources names, for the log, where it all came from, such as `kubernetes connection "prod"`.
	Sources []string `json:"sources,omitempty"`
	// Obstacle, if set, is why the job cannot have its connections, and must fail.
	Obstacle string `json:"obstacle,omitempty"`
}

// AsVariables returns the secrets as sensitive variables, to be remembered and hidden like
// those. No real variable has such a key.
func (a Access) AsVariables() []Variable {
	variables := make([]Variable, len(a.Secrets))
	for i, secret := range a.Secrets {
		variables[i] = Variable{Key: "connections' secret " + strconv.Itoa(i), Value: secret, Environment: true, Sensitive: true}
	}
	return variables
}

// HomeFile is a private file beneath a job's HOME.
type HomeFile struct {
	// Path is relative, with slashes.
	Path    string `json:"path"`
	Content string `json:"content"`
	// NamesHome means that HomeMark, in Content, stands for the path of the job's HOME.
	NamesHome bool `json:"names_home,omitempty"`
}

// HomeMark is for a file that must give the absolute path of another.
const HomeMark = "@HEADLAND_HOME@"

// HomeDownload is a file to fetch with a login, such as a chart repository's index.
type HomeDownload struct {
	// Path is that of one of the Files.
	Path     string `json:"path"`
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	// CA is trusted besides the system's authorities.
	CA string `json:"ca,omitempty"`
}

// Setting is an environment variable.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// InHome means that Value is a path relative to the job's HOME, which only the agent knows.
	InHome bool `json:"in_home,omitempty"`
	// AddsTo, if set, makes the variable a list of paths: the agent's own, or else these, and then Value.
	AddsTo string `json:"adds_to,omitempty"`
}
