// Package supervisor carries out one job, in a process that outlives the agent
// and the server. It holds the job's lease, runs the engine in a sandbox, takes
// its state into a spool, and delivers that until the server has it.
package supervisor

import (
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Subcommand is the argument on which the binary must call Main.
const Subcommand = "supervise"

// Home is an agent's data directory, by its absolute path.
type Home string

// Spools is where jobs keep what they have yet to deliver.
func (h Home) Spools() string { return h.join("jobs") }

// Runs is where engines work, each in a directory named after its run.
func (h Home) Runs() string { return h.join("runs") }

func (h Home) cache() string { return h.join("cache") }

func (h Home) hooks() string { return h.join("hooks") }

func (h Home) schemas() string { return h.join("schemas") }

// Undelivered is where states go that could not be given to the server.
func (h Home) Undelivered() string { return h.join("undelivered") }

func (h Home) join(name string) string { return filepath.Join(string(h), name) }

// Settings are an agent's terms for all its jobs.
type Settings struct {
	Home      Home
	Server    uplink.Address
	AgentName string
	// KeepPlans lets a plan's directory stay for its apply.
	KeepPlans bool
	// CacheSize bounds the engines and providers that are kept between jobs.
	CacheSize size.Bytes
	// Environment is what runs get of the host's, as KEY=VALUE.
	Environment []string
	// Paths are granted and hidden on top of what every run needs.
	Paths sandbox.Policy
	// HookTimeouts has an entry for each Hook.
	HookTimeouts map[Hook]time.Duration
	LogLevel     slog.Level
	LogJSON      bool
}

// Assignment is all that an agent tells a supervisor.
type Assignment struct {
	Settings
	SpoolDir     string
	Engines      []engine.Binary
	Installation engine.Installation
	// Obstacle, if set, is a fault of the agent's for which the job must fail.
	Obstacle string
}

// NetworkEnvironment returns this process's settings of proxies and trusted
// certificates, without which nothing could be fetched on many networks.
func NetworkEnvironment() []string {
	var entries []string
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		value := os.Getenv(name)
		if name == "SSL_CERT_FILE" && value != "" {
			value, _ = filepath.Abs(value)
		}
		if value != "" {
			entries = append(entries, name+"="+value)
		}
	}
	return entries
}
