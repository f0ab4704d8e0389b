package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agent"
	"github.com/headland-iac/headland/internal/agent/supervisor"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
)

// agentCommand takes tfc-agent's flags and variables, so that it can replace it.
// Those variables come first, since a user's shell may have HEADLAND_TOKEN set.
type agentCommand struct {
	Address string   `env:"TFC_ADDRESS,HEADLAND_ADDRESS" placeholder:"URL" help:"The server's address."`
	Token   string   `env:"TFC_AGENT_TOKEN,HEADLAND_TOKEN" help:"A token of the pool to join."`
	Name    string   `env:"TFC_AGENT_NAME,HEADLAND_NAME" help:"The name under which the agent is listed."`
	DataDir string   `env:"TFC_AGENT_DATA_DIR,HEADLAND_DATA_DIR" type:"path" default:"~/.tfc-agent" placeholder:"DIR" help:"Where jobs work, and hooks lie (${default}). Use the same path on all agents of a pool."`
	CAFile  string   `name:"ca-file" type:"path" placeholder:"FILE" help:"A certificate authority to trust, besides the system's."`
	Slots   int      `default:"1" help:"Jobs at once."`
	Single  bool     `env:"TFC_AGENT_SINGLE,HEADLAND_SINGLE" help:"Exit after one job."`
	Accept  []string `env:"TFC_AGENT_ACCEPT,HEADLAND_ACCEPT" default:"plan,apply" help:"The kinds of job to take."`
	jobFlags
	logFlags

	CacheDir          string `hidden:"" env:"TFC_AGENT_CACHE_DIR,HEADLAND_CACHE_DIR"`
	AutoUpdate        string `hidden:"" env:"TFC_AGENT_AUTO_UPDATE,HEADLAND_AUTO_UPDATE" enum:"minor,patch,disabled" default:"disabled"`
	OTLPAddress       string `hidden:"" name:"otlp-address" env:"TFC_AGENT_OTLP_ADDRESS,HEADLAND_OTLP_ADDRESS"`
	OTLPCertFile      string `hidden:"" name:"otlp-cert-file" env:"TFC_AGENT_OTLP_CERT_FILE,HEADLAND_OTLP_CERT_FILE"`
	RequestForwarding bool   `hidden:"" env:"TFC_AGENT_REQUEST_FORWARDING,HEADLAND_REQUEST_FORWARDING"`
	HYOK              bool   `hidden:"" name:"hyok" env:"TFC_AGENT_HYOK,HEADLAND_HYOK"`
}

func (c *agentCommand) Run() error {
	config, err := c.config()
	if err != nil {
		return err
	}
	a, err := agent.New(config)
	if err != nil {
		return err
	}
	draining, abandoning := stopSignals()
	context.AfterFunc(draining, func() { config.Log.Info("stopping once the jobs under way have ended; a second signal stops at once") })
	return a.Run(abandoning, draining, func() {})
}

func (c *agentCommand) config() (agent.Config, error) {
	config, err := c.agentConfig(c.logFlags)
	switch {
	case err != nil:
		return config, err
	case c.Address == "":
		return config, errors.New("the server's address is missing: set TFC_ADDRESS or --address")
	case strings.TrimSpace(c.Token) == "":
		return config, errors.New("the pool's token is missing: set TFC_AGENT_TOKEN or --token")
	case c.Slots < 1:
		return config, errors.New("--slots must be at least 1")
	case c.RequestForwarding:
		return config, errors.New("--request-forwarding is not supported by Headland: switch it off")
	case c.HYOK:
		return config, errors.New("--hyok is not supported by Headland: switch it off")
	}
	if c.AutoUpdate != "disabled" || c.OTLPAddress != "" || c.OTLPCertFile != "" {
		config.Log.Warn("--auto-update, --otlp-address and --otlp-cert-file have no effect: this agent never updates itself, and sends no telemetry")
	}
	if config.Accept, err = acceptedPhases(c.Accept); err != nil {
		return config, err
	}
	if !strings.Contains(c.Address, "://") {
		c.Address = "https://" + c.Address
	}
	config.Server = uplink.Address{URL: c.Address, CAFile: c.CAFile}
	config.Token, config.AgentName, config.Home = strings.TrimSpace(c.Token), c.Name, supervisor.Home(c.DataDir)
	config.Slots, config.Single = c.Slots, c.Single
	config.KeepPlans = !c.Single && slices.Contains(config.Accept, agentproto.Apply)
	return config, nil
}

// acceptedPhases passes over tfc-agent's other kinds, of which no job ever comes.
func acceptedPhases(kinds []string) (phases []agentproto.Phase, err error) {
	for _, kind := range kinds {
		switch phase := agentproto.Phase(strings.ToLower(strings.TrimSpace(kind))); {
		case phase == agentproto.Plan, phase == agentproto.Apply:
			phases = append(phases, phase)
		case strings.HasPrefix(kind, "stack_"), slices.Contains([]string{"policy", "assessment", "test", "source_bundle", "ingress", "query"}, kind):
		default:
			return nil, fmt.Errorf("--accept names %q, which is no kind of job: use plan, apply or both", kind)
		}
	}
	if len(phases) == 0 {
		return nil, errors.New("--accept must name plan, apply or both, or the agent would never get a job")
	}
	return phases, nil
}
