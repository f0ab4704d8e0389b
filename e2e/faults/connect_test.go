//go:build linux

package faults_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agentproto"
)

func TestWrongAddressCAOrTokenIsExplainedInOneLine(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	website := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(website.Close)
	type mistake struct{ setting, want string }
	lab.Cases(t, map[string]mistake{
		"no URL":         {"TFC_ADDRESS=ftp://" + server.Host, "is not a URL"},
		"another site":   {"TFC_ADDRESS=" + website.URL, "is not a Headland server"},
		"a path":         {"TFC_ADDRESS=" + server.URL + "/app", "is not a Headland server"},
		"http for https": {"TFC_ADDRESS=http://" + server.Host, "scheme"},
		"https for http": {"TFC_ADDRESS=https://" + website.Listener.Addr().String(), "does not speak TLS"},
		"no CA":          {"HEADLAND_CA_FILE=", "--ca-file"},
		"another CA":     {"HEADLAND_CA_FILE=" + ownServer(t).CAFile(), "is not trusted"},
		"missing CA":     {"HEADLAND_CA_FILE=missing.pem", "missing.pem"},
		"unknown token":  {"TFC_AGENT_TOKEN=mistyped", "refused the agent's token"},
		"a user's token": {"TFC_AGENT_TOKEN=" + server.Token, "a user's token"},
	}, func(t *testing.T, m mistake) {
		refusesInOneLine(t, newPool(t).LaunchAgent(lab.AgentConfig{Env: []string{m.setting}})).Has(m.want).Lacks(server.Token)
	})
}

func TestProtocolMismatchSaysWhichSideToUpgrade(t *testing.T) {
	t.Parallel()
	newer := strconv.Itoa(agentproto.Version + 1)
	lab.Cases(t, map[string]lab.Interference{
		"server": func(c *lab.Call) (*http.Response, error) {
			c.Header.Set(agentproto.VersionHeader, newer)
			return c.Forward()
		},
		"agent": func(c *lab.Call) (*http.Response, error) {
			answer, err := c.Forward()
			if err == nil {
				answer.Header.Set(agentproto.VersionHeader, newer)
			}
			return answer, err
		},
	}, func(t *testing.T, pretend lab.Interference) {
		pool := newPool(t)
		proxy := pool.Org.Server.NewProxy()
		proxy.Intercept(agentproto.RouteAnnounce, pretend)
		refusesInOneLine(t, pool.LaunchAgent(lab.AgentConfig{Address: proxy.URL})).Has("upgrade the " + filepath.Base(t.Name()))
	})
}

func TestAgentWaitsForItsServerAndReconnects(t *testing.T) {
	t.Parallel()
	s := newScene(t, ownServer(t))
	s.server.Stop()
	s.agent = s.pool.LaunchAgent(lab.AgentConfig{})
	s.agent.Await("connection refused; check the address")
	s.server.Start()
	s.agent.Await("agent joined")
	lab.Equal(t, "warnings in one outage", strings.Count(s.agent.Output().String(), "level=WARN"), 1)

	s.server.Kill()
	s.server.Start()
	s.start(holds{})
	s.endsWell()
	lab.Equal(t, "agents", len(s.pool.Agents()), 1)
}

func TestAgentBacksOffFromAServerThatFails(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).interpose()
	s.proxy.Intercept(agentproto.RouteClaim, dropRequest)
	began := time.Now()
	s.startAgent()
	lab.Eventually(t, "seven tries", func() bool { return len(s.proxy.Calls(agentproto.RouteClaim)) >= 7 })
	if took := time.Since(began); took < 1500*time.Millisecond {
		t.Errorf("seven tries took only %s", took)
	}
	s.proxy.Intercept(agentproto.RouteClaim, nil)
	s.start(holds{})
	s.endsWell()
}

// The name resolves nowhere, so every call that works went through the proxy.
func TestAgentAndItsJobsCallThroughHTTPSProxy(t *testing.T) {
	t.Parallel()
	s := newScene(t, ownServer(t, "--tls-san", "headland.test"))
	_, port, _ := net.SplitHostPort(s.server.Host)
	authority := "headland.test:" + port
	s.startAgentWith(lab.AgentConfig{Address: "https://" + authority, Env: []string{"HTTPS_PROXY=" + s.server.NewTunnel(authority)}})
	s.start(holds{})
	s.endsWell()
}

func TestAgentListensOnNothingButLoopback(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	lab.Equal(t, "addresses when idle", listeners(t, s.agent.Host), nil)
	s.reachApply()
	lab.Equal(t, "addresses in an apply", listeners(t, s.agent.Host), []string{"tcp 0100007F"}) // 127.0.0.1, for the engine
}

// listeners returns the addresses, as /proc writes them, at which the host's
// processes accept connections or datagrams.
func listeners(t *testing.T, host *lab.Family) []string {
	t.Helper()
	open := map[string]bool{}
	for _, member := range host.Members() {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", member.PID))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor) // it may have been closed
			open[target] = true
		}
	}
	const local, state, inode, listening, unconnected = 1, 3, 9, "0A", "07"
	var addresses []string
	for table, accepting := range map[string]string{"tcp": listening, "tcp6": listening, "udp": unconnected, "udp6": unconnected} {
		rows, _ := os.ReadFile("/proc/thread-self/net/" + table) // IPv6 may be off
		for row := range strings.Lines(string(rows)) {
			if fields := strings.Fields(row); fields[state] == accepting && open["socket:["+fields[inode]+"]"] {
				address, _, _ := strings.Cut(fields[local], ":")
				addresses = append(addresses, table+" "+address)
			}
		}
	}
	return addresses
}
