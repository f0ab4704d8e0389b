// Package agentproto is the whole conversation between a server and its agents.
//
// Only the agent calls. Bodies are JSON unless a route says otherwise, and
// every call may be repeated: a caller that got no answer sends the same request
// again. A status of 408, 429 or 5xx means "try again"; any other failure is
// final and carries a Problem.
//
// An agent announces itself, and for each free slot it claims a job. Either call
// shows that it lives. It hands the job to a supervisor process, which needs
// nothing more from the agent. The supervisor starts the job, keeps its lease
// with heartbeats, delivers what the engine produces, and finishes.
//
// A job whose lease ran out is fenced. It can read nothing more, but may still
// deliver its log, ledger, states and outcome, and the server decides what they
// count for.
package agentproto

import (
	"fmt"
	"slices"
	"time"
)

// Version is sent in VersionHeader with every call and answer. It changes only
// when one side could no longer work with the other; new fields and routes do
// not change it.
const (
	Version       = 1
	VersionHeader = "Headland-Agent-Protocol"
)

// CheckProtocol says which side to upgrade, if the two cannot work together.
func CheckProtocol(agent, server int) error {
	older := "agent"
	switch {
	case agent == server:
		return nil
	case agent > server:
		older = "server"
	}
	return fmt.Errorf("the agent speaks protocol version %d and the server version %d: upgrade the %s", agent, server, older)
}

// Prefix is the path under which all routes lie.
const Prefix = "/api/agent"

// Routes for a pool's token. The agent picks its own {agent} identifier.
const (
	RouteAnnounce = "PUT /agents/{agent}"        // Presence -> Welcome
	RouteClaim    = "POST /agents/{agent}/claim" // Claim -> Offer; held until there is work
	RouteExit     = "DELETE /agents/{agent}"
)

// Routes for a job's token.
const (
	// RouteStart must be answered before any work is done. That makes it safe
	// to give a job that was claimed but never started to someone else.
	RouteStart     = "POST /job/start"     // -> Spec
	RouteHeartbeat = "POST /job/heartbeat" // Pulse -> Pulse; held until the order changes

	RouteConfiguration = "GET /job/configuration" // -> the uploaded tar.gz
	RouteDirectory     = "GET /job/directory"     // -> the plan's ArtifactDirectory
	RouteState         = "GET /job/state"         // -> the state that the job starts from
	RouteProviders     = "POST /job/providers"    // ProviderOrder -> []ProviderAnswer; held a little while one is fetched
	RouteSupply        = "GET /job/supplies/{id}" // -> the archive of a Supply

	RouteEngine = "POST /job/engine" // EngineRequest -> EngineSupply

	RouteLog      = "PUT /job/log/{offset}"      // up to MaxLogChunk raw bytes, in order
	RouteLedger   = "PUT /job/ledger/{position}" // []LedgerEntry, the first at position
	RouteSave     = "PUT /job/states/{number}"   // multipart; numbered from 1, in order
	RouteArtifact = "PUT /job/artifacts/{name}"  // raw bytes; the first upload stands
	RouteFinish   = "POST /job/finish"           // Outcome -> Receipt; comes after all deliveries
)

// The parts of RouteSave, in this order.
const (
	PartHeader  = "header"  // StateHeader
	PartOutputs = "outputs" // the engine's JSON outputs; optional
	PartState   = "state"   // the state file
	PartJSON    = "json"    // the engine's JSON form of the state; optional
)

// MaxLogChunk is the most that one RouteLog call carries.
const MaxLogChunk = 256 << 10

// JobTokenPrefix starts every job's token.
const JobTokenPrefix = "hlj_"

// BackendHost is the hostname under which an engine knows its supervisor. Plan
// files store it, so it can never change.
const BackendHost = "run.headland.internal"

// Problem is the body of a refusal.
type Problem struct {
	Message string `json:"message"`
}

// Presence says that an agent is alive.
type Presence struct {
	Name    string  `json:"name"`
	Profile Profile `json:"profile"`
	// Kept lists the runs whose planned directories the agent still has.
	Kept []string `json:"kept"`
}

// Profile is what an agent is and can do.
type Profile struct {
	Version  string  `json:"version"`
	Platform string  `json:"platform"`
	Engines  []Build `json:"engines"`
	// Programs has the SHA-256 of each of the Engines, which are those on PATH.
	Programs []string `json:"programs,omitempty"`
	// SandboxABI is the kernel's Landlock version, or 0 if runs are not confined.
	SandboxABI int     `json:"sandbox_abi"`
	Slots      int     `json:"slots"`
	Accept     []Phase `json:"accept"`
}

// Has reports whether an engine on the agent's PATH fits. program, if set, is the SHA-256 that it must have.
func (p Profile) Has(wanted Build, program string) bool {
	return slices.ContainsFunc(p.Engines, Need{Wanted: wanted}.MetBy) && (program == "" || slices.Contains(p.Programs, program))
}

// Sandbox names what confines the agent's runs.
func (p Profile) Sandbox() string {
	if p.SandboxABI == 0 {
		return "none"
	}
	return fmt.Sprintf("landlock (ABI %d)", p.SandboxABI)
}

// Welcome answers Presence.
type Welcome struct {
	// Drop lists the kept runs that are over.
	Drop []string `json:"drop"`
}

// Claim asks for one job.
type Claim struct {
	// Token is a fresh secret that becomes the job's token. Because the agent
	// picks it, a repeated claim gets the same job and not a second one.
	Token string `json:"token"`
	// Accept is empty to ask only whether an abandoned claim got a job.
	Accept []Phase `json:"accept"`
}

// Offer answers Claim. Job is nil if no work came while the call was held.
type Offer struct {
	Job *Job `json:"job"`
}

// Phase is the half of a run that a job carries out.
type Phase string

// The phases of a run.
const (
	Plan  Phase = "plan"
	Apply Phase = "apply"
)

// Job is one attempt at one phase of a run.
type Job struct {
	ID    string `json:"id"`
	RunID string `json:"run_id"`
	Phase Phase  `json:"phase"`
	// Fence counts the attempts at this phase. Only the highest holds the lease.
	Fence int `json:"fence"`
	// Directory names the run's directory on any agent. It is the run's
	// identifier, with a suffix if the plan had to be tried again.
	Directory string        `json:"directory"`
	Lease     time.Duration `json:"lease"`
}

// Spec is everything that a supervisor needs to know to do its job.
type Spec struct {
	Organization string `json:"organization"`
	Workspace    string `json:"workspace"`
	WorkspaceID  string `json:"workspace_id"`
	Project      string `json:"project"`
	ProjectID    string `json:"project_id"`
	// ServerHosts are the names by which configurations know the server.
	ServerHosts []string `json:"server_hosts"`
	// ModuleHosts are those whose modules the mirror holds or may fetch. A * stands for any characters.
	ModuleHosts []string `json:"module_hosts,omitempty"`

	// Engine's version is "latest", a constraint or, for an apply, the exact
	// version that made the plan.
	Engine           Build      `json:"engine"`
	Pin              Pin        `json:"pin,omitzero"` // for an apply
	WorkingDirectory string     `json:"working_directory"`
	Options          Options    `json:"options"`
	Variables        []Variable `json:"variables"`
	HasState         bool       `json:"has_state"`
	// PluginDirectory, if set, is where the configuration has providers of its own.
	PluginDirectory string `json:"plugin_directory,omitempty"`
	// FormerSecrets are masked too: sensitive values of earlier applies that the state still holds.
	FormerSecrets []string `json:"former_secrets,omitempty"`
	// SSHKey, if set, is the private key with which init fetches modules.
	SSHKey string `json:"ssh_key,omitempty"`
	Access Access `json:"access,omitzero"`
	// Baseline is zero until the workspace has had a good run.
	Baseline Baseline `json:"baseline,omitzero"`
	// Git is zero unless the configuration came from a repository.
	Git Git `json:"git,omitzero"`
	// PlanOnly means that no apply can follow.
	PlanOnly bool `json:"plan_only"`
	// WantSchemas asks a plan for ArtifactSchemas, if it has providers.
	WantSchemas bool `json:"want_schemas"`
	// PlannedIn tells an apply the absolute path at which the plan was made.
	PlannedIn string `json:"planned_in"`

	Timeout time.Duration `json:"timeout"`
	// CancelGrace is the time between interrupting the engine and killing it.
	CancelGrace time.Duration `json:"cancel_grace"`
	MaxLog      int64         `json:"max_log"`
}

// Git says which commit a configuration is, and by which branch or tag it came.
type Git struct {
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	Tag    string `json:"tag,omitempty"`
}

// Options shape a plan.
type Options struct {
	Destroy         bool     `json:"destroy,omitempty"`
	SkipRefresh     bool     `json:"skip_refresh,omitempty"`
	RefreshOnly     bool     `json:"refresh_only,omitempty"`
	AllowEmptyApply bool     `json:"allow_empty_apply,omitempty"`
	Targets         []string `json:"targets,omitempty"`
	Replace         []string `json:"replace,omitempty"`
	// Structured leaves the diff out of the log, because the CLI renders its own.
	Structured bool `json:"structured,omitempty"`
}

// Variable is one input of a job. A later one overrides an earlier one.
type Variable struct {
	Key string `json:"key"`
	// Value is the text of an environment variable, and the JSON of any other.
	Value       string `json:"value"`
	Environment bool   `json:"environment,omitempty"`
	Sensitive   bool   `json:"sensitive,omitempty"`
}

// Order is what the server wants of a running job.
type Order string

// The orders, from mildest to harshest.
const (
	Continue  Order = "continue"
	Interrupt Order = "interrupt" // let the engine stop and save its state
	Kill      Order = "kill"
)

// Pulse carries the last order that a supervisor knows, and back the current one.
type Pulse struct {
	Order Order `json:"order"`
}

// LedgerEntry is one step of an apply. The ledger is what remains known of an
// apply whose state never arrives.
type LedgerEntry struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	Stage   Stage  `json:"stage"`
	// ID is the provider's identifier for the object, when it is known.
	ID string `json:"id,omitempty"`
}

// Action is what is done to a resource.
type Action string

// The actions. A replacement is a Delete and a Create.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Stage is how far an action got.
type Stage string

// The stages of an action.
const (
	Started   Stage = "started"
	Completed Stage = "completed"
	Errored   Stage = "errored"
)

// StateHeader describes a state that the engine wrote.
type StateHeader struct {
	Serial  int64  `json:"serial"`
	Lineage string `json:"lineage"`
	MD5     string `json:"md5"`
	// LedgerLength is the number of ledger entries that came before this state.
	LedgerLength int `json:"ledger_length"`
}

// Artifact names a product of a plan.
type Artifact string

// The artifacts of a plan.
const (
	// ArtifactPlanJSON is the output of `show -json`.
	ArtifactPlanJSON Artifact = "plan-json"
	// ArtifactDirectory is a tar.gz of the plan file and the working copy.
	ArtifactDirectory Artifact = "directory"
	// ArtifactSchemas is `providers schema -json`, cut down to the plan's types.
	ArtifactSchemas Artifact = "schemas"
)

// Result is how a job ended.
type Result string

// The results of a job.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	Canceled  Result = "canceled"
)

// Outcome is a job's last word.
type Outcome struct {
	Result Result `json:"result"`
	// Reason says in one line why the job did not succeed.
	Reason        string  `json:"reason,omitempty"`
	EngineVersion string  `json:"engine_version,omitempty"`
	Pin           Pin     `json:"pin,omitzero"`
	HasChanges    bool    `json:"has_changes,omitempty"`
	Changes       Changes `json:"changes"`
	// Incomplete means that the job was cut off before it could tidy up. Such a
	// plan is tried again; such an apply may have changed more than its last
	// state shows.
	Incomplete bool `json:"incomplete,omitempty"`
	// Directory is the absolute path at which a plan was made.
	Directory string `json:"directory,omitempty"`
	// Keeps means that the agent can keep that directory for the apply.
	Keeps       bool        `json:"keeps,omitempty"`
	Diagnostics Diagnostics `json:"diagnostics,omitzero"`
	Findings    []Finding   `json:"findings,omitempty"`
	Components  []Component `json:"components,omitempty"`
}

// Changes counts resources.
type Changes struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Destroy int `json:"destroy"`
	Import  int `json:"import"`
}

// Receipt answers Outcome.
type Receipt struct {
	// ApplyMayFollow means that a plan's directory is worth keeping.
	ApplyMayFollow bool `json:"apply_may_follow"`
}
