package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Lacking counts the approvals that the plan still needs, by its workspace's present setting.
func (r *Run) Lacking() int { return max(r.RequiredApprovals-len(r.Approvers.V), 0) }

// Confirmable reports whether the plan waits for someone to ask for its apply.
func (r *Run) Confirmable() bool {
	return r.Status.Allows(Confirm) && (!r.ApplyRequested || r.Lacking() == 0)
}

// Approvable reports whether the plan waits for approvals.
func (r *Run) Approvable() bool { return r.Status.Allows(Confirm) && r.Lacking() > 0 }

// MayApprove reports whether an approval of the caller's would count.
func (r *Run) MayApprove(caller *access.Caller) bool {
	return caller.Can(access.ApplyRun, r.Scope()) && r.checkApprover(caller) == nil
}

func (r *Run) checkApprover(caller *access.Caller) error {
	switch {
	case !strings.HasPrefix(caller.ID, "user-"):
		return errs.New(errs.Forbidden, "only a person can approve a run, and the token of %s could be anyone's, even its author's", caller.Name)
	case caller.ID == r.CreatedByID:
		return errs.New(errs.Forbidden, "%s started run %s, so its approvals must come from others", caller.Name, r.ID)
	case slices.Contains(r.Approvers.V, caller.ID):
		return errs.New(errs.Conflict, "%s has already approved run %s", caller.Name, r.ID)
	}
	return nil
}

// Approve adds the caller's approval. The last one lets the plan be applied, at once if that was asked for.
func (s *Service) Approve(ctx context.Context, caller *access.Caller, runID, comment string) error {
	return s.act(ctx, caller, runID, "approve", comment, func(c *change, r *Run) error {
		if !r.Approvable() {
			return errs.New(errs.Conflict, "run %s is %s, and waits for no approval", r.ID, r.describe())
		}
		if err := r.checkApprover(caller); err != nil {
			return err
		}
		if err := c.approve(ctx, r, comment); err != nil || !r.ApplyRequested {
			return err
		}
		return c.confirm(ctx, r, "")
	})
}

func (c *change) approve(ctx context.Context, r *Run, comment string) error {
	r.Approvers.V = append(r.Approvers.V, c.caller.ID)
	c.tx.Announce(r.topic())
	return errs.First(runs.Update(ctx, c.tx, r), c.remember(ctx, r, Approved, comment))
}

// confirm is the one way to an apply, whoever or whatever asks for it.
func (c *change) confirm(ctx context.Context, r *Run, comment string) error {
	if r.Approvable() {
		return c.awaitApprovals(ctx, r, comment)
	}
	if err := c.move(ctx, r, Confirm, comment); err != nil {
		return err
	}
	return configuration.Accept(ctx, c.tx, r.ConfigurationID)
}

// awaitApprovals keeps a confirmation until it can take effect.
func (c *change) awaitApprovals(ctx context.Context, r *Run, comment string) error {
	first := !r.ApplyRequested
	r.ApplyRequested, r.Withheld = true, r.lack()
	if err := errs.First(runs.Update(ctx, c.tx, r), c.tellConductor(ctx, r)); err != nil || !first {
		return err
	}
	if comment == appliedAutomatically {
		comment = ""
	}
	r.Reason = r.lack()
	c.tx.Announce(r.topic())
	// A CLI that has confirmed shows nothing but the apply's log.
	note := chunk{RunID: r.ID, Phase: agentproto.Apply, Note: fmt.Sprintf("%s Approve on the run's page, or with: headland runs approve %s", r.Reason, r.ID)}
	return errs.First(
		c.remember(ctx, r, Requested, comment), appendChunk(ctx, c.tx, note),
		c.announce(ctx, r, notify.NeedsAttention, news[Planned].title), c.ws.NoteChange(ctx, c.tx),
	)
}

func (r *Run) lack() string {
	switch {
	case r.Lacking() == 0:
		return ""
	case r.ApplyRequested:
		return fmt.Sprintf("The apply starts once it is approved by people other than its author. It has %d of %d approvals.", len(r.Approvers.V), r.RequiredApprovals)
	default:
		return fmt.Sprintf("The plan must be approved by people other than its author. It has %d of %d approvals.", len(r.Approvers.V), r.RequiredApprovals)
	}
}

// awaited says what a plan waits for, if there is more to it than a confirmation.
func (r *Run) awaited() string {
	if r.ApplyRequested {
		return cmp.Or(r.lack(), "The workspace now requires fewer approvals, and the plan has enough. Confirm it again to apply it.")
	}
	return strings.TrimSpace(cmp.Or(r.Withheld, r.Comparison.Reason()) + " " + r.lack())
}
