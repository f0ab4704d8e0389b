package run

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// RollBack makes a copy of an earlier version a workspace's state, under a lock
// that it takes and gives back. seenID is the state that the caller decided on.
func (s *Service) RollBack(ctx context.Context, caller *access.Caller, workspaceID, versionID, seenID string) (copied *state.Version, err error) {
	if _, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.WriteState); err != nil {
		return nil, err
	}
	// Whoever leaves halfway must not leave the workspace locked.
	ctx = context.WithoutCancel(ctx)
	if err := s.Lock(ctx, caller, workspaceID, "Rolling back the state"); err != nil {
		return nil, err
	}
	defer func() { err = errs.First(err, s.Unlock(ctx, caller, workspaceID)) }()
	w, err := workspace.Load(ctx, s.DB, workspaceID)
	if err != nil {
		return nil, err
	}
	if w.CurrentStateID != seenID {
		return nil, errs.New(errs.Conflict, "the state changed while you were deciding, so nothing was rolled back: review the difference again")
	}
	return s.States.Rollback(ctx, caller, workspaceID, versionID)
}
