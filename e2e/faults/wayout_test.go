//go:build linux

package faults_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// openStatuses has a way to each status in which a run has not ended. Each takes
// a scene with no agent, and may leave it with none.
func openStatuses() map[string]func(*scene) {
	saved := func(s *scene) {
		s.startAgent()
		s.run = s.ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: s.ws.Upload(s.files(holds{})), SavePlan: new(true)})
		s.run.Await(tfe.RunPlannedAndSaved)
	}
	return map[string]func(*scene){
		"pending":           func(s *scene) { s.ws.Action("lock").OK(); s.start(holds{}).Await(tfe.RunPending) },
		"plan_queued":       func(s *scene) { s.start(holds{}).Await(tfe.RunPlanQueued) },
		"planning":          func(s *scene) { s.startAgent().reachPlan() },
		"planned":           func(s *scene) { s.run = s.startAgent().ws.StartPlan(s.files(holds{})).Await(tfe.RunPlanned) },
		"planned_and_saved": saved,
		"confirmed": func(s *scene) {
			saved(s)
			s.ws.Action("lock").OK()
			s.run.Action("apply").OK()
			s.run.Await(tfe.RunConfirmed)
		},
		"apply_queued": func(s *scene) {
			s.startAgent("-single").start(holds{}).Await(tfe.RunApplyQueued)
			s.agent.Wait()
			s.agent = nil
		},
		"applying": func(s *scene) { s.startAgent().reachApply() },
	}
}

// fromEachStatus runs a subtest for a run in each status that is not final.
func fromEachStatus(t *testing.T, server func(*testing.T) *lab.Server, test func(*scene, tfe.RunStatus)) {
	t.Helper()
	lab.Cases(t, openStatuses(), func(t *testing.T, reach func(*scene)) {
		s := newScene(t, server(t))
		reach(s)
		test(s, s.run.Read().Status)
	})
}

func commonServer(t *testing.T) *lab.Server { return lab.SharedServer(t) }

// impatientServer is for an engine at a plan's gate, which only a kill can end.
func impatientServer(t *testing.T) *lab.Server { return ownServer(t, "--cancel-grace", "1s") }

func (s *scene) ensureAgent() *scene {
	s.t.Helper()
	if s.agent == nil {
		s.startAgent()
	}
	return s
}

func TestForceCancelEndsARunFromEveryStatus(t *testing.T) {
	t.Parallel()
	fromEachStatus(t, commonServer, func(s *scene, status tfe.RunStatus) {
		s.run.Action("force-cancel").OK()
		lab.Equal(s.t, "status", s.run.Read().Status, tfe.RunCanceled)
		if status == tfe.RunPending || status == tfe.RunConfirmed {
			s.ws.Action("unlock").OK() // the user's own lock
		}
		s.ensureAgent().audit()
	})
}

func TestForceExecuteGetsPastARunInEveryStatus(t *testing.T) {
	t.Parallel()
	fromEachStatus(t, func(t *testing.T) *lab.Server {
		if filepath.Base(t.Name()) == "planning" {
			return impatientServer(t)
		}
		return commonServer(t)
	}, func(s *scene, status tfe.RunStatus) {
		if status == tfe.RunPlannedAndSaved {
			s.ws.Action("lock").OK() // or nothing would be in the way
		}
		urgent := s.ws.StartApply(trivial()).Await(tfe.RunPending)
		urgent.Action("force-execute").OK()
		s.ensureAgent()
		urgent.Await(tfe.RunApplied)
		switch status {
		case tfe.RunPlannedAndSaved:
			s.run.Await(tfe.RunDiscarded).Reason().Has("stale")
		case tfe.RunApplying:
			s.run.Await(tfe.RunCanceled).Reason().Has("Set aside for " + urgent.ID)
			urgent.Plan.Log().Has("2 to destroy") // so it saw all that the other had made
			return
		default:
			s.run.Reason().Has("Set aside for " + urgent.ID)
		}
		s.audit()
	})
}

func TestForceUnlockFreesAWorkspaceInEveryStatusButApplying(t *testing.T) {
	t.Parallel()
	fromEachStatus(t, commonServer, func(s *scene, status tfe.RunStatus) {
		answer := s.ws.Action("force-unlock")
		switch status {
		case tfe.RunApplying:
			answer.Refused(http.StatusUnprocessableEntity).Has(s.run.ID, "force-cancel")
		case tfe.RunPlannedAndSaved:
			answer.Refused(http.StatusConflict).Has("not locked")
		case tfe.RunPending, tfe.RunConfirmed:
			answer.OK()
			s.ensureAgent().endsWell()
		case tfe.RunApplyQueued:
			answer.OK()
			s.run.Await(tfe.RunCanceled).Reason().Has("force-unlocked")
			s.ensureAgent().audit()
		default:
			answer.OK()
			lab.Equal(s.t, "locked", s.ws.Read().Locked, false)
			s.ws.PushState(lab.NewState("mended by hand", 1, ""))
		}
	})
}

func TestPlanThatLostItsLockIsNotAppliedOverANewerState(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	gate := s.reachPlan()
	s.ws.Action("force-unlock").OK()
	s.ws.PushState(lab.NewState("mended by hand", 1, ""))
	gate.Open()
	s.run.Await(tfe.RunDiscarded).Reason().Has("stale")
	lab.Equal(t, "resources made", s.made(), nil)
	s.audit()
}

func TestForceCancelNeedsNoAgent(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	s.reachApply()
	s.agent.Host.Kill()
	s.run.Action("force-cancel").OK()
	s.run.Await(tfe.RunCanceled).Reason().Has("unrecorded-resources")
	s.listsTheFirstTwo()
	s.restartAgent()
	s.audit()
}

func TestCancelKillsAnApplyThatIgnoresTheInterrupt(t *testing.T) {
	t.Parallel()
	s := newScene(t, impatientServer(t)).startAgent()
	gate := s.reachApply()
	s.agent.Host.Find("apply").Signal(syscall.SIGSTOP)
	s.run.Action("cancel").OK()
	s.run.Await(tfe.RunCanceled).Reason().Has("had to be killed", "unrecorded-resources")
	gate.AwaitDeparture()
	s.listsTheFirstTwo()
	s.audit()
}

// eachTimeout sets a phase's time-out on the server or on the workspace. Only the
// phase that is held gets one, so a slow machine changes nothing.
func eachTimeout(t *testing.T, phase string, test func(*scene), args ...string) {
	t.Helper()
	lab.Each(t, []string{"flag", "attribute"}, func(t *testing.T, source string) {
		name := phase + "-timeout"
		flag := map[string]string{"flag": "5s", "attribute": "1h"}[source]
		s := newScene(t, ownServer(t, slices.Concat(args, []string{"--" + name, flag})...)).startAgent()
		if source == "attribute" {
			s.ws.Patch(lab.Attrs{name: "5s"}).OK()
		}
		test(s)
		s.ws.Patch(lab.Attrs{name: "1h"}).OK()
		s.audit()
	})
}

func TestPlanTimesOut(t *testing.T) {
	t.Parallel()
	eachTimeout(t, "plan", func(s *scene) {
		gate := s.server.NewGate()
		s.start(holds{plan: gate}).Await(tfe.RunErrored).Reason().Has("timed out after 5s", "plan-timeout")
		gate.AwaitDeparture()
	}, "--cancel-grace", "500ms")
}

func TestApplyTimesOutAndSavesItsState(t *testing.T) {
	t.Parallel()
	eachTimeout(t, "apply", func(s *scene) {
		gate := s.server.NewGate()
		s.start(holds{apply: gate}).Await(tfe.RunErrored).Reason().Has("timed out after 5s", "apply-timeout")
		gate.AwaitDeparture()
		lab.Equal(s.t, "unrecorded resources", s.aftermath().resources, nil)
	})
}
