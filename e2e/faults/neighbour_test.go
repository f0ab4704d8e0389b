//go:build linux

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAgentLeavesAloneTheJobsOfOneThatSharesItsDirectory(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	gate := s.reachApply()
	neighbour := s.pool.StartAgent(lab.AgentConfig{DataDir: s.agent.DataDir, Args: []string{"--grace-period", "1ms"}})
	s.pool.NewWorkspace("other", nil).Apply(lab.Config(`resource "terraform_data" "a" {}`))
	neighbour.Signal(syscall.SIGTERM).Wait().Exits(0).Lacks(s.run.ID)
	gate.Open()
	s.endsWell()
}

func TestSpoolSurvivesAnAgentThatIsStartedAgainstTheWrongServer(t *testing.T) {
	t.Parallel()
	s := newScene(t, ownServer(t)).startAgent()
	gate := s.reachApply()
	s.server.Kill()
	gate.Open()
	s.awaitOutcomeInSpool()
	s.agent.Host.Kill()

	stray := lab.SharedServer(t).NewOrg().NewPool("wrong").StartAgent(lab.AgentConfig{DataDir: s.agent.DataDir})
	stray.Await("kept for the next start").Signal(syscall.SIGTERM).Wait().Exits(0)
	s.server.Start()
	s.restartAgent()
	s.endsWell()
}

func TestTokenIsNotLeftOnTheCommandLine(t *testing.T) {
	t.Parallel()
	pool := lab.SharedServer(t).NewOrg().NewPool("pool")
	for _, args := range [][]string{{"-token", pool.Token.Token}, {"--token=" + pool.Token.Token}} {
		shown := strings.Join(pool.StartAgent(lab.AgentConfig{Args: args}).Host.Members()[0].Args, " ")
		lab.NewText(t, "the command line", shown).Has("-token").Lacks(pool.Token.Token)
	}
}

func TestResourceWhoseProviderIsKilledIsListedAsInFlight(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	pipe := filepath.Join(s.server.ExchangeDir(), "pipe")
	lab.Check(t, syscall.Mkfifo(pipe, 0o600))
	// Nobody reads the pipe, so the provider stays in its create.
	s.run = s.ws.StartApply(lab.Config(fmt.Sprintf("resource \"local_file\" \"stuck\" {\n filename = %q\n content = \"x\"\n}", pipe)))
	lab.Eventually(t, "the create to start", func() bool { return len(s.aftermath().resources) > 0 })
	for _, m := range s.agent.Host.Members() {
		if len(m.Args) > 0 && strings.Contains(m.Args[0], "terraform-provider-local") {
			m.Signal(os.Kill)
		}
	}
	s.run.Await(tfe.RunErrored).Reason().Has("unrecorded-resources")
	lab.Equal(t, "unrecorded resources", s.aftermath().resources, []unrecorded{{Address: "local_file.stuck", Action: "create", Status: "in_flight"}})
}
