//go:build linux

package faults_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// endsWell checks that the fault left no mark on the run.
func (s *scene) endsWell() {
	s.t.Helper()
	s.run.Await(tfe.RunApplied)
	lab.Equal(s.t, "resources in the state", s.ws.State().Addresses(), []string{first, second, third})
	lab.Equal(s.t, "unrecorded resources", s.aftermath().resources, nil)
	log := s.run.Apply.Log().String()
	for _, line := range []string{
		first + ": Creating...", first + ": Creation complete", second + ": Creating...", second + ": Creation complete",
		third + ": Creating...", third + ": Creation complete", "Apply complete! Resources: 3 added",
	} {
		if n := strings.Count(log, line); n != 1 {
			s.t.Errorf("the apply's log has %q %d times:\n%s", line, n, log)
		}
	}
	s.audit()
}

// neverLost checks that each phase was started once and never given up.
func (s *scene) neverLost() {
	s.t.Helper()
	history := slices.DeleteFunc(s.run.History(), func(action string) bool {
		return !slices.Contains([]string{"planning", "applying", "errored"}, action)
	})
	lab.Equal(s.t, "starts and failures of the run", history, []string{"planning", "applying"})
	lab.Equal(s.t, "summaries in the plan's log", strings.Count(s.run.Plan.Log().String(), "3 to add"), 1)
}

// audit checks what must hold after any fault: no job ran twice, no resource is
// both made and unaccounted for, and no run is stuck. The run must have ended,
// and its pool must have an agent.
func (s *scene) audit() {
	s.t.Helper()
	s.checkAccounts()
	s.checkNextRun()
	awaitTidy(s.t, s.home())
}

// made returns the IDs in the journal by address, and checks that no resource
// was made twice.
func (s *scene) made() map[string]string {
	s.t.Helper()
	ids := map[string]string{}
	for line := range strings.Lines(lab.ReadFile(s.t, s.journal)) {
		address, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		if ids[address] != "" {
			s.t.Errorf("%s was made twice, as %s and as %s", address, ids[address], id)
		}
		ids[address] = id
	}
	return ids
}

func (s *scene) checkAccounts() {
	s.t.Helper()
	var states string
	if s.ws.HasState() {
		states = string(s.ws.State().Raw)
	}
	left := s.aftermath()
	if left.recoverableID != "" {
		states += s.server.Request(http.MethodGet, "state-versions/"+left.recoverableID+"/download", nil).OK().Text().String()
	}
	for address, id := range s.made() {
		listed := slices.ContainsFunc(left.resources, func(u unrecorded) bool {
			return u.Address == address && (u.ID == id || u.Status == "in_flight")
		})
		if !listed && !strings.Contains(states, id) {
			s.t.Errorf("%s was made as %s, and is neither in a state nor among the unrecorded %v", address, id, left.resources)
		}
	}
}

// checkNextRun checks that the workspace is free, and that its next run finds
// nothing to do if this one was applied.
func (s *scene) checkNextRun() {
	s.t.Helper()
	if s.ws.Read().Locked {
		s.t.Fatalf("the workspace is still locked: %s", s.run.Reason())
	}
	next := s.ws.StartPlan(s.files(holds{}))
	if s.run.Read().Status == tfe.RunApplied {
		next.Await(tfe.RunPlannedAndFinished)
		return
	}
	next.Await(tfe.RunPlanned).Action("discard").OK()
}

// awaitTidy waits until an agent has no spool and no run's directory.
func awaitTidy(t *testing.T, dataDir string) {
	t.Helper()
	for _, name := range []string{"jobs", "runs"} {
		dir := filepath.Join(dataDir, name)
		lab.Eventually(t, dir+" to be empty", func() bool {
			entries, err := os.ReadDir(dir)
			lab.Check(t, err)
			return len(entries) == 0
		})
	}
}
