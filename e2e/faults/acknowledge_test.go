//go:build linux

package faults_test

import (
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestRunsAcknowledgeShowsWhatALostApplyLeft(t *testing.T) {
	t.Parallel()
	s := newScene(t, watchfulServer(t)).startAgent()
	s.reachApply()
	headland := s.server.Headland(nil)
	headland.Fails("runs", "acknowledge", s.run.ID, "--yes").Has("not a lost apply")
	s.agent.Host.Kill()
	headland.Fails("runs", "watch", s.run.ID).Has("was lost", "headland runs acknowledge "+s.run.ID)

	headland.OK("runs", "show", s.run.ID).Has("terraform_data.first created")
	headland.Fails("runs", "acknowledge", s.run.ID).Has("terraform_data.first created", "in flight", "import {", "nothing was changed")
	lab.Equal(t, "the workspace is held", s.ws.Read().Locked, true)
	headland.OK("runs", "acknowledge", s.run.ID, "--yes").Has("terraform_data.first created", "no longer holds")
	lab.Equal(t, "the workspace is held", s.ws.Read().Locked, false)
}
