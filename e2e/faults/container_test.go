//go:build linux

package faults_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func asProcessOne(t *testing.T) []string {
	t.Helper()
	return unshare(t, "--pid", "--fork", "--mount-proc", "--kill-child")
}

// A container is an agent that is process 1 of a namespace.
type container struct {
	*scene
	init, worker lab.Member
}

func startContainer(t *testing.T, args ...string) container {
	t.Helper()
	s := newScene(t, lab.SharedServer(t))
	s.startAgentWith(lab.AgentConfig{Args: args, Wrapper: asProcessOne(t)})
	members := s.agent.Host.Members() // unshare comes first
	return container{scene: s, init: members[1], worker: members[2]}
}

func TestProcessOneRestartsACrashedAgentAndReapsItsOrphans(t *testing.T) {
	t.Parallel()
	c := startContainer(t)
	gate := c.reachApply()
	orphan := c.agent.Host.Find("supervise")
	c.worker.Signal(os.Kill)
	c.agent.Await("crashed, and is started again")

	gate.Open()
	c.endsWell()
	c.neverLost()
	lab.Eventually(t, "the agent and its supervisor to be reaped", func() bool { return !c.worker.Exists() && !orphan.Exists() })
	c.init.Signal(syscall.SIGTERM)
	c.agent.Wait().Exits(0)
}

func TestProcessOneWaitsForItsSupervisors(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"of this agent": false, "of a crashed agent": true}, func(t *testing.T, crashed bool) {
		c := startContainer(t)
		gate := c.reachApply()
		if crashed {
			c.worker.Signal(os.Kill)
			lab.Eventually(t, "the next agent to join", func() bool { return len(c.pool.Agents()) == 2 })
		}
		c.init.Signal(syscall.SIGTERM)
		c.agent.Await("stopping once the jobs under way have ended")

		gate.Open()
		c.agent.Wait().Exits(0)
		lab.Equal(t, "status when the container ends", c.run.Read().Status, tfe.RunApplied)
		c.startAgent().endsWell()
	})
}

// savedAllItMade checks an apply that was interrupted at its gate.
func (c container) savedAllItMade() {
	c.t.Helper()
	lab.Equal(c.t, "status when the container ends", c.run.Read().Status, tfe.RunErrored)
	c.run.Reason().Has("shutting down")
	lab.Equal(c.t, "resources in the state", c.ws.State().Addresses(), []string{first, second})
	lab.Equal(c.t, "unrecorded resources", c.aftermath().resources, nil)
	c.startAgent().audit()
}

func TestApplyIsInterruptedInTimeForTheGracePeriod(t *testing.T) {
	t.Parallel()
	const grace = 16 * time.Second
	c := startContainer(t, "--grace-period", grace.String())
	c.reachApply()
	c.init.Signal(syscall.SIGTERM)
	deadline := time.AfterFunc(grace, func() { c.init.Signal(os.Kill) })
	defer deadline.Stop()

	c.agent.Wait().Exits(0).Has("the grace period is ending")
	c.savedAllItMade()
}

func TestSecondSignalToProcessOneInterruptsTheApply(t *testing.T) {
	t.Parallel()
	c := startContainer(t)
	c.reachApply()
	c.init.Signal(syscall.SIGTERM)
	c.agent.Await("a second signal stops at once")
	c.init.Signal(syscall.SIGTERM)

	c.agent.Wait().Exits(0)
	c.savedAllItMade()
}

func TestPlanThatTheGracePeriodCutsShortMovesToAnotherAgent(t *testing.T) {
	t.Parallel()
	c := startContainer(t, "--grace-period", "2s")
	release := inInit(c.scene)
	c.init.Signal(syscall.SIGTERM)
	c.agent.Wait().Exits(0)
	lab.Equal(t, "status when the container ends", c.run.Read().Status, tfe.RunPlanQueued)

	release()
	c.startAgent().endsWell()
}

func TestProcessOneEndsWithAnAgentThatCannotStart(t *testing.T) {
	t.Parallel()
	agent := newPool(t).LaunchAgent(lab.AgentConfig{Env: []string{"TFC_AGENT_TOKEN=mistyped"}, Wrapper: asProcessOne(t)})
	refusesInOneLine(t, agent).Has("refused the agent's token")
}

func TestServerAsProcessOneServesUntilItsBuiltInJobsHaveReported(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Wrapper: asProcessOne(t)})
	s := sceneIn(t, server.NewOrg().NewWorkspace("app", nil))
	gate := s.reachApply()
	server.Family().Members()[1].Signal(syscall.SIGTERM)
	gate.Open()
	server.Wait().Exits(0)
	awaitTidy(t, s.home())

	server.Start()
	server.Family() // to end it, since unshare passes no signal on
	s.endsWell()
	s.neverLost()
}
