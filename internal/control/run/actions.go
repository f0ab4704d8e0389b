package run

import (
	"context"
	"fmt"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Confirm lets a plan be applied, once it has its approvals. It counts as the caller's, if that can.
func (s *Service) Confirm(ctx context.Context, caller *access.Caller, runID, comment string) error {
	return s.act(ctx, caller, runID, "confirm", comment, func(c *change, r *Run) error {
		r.ConfirmedByID = caller.ID
		if r.Approvable() && r.MayApprove(caller) {
			if err := c.approve(ctx, r, ""); err != nil {
				return err
			}
		}
		return c.confirm(ctx, r, comment)
	})
}

// Discard ends a run that waits.
func (s *Service) Discard(ctx context.Context, caller *access.Caller, runID, comment string) error {
	return s.act(ctx, caller, runID, "discard", comment, func(c *change, r *Run) error {
		return c.move(ctx, r, Discard, by("Discarded", caller, comment))
	})
}

// Cancel ends a run. One that is at work is interrupted, and ends when its
// engine has stopped and saved its state.
func (s *Service) Cancel(ctx context.Context, caller *access.Caller, runID, comment string) error {
	return s.act(ctx, caller, runID, "cancel", comment, func(c *change, r *Run) error {
		if r.CancelRequestedAt == 0 {
			r.CancelRequestedAt = c.tx.Now
		}
		if r.Status.Allows(Cancel) {
			r.Reason = by("Canceled", caller, comment)
		}
		return c.move(ctx, r, Cancel, r.Reason)
	})
}

// coolOff is how long an engine that was interrupted is left to save its state,
// however impatient people are.
const coolOff = 10 * time.Second

// ForceCancelAt is when the cool-off after a cancel ends, or zero if there was no cancel.
func (r *Run) ForceCancelAt() db.Time {
	if r.CancelRequestedAt == 0 {
		return 0
	}
	return r.CancelRequestedAt.Add(coolOff)
}

// ForceCancelable reports whether to offer ForceCancel: a cancel has had its time, and has not ended the run.
func (r *Run) ForceCancelable(now time.Time) bool {
	return r.Status.Allows(ForceCancel) && r.CancelRequestedAt != 0 && r.ForceCancelAt() <= db.At(now)
}

// ForceCancel ends a run at once, and has its engine killed. It needs no Cancel
// before it, since operators send none, but is refused in the cool-off after one.
func (s *Service) ForceCancel(ctx context.Context, caller *access.Caller, runID, comment string) error {
	return s.act(ctx, caller, runID, "force-cancel", comment, func(c *change, r *Run) error {
		if wait := r.ForceCancelAt().Time().Sub(c.tx.Now.Time()); wait > 0 && r.Status.Allows(ForceCancel) {
			return errs.New(errs.Conflict, "run %s has just been asked to stop, and its engine may be saving its state: if it has not ended in %s, force-cancel it then",
				r.ID, wait.Truncate(time.Second)+time.Second)
		}
		reason := by("Force-canceled", caller, comment)
		if r.Status == Applying {
			reason += " " + unrecordedHint(r)
		}
		r.ForceCanceledAt = c.tx.Now
		return c.end(ctx, r, ForceCancel, reason)
	})
}

// ForceExecute lets a pending run go next. It ends the runs ahead, and breaks a
// user's lock, but waits for an engine that has to stop and for a lost apply.
func (s *Service) ForceExecute(ctx context.Context, caller *access.Caller, runID, comment string) error {
	return s.act(ctx, caller, runID, "force-execute", comment, func(c *change, r *Run) error {
		if r.Status != Pending || !r.queues() {
			return errs.New(errs.Conflict, "cannot force-execute run %s, because it is %s and does not wait in the workspace's queue", r.ID, r.describe())
		}
		ahead, err := db.Select[*Run](ctx, c.tx, selectRuns+` WHERE r.workspace_id = $1 AND r.finished_at = 0 AND NOT r.plan_only
			AND (r.created_at < $2 AND NOT r.save_plan OR r.status = 'confirmed' OR r.id = w.lock_holder_id)`, c.ws.ID, r.CreatedAt)
		if err != nil {
			return err
		}
		for _, other := range ahead {
			event := Discard
			if !other.Status.Allows(Discard) {
				event, other.CancelRequestedAt = Cancel, c.tx.Now
			}
			other.Reason = by("Set aside for "+r.ID, caller, comment)
			if err := c.move(ctx, other, event, other.Reason); err != nil {
				return err
			}
		}
		if c.ws.Locked() && !c.ws.HeldByRun() {
			return c.dropLock(ctx)
		}
		return nil
	})
}

// Acknowledge frees the workspace that a lost apply holds.
func (s *Service) Acknowledge(ctx context.Context, caller *access.Caller, runID, comment string) error {
	return s.act(ctx, caller, runID, "acknowledge", comment, func(c *change, r *Run) error {
		if !r.HoldsLost() {
			return errs.New(errs.Conflict, "run %s is %s, and is not a lost apply that holds its workspace", r.ID, r.Status)
		}
		return c.acknowledge(ctx, r, comment)
	})
}

func (c *change) acknowledge(ctx context.Context, r *Run, comment string) error {
	c.release(r)
	return c.remember(ctx, r, "acknowledged", comment)
}

// act authorizes and audits something that a person does to a run.
func (s *Service) act(ctx context.Context, caller *access.Caller, runID, verb, comment string, deed func(*change, *Run) error) error {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err := errs.First(err, errs.CheckText("comment", comment, 4096)); err != nil {
		return err
	}
	return s.change(ctx, caller, r.WorkspaceID, func(c *change) error {
		r, err := load(ctx, c.tx, runID)
		if err != nil {
			return err
		}
		if err := caller.Check(r.permissionTo(verb, caller), r.Scope()); err != nil {
			return err
		}
		if err := deed(c, r); err != nil {
			return err
		}
		return c.ws.Record(ctx, c.tx, caller, "run."+verb, r.ID, comment)
	})
}

func (r *Run) permissionTo(verb string, caller *access.Caller) access.Permission {
	switch verb {
	case "discard", "cancel":
		return r.ToStop(caller)
	case "override":
		return r.ToOverride(caller)
	case "force-cancel", "force-execute":
		return access.ManageWorkspace
	default:
		return access.ApplyRun
	}
}

func by(deed string, caller *access.Caller, comment string) string {
	if comment == "" {
		return fmt.Sprintf("%s by %s.", deed, caller.Name)
	}
	return fmt.Sprintf("%s by %s: %s", deed, caller.Name, comment)
}
