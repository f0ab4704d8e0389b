package web

import (
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// step is how far an apply has got with one resource. It is one letter, so that
// those of thousands fit an attribute.
type step byte

const (
	stepWaiting step = 'w'
	stepWorking step = 'b'
	stepDone    step = 'd'
	stepFailed  step = 'f'
	// These two are what waiting and working become if the apply ends first.
	stepSkipped step = 's'
	stepCut     step = 'c'
)

var stepLooks = map[step]standing{
	stepWaiting: {ui.Neutral, ui.Clock, "Waiting"}, stepWorking: {ui.Busy, ui.Spinner, "In progress"}, stepDone: {ui.Good, ui.Tick, "Done"},
	stepFailed: {ui.Bad, ui.Cross, "Failed"}, stepSkipped: {ui.Neutral, ui.Dash, "Not done"}, stepCut: {ui.Warning, ui.Alert, "Cut short"},
}

// progress is an apply's course, resource by resource.
type progress struct {
	// steps has one for each of the plan's resources.
	steps []step
	done  int
	// notable are the first few that are under way or went wrong.
	notable []planjson.Entry
}

const maxNotable = 10

func (v *visit) progress(r *run.Run, plan *run.Review) (*progress, error) {
	if plan == nil || r.Progress(agentproto.Apply).StartedAt == 0 {
		return nil, nil
	}
	var ledger []agentproto.LedgerEntry
	if r.Status != run.Applied {
		var err error
		if ledger, err = v.Runs.Ledger(v.ctx, v.caller, r.ID); err != nil {
			return nil, err
		}
	}
	return follow(plan.Resources, ledger, r.Status), nil
}

type resourceAction struct {
	address string
	action  agentproto.Action
}

// actionsOf is what the ledger will say of each effect. The others take no time of their own.
var actionsOf = map[planjson.Effect][]agentproto.Action{
	planjson.Create: {agentproto.Create}, planjson.Update: {agentproto.Update}, planjson.Destroy: {agentproto.Delete},
	planjson.Replace: {agentproto.Delete, agentproto.Create},
}

func follow(entries []planjson.Entry, ledger []agentproto.LedgerEntry, status run.Status) *progress {
	stages := make(map[resourceAction]agentproto.Stage, len(ledger)/2)
	for _, entry := range ledger {
		stages[resourceAction{entry.Address, entry.Action}] = entry.Stage
	}
	p := &progress{steps: make([]step, len(entries))}
	for i, e := range entries {
		seen := map[agentproto.Stage]int{}
		for _, action := range actionsOf[e.Effect] {
			seen[stages[resourceAction{e.Address, action}]]++
		}
		begun, needed := seen[agentproto.Started]+seen[agentproto.Completed] > 0, len(actionsOf[e.Effect])
		switch {
		case status == run.Applied, needed > 0 && seen[agentproto.Completed] == needed:
			p.steps[i] = stepDone
			p.done++
		case seen[agentproto.Errored] > 0:
			p.steps[i] = stepFailed
		case begun && status.Final():
			p.steps[i] = stepCut
		case begun:
			p.steps[i] = stepWorking
		case status.Final():
			p.steps[i] = stepSkipped
		default:
			p.steps[i] = stepWaiting
		}
		if s := p.steps[i]; (s == stepFailed || s == stepCut || s == stepWorking) && len(p.notable) < maxNotable {
			p.notable = append(p.notable, e)
		}
	}
	return p
}

func showProgress(v *visit) error {
	r, err := v.plannedRun()
	if err != nil {
		return err
	}
	if r.progress, err = v.progress(r.Run, r.plan); err != nil {
		return err
	}
	return v.show(progressPart(r))
}
