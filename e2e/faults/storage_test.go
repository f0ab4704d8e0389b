//go:build linux

package faults_test

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestRunWaitsOutAFailingBlobStore(t *testing.T) {
	t.Parallel()
	type outage struct {
		reach  stage
		status tfe.RunStatus
	}
	lab.Cases(t, map[string]outage{
		"upload":         {inFailingUpload, tfe.RunPlanning},
		"state delivery": {inFailingDelivery, tfe.RunApplying},
	}, func(t *testing.T, o outage) {
		s := newScene(t, ownServer(t)).startAgent()
		mend := o.reach(s)
		s.agent.Await("will be repeated")
		lab.Equal(t, "status", s.run.Read().Status, o.status)
		lab.Equal(t, "the workspace has a state", s.ws.HasState(), false)
		mend()
		s.endsWell()
		s.neverLost()
	})
}

func TestUsersWriteToAFailingBlobStoreLeavesNoTrace(t *testing.T) {
	t.Parallel()
	s := newScene(t, ownServer(t))
	s.ws.PushState(lab.NewState("ours", 1, "stored"))
	s.ws.Action("lock").OK()
	later := lab.StateWrite{State: lab.NewState("ours", 2, "stored later")}

	mend := s.breakBlobs()
	s.ws.WriteState(later).Refused(http.StatusInternalServerError).Lacks(s.server.DataDir)
	mend()
	lab.Equal(t, "serial", s.ws.State().Serial, 1)
	s.ws.WriteState(later).OK()
	lab.Equal(t, "state versions", len(s.ws.StateHistory()), 2)
}

func TestStateThatTheServerRefusesIsKeptOnTheAgent(t *testing.T) {
	t.Parallel()
	s := newScene(t, ownServer(t, "--max-state-size", "1KB")).startAgent()
	s.start(holds{}).Await(tfe.RunErrored).Reason().Has("1 KB", "kept on the agent at "+s.agent.DataDir, "state push")
	kept := lab.NewText(t, "the kept state", lab.ReadFile(t, s.agent.DataDir, "undelivered", s.run.ID+"-1.tfstate"))
	kept.Has(s.made()[first], s.made()[second], s.made()[third])
	s.audit()
}
