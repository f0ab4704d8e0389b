package run

import (
	"cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Status is where a run stands, in HCP Terraform's words.
type Status string

// The statuses of a run. The last five are final.
const (
	Pending           Status = "pending" // waits for its configuration or for the workspace
	PlanQueued        Status = "plan_queued"
	Planning          Status = "planning"
	PostPlanRunning   Status = "post_plan_running"           // policies are being evaluated
	AwaitingOverride  Status = "post_plan_awaiting_decision" // a mandatory one failed
	PostPlanCompleted Status = "post_plan_completed"         // left in the transaction that enters it
	Planned           Status = "planned"                     // waits for a person, and holds the workspace
	PlannedAndSaved   Status = "planned_and_saved"           // waits for a person, and holds nothing
	Confirmed         Status = "confirmed"                   // waits for the workspace
	ApplyQueued       Status = "apply_queued"
	Applying          Status = "applying"

	Applied            Status = "applied"
	PlannedAndFinished Status = "planned_and_finished"
	Errored            Status = "errored"
	Canceled           Status = "canceled"
	Discarded          Status = "discarded"
)

// Event is something that happens to a run.
type Event string

// What people do.
const (
	Confirm     Event = "confirm"
	Override    Event = "override"
	Discard     Event = "discard"
	Cancel      Event = "cancel"
	ForceCancel Event = "force-cancel"
)

// What the server and its agents do.
const (
	enqueue Event = "enqueue" // the run's turn has come
	start   Event = "start"
	retry   Event = "retry"   // the agent of a plan went silent
	submit  Event = "submit"  // the plan has changes, and policies apply
	object  Event = "object"  // they stop it, unless someone overrides them
	release Event = "release" // they are done with it
	propose Event = "propose" // the plan has something to apply
	save    Event = "save"    // the same, for a saved plan
	finish  Event = "finish"
	fail    Event = "fail"
	stop    Event = "stop"    // the engine obeyed a cancel
	outdate Event = "outdate" // the state moved on
	recall  Event = "recall"  // what started it was called off or superseded
	recoup  Event = "recoup"  // a lost apply came back, and had succeeded
)

// lifecycle is every way in which a run's status can change. Cancel leaves a
// working run as it is: its engine is interrupted, and its job then reports.
var lifecycle = map[Status]map[Event]Status{
	Pending:           {enqueue: PlanQueued, recall: Discarded, fail: Errored, Discard: Discarded, Cancel: Canceled, ForceCancel: Canceled},
	PlanQueued:        {start: Planning, recall: Discarded, fail: Errored, Cancel: Canceled, ForceCancel: Canceled},
	Planning:          {submit: PostPlanRunning, propose: Planned, save: PlannedAndSaved, finish: PlannedAndFinished, retry: PlanQueued, recall: Discarded, fail: Errored, stop: Canceled, Cancel: Planning, ForceCancel: Canceled},
	PostPlanRunning:   {object: AwaitingOverride, release: PostPlanCompleted, recall: Discarded, fail: Errored, Cancel: Canceled, ForceCancel: Canceled},
	AwaitingOverride:  {Override: PostPlanCompleted, recall: Discarded, outdate: Discarded, Discard: Discarded, ForceCancel: Canceled},
	PostPlanCompleted: {propose: Planned, save: PlannedAndSaved, finish: PlannedAndFinished, fail: Errored, ForceCancel: Canceled},
	Planned:           {Confirm: Confirmed, recall: Discarded, outdate: Discarded, Discard: Discarded, ForceCancel: Canceled},
	PlannedAndSaved:   {Confirm: Confirmed, outdate: Discarded, Discard: Discarded, ForceCancel: Canceled},
	Confirmed:         {enqueue: ApplyQueued, recall: Discarded, outdate: Discarded, Discard: Discarded, Cancel: Canceled, ForceCancel: Canceled},
	ApplyQueued:       {start: Applying, recall: Discarded, fail: Errored, outdate: Discarded, Cancel: Canceled, ForceCancel: Canceled},
	Applying:          {finish: Applied, fail: Errored, stop: Canceled, Cancel: Applying, ForceCancel: Canceled},
	Errored:           {recoup: Applied},
}

// Final reports whether the run is over.
func (s Status) Final() bool {
	return s == Applied || s == PlannedAndFinished || s == Errored || s == Canceled || s == Discarded
}

// Allows reports whether the event can happen to a run in this status.
func (s Status) Allows(e Event) bool {
	_, ok := lifecycle[s][e]
	return ok
}

// PhaseStatus is where a plan or an apply stands.
type PhaseStatus string

// The statuses of a phase. The last four are final.
const (
	PhasePending     PhaseStatus = "pending"
	PhaseQueued      PhaseStatus = "queued"
	PhaseRunning     PhaseStatus = "running"
	PhaseFinished    PhaseStatus = "finished"
	PhaseErrored     PhaseStatus = "errored"
	PhaseCanceled    PhaseStatus = "canceled"
	PhaseUnreachable PhaseStatus = "unreachable" // will never run
)

// Final reports whether the phase is over.
func (s PhaseStatus) Final() bool {
	return s != PhasePending && s != PhaseQueued && s != PhaseRunning
}

// Progress is the course of one phase.
type Progress struct {
	Status                       PhaseStatus
	QueuedAt, StartedAt, EndedAt db.Time
}

// Progress derives a phase's course from the run's own, so that no client can
// see a phase end before the run says what came of it.
func (r *Run) Progress(phase agentproto.Phase) Progress {
	at := r.Times.V
	queued, running, finishedAt := PlanQueued, Planning, cmp.Or(at[AwaitingOverride], at[PostPlanCompleted], at[Planned], at[PlannedAndSaved], at[PlannedAndFinished])
	if phase == agentproto.Apply {
		queued, running, finishedAt = ApplyQueued, Applying, at[Applied]
	}
	p := Progress{QueuedAt: at[queued], StartedAt: at[running], EndedAt: cmp.Or(finishedAt, r.FinishedAt)}
	switch {
	case finishedAt != 0:
		p.Status = PhaseFinished
	case r.Status == queued:
		p.Status = PhaseQueued
	case r.Status == running, r.Status == PostPlanRunning && phase == agentproto.Plan:
		p.Status = PhaseRunning
	case !r.Status.Final():
		p.Status = PhasePending
	case r.Status == Discarded, phase == agentproto.Apply && p.QueuedAt == 0:
		p.Status = PhaseUnreachable
	case r.Status == Canceled:
		p.Status = PhaseCanceled
	default:
		p.Status = PhaseErrored
	}
	return p
}

// phase is the one that the run is in, or ended in.
func (r *Run) phase() agentproto.Phase {
	if r.Times.V[Confirmed] != 0 {
		return agentproto.Apply
	}
	return agentproto.Plan
}
