//go:build linux

package faults_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agentproto"
)

// A stage starts a scene's run, and returns when the run stands at a certain
// point. It stays there until it is released.
type stage func(*scene) (release func())

// remoteStages need a scene with a proxy.
func remoteStages() map[string]stage {
	return map[string]stage{
		"claimed":        inCall(agentproto.RouteStart),
		"init":           inInit,
		"plan":           inPlan,
		"upload":         inCall(agentproto.RouteArtifact),
		"apply claimed":  inCallAfter(inPlan, agentproto.RouteStart),
		"apply":          inApply,
		"state delivery": inCall(agentproto.RouteSave),
		"outcome":        inCallAfter(inApply, agentproto.RouteFinish),
	}
}

// builtInStages do without a proxy, which a built-in agent cannot be given.
func builtInStages() map[string]stage {
	return map[string]stage{
		"claimed":        beforeSupervisor,
		"init":           inInit,
		"plan":           inPlan,
		"upload":         inFailingUpload,
		"apply":          inApply,
		"state delivery": inFailingDelivery,
	}
}

func inPlan(s *scene) func() { return s.reachPlan().Open }

func inApply(s *scene) func() { return s.reachApply().Open }

// inCall stops the run when the server has half of a call.
func inCall(route string) stage {
	return func(s *scene) func() {
		arrived, release := s.proxy.Stall(route)
		s.start(holds{})
		lab.Eventually(s.t, "a call of "+route, arrived)
		return release
	}
}

// inCallAfter is inCall for the first call that follows an earlier stage.
func inCallAfter(earlier stage, route string) stage {
	return func(s *scene) func() {
		proceed := earlier(s)
		arrived, release := s.proxy.Stall(route)
		proceed()
		lab.Eventually(s.t, "a call of "+route, arrived)
		return release
	}
}

// inInit stops the run while it downloads a module.
func inInit(s *scene) func() {
	var arrived atomic.Bool
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	module := lab.Config("").Archive(s.t)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Store(true)
		<-released
		_, _ = w.Write(module) // the engine may have been killed
	}))
	s.t.Cleanup(source.Close)
	s.t.Cleanup(release)
	s.start(holds{module: source.URL + "/empty.tar.gz"})
	lab.Eventually(s.t, "init to ask for the module", arrived.Load)
	return release
}

// beforeSupervisor stops the built-in agent as it reads its CLI configuration,
// which it does for each job that it has claimed.
func beforeSupervisor(s *scene) func() {
	gate := s.server.NewGate()
	config := filepath.Join(s.server.Command().Dir, "cli.tfrc")
	lab.Check(s.t, os.Rename(config, config+".aside"))
	lab.Check(s.t, os.Symlink(gate.Path(), config))
	s.start(holds{})
	gate.AwaitArrival()
	return func() {
		lab.Check(s.t, os.Rename(config+".aside", config))
		gate.Open()
	}
}

// inFailingUpload stops the run with a plan that the server cannot store.
func inFailingUpload(s *scene) func() {
	gate := s.reachPlan()
	mend := s.breakBlobs()
	gate.Open()
	s.awaitServerLog("/job/artifacts/")
	return mend
}

// inFailingDelivery stops the run with a state that the server cannot store.
func inFailingDelivery(s *scene) func() {
	gate := s.reachApply()
	mend := s.breakBlobs()
	gate.Open()
	s.awaitServerLog("/job/states/")
	return mend
}
