package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agent"
	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/supervisor"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/logs"
	"github.com/headland-iac/headland/internal/platform/size"
)

type logFlags struct {
	LogLevel  string `group:"Logs" env:"HEADLAND_LOG_LEVEL,TFC_AGENT_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
	LogFormat string `group:"Logs" enum:"text,json" default:"text" help:"text or json."`
	LogJSON   bool   `group:"Logs" name:"log-json" env:"HEADLAND_LOG_JSON,TFC_AGENT_LOG_JSON" help:"The same as --log-format=json."`
}

// jobFlags are what a server's built-in agent and `headland agent` have in common.
type jobFlags struct {
	PassEnv        []string      `group:"Sandbox" placeholder:"NAME" help:"Variables of this process to hand to runs. A name may end in *."`
	AllowPath      []string      `group:"Sandbox" placeholder:"PATH[:ro]" help:"Files or directories that runs may use; with :ro, only read."`
	RequireSandbox bool          `group:"Sandbox" help:"Refuse to start where runs cannot be sandboxed."`
	CacheSize      size.Bytes    `group:"Runs" default:"10GB" help:"The disk space for engines and providers that no job is using."`
	GracePeriod    time.Duration `group:"Runs" placeholder:"DURATION" help:"The time between SIGTERM and SIGKILL, if it is known. Engines are interrupted in time to save their state."`
}

func (f jobFlags) agentConfig(logging logFlags) (config agent.Config, err error) {
	config = agent.Config{
		Accept: []agentproto.Phase{agentproto.Plan, agentproto.Apply}, RequireSandbox: f.RequireSandbox, GracePeriod: f.GracePeriod, LogOutput: os.Stderr,
	}
	config.KeepPlans, config.CacheSize, config.LogJSON = true, f.CacheSize, logging.LogJSON || logging.LogFormat == "json"
	if strings.EqualFold(logging.LogLevel, "trace") {
		config.LogLevel = slog.LevelDebug
	} else if config.LogLevel.UnmarshalText([]byte(logging.LogLevel)) != nil {
		return config, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", logging.LogLevel)
	}
	config.Log = logs.New(os.Stderr, config.LogLevel, config.LogJSON)
	for _, allowed := range f.AllowPath {
		name, readOnly := strings.CutSuffix(allowed, ":ro")
		if name, err = filepath.Abs(name); err != nil {
			return config, err
		}
		if _, err := os.Stat(name); err != nil {
			return config, fmt.Errorf("--allow-path: %w", err)
		}
		if config.Paths.Read = append(config.Paths.Read, name); !readOnly {
			config.Paths.Write = append(config.Paths.Write, name)
		}
	}
	if config.Environment, err = f.runEnvironment(); err != nil {
		return config, err
	}
	config.HookTimeouts, err = hookTimeouts()
	return config, err
}

func (f jobFlags) runEnvironment() ([]string, error) {
	entries := append(supervisor.NetworkEnvironment(), "PATH="+strings.Join(engine.SearchPath(), string(filepath.ListSeparator)))
	for _, pattern := range f.PassEnv {
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "=") {
			return nil, fmt.Errorf("--pass-env takes the name of a variable, such as AWS_PROFILE or 'AWS_*', not %q", pattern)
		}
		for _, entry := range os.Environ() {
			name, _, _ := strings.Cut(entry, "=")
			// A pattern must not sweep up this process's own credentials.
			own := strings.HasPrefix(name, "HEADLAND_") || strings.HasPrefix(name, "TFC_AGENT_")
			if matches, _ := path.Match(pattern, name); name == pattern || matches && !own {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

const maxHookSeconds = 600

// hookTimeouts reads tfc-agent's variables, which have no flags.
func hookTimeouts() (map[supervisor.Hook]time.Duration, error) {
	timeouts := map[supervisor.Hook]time.Duration{}
	for _, hook := range []supervisor.Hook{supervisor.PrePlan, supervisor.PostPlan, supervisor.PreApply, supervisor.PostApply} {
		name := "TFC_AGENT_HOOK_" + strings.ToUpper(strings.ReplaceAll(string(hook), "-", "_")) + "_TIMEOUT"
		if os.Getenv(name) == "" {
			name = "TFC_AGENT_HOOK_TIMEOUT"
		}
		seconds, err := strconv.Atoi(cmp.Or(os.Getenv(name), "60"))
		if err != nil || seconds < 1 || seconds > maxHookSeconds {
			return nil, fmt.Errorf("%s must be a number of seconds from 1 to %d, not %q", name, maxHookSeconds, os.Getenv(name))
		}
		timeouts[hook] = time.Duration(seconds) * time.Second
	}
	return timeouts, nil
}
