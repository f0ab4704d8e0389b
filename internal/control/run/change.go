package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	effects "github.com/headland-iac/headland/internal/platform/jobs"
)

// change is one transaction on one workspace and its runs.
type change struct {
	tx *db.Tx
	ws *workspace.Workspace
	// caller is who the events and audit entries are put down to.
	caller        *access.Caller
	notifications *notify.Service
	conductor     Conductor
	meter         Meter
	evaluations   effects.Kind[string]
}

// begin starts a change to a workspace that tx has acquired.
func (s *Service) begin(tx *db.Tx, w *workspace.Workspace, caller *access.Caller) *change {
	return &change{tx: tx, ws: w, caller: caller, notifications: s.Notifications, conductor: s.conductor, evaluations: s.evaluations, meter: s.config.Meter}
}

// change runs work with the workspace held, then moves its queue along.
func (s *Service) change(ctx context.Context, caller *access.Caller, workspaceID string, work func(*change) error) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error { return s.changeIn(ctx, tx, caller, workspaceID, work) })
}

// changeWithNeighbours is change for work that may acquire other workspaces too.
func (s *Service) changeWithNeighbours(ctx context.Context, caller *access.Caller, workspaceID string, work func(*change) error) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := workspace.HoldNeighbours(ctx, tx, workspaceID); err != nil {
			return err
		}
		return s.changeIn(ctx, tx, caller, workspaceID, work)
	})
}

func (s *Service) changeIn(ctx context.Context, tx *db.Tx, caller *access.Caller, workspaceID string, work func(*change) error) error {
	w, err := workspace.Acquire(ctx, tx, workspaceID)
	if err != nil {
		return err
	}
	return s.begin(tx, w, caller).do(ctx, work)
}

func (c *change) do(ctx context.Context, work func(*change) error) error {
	before := c.ws.Activity
	if err := work(c); err != nil {
		return err
	}
	c.caller = access.System()
	if err := c.advance(ctx); err != nil || c.ws.Activity == before {
		return err
	}
	return c.ws.Save(ctx, c.tx)
}

// move is the only place where a run's status changes. note is kept with the
// event, and is the run's reason if the event ends it.
func (c *change) move(ctx context.Context, r *Run, event Event, note string) error {
	next, ok := lifecycle[r.Status][event]
	if !ok {
		return errs.New(errs.Conflict, "cannot %s run %s, because it is %s", event, r.ID, r.describe())
	}
	phase := r.phase()
	before := r.Progress(phase)
	action, entered := string(event)+"_requested", next != r.Status
	if entered {
		r.Status, r.Times.V[next], action = next, c.tx.Now, string(next)
	}
	if next.Final() {
		r.Reason, r.FinishedAt = note, c.tx.Now
		if err := c.retire(ctx, r); err != nil {
			return err
		}
	}
	c.measure(r, phase, before)
	c.tx.Announce(r.topic())
	if err := errs.First(runs.Update(ctx, c.tx, r), c.remember(ctx, r, action, note)); err != nil || !entered {
		return err
	}
	return errs.First(c.announceStatus(ctx, r), c.tellConductor(ctx, r), c.ws.NoteChange(ctx, c.tx))
}

func (r *Run) describe() string {
	if r.Status == AwaitingOverride {
		return "stopped by a mandatory policy"
	}
	if r.Reason == "" {
		return string(r.Status)
	}
	// A reason such as "Discarded by ann." has the status in it.
	reason := strings.TrimSuffix(r.Reason, ".")
	if word, rest, _ := strings.Cut(reason, " "); strings.EqualFold(word, string(r.Status)) {
		return string(r.Status) + " " + rest
	}
	return fmt.Sprintf("%s (%s)", r.Status, reason)
}

// retire lets go of what a run held. A job that is still at work is fenced.
func (c *change) retire(ctx context.Context, r *Run) error {
	c.release(r)
	if r.ID == c.ws.CurrentRunID {
		c.makeCurrent(r)
	}
	return errs.First(c.endJobs(ctx, r), trashDirectories(ctx, c.tx, r.ID))
}

func (c *change) hold(r *Run, reason string) {
	c.ws.Lock = workspace.Lock{HolderID: r.ID, HolderName: r.ID, Reason: reason}
	c.makeCurrent(r)
}

func (c *change) makeCurrent(r *Run) {
	c.ws.CurrentRunID, c.ws.CurrentRunOutcome = r.ID, ""
	if r.Status.Final() {
		c.ws.CurrentRunOutcome = string(r.Status)
	}
}

func (c *change) release(r *Run) {
	if c.ws.HolderID == r.ID {
		c.ws.Lock = workspace.Lock{}
	}
}

// advance ends the runs that can no longer go on, and starts those that can.
func (c *change) advance(ctx context.Context) error {
	open, err := db.Select[*Run](ctx, c.tx, selectRuns+` WHERE r.workspace_id = $1 AND r.finished_at = 0 ORDER BY r.created_at`, c.ws.ID)
	if err != nil {
		return err
	}
	for _, r := range open {
		if err := c.review(ctx, r); err != nil {
			return err
		}
	}
	next := c.nextInLine(open)
	switch {
	case next == nil:
		return nil
	case c.ws.Locked() && c.ws.HolderID != next.ID:
		// The CLI explains a manual lock only if the current run is the one that waits.
		if !c.ws.HeldByRun() {
			c.makeCurrent(next)
		}
		return nil
	default:
		c.hold(next, "")
		return c.enqueue(ctx, next)
	}
}

// review does for one run what does not depend on the others.
func (c *change) review(ctx context.Context, r *Run) error {
	switch {
	case r.Status.Allows(outdate) && r.BaseStateID != c.ws.CurrentStateID:
		return c.end(ctx, r, outdate, fmt.Sprintf(
			"The plan is stale: the state changed after it was made, and is now version %s. Start a new run.", c.ws.CurrentStateID))
	case r.Status != Pending:
		return nil
	case r.ConfigurationStatus == configuration.Errored:
		version, err := configuration.Load(ctx, c.tx, r.ConfigurationID)
		if err != nil {
			return err
		}
		return c.end(ctx, r, fail, version.ErrorMessage)
	case r.ConfigurationStatus == configuration.Uploaded && !r.queues():
		return c.enqueue(ctx, r)
	}
	return nil
}

// nextInLine picks who gets the workspace: the run that holds it and is ready
// to go on, else the oldest confirmed plan, else the oldest that waits to plan.
func (c *change) nextInLine(open []*Run) *Run {
	var confirmed, pending *Run
	for _, r := range open {
		ready := r.Status == Confirmed || r.Status == Pending && r.ConfigurationStatus == configuration.Uploaded
		switch {
		case !ready:
		case r.ID == c.ws.HolderID:
			return r
		case r.barred(c.ws.HeldByRequest):
		case r.Status == Confirmed && confirmed == nil:
			confirmed = r
		case r.Status == Pending && pending == nil:
			pending = r
		}
	}
	if confirmed != nil {
		return confirmed
	}
	return pending
}

// end finishes a run for a reason of the server's, which its log gets too.
func (c *change) end(ctx context.Context, r *Run, event Event, reason string) error {
	if !r.Progress(r.phase()).Status.Final() {
		if err := c.note(ctx, r, reason); err != nil {
			return err
		}
	}
	return c.move(ctx, r, event, reason)
}
