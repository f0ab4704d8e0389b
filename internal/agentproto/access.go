package agentproto

import (
	"strconv"
	"time"
)

// Access is how a job gets at infrastructure: the files and variables that
// providers read by default. It is laid out anew for each phase, and is in no artifact.
type Access struct {
	Files []HomeFile `json:"files,omitempty"`
	// Downloads replace files, with what only an agent can reach. If one fails, its file stays.
	Downloads []HomeDownload `json:"downloads,omitempty"`
	// Environment loses to the workspace's own variables.
	Environment []Setting `json:"environment,omitempty"`
	// Unset names variables of the agent's own that providers would prefer to all this.
	Unset []string `json:"unset,omitempty"`
	// VaultLogins are made by the agent, since the server may not reach Vault.
	VaultLogins []VaultLogin `json:"vault_logins,omitempty"`
	// Secrets are the texts to mask.
	Secrets []string `json:"secrets,omitempty"`
	// Tokens are masked too. They are new for each job, so they are remembered apart, and push out no secret.
	Tokens []string `json:"tokens,omitempty"`
	// Sources names, for the log, where it all came from, such as `kubernetes connection "prod"`.
	Sources []string `json:"sources,omitempty"`
	// Obstacle, if set, is why the job cannot have its connections or its identity, and must fail.
	Obstacle string `json:"obstacle,omitempty"`
}

// AsVariables returns the secrets and tokens as sensitive variables, to be remembered and hidden like
// those. No real variable has such a key.
func (a Access) AsVariables() []Variable {
	variables := make([]Variable, len(a.Secrets))
	for i, secret := range a.Secrets {
		variables[i] = Variable{Key: "connections' secret " + strconv.Itoa(i), Value: secret, Environment: true, Sensitive: true}
	}
	for i, token := range a.Tokens {
		variables = append(variables, Variable{Key: "identity token " + strconv.Itoa(i), Value: token, Environment: true, Sensitive: true})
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

// VaultLogin trades a job's identity token for a Vault token, which lasts as long as the job.
type VaultLogin struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace,omitempty"`
	// Mount is the path of the JWT method, beneath auth/.
	Mount string `json:"mount"`
	Role  string `json:"role"`
	JWT   string `json:"jwt"`
	// CA is trusted besides the system's authorities.
	CA      string        `json:"ca,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// The Vault token goes into a file at Path beneath HOME, and into Variable if that is set.
	Path     string `json:"path"`
	Variable string `json:"variable,omitempty"`
}

// Setting is an environment variable.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// InHome means that Value is a path relative to the job's HOME, which only the agent knows.
	InHome bool `json:"in_home,omitempty"`
	// NamesHome means that HomeMark, in Value, stands for the path of the job's HOME.
	NamesHome bool `json:"names_home,omitempty"`
	// AddsTo, if set, makes the variable a list of paths: the agent's own, or else these, and then Value.
	AddsTo string `json:"adds_to,omitempty"`
}
