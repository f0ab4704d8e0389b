package run

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/db"
)

func TestEveryStatusHasAWayOutAndTheEndIsTheEnd(t *testing.T) {
	for from, events := range lifecycle {
		if !from.Final() && !events[ForceCancel].Final() {
			t.Errorf("a run that is %s cannot be force-canceled", from)
		}
		for event, to := range events {
			if _, open := lifecycle[to]; !open && !to.Final() {
				t.Errorf("%s leads from %s to %s, which has no way out", event, from, to)
			}
			if from.Final() && !to.Final() {
				t.Errorf("%s revives a run that is %s", event, from)
			}
		}
	}
}

// walk visits the run at every step of every path through the lifecycle.
func walk(r *Run, path []Status, visit func(*Run, []Status)) {
	visit(r, path)
	for _, next := range lifecycle[r.Status] {
		if slices.Contains(path, next) {
			continue
		}
		moved := &Run{Status: next}
		moved.Times.V = map[Status]db.Time{}
		for i, status := range append(slices.Clone(path), next) {
			moved.Times.V[status] = db.Time(i + 1)
		}
		walk(moved, append(slices.Clone(path), next), visit)
	}
}

func TestPhasesFollowTheRunOnEveryPath(t *testing.T) {
	walk(&Run{Status: Pending}, []Status{Pending}, func(r *Run, path []Status) {
		plan, apply := r.Progress(agentproto.Plan).Status, r.Progress(agentproto.Apply).Status
		for claim, holds := range map[string]bool{
			"both logs end with the run":              !r.Status.Final() || plan.Final() && apply.Final(),
			"an apply ends only with the run":         !apply.Final() || r.Status.Final(),
			"a plan is final before anyone confirms":  !r.Status.Allows(Confirm) || plan == PhaseFinished,
			"only an applied run's apply is finished": (apply == PhaseFinished) == (r.Status == Applied),
			"nothing is applied unconfirmed":          !slices.Contains(path, Applying) || slices.Contains(path, Confirmed),
		} {
			if !holds {
				t.Errorf("after %v the plan is %s and the apply %s, but %s", path, plan, apply, claim)
			}
		}
	})
}

func TestUnrecordedIsTheLedgerLessTheState(t *testing.T) {
	step := func(address string, action agentproto.Action, stage agentproto.Stage, id string) agentproto.LedgerEntry {
		return agentproto.LedgerEntry{Address: address, Action: action, Stage: stage, ID: id}
	}
	const create, update, destroy, started, done = agentproto.Create, agentproto.Update, agentproto.Delete, agentproto.Started, agentproto.Completed
	beforeSnapshot := []agentproto.LedgerEntry{
		step("t.saved", create, started, ""), step("t.saved", create, done, "1"),
		step("t.replaced", destroy, done, "old"), step("t.replaced", create, done, "new"),
		step("t.updated", update, done, "2"),
		step("t.slow", create, started, ""),
		step("t.just_missed", create, done, "3"),
	}
	after := []agentproto.LedgerEntry{step(`t.late["a"]`, create, done, `x"${y}`), step("t.saved", update, done, "1"), step("t.gone", destroy, done, "4"), step("t.gone", create, done, "5")}
	saved := []state.Instance{{Address: "t.saved", ID: "1"}, {Address: "t.replaced", ID: "new"}, {Address: "t.updated", ID: "2"}, {Address: "t.gone", ID: "4"}}

	var got []string
	for _, u := range unrecorded(slices.Concat(beforeSnapshot, after), len(beforeSnapshot), saved) {
		got = append(got, u.Address+" "+u.Outcome()+" "+u.ImportBlock())
	}
	want := []string{
		"t.slow in_flight ",
		"t.just_missed created import {\n  to = t.just_missed\n  id = \"3\"\n}\n",
		`t.late["a"] created import {` + "\n" + `  to = t.late["a"]` + "\n" + `  id = "x\"$${y}"` + "\n}\n",
		"t.saved changed ",
		"t.gone destroyed ",
		"t.gone created # The state still has the object that this one replaced, so the import would be ignored.\n" +
			"# First remove it with `state rm`, and check that it was destroyed.\nimport {\n  to = t.gone\n  id = \"5\"\n}\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
