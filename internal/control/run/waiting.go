package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
)

// explain gives each run that waits the reason for it, in at most two queries.
func (s *Service) explain(ctx context.Context, list ...*Run) error {
	var blocked, queued []*Run
	for _, r := range list {
		switch {
		case r.Status == Pending && r.ConfigurationStatus == configuration.Pending:
			r.Reason = fmt.Sprintf("Waiting for configuration version %s to be uploaded.", r.ConfigurationID)
		case r.Status == Pending, r.Status == Confirmed:
			blocked = append(blocked, r)
		case r.Status == PlanQueued, r.Status == ApplyQueued:
			queued = append(queued, r)
		case r.Status == AwaitingOverride:
			r.Reason = NeedsOverride
		case r.Status.Allows(Confirm):
			r.Reason = r.awaited()
		}
	}
	if err := s.explainLocks(ctx, blocked); err != nil || len(queued) == 0 {
		return err
	}
	staffed, err := fleet.StaffedPools(ctx, s.DB, s.DB.Now())
	for _, r := range queued {
		r.Reason = waitingForAgent(r.Pool, slices.Contains(staffed, r.PoolID))
	}
	return err
}

func (s *Service) explainLocks(ctx context.Context, blocked []*Run) error {
	if len(blocked) == 0 {
		return nil
	}
	type holder struct {
		workspace.Lock
		WorkspaceID string `db:"id"`
		// Status is that of the run that holds the lock, if one does.
		Status    db.Ref `db:"status"`
		RequestID db.Ref `db:"held_by_request"`
		Request   string `db:"held_by_name"`
	}
	_, workspaceIDs := db.Index(blocked, func(r *Run) string { return r.WorkspaceID })
	holders, err := db.All[*holder](ctx, s.DB, `SELECT w.id, w.lock_holder_id, w.lock_holder_name, w.lock_reason, w.held_by_request, w.held_by_name, r.status
		FROM workspaces w LEFT JOIN runs r ON r.id = w.lock_holder_id`, db.In(new(db.Filter), "w.id", workspaceIDs), "w.id")
	byWorkspace, _ := db.Index(holders, func(h *holder) string { return h.WorkspaceID })
	for _, r := range blocked {
		switch h := byWorkspace[r.WorkspaceID]; {
		case h == nil:
		case r.barred(h.RequestID):
			r.Reason = fmt.Sprintf("Waiting for %s, which was applied here before its merge: merge or close it, or comment `headland unlock` on it.", h.Request)
		case !h.Locked():
		case Status(h.Status).Final():
			r.Reason = fmt.Sprintf("Waiting for the lock of %s, whose apply was lost: check its unrecorded resources, then acknowledge it.", h.HolderID)
		case h.HeldByRun():
			r.Reason = fmt.Sprintf("Waiting for the run ahead, %s, which is %s and holds the workspace's lock.", h.HolderID, h.Status)
		default:
			r.Reason = fmt.Sprintf("Waiting for the workspace, which is locked by %s.", h.Holder())
		}
	}
	return err
}

func waitingForAgent(pool db.Ref, staffed bool) string {
	switch {
	case pool == "" && staffed:
		return "Waiting for a free slot on the built-in agent."
	case pool == "":
		return "Waiting for an agent, but the built-in one is off: start the server with --slots, or assign the workspace to an agent pool."
	case staffed:
		return fmt.Sprintf("Waiting for a free agent in pool %q.", pool)
	default:
		return fmt.Sprintf("Waiting for an agent, but pool %q has no live agent: start one with `headland agent`.", pool)
	}
}
