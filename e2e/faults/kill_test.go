//go:build linux

package faults_test

import (
	"os"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestRunSurvivesAKillOfTheAgent(t *testing.T) {
	t.Parallel()
	lab.Cases(t, remoteStages(), func(t *testing.T, reach stage) {
		s := newScene(t, lab.SharedServer(t)).interpose().startAgent()
		release := reach(s)
		s.agent.Kill()
		release()
		s.restartAgent()
		s.endsWell()
		s.neverLost()
	})
}

func TestRunSurvivesAKillOfTheServer(t *testing.T) {
	t.Parallel()
	lab.Cases(t, remoteStages(), func(t *testing.T, reach stage) {
		s := newScene(t, ownServer(t)).interpose().startAgent()
		release := reach(s)
		s.server.Kill()
		release()
		s.server.Start()
		s.endsWell()
		s.neverLost()
	})
}

func TestRunSurvivesAKillOfServerAndAgent(t *testing.T) {
	t.Parallel()
	lab.Cases(t, remoteStages(), func(t *testing.T, reach stage) {
		s := newScene(t, ownServer(t)).interpose().startAgent()
		release := reach(s)
		s.server.Kill()
		s.agent.Kill()
		release()
		s.server.Start()
		s.restartAgent()
		s.endsWell()
		s.neverLost()
	})
}

func TestRunSurvivesAKillOfTheServerWithItsBuiltInAgent(t *testing.T) {
	t.Parallel()
	lab.Cases(t, builtInStages(), func(t *testing.T, reach stage) {
		s := sceneIn(t, ownServer(t).NewOrg().NewWorkspace("app", nil))
		release := reach(s)
		s.server.Kill()
		release()
		s.server.Start()
		s.endsWell()
		s.neverLost()
	})
}

func TestApplySurvivesAKillOfTheServerOnPostgreSQL(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.StartServer(t, lab.ServerConfig{Postgres: true})).startAgent()
	gate := s.reachApply()
	s.server.Kill()
	gate.Open()
	s.awaitOutcomeInSpool()
	s.server.Start()
	s.endsWell()
	s.neverLost()
}

func TestApplyReportsWithNoAgentLeft(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		s := newScene(t, lab.SharedServer(t)).startAgent()
		s.ws.Patch(lab.Attrs{"engine": engine}).OK()
		gate := s.reachApply()
		s.agent.Kill()
		gate.Open()
		s.run.Await(tfe.RunApplied)
		s.agent.Host.AwaitEnd()
		awaitTidy(t, s.agent.DataDir)
		s.startAgent().endsWell()
	})
}

func TestTimeInWhichTheServerIsDownDoesNotCountAgainstALease(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"the apply ends meanwhile": true, "the apply goes on": false}, func(t *testing.T, ends bool) {
		s := newScene(t, watchfulServer(t)).startAgent()
		gate := s.reachApply()
		s.server.Kill()
		if ends {
			gate.Open()
			s.awaitOutcomeInSpool()
		}
		time.Sleep(3 * shortLease) // the fault itself
		s.server.Start()
		if !ends {
			time.Sleep(shortLease * 3 / 2) // past the first sweep that could end the lease
			gate.Open()
		}
		s.endsWell()
		s.neverLost()
	})
}

func TestRestartedAgentDeliversTheSpoolBeforeAnotherRunStarts(t *testing.T) {
	t.Parallel()
	s := newScene(t, ownServer(t)).startAgent()
	gate := s.reachApply()
	next := s.ws.StartApply(s.files(holds{}))
	s.server.Kill()
	gate.Open()
	s.awaitOutcomeInSpool()
	s.agent.Host.Kill()

	s.server.Start()
	lab.Equal(t, "the server has a state", s.ws.HasState(), false)
	next.Reason().Has(s.run.ID)
	s.restartAgent()
	next.Await(tfe.RunPlannedAndFinished)
	s.endsWell()
	s.neverLost()
}

func TestJobThatChangedNothingIsTriedAgainWhenItsHostRestarts(t *testing.T) {
	t.Parallel()
	stages := remoteStages()
	for _, changing := range []string{"apply", "state delivery", "outcome"} {
		delete(stages, changing)
	}
	lab.Cases(t, stages, func(t *testing.T, reach stage) {
		s := newScene(t, lab.SharedServer(t)).interpose().startAgent()
		release := reach(s)
		s.agent.Host.Kill()
		s.restartAgent()
		// Or the dead host's stalled call could still start its apply, which is then never retried.
		s.agent.Await(`msg="job ended"`)
		release()
		s.endsWell()
		s.logs().Has("queued again")
	})
}

func TestPlanIsTriedAgainWhenItsSupervisorIsKilled(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	gate := s.reachPlan()
	engine := s.agent.Host.Find("plan")
	s.agent.Host.Find("supervise").Signal(os.Kill)
	lab.Eventually(t, "the engine to end", func() bool { return !engine.Running() })
	gate.Open()
	s.endsWell()
	s.run.Plan.Log().Has("queued again")
}

func TestPlanThatKeepsKillingItsSupervisorIsGivenUp(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	s.reachPlan()
	for range 4 {
		engine := s.agent.Host.Find("plan")
		s.agent.Host.Find("supervise").Signal(os.Kill)
		lab.Eventually(t, "the engine to end", func() bool { return !engine.Running() })
	}
	s.run.Await(tfe.RunErrored).Reason().Has("lost 4 times", s.agent.Name)
	s.audit()
}
