package run_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// machine does anything that people and agents can do to one workspace, in any
// order, and watches what must hold throughout.
type machine struct {
	*world
	jobs  []*attempt
	state *state.Version
	// forced is set by a step that may lower the serial.
	forced bool
	// applied holds the runs whose apply has started.
	applied map[string]bool
	reached map[run.Status]bool
}

type attempt struct {
	*job
	started, finished bool
	// base is the state that it started from.
	base  *state.Version
	saves int
}

func TestRunsLocksAndStateKeepTheirPromises(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w, reached := newWorld(t, database), map[run.Status]bool{}
		rapid.Check(t, func(t *rapid.T) {
			w.newWorkspace()
			m := &machine{world: w, state: &state.Version{}, applied: map[string]bool{}, reached: reached}
			// A shrunk or failed try must not leave jobs for the next to claim.
			defer m.abandon()
			t.Repeat(map[string]func(*rapid.T){
				"": m.check, "create": m.create, "act": m.act, "lock": m.lock, "push": m.pushState, "silence": m.silence,
				// Several times over, or few runs would get as far as an apply.
				"work 1": m.work, "work 2": m.work, "work 3": m.work, "work 4": m.work, "work 5": m.work, "work 6": m.work,
			})
			m.drain(t)
		})
		if len(reached) < 13 && !t.Failed() {
			t.Errorf("the steps reached only %v", slices.Sorted(maps.Keys(reached)))
		}
	})
}

// refusable lets a step be refused, but not fail.
func refusable(t *rapid.T, err error) bool {
	if err != nil && errs.CodeOf(err) == errs.Internal {
		t.Fatal(err)
	}
	return err == nil
}

func (m *machine) user(t *rapid.T) *access.Caller {
	return &access.Caller{ID: rapid.SampledFrom([]string{"user-1", "user-1", "user-2"}).Draw(t, "user"), SiteAdmin: true}
}

func (m *machine) create(t *rapid.T) {
	request := rapid.SampledFrom([]run.Request{{AutoApply: new(true)}, {}, {SavePlan: true}, {PlanOnly: true}}).Draw(t, "request")
	must.Get(m.Runs.Create(m.ctx, m.admin, m.ws, request))
}

func (m *machine) act(t *rapid.T) {
	actions := map[string]func(context.Context, *access.Caller, string, string) error{
		"confirm": m.Runs.Confirm, "discard": m.Runs.Discard, "cancel": m.Runs.Cancel,
		"force-cancel": m.Runs.ForceCancel, "force-execute": m.Runs.ForceExecute, "acknowledge": m.Runs.Acknowledge,
	}
	runs := slices.DeleteFunc(m.runs(), func(r run.Run) bool { return r.Status.Final() && !r.HoldsLost() })
	if len(runs) == 0 {
		return
	}
	r, action := runs[rapid.IntRange(0, len(runs)-1).Draw(t, "run")], "confirm"
	if !r.Status.Allows(run.Confirm) || rapid.Bool().Draw(t, "contrary") {
		action = rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(t, "action")
	}
	refusable(t, actions[action](m.ctx, m.admin, r.ID, ""))
}

func (m *machine) lock(t *rapid.T) {
	switch rapid.SampledFrom([]string{"lock", "unlock", "force-unlock"}).Draw(t, "action") {
	case "lock":
		refusable(t, m.Runs.Lock(m.ctx, m.user(t), m.ws, ""))
	case "unlock":
		refusable(t, m.Runs.Unlock(m.ctx, m.user(t), m.ws))
	default:
		refusable(t, m.Runs.ForceUnlock(m.ctx, m.admin, m.ws))
	}
}

func (m *machine) pushState(t *rapid.T) {
	user := m.user(t)
	if rapid.Bool().Draw(t, "lock first") && refusable(t, m.Runs.Lock(m.ctx, user, m.ws, "")) {
		defer func() { must.Do(m.Runs.Unlock(m.ctx, user, m.ws)) }()
	}
	holder, serial := m.workspace().HolderID, max(m.state.Serial+rapid.Int64Range(-2, 2).Draw(t, "step"), 0)
	m.forced = rapid.Bool().Draw(t, "force")
	if refusable(t, m.push(user, serial, m.forced)) && holder != user.ID {
		t.Fatalf("%s wrote state while %q held the lock", user.ID, holder)
	}
}

func (m *machine) silence(t *rapid.T) {
	if rapid.Bool().Draw(t, "long enough") {
		m.expireLeases()
	}
}

// work takes one step as an agent, also with a job that has lost its lease.
func (m *machine) work(t *rapid.T) {
	if claimed := m.claim(); claimed != nil {
		m.jobs = append(m.jobs, &attempt{job: claimed})
	}
	m.jobs = slices.DeleteFunc(m.jobs, func(a *attempt) bool { return a.finished })
	if len(m.jobs) == 0 {
		return
	}
	switch a := m.jobs[rapid.IntRange(0, len(m.jobs)-1).Draw(t, "job")]; {
	case !a.started:
		m.startAttempt(t, a)
	case rapid.IntRange(0, 2).Draw(t, "saves") == 2:
		m.saveState(t, a)
	default:
		result := rapid.SampledFrom([]agentproto.Result{agentproto.Succeeded, agentproto.Succeeded, agentproto.Succeeded, agentproto.Failed}).Draw(t, "result")
		for range 2 { // every call may be repeated
			must.Get(m.Runs.Finish(m.ctx, a.token, agentproto.Outcome{Result: result, HasChanges: true}))
		}
		a.finished = true
	}
}

func (m *machine) startAttempt(t *rapid.T, a *attempt) {
	_, err := m.Runs.Start(m.ctx, a.token)
	if a.started, a.base = refusable(t, err), m.state; !a.started {
		a.finished = true
		return
	}
	if a.Phase != agentproto.Apply {
		return
	}
	if m.applied[a.RunID] || m.run(a.RunID).BaseStateID != m.state.ID {
		t.Fatalf("%s is applied twice, or from a stale plan", a.RunID)
	}
	m.applied[a.RunID] = true
	for _, other := range m.jobs {
		if other != a && other.Phase == agentproto.Apply && other.started && !other.finished &&
			must.Get(m.Runs.Heartbeat(m.ctx, other.token, "")) == agentproto.Continue {
			t.Fatalf("the apply of %s is told to go on beside that of %s", other.RunID, a.RunID)
		}
	}
}

func (m *machine) saveState(t *rapid.T, a *attempt) {
	a.saves++
	before, serial := m.versions(), a.base.Serial+rapid.Int64Range(1, 5).Draw(t, "step")
	for range 2 {
		if saved := refusable(t, m.save(a.job, a.saves, serial)); saved != (a.Phase == agentproto.Apply) {
			t.Fatalf("a %s saved state: %v", a.Phase, saved)
		}
	}
	if a.Phase == agentproto.Apply && m.versions() != before+1 {
		t.Fatalf("an apply's state made %d versions", m.versions()-before)
	}
	if now := m.current(); now.ID != m.state.ID {
		if m.state.ID != a.base.ID {
			t.Fatalf("%s overwrote a state that it never saw", a.RunID)
		}
		if lock := m.workspace().Lock; lock.Locked() && lock.HolderID != a.RunID && (!lock.HeldByRun() || m.applied[lock.HolderID]) {
			t.Fatalf("%s wrote state under %s", a.RunID, lock.HolderID)
		}
		a.base = now
	}
}

func (m *machine) versions() int {
	return must.Get(m.States.List(m.ctx, m.admin, m.ws, "", db.Page{Number: 1, Size: 1})).Total
}

func (m *machine) check(t *rapid.T) {
	now, holder := m.current(), m.workspace().HolderID
	if now.ID != m.state.ID && m.state.ID != "" && now.Serial <= m.state.Serial && !m.forced {
		t.Fatalf("the serial went from %d to %d unforced", m.state.Serial, now.Serial)
	}
	m.state, m.forced = now, false
	for _, r := range m.runs() {
		m.reached[r.Status] = true
		switch {
		// The lock has one holder, so this means one apply at a time.
		case (r.Status == run.Applying || r.Status == run.ApplyQueued) && holder != r.ID:
			t.Fatalf("%s is %s while %q holds the lock", r.ID, r.Status, holder)
		case (r.Status == run.Pending || r.Status == run.Confirmed) && (holder == "" || r.Reason == ""):
			t.Fatalf("%s is %s, and waits for nothing", r.ID, r.Status)
		case holder == r.ID && (r.PlanOnly || r.Status.Final() && !strings.Contains(r.Reason, "lost")):
			t.Fatalf("%s is %s, and holds the lock", r.ID, r.Status)
		}
	}
}

// drain shows that every run ends without being canceled, given agents that
// work and people who answer.
func (m *machine) drain(t *rapid.T) {
	m.expireLeases()
	for range 1000 {
		open := slices.DeleteFunc(m.runs(), func(r run.Run) bool { return r.Status.Final() })
		if len(open) == 0 {
			return
		}
		if j := m.claim(); j != nil {
			must.Get(m.Runs.Start(m.ctx, j.token))
			m.succeed(j)
		} else if i := slices.IndexFunc(open, func(r run.Run) bool { return r.Status.Allows(run.Confirm) }); i >= 0 {
			must.Do(m.Runs.Confirm(m.ctx, m.admin, open[i].ID, ""))
		} else if err := m.Runs.ForceUnlock(m.ctx, m.admin, m.ws); err != nil {
			t.Fatalf("%s is stuck in %s: %v", open[0].ID, open[0].Status, err)
		}
		m.check(t)
	}
	t.Fatal("the runs never end")
}

func (m *machine) abandon() {
	m.endCoolOffs()
	for _, r := range m.runs() {
		_ = m.Runs.ForceCancel(m.ctx, m.admin, r.ID, "")
	}
}
