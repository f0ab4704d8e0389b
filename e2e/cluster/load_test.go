//go:build linux

package cluster_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAHundredRunsApplyOnceWhileEverythingRestarts(t *testing.T) { restartEverything(t, 100) }

// It is the same at a size that fits into every change's tests.
func TestADozenRunsApplyOnceWhileEverythingRestarts(t *testing.T) { restartEverything(t, 12) }

func restartEverything(t *testing.T, runs int) {
	c := lab.StartReplicaSet(t, 3)
	l := queue(t, c, runs)
	for range 2 {
		l.pool.StartAgent(lab.AgentConfig{Args: []string{"--slots", "3"}})
	}
	// One apply stands in the middle of its log from before the first fault until after the last.
	l.gate.AwaitArrival()

	var saved *loadBackup
	faults := []func(){
		c.Replicas[0].Kill,
		func() {
			c.Replicas[0].Start()
			c.Postgres.Crash()
			for _, r := range c.Replicas {
				r.Request(http.MethodGet, "account/details", nil).Refused(http.StatusServiceUnavailable).Has("cannot reach its database")
			}
			c.Postgres.Resume()
		},
		func() { saved = backUp(t, c, l) },
		func() { c.Replicas[1].Kill(); c.Replicas[2].Kill() },
		func() {
			c.Replicas[0].Kill()
			for _, r := range c.Replicas {
				r.Start()
			}
		},
	}
	for i, fault := range faults {
		lab.Eventually(t, "more runs to apply", func() bool { return len(l.effects()) > i*runs/(len(faults)+1) })
		t.Logf("fault %d comes when %d of %d applies have begun", i+1, len(l.effects()), runs)
		fault()
	}
	l.gate.Open()

	var want []string
	for _, w := range l.workspaces {
		for i, run := range w.runs {
			run.Await(tfe.RunApplied)
			history := run.History()
			lab.Equal(t, "the run was lost", slices.Contains(history, "errored"), false)
			want = append(want, w.label(i))
		}
		w.isWhole(t, w.Workspace, len(w.runs))
		lab.Equal(t, w.Name+" is locked", w.Read().Locked, false)
	}
	lab.Equal(t, "the effects of the applies", slices.Sorted(slices.Values(l.effects())), slices.Sorted(slices.Values(want)))
	saved.restores(l)
}

// A load is runs that each note in one file that they were applied.
type load struct {
	t          *testing.T
	pool       *lab.Pool
	gate       *lab.Gate
	ledger     string
	workspaces []*loaded
}

type loaded struct {
	*lab.Workspace
	runs []*lab.Run
}

const (
	runsEach = 2
	logLines = 200
)

func (w *loaded) label(run int) string { return fmt.Sprintf("%s.%d", w.Name, run) }

func queue(t *testing.T, c *lab.ReplicaSet, runs int) *load {
	t.Helper()
	l := &load{t: t, pool: c.NewOrg().NewPool("private"), gate: c.NewGate(), ledger: filepath.Join(c.ExchangeDir(), "ledger")}
	lab.Check(t, os.WriteFile(l.ledger, nil, 0o600))
	for pause := l.gate.Command(); len(l.workspaces) < runs/runsEach; {
		w := &loaded{Workspace: l.pool.NewWorkspace(fmt.Sprint("app-", len(l.workspaces)), nil)}
		for i := range runsEach {
			w.runs = append(w.runs, w.StartApply(scripted(fmt.Sprintf("echo '%s' >>'%s'\nseq -f 'line=%%g' %d\n%s\nseq -f 'line=%%g' %d %d\n",
				w.label(i), l.ledger, logLines/2, pause, logLines/2+1, logLines))))
			pause = ""
		}
		l.workspaces = append(l.workspaces, w)
	}
	return l
}

func (l *load) effects() []string { return strings.Fields(lab.ReadFile(l.t, l.ledger)) }

var logLine = regexp.MustCompile(`line=\d+`)

// isWhole checks the logs of the first runs in ws, which is w or a copy, and that each left its state.
func (w *loaded) isWhole(t *testing.T, ws *lab.Workspace, applied int) {
	t.Helper()
	var lines []string
	for n := range logLines {
		lines = append(lines, fmt.Sprint("line=", n+1))
	}
	runs, states := ws.Runs(), ws.StateHistory()
	slices.Reverse(runs)
	lab.Equal(t, "runs of "+w.Name, len(runs), len(w.runs))
	for i, run := range runs[:applied] {
		lab.Equal(t, "the status of "+w.label(i), run.Read().Status, tfe.RunApplied)
		run.Plan.Log().Has("1 to add")
		log := run.Apply.Log().Has("Apply complete")
		lab.Equal(t, "the log of "+w.label(i), logLine.FindAllString(log.String(), -1), lines)
		left := func(s lab.State) bool { return strings.Contains(string(s.Raw), "'"+w.label(i)+"'") }
		lab.Equal(t, w.label(i)+" left a state", slices.ContainsFunc(states, left), true)
		if i == len(w.runs)-1 {
			lab.Equal(t, "the current state is that of "+w.label(i), left(ws.State()), true)
		}
	}
}
