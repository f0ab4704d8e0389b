//go:build linux

package faults_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agentproto"
)

func TestDefaultLeaseNoticesALostHostWithinAMinute(t *testing.T) {
	t.Parallel()
	planning, applying := newScene(t, lab.SharedServer(t)).startAgent(), newScene(t, lab.SharedServer(t)).startAgent()
	planning.reachPlan()
	applying.reachApply()
	planning.agent.Host.Kill()
	applying.agent.Host.Kill()
	began := time.Now()

	planning.run.Await(tfe.RunPlanQueued)
	applying.run.Await(tfe.RunErrored)
	took := time.Since(began)
	t.Logf("both losses were noticed after %s", took.Round(time.Second))
	if took > time.Minute {
		t.Error("that is more than a minute")
	}
	applying.pool.AwaitAgent(applying.agent.Name, "unknown")
	planning.run.Reason().Has("no live agent")
}

func TestPlanOfALostHostMovesToAnother(t *testing.T) {
	t.Parallel()
	s := newScene(t, watchfulServer(t)).startAgent()
	gate, lost := s.reachPlan(), s.agent
	lost.Host.Kill()
	gate.Open()
	s.startAgent().endsWell()
	s.run.Plan.Log().Has(fmt.Sprintf("Agent %q was lost during the plan", lost.Name), "on agent "+s.agent.Name)
}

func TestJobWhoseAgentNeverHeardOfItMovesToAnother(t *testing.T) {
	t.Parallel()
	lab.Each(t, []string{"plan", "apply"}, func(t *testing.T, phase string) {
		s := newScene(t, watchfulServer(t)).interpose()
		s.start(holds{})
		if phase == "apply" {
			s.startAgent("-single").agent.Wait().Exits(0)
		}
		var leased atomic.Bool
		s.proxy.Intercept(agentproto.RouteClaim, func(c *lab.Call) (*http.Response, error) {
			leased.Store(c.Deliver() == nil || leased.Load())
			return nil, errDropped
		})
		s.startAgent()
		lab.Eventually(t, "the job to be leased", leased.Load)
		s.agent.Host.Kill()

		s.proxy = nil
		s.startAgent().endsWell()
		s.neverLost()
	})
}

// awaitLoss waits until the apply counts as lost.
func (s *scene) awaitLoss() {
	s.t.Helper()
	s.run.Await(tfe.RunErrored).Reason().Has("was lost", s.agent.Name, "unrecorded-resources")
	lab.Equal(s.t, "the workspace is held", s.ws.Read().Locked, true)
}

func TestLostApplyHoldsItsWorkspaceUntilOneActionFreesIt(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]func(*scene) lab.Response{
		"acknowledge":  func(s *scene) lab.Response { return s.run.Action("acknowledge") },
		"force-unlock": func(s *scene) lab.Response { return s.ws.Action("force-unlock") },
	}, func(t *testing.T, free func(*scene) lab.Response) {
		s := newScene(t, watchfulServer(t)).startAgent()
		s.reachApply()
		s.agent.Host.Kill()
		s.awaitLoss()
		s.listsTheFirstTwo()
		s.run.Apply.Log().Has("was lost")

		s.startAgent()
		next := s.ws.StartPlan(trivial())
		next.Reason().Has(s.run.ID, "lost", "acknowledge")
		free(s).OK()
		next.Await(tfe.RunPlanned).Action("discard").OK()
		s.run.Action("acknowledge").Refused(http.StatusConflict)
		s.listsTheFirstTwo()
		s.audit()
	})
}

func TestPausedApplyIsAdoptedIfNothingWasWrittenSince(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"held": false, "acknowledged": true}, func(t *testing.T, acknowledged bool) {
		s := newScene(t, watchfulServer(t)).startAgent()
		gate := s.reachApply()
		s.agent.Host.Pause()
		s.awaitLoss()
		if acknowledged {
			s.run.Action("acknowledge").OK()
		}

		s.agent.Host.Resume()
		gate.Open()
		lab.Eventually(t, "the run to be applied after all", func() bool { return s.run.Read().Status == tfe.RunApplied })
		s.endsWell()
	})
}

func TestPausedApplyThatFailsHasItsTrueOutcomeRecorded(t *testing.T) {
	t.Parallel()
	s := newScene(t, watchfulServer(t)).startAgent()
	gate := s.server.NewGate()
	s.run = s.ws.StartApply(scripted(gate.Command() + "; exit 3"))
	gate.AwaitArrival()
	s.agent.Host.Pause()
	s.awaitLoss()

	s.agent.Host.Resume()
	gate.Open()
	lab.Eventually(t, "the workspace to be freed", func() bool { return !s.ws.Read().Locked })
	s.run.Await(tfe.RunErrored).Reason().Has("came back", "local-exec provisioner error")
	lab.Equal(t, "resources in the state", s.ws.State().Addresses(), []string{"terraform_data.script"})
	s.audit()
}

func TestPausedApplyNeverOverwritesNewerState(t *testing.T) {
	t.Parallel()
	s := newScene(t, watchfulServer(t)).startAgent()
	s.reachApply()
	paused := s.agent
	paused.Host.Pause()
	s.awaitLoss()
	s.run.Action("acknowledge").OK()
	s.startAgent().ws.Apply(trivial())
	newer := s.ws.State()

	// Its gate stays closed: it is the server that must stop the engine.
	paused.Host.Resume()
	lab.Eventually(t, "the apply to report", func() bool { return slices.Contains(s.run.History(), "reported") })
	kept := s.aftermath().recoverableID
	s.run.Await(tfe.RunErrored).Reason().Has("recoverable", kept)
	lab.Equal(t, "status of the late version", s.server.Get("state-versions/"+kept).Attr("status"), "recoverable")
	s.server.Request(http.MethodGet, "state-versions/"+kept+"/download", nil).OK().Text().Has(s.made()[first], s.made()[second])
	lab.Equal(t, "the current state", string(s.ws.State().Raw), string(newer.Raw))
	awaitTidy(t, paused.DataDir)
	s.audit()
}

func TestPausedPlanIsFencedOnceAnotherHasTakenOver(t *testing.T) {
	t.Parallel()
	s := newScene(t, watchfulServer(t)).startAgent()
	gate, paused := s.reachPlan(), s.agent
	paused.Host.Pause()
	gate.Open()
	s.startAgent().run.Await(tfe.RunApplied)
	log := s.run.Plan.Log().String()

	paused.Host.Resume()
	awaitTidy(t, paused.DataDir)
	lab.Equal(t, "the plan's log", s.run.Plan.Log().String(), log)
	s.endsWell()
}

func TestApplyThatIsCutOffFinishesAndIsAdoptedLater(t *testing.T) {
	t.Parallel()
	s := newScene(t, watchfulServer(t)).interpose().startAgent()
	gate := s.reachApply()
	for _, route := range lab.Routes() {
		s.proxy.Intercept(route, dropRequest)
	}
	gate.Open()
	s.awaitOutcomeInSpool()
	s.awaitLoss()

	for _, route := range lab.Routes() {
		s.proxy.Intercept(route, nil)
	}
	lab.Eventually(t, "the run to be applied after all", func() bool { return s.run.Read().Status == tfe.RunApplied })
	s.endsWell()
}
