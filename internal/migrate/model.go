// Package migrate moves workspaces into Headland, and out of it as plain files.
//
// A Source describes what it has in the types of this file, which are also the
// format of an export. A migration adds to the destination what is missing there
// and replaces nothing. It keeps no notes of its own: to resume is to run it again.
package migrate

import (
	"context"
	"encoding/json"
	"io"
	"time"
)

// A Source is a place that workspaces come from. Survey is called first, and once.
// The other methods are called for several workspaces at a time.
type Source interface {
	Survey(ctx context.Context) (*Organization, error)
	Workspace(ctx context.Context, name string) (*Workspace, error)
	History(ctx context.Context, name string) (History, error)
}

// A Locker is a Source that can keep others from writing a workspace's state.
type Locker interface {
	// Lock succeeds if the lock is already that of a migration.
	Lock(ctx context.Context, name string) error
}

// Organization is what a source has besides the contents of its workspaces.
type Organization struct {
	Projects     []Project     `json:"projects"`
	Teams        []Team        `json:"teams"`
	VariableSets []VariableSet `json:"variable-sets"`
	Workspaces   []string      `json:"workspaces"`
	// Notes name what the source has, and a migration does not carry.
	Notes []string `json:"notes,omitempty"`
}

// Settings are attributes of the API, which are passed on without being read.
type Settings map[string]json.RawMessage

// Project is a group of workspaces.
type Project struct {
	Name     string   `json:"name"`
	Settings Settings `json:"settings"`
	Tags     []Tag    `json:"tags,omitempty"`
	Access   []Access `json:"team-access,omitempty"`
}

// Team is a team, whose members are given by their addresses.
type Team struct {
	Name     string   `json:"name"`
	Settings Settings `json:"settings"`
	Members  []string `json:"members,omitempty"`
}

// Access is what a team may do in a project or a workspace.
type Access struct {
	Team   string   `json:"team"`
	Rights Settings `json:"rights"`
}

// Tag is a label, with or without a value.
type Tag struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
}

// VariableSet is a set of variables, and what it applies to.
type VariableSet struct {
	Name     string   `json:"name"`
	Settings Settings `json:"settings"`
	// Owner is the project that the set belongs to, if one does.
	Owner      string     `json:"owner,omitempty"`
	Projects   []string   `json:"projects,omitempty"`
	Workspaces []string   `json:"workspaces,omitempty"`
	Variables  []Variable `json:"variables"`
}

// Variable is a variable. No source reveals the values of a sensitive one.
type Variable struct {
	Key          string `json:"key"`
	Category     string `json:"category"`
	Value        string `json:"value"`
	Description  string `json:"description,omitempty"`
	HCL          bool   `json:"hcl,omitempty"`
	Sensitive    bool   `json:"sensitive,omitempty"`
	ApplyOnly    bool   `json:"apply-only,omitempty"`
	PlanValue    string `json:"plan-value,omitempty"`
	HasPlanValue bool   `json:"has-plan-value,omitempty"`
}

// Workspace is all of a workspace but its states. It names what it refers to.
type Workspace struct {
	Settings   Settings    `json:"settings"`
	Project    string      `json:"project,omitempty"`
	Pool       string      `json:"agent-pool,omitempty"`
	SSHKey     string      `json:"ssh-key,omitempty"`
	Repository *Repository `json:"repository,omitempty"`
	Tags       []Tag       `json:"tags,omitempty"`
	Variables  []Variable  `json:"variables,omitempty"`
	Access     []Access    `json:"team-access,omitempty"`
	// TriggeredBy are the workspaces whose applies start a run here, and Consumers
	// those that may read this one's outputs.
	TriggeredBy []string `json:"triggered-by,omitempty"`
	Consumers   []string `json:"state-consumers,omitempty"`
	Notes       []string `json:"notes,omitempty"`

	// configuration is the archive of its current configuration, or nil.
	configuration content
}

// Repository is the one that a workspace follows.
type Repository struct {
	// Connection names the source's connection to the forge.
	Connection string   `json:"connection"`
	Settings   Settings `json:"settings"`
}

// History is a workspace's states.
type History struct {
	// Versions are oldest first, and the last is the current one.
	Versions []Version
	Notes    []string
}

// current is zero for a workspace with no state.
func (h History) current() (v Version) {
	if len(h.Versions) > 0 {
		v = h.Versions[len(h.Versions)-1]
	}
	return v
}

// Version is one state file.
type Version struct {
	// Name tells it from the workspace's others. In an export it is the file's path.
	Name      string    `json:"file"`
	CreatedAt time.Time `json:"created-at"`
	// MD5 is empty if the source does not say.
	MD5 string `json:"md5"`

	content content
}

// content hands a file to read. After a failure it may do so again, from the start.
type content func(ctx context.Context, read func(io.Reader) error) error

// pick returns those of the settings that are named and not null.
func (s Settings) pick(names ...string) Settings {
	picked := Settings{}
	for _, name := range names {
		if value, ok := s[name]; ok && string(value) != "null" {
			picked[name] = value
		}
	}
	return picked
}

// setting returns one of the settings, or zero if it is absent or of another type.
func setting[T any](s Settings, name string) (value T) {
	_ = json.Unmarshal(s[name], &value)
	return value
}

func (s Settings) text(name string) string { return setting[string](s, name) }

// encode takes this package's own types, none of which can fail to marshal.
func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// convert reads one form of some attributes as another, as far as they agree.
func convert[To, From any](from From) (to To) {
	_ = json.Unmarshal(encode(from), &to)
	return to
}
