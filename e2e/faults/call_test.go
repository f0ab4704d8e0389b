//go:build linux

package faults_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agentproto"
)

var errDropped = errors.New("dropped by the test")

func dropRequest(*lab.Call) (*http.Response, error) { return nil, errDropped }

func dropReply(c *lab.Call) (*http.Response, error) { return nil, errors.Join(errDropped, c.Deliver()) }

func repeat(c *lab.Call) (*http.Response, error) {
	if err := c.Deliver(); err != nil {
		return nil, err
	}
	return c.Forward()
}

func callFaults() map[string]lab.Interference {
	return map[string]lab.Interference{"request dropped": dropRequest, "reply dropped": dropReply, "repeated": repeat}
}

// shortRoutes leaves out the heartbeat, which a short job does not see answered.
func shortRoutes() []string {
	return slices.DeleteFunc(lab.Routes(), func(route string) bool { return route == agentproto.RouteHeartbeat })
}

// useEveryRoute takes a run from an existing state through two agents, which
// then leave.
func (s *scene) useEveryRoute() {
	s.t.Helper()
	s.ws.PushState(lab.NewState("earlier", 1, "before the run"))
	s.start(holds{})
	for range 2 {
		s.startAgent("-single").agent.Wait().Exits(0).Lacks("level=ERROR")
		s.pool.AwaitAgent(s.agent.Name, "exited")
		awaitTidy(s.t, s.agent.DataDir)
	}
}

func TestEveryCallMayBeDroppedOrRepeated(t *testing.T) {
	t.Parallel()
	routes := map[string]string{}
	for _, route := range shortRoutes() {
		routes[strings.ReplaceAll(route, "/", " ")] = route // a slash would start a subtest's name
	}
	lab.Cases(t, routes, func(t *testing.T, route string) {
		lab.Cases(t, callFaults(), func(t *testing.T, fault lab.Interference) {
			s := newScene(t, lab.SharedServer(t)).interpose()
			s.proxy.Intercept(route, lab.FirstTries(fault))
			s.useEveryRoute()
			if len(s.proxy.Calls(route)) == 0 {
				t.Fatal("the route was never called")
			}
			lab.Equal(t, "state versions", len(s.ws.StateHistory()), 2)
			s.proxy.Intercept(route, nil)
			s.startAgent().endsWell()
			s.neverLost()
		})
	})
}

func TestHeartbeatsMayBeDroppedOrRepeated(t *testing.T) {
	t.Parallel()
	lab.Cases(t, callFaults(), func(t *testing.T, fault lab.Interference) {
		s := newScene(t, watchfulServer(t)).interpose().startAgent()
		gate := s.reachApply()
		var beats atomic.Int32
		s.proxy.Intercept(agentproto.RouteHeartbeat, func(c *lab.Call) (*http.Response, error) {
			if beats.Add(1)%2 == 1 {
				return fault(c)
			}
			return c.Forward()
		})
		// The server holds each that it gets for a quarter of the lease.
		lab.Eventually(t, "more than a lease of heartbeats", func() bool { return beats.Load() > 10 })
		gate.Open()
		s.endsWell()
		s.neverLost()
	})
}

func TestCancelArrivesThoughItsReplyIsDropped(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).interpose()
	s.proxy.Intercept(agentproto.RouteHeartbeat, lab.FirstTries(dropReply))
	s.startAgent().reachApply()
	s.run.Action("cancel").OK()
	s.run.Await(tfe.RunCanceled)
	s.audit()
}

func TestCallsThatArriveAgainMuchLaterChangeNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).interpose()
	s.useEveryRoute()
	calls, history := s.proxy.Calls(shortRoutes()...), s.run.History()
	s.startAgent().endsWell()
	s.ws.Apply(trivial())
	s.agent.Signal(syscall.SIGTERM).Wait().Exits(0)
	newer, log := s.ws.State(), s.run.Apply.Log().String()
	waiting := s.ws.StartPlan(trivial())

	for _, call := range calls {
		call.Replay()
	}
	lab.Equal(t, "the current state", string(s.ws.State().Raw), string(newer.Raw))
	lab.Equal(t, "the apply's log", s.run.Apply.Log().String(), log)
	lab.Equal(t, "the run's history", s.run.History(), history)
	waiting.Await(tfe.RunPlanQueued).Reason().Has("no live agent")
}
