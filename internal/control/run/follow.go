package run

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
)

// A CLI sleeps for a second before it reads a plan, and leaves without a word if
// the run has failed by the time it is done. An automatic apply can fail sooner
// than that, and its log would never be shown. So to the CLI that started it, such
// a run is still applying until that CLI has turned to the apply.

// ShownToCLI returns the run as the caller's CLI should see it.
func (r *Run) ShownToCLI(caller *access.Caller) *Run {
	shown := *r
	switch {
	case r.awaitsFollower(caller) && (r.Status == Errored || r.Status == Canceled):
		shown.Status = Applying
	case r.ApplyRequested && r.Status == Discarded:
		// A CLI that waited for approvals would take a discarded run for a success.
		shown.Status = Canceled
	}
	return &shown
}

// NoteFollower records that the caller's CLI has turned to a run's apply.
func (s *Service) NoteFollower(ctx context.Context, caller *access.Caller, r *Run) error {
	if !r.awaitsFollower(caller) {
		return nil
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `UPDATE runs SET apply_followed = TRUE WHERE id = $1`, r.ID)
	})
}

func (r *Run) awaitsFollower(caller *access.Caller) bool {
	return r.AutoApply && !r.ApplyFollowed && r.CreatedByID == caller.ID && r.Times.V[Confirmed] != 0
}
