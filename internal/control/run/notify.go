package run

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/notify"
)

// news is what is announced when a run enters a status.
var news = map[Status]struct {
	trigger notify.Trigger
	title   string
}{
	Pending:            {notify.Created, "Run Created"},
	Planning:           {notify.Planning, "Run Planning"},
	AwaitingOverride:   {notify.NeedsAttention, "Run Needs Attention"},
	Planned:            {notify.NeedsAttention, "Run Needs Attention"},
	PlannedAndSaved:    {notify.NeedsAttention, "Run Needs Attention"},
	Applying:           {notify.Applying, "Run Applying"},
	Applied:            {notify.Completed, "Run Applied"},
	PlannedAndFinished: {notify.Completed, "Run Planned and Finished"},
	Discarded:          {notify.Completed, "Run Discarded"},
	Errored:            {notify.Errored, "Run Errored"},
	Canceled:           {notify.Errored, "Run Canceled"},
}

// announceStatus tells of the status that a run has just entered.
func (c *change) announceStatus(ctx context.Context, r *Run) error {
	item, ok := news[r.Status]
	if !ok || r.Status == Planned && r.AutoApply || r.awaitsComparison() {
		return nil
	}
	if err := c.announce(ctx, r, item.trigger, item.title); err != nil || !r.Status.Final() || r.Source != autoDestroySource {
		return err
	}
	return c.announce(ctx, r, notify.AutoDestroyResults, "Auto-Destroy "+item.title)
}

// announce is silent about speculative plans, as HCP Terraform is.
func (c *change) announce(ctx context.Context, r *Run, trigger notify.Trigger, title string) error {
	if r.PlanOnly {
		return nil
	}
	return c.notifications.Announce(ctx, c.tx, c.ws, notify.Event{Trigger: trigger, Title: title, ActorID: c.caller.ID, Run: notify.Run{
		ID: r.ID, Status: string(r.Status), Message: r.Message, Reason: r.Reason, Changes: r.summary(), CreatedByID: r.CreatedByID, CreatedAt: r.CreatedAt,
	}})
}

func (r *Run) summary() string {
	switch planned, applied := r.PlannedChanges.V, r.AppliedChanges.V; {
	case r.Status == Applied:
		return fmt.Sprintf("Resources: %d added, %d changed, %d destroyed.", applied.Add, applied.Change, applied.Destroy)
	case r.HasChanges:
		return fmt.Sprintf("Plan: %d to add, %d to change, %d to destroy.", planned.Add, planned.Change, planned.Destroy)
	case r.Status == PlannedAndFinished:
		return "No changes."
	default:
		return ""
	}
}
