package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/errs"
)

const maxReason = 2000

// applyOf returns the job of an apply that has started, with or without its lease.
func (s *Service) applyOf(ctx context.Context, token string) (*job, error) {
	j, err := s.jobOf(ctx, token)
	if err == nil && (j.Phase != agentproto.Apply || j.Status == jobClaimed || j.Status == jobWithdrawn) {
		return nil, errs.New(errs.Forbidden, "only an apply that has started may write state")
	}
	return j, err
}

// SaveState takes in the number'th state of an apply. read feeds the upload and
// returns its header.
func (s *Service) SaveState(ctx context.Context, token string, number int, read func(*state.Upload) (agentproto.StateHeader, error)) error {
	j, err := s.applyOf(ctx, token)
	if err != nil {
		return err
	}
	upload := s.States.NewUpload(j.WorkspaceID)
	defer upload.Close(ctx)
	header, err := read(upload)
	if err != nil {
		return err
	}
	return s.changeJob(ctx, j, func(c *change, r *Run, j *job) error {
		if number <= j.StatesReceived {
			return nil
		}
		if j.ReportedAt != 0 {
			return errs.New(errs.Conflict, "the job has finished, and can write no more state")
		}
		entitled, err := c.entitled(ctx, j)
		if err != nil {
			return err
		}
		// An engine that is interrupted before it has anything to save draws a new
		// lineage for each write. In a first apply it can supersede only itself.
		claim := state.Claim{Serial: &header.Serial, MD5: header.MD5, Lineage: header.Lineage, Force: r.BaseStateID == "" && j.LastStateID != ""}
		version, err := upload.Deliver(ctx, c.tx, c.ws, state.Delivery{Claim: claim, RunID: r.ID, Writer: j.caller(), Fenced: !entitled})
		if err != nil {
			return err
		}
		j.StatesReceived = number
		if version.Status == state.Recoverable {
			j.RecoverableStateID = version.ID
		} else {
			j.LastStateID, j.LedgerSaved, j.RecoverableStateID = version.ID, header.LedgerLength, ""
		}
		return jobs.Update(ctx, c.tx, j)
	})
}

// entitled reports whether an apply's state may become the workspace's: nothing
// was written since its last, and nobody else is about to write. A plan that
// holds the workspace is no obstacle, since the write makes it stale.
func (c *change) entitled(ctx context.Context, j *job) (bool, error) {
	switch {
	case c.ws.CurrentStateID != j.LastStateID:
		return false, nil
	case !c.ws.Locked(), c.ws.HolderID == j.RunID:
		return true, nil
	case !c.ws.HeldByRun():
		return false, nil
	}
	holder, err := load(ctx, c.tx, c.ws.HolderID)
	return err == nil && holder.Times.V[Applying] == 0, err
}

// Finish records how a job ended.
func (s *Service) Finish(ctx context.Context, token string, outcome agentproto.Outcome) (receipt agentproto.Receipt, err error) {
	j, err := s.jobOf(ctx, token)
	if err != nil {
		return receipt, err
	}
	outcome.Reason = errs.Scrub(outcome.Reason[:min(len(outcome.Reason), maxReason)])
	transact := s.change
	if j.Phase == agentproto.Apply {
		transact = s.changeWithNeighbours // which its triggers reach
	}
	err = transact(ctx, j.caller(), j.WorkspaceID, j.afresh(ctx, func(c *change, r *Run, j *job) error {
		if j.ReportedAt == 0 {
			before := r.Status
			err := errs.First(s.keepDiagnostics(ctx, c.tx, j, outcome.Diagnostics), s.keepFindings(ctx, c.tx, j, outcome.Findings), c.report(ctx, r, j, outcome))
			if err == nil && r.Status != before {
				err = s.keepBaseline(ctx, c.tx, r, outcome.Components)
			}
			if err != nil {
				return err
			}
			if r.Status == Applied && before != Applied {
				return s.trigger(ctx, c, r)
			}
		}
		receipt.ApplyMayFollow = j.ID == r.PlanJobID && j.Status == jobDone && !r.Status.Final()
		return nil
	}))
	return receipt, err
}

func (c *change) report(ctx context.Context, r *Run, j *job, outcome agentproto.Outcome) error {
	switch {
	case j.Status == jobWithdrawn:
		return nil
	case j.Status == jobClaimed, j.Status == jobRunning && j.Phase == agentproto.Plan && outcome.Incomplete:
		// Its supervisor died before it could change anything.
		return c.lose(ctx, r, j, outcome.Reason)
	}
	late := j.Status == jobFenced
	if !late {
		j.Status = jobDone
	}
	c.tx.Announce(fleet.DemandTopic(c.ws.PoolID))
	j.ReportedAt, j.LeaseExpiresAt, j.Directory = c.tx.Now, 0, errs.Scrub(outcome.Directory)
	j.Incomplete = outcome.Incomplete || j.RecoverableStateID != ""
	if outcome.Keeps {
		j.PreferredAgentID = j.AgentID
	}
	if err := jobs.Update(ctx, c.tx, j); err != nil {
		return err
	}
	switch {
	case j.Phase == agentproto.Apply:
		return c.reportApply(ctx, r, j, outcome, late)
	case late:
		return nil
	default:
		return c.reportPlan(ctx, r, outcome)
	}
}

func (c *change) reportPlan(ctx context.Context, r *Run, outcome agentproto.Outcome) error {
	r.EngineVersion = cmp.Or(errs.Scrub(outcome.EngineVersion), r.EngineVersion)
	if outcome.Result != agentproto.Succeeded || r.CancelRequestedAt != 0 {
		return c.reportFailure(ctx, r, outcome)
	}
	r.HasChanges, r.PlannedChanges.V, r.EnginePin.V = outcome.HasChanges, outcome.Changes, outcome.Pin
	if !r.HasChanges && !r.Options.V.AllowEmptyApply {
		if err := c.move(ctx, r, finish, ""); err != nil || !r.queues() || !r.plansEverything() {
			return err
		}
		return configuration.AcceptUnchanging(ctx, c.tx, r.ConfigurationID, r.CreatedByID)
	}
	judged, err := c.expectPolicies(ctx, r)
	if err := errs.First(err, c.withholdHarm(ctx, r, outcome.Findings)); err != nil {
		return err
	}
	if judged {
		return c.submit(ctx, r)
	}
	return c.conclude(ctx, r)
}

// conclude moves on a plan with changes that no policy holds back.
func (c *change) conclude(ctx context.Context, r *Run) error {
	switch {
	case r.PlanOnly:
		return c.move(ctx, r, finish, "")
	case r.SavePlan:
		return c.move(ctx, r, save, "")
	}
	if err := errs.First(c.withholdDeclined(ctx, r), c.move(ctx, r, propose, "")); err != nil || !r.AutoApply {
		return err
	}
	return c.confirm(ctx, r, appliedAutomatically)
}

func (c *change) reportApply(ctx context.Context, r *Run, j *job, outcome agentproto.Outcome, late bool) error {
	r.AppliedChanges.V = outcome.Changes
	switch {
	case j.RecoverableStateID != "":
		outcome.Result, outcome.Reason = agentproto.Failed, fmt.Sprintf(
			"The apply %s, but its state could not replace the workspace's, which had moved on. It is kept as the recoverable state version %s. %s",
			outcome.Result, j.RecoverableStateID, unrecordedHint(r))
		if err := c.note(ctx, r, outcome.Reason); err != nil {
			return err
		}
	case j.Incomplete:
		outcome.Reason += " " + unrecordedHint(r)
	}
	switch {
	case late:
		return c.reportLate(ctx, r, j, outcome)
	case outcome.Result == agentproto.Succeeded:
		return c.move(ctx, r, finish, "")
	default:
		outcome.Incomplete = j.Incomplete
		return c.reportFailure(ctx, r, outcome)
	}
}

// reportLate corrects the record of an apply that was given up for lost.
func (c *change) reportLate(ctx context.Context, r *Run, j *job, outcome agentproto.Outcome) error {
	back := fmt.Sprintf("Agent %q came back and reported.", j.AgentName)
	if r.Status == Errored && outcome.Result == agentproto.Succeeded {
		return errs.First(c.note(ctx, r, back), c.move(ctx, r, recoup, back))
	}
	if r.Status == Errored {
		r.Reason = back + " " + outcome.Reason
	}
	// A report that accounts for nothing is no reason to let the next run in.
	if outcome.Incomplete && c.ws.HolderID == r.ID {
		r.Reason += " The apply is still lost, and holds the workspace until you acknowledge the run."
	} else {
		c.release(r)
	}
	c.tx.Announce(r.topic())
	return errs.First(runs.Update(ctx, c.tx, r), c.remember(ctx, r, "reported", back+" "+outcome.Reason))
}

func (c *change) reportFailure(ctx context.Context, r *Run, outcome agentproto.Outcome) error {
	if r.CancelRequestedAt == 0 {
		return c.move(ctx, r, fail, outcome.Reason)
	}
	if outcome.Incomplete {
		r.Reason += " " + outcome.Reason
	}
	return c.move(ctx, r, stop, r.Reason)
}
