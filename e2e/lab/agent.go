package lab

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// AgentConfig says how an agent differs from the usual one, which is set up by
// tfc-agent's variables and can reach the server's exchange directories.
type AgentConfig struct {
	Args    []string // after `headland agent`
	Env     []string
	Address string // the server's by default
	DataDir string // a new one by default
	// Hooks maps names such as "pre-plan" to shell scripts.
	Hooks map[string]string
	// Wrapper is a command line, such as unshare's, to which the agent's is added.
	Wrapper []string
}

// An Agent is a `headland agent` process.
type Agent struct {
	*Process
	// Host is the agent with its supervisors and all that they started.
	Host    *Family
	Name    string
	DataDir string
}

// StartAgent starts an agent, and waits until it has joined the pool.
func (p *Pool) StartAgent(config AgentConfig) *Agent {
	p.t.Helper()
	a := p.LaunchAgent(config)
	a.Await("agent joined")
	return a
}

// LaunchAgent starts an agent that may never join.
func (p *Pool) LaunchAgent(config AgentConfig) *Agent {
	t, server := p.t, p.Org.Server
	t.Helper()
	home := TempDir(t)
	a := &Agent{Name: "host-" + strings.ToLower(rand.Text()[:6]), DataDir: cmp.Or(config.DataDir, filepath.Join(home, "data"))}
	for name, script := range config.Hooks {
		WriteScript(t, filepath.Join(a.DataDir, "hooks", "terraform-"+name), script)
	}
	env := append(Environment(t, home, ""),
		"TFC_ADDRESS="+cmp.Or(config.Address, server.URL), "TFC_AGENT_TOKEN="+p.Token.Token,
		"TFC_AGENT_NAME="+a.Name, "TFC_AGENT_DATA_DIR="+a.DataDir, "HEADLAND_CA_FILE="+server.CAFile())
	line := slices.Concat(config.Wrapper, []string{Binary(), "agent", "--allow-path", server.exchange}, config.Args)
	a.Process = Command{Path: line[0], Args: line[1:], Dir: home, Env: append(env, config.Env...)}.Start(t)
	a.Host = newFamily(t, a.child)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("output of agent %s:\n%s", a.Name, excerpt(a.output()))
		}
	})
	return a
}

// Signal sends a signal to the agent alone. Supervisors that outlive it stay
// members of its Host.
func (a *Agent) Signal(signal os.Signal) *Process {
	a.t.Helper()
	a.Host.Members()
	return a.Process.Signal(signal)
}

// Kill ends the agent alone, with SIGKILL.
func (a *Agent) Kill() {
	a.t.Helper()
	a.Signal(os.Kill).Wait()
}
