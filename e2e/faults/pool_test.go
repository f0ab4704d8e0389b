//go:build linux

package faults_test

import (
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agentproto"
)

func TestPoolServesOnlyTheWorkspacesThatItAllows(t *testing.T) {
	t.Parallel()
	org := lab.SharedServer(t).NewOrg()
	allowed, other := org.NewWorkspace("allowed", nil), org.NewWorkspace("other", nil)
	pool, err := org.API.AgentPools.Create(t.Context(), org.Name, tfe.AgentPoolCreateOptions{
		Name: new("narrow"), OrganizationScoped: new(false), AllowedWorkspaces: []*tfe.Workspace{{ID: allowed.ID}},
	})
	lab.Check(t, err)
	assign := lab.Attrs{"execution-mode": "agent", "agent-pool-id": pool.ID}

	allowed.Patch(assign).OK()
	lab.Equal(t, "the workspace's pool", allowed.Read().AgentPool.ID, pool.ID)
	other.Patch(assign).Refused(http.StatusUnprocessableEntity).Has("other", "narrow", "allowed-workspaces")
	stranger := lab.SharedServer(t).NewOrg().NewWorkspace("stranger", nil)
	stranger.Patch(assign).Refused(http.StatusUnprocessableEntity, http.StatusNotFound)

	allow := func(workspaces ...*tfe.Workspace) error {
		_, err := org.API.AgentPools.UpdateAllowedWorkspaces(t.Context(), pool.ID, tfe.AgentPoolAllowedWorkspacesUpdateOptions{AllowedWorkspaces: workspaces})
		return err
	}
	if allow(&tfe.Workspace{ID: other.ID}) == nil {
		t.Error("the pool dropped a workspace that is assigned to it")
	}
	lab.Check(t, allow(&tfe.Workspace{ID: allowed.ID}, &tfe.Workspace{ID: other.ID}))
	other.Patch(assign).OK()

	if org.API.AgentPools.Delete(t.Context(), pool.ID) == nil {
		t.Error("a pool was deleted from under its workspaces")
	}
	for _, ws := range []*lab.Workspace{allowed, other} {
		ws.Patch(lab.Attrs{"execution-mode": "remote"}).OK()
	}
	lab.Check(t, org.API.AgentPools.Delete(t.Context(), pool.ID))
}

func TestJobsGoOnlyToTheirWorkspacesPool(t *testing.T) {
	t.Parallel()
	staffed := newPool(t)
	empty := staffed.Org.NewPool("empty")
	agent := staffed.StartAgent(lab.AgentConfig{})
	waiting := empty.NewWorkspace("waiting", nil).StartApply(trivial())

	staffed.NewWorkspace("pooled", nil).Apply(trivial()).Apply.Log().Has("on agent " + agent.Name)
	staffed.Org.NewWorkspace("unpooled", nil).Apply(trivial()).Apply.Log().Has("on agent built-in")
	waiting.Await(tfe.RunPlanQueued)
}

func TestAgentIsListedWithWhatItIsAndDoes(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	version := lab.Command{Path: lab.Binary(), Args: []string{"version"}}.Run(t).Stdout
	listed := s.pool.AwaitAgent(s.agent.Name, "idle")
	lab.Equal(t, "version", "headland "+listed.Version, strings.TrimSpace(version))
	lab.Equal(t, "platform", listed.Platform, runtime.GOOS+"_"+runtime.GOARCH)
	lab.NewText(t, "the sandbox", listed.Sandbox).Matches(`^landlock \(ABI \d+\)$`)
	lab.Equal(t, "jobs when idle", listed.Jobs, nil)
	for i, engine := range lab.Engines() {
		lab.Equal(t, "engine", listed.Engines[i].Engine, engine)
		s.server.CLI(engine, nil).OK("version").Has("v" + listed.Engines[i].Version)
	}

	gate := s.reachApply()
	lab.Equal(t, "jobs when busy", s.pool.AwaitAgent(s.agent.Name, "busy").Jobs, []lab.ListedJob{{RunID: s.run.ID, Phase: "apply"}})
	s.server.Request(http.MethodDelete, "agents/"+listed.ID, nil).Refused(http.StatusConflict, http.StatusUnprocessableEntity)
	gate.Open()
	s.pool.AwaitAgent(s.agent.Name, "idle")

	s.agent.Signal(syscall.SIGTERM).Wait()
	agents, err := s.pool.Org.API.Agents.List(t.Context(), s.pool.ID, nil)
	lab.Check(t, err)
	lab.Equal(t, "name and status for go-tfe", []string{agents.Items[0].Name, agents.Items[0].Status}, []string{s.agent.Name, "exited"})
	s.server.Request(http.MethodDelete, "agents/"+listed.ID, nil).OK()
	lab.Equal(t, "agents", s.pool.Agents(), nil)
}

func TestPoolsTokenIsShownOnceAndOpensNothingElse(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	tokens, err := pool.Org.API.AgentTokens.List(t.Context(), pool.ID)
	lab.Check(t, err)
	lab.Equal(t, "ID and secret in the list", []string{tokens.Items[0].ID, tokens.Items[0].Token}, []string{pool.Token.ID, ""})
	ws := pool.NewWorkspace("app", nil)
	pool.Org.Server.RequestAs(pool.Token.Token, http.MethodGet, ws.Path("vars"), nil).Refused(http.StatusUnauthorized, http.StatusNotFound)
}

func TestRevokedTokenGetsNoJobFromAClaimThatWasAlreadyHeld(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).interpose().startAgent()
	lab.Eventually(t, "a claim", func() bool { return len(s.proxy.Calls(agentproto.RouteClaim)) > 0 })
	lab.Check(t, s.pool.Org.API.AgentTokens.Delete(t.Context(), s.pool.Token.ID))

	s.start(holds{})
	s.agent.Wait().Exits(1).Has("refused the agent's token").Lacks("job started")
	s.run.Await(tfe.RunPlanQueued)
	s.pool.Token = s.pool.NewToken()
	s.startAgent().endsWell()
}

func TestRevokingATokenLetsTheApplyUnderWayFinish(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent("--slots", "2")
	gate := s.reachApply()
	lab.Check(t, s.pool.Org.API.AgentTokens.Delete(t.Context(), s.pool.Token.ID))
	other := s.pool.NewWorkspace("other", nil).StartApply(trivial())

	gate.Open()
	s.agent.Wait().Exits(1).Has("refused the agent's token").Lacks(other.ID)
	s.pool.Token = s.pool.NewToken()
	s.startAgent().endsWell()
}

func TestQueuedRunSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t))
	gate := s.server.NewGate()
	_, err := s.pool.Org.API.Workspaces.Lock(t.Context(), s.ws.ID, tfe.WorkspaceLockOptions{Reason: new("moving state")})
	lab.Check(t, err)
	s.start(holds{plan: gate}).Reason().Has("locked by", s.server.Get("account/details").Attr("username"), "moving state")

	s.ws.Action("unlock").OK()
	s.run.Await(tfe.RunPlanQueued).Reason().Has(`pool "private" has no live agent`)
	s.run.Plan.AwaitLog("has no live agent")

	s.startAgent()
	gate.AwaitArrival()
	s.ws.StartPlan(trivial()).Reason().Has("the run ahead", s.run.ID, "planning")
	s.pool.NewWorkspace("other", nil).StartPlan(trivial()).Await(tfe.RunPlanQueued).Reason().Has(`a free agent in pool "private"`)
}
