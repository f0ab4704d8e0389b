package run

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Clients match the wording of these refusals: "is locked by Run", "is locked by
// User" and "latest state version is still pending".

// Lock gives a user the workspace. Runs wait until it is unlocked.
func (s *Service) Lock(ctx context.Context, caller *access.Caller, workspaceID, reason string) error {
	return s.changeLock(ctx, caller, workspaceID, access.LockWorkspace, "workspace.lock", func(c *change) error {
		if c.ws.Locked() {
			return lockedBy(c.ws)
		}
		c.ws.Lock = workspace.Lock{HolderID: caller.ID, HolderName: caller.Name, Reason: reason}
		return errs.CheckText("reason", reason, 4096)
	})
}

// Unlock gives up the caller's own lock.
func (s *Service) Unlock(ctx context.Context, caller *access.Caller, workspaceID string) error {
	return s.changeLock(ctx, caller, workspaceID, access.LockWorkspace, "workspace.unlock", func(c *change) error {
		uploading, err := state.Uploading(ctx, c.tx, c.ws.ID)
		switch {
		case err != nil:
			return err
		case !c.ws.Locked():
			return notLocked(c.ws)
		case c.ws.HolderID != caller.ID:
			return lockedBy(c.ws)
		case uploading:
			return errs.New(errs.Malformed, "the latest state version is still pending: upload its content first, or force-unlock to abandon it")
		}
		return c.dropLock(ctx)
	})
}

// ForceUnlock takes the lock from anyone but an apply that is under way. A plan
// that loses it waits for the workspace again when it is confirmed.
func (s *Service) ForceUnlock(ctx context.Context, caller *access.Caller, workspaceID string) error {
	return s.changeLock(ctx, caller, workspaceID, access.ManageWorkspace, "workspace.force-unlock", func(c *change) error {
		if !c.ws.Locked() {
			return notLocked(c.ws)
		}
		if !c.ws.HeldByRun() {
			return c.dropLock(ctx)
		}
		r, err := load(ctx, c.tx, c.ws.HolderID)
		switch {
		case err != nil:
			return err
		case r.Status == Applying:
			// Not a conflict: clients would report that as "already unlocked".
			return errs.New(errs.Invalid, "run %s is applying, and a second writer would lose its changes: cancel or force-cancel the run, which frees the workspace", r.ID)
		case r.Status == ApplyQueued:
			return c.end(ctx, r, Cancel, by("The workspace was force-unlocked", caller, ""))
		case r.HoldsLost():
			return c.acknowledge(ctx, r, "")
		}
		return c.dropLock(ctx)
	})
}

func (c *change) dropLock(ctx context.Context) error {
	c.ws.Lock = workspace.Lock{}
	return state.DiscardPending(ctx, c.tx, c.ws.ID)
}

func (s *Service) changeLock(ctx context.Context, caller *access.Caller, workspaceID string, p access.Permission, action string, work func(*change) error) error {
	return s.change(ctx, caller, workspaceID, func(c *change) error {
		if err := caller.Check(p, c.ws.Scope()); err != nil {
			return err
		}
		if err := work(c); err != nil {
			return err
		}
		return c.ws.Record(ctx, c.tx, caller, action, c.ws.ID, c.ws.Reason)
	})
}

func lockedBy(w *workspace.Workspace) error {
	return errs.New(errs.Conflict, "workspace %s is locked by %s", w.Slug(), w.Holder())
}

func notLocked(w *workspace.Workspace) error {
	return errs.New(errs.Conflict, "workspace %s is not locked", w.Slug())
}
