package workspace

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Inherit is an org.Heir. It refuses what any of the workspaces would refuse as
// a setting of its own.
func (s *Service) Inherit(ctx context.Context, tx *db.Tx, caller *access.Caller, project *org.Project) error {
	behind, err := db.Select[string](ctx, tx, `SELECT id FROM workspaces WHERE project_id = $1 AND (
		NOT own_execution AND (execution_mode <> $2 OR coalesce(agent_pool_id, '') <> $3)
		OR auto_destroy_inherited AND auto_destroy_idle <> $4) ORDER BY id`,
		project.ID, project.Mode, string(project.PoolID), project.DestroyWhenIdle)
	if err != nil {
		return err
	}
	for _, workspaceID := range behind {
		w, err := Acquire(ctx, tx, workspaceID)
		if errs.Is(err, errs.NotFound) {
			continue
		} else if err != nil {
			return err
		}
		before := *w
		w.UpdatedAt, w.ChangedAt = tx.Now, tx.Now
		if err := errs.First(Settings{}.applyInheritable(w, project, tx.Now), w.Save(ctx, tx)); err != nil {
			return err
		}
		if err := errs.First(s.recallDestruction(ctx, tx, caller, &before, w), w.checkIdleIfLocal(ctx, tx)); err != nil {
			return err
		}
		if err := w.Record(ctx, tx, caller, "workspace.update", w.ID, fmt.Sprintf("inherited from project %q: %s", project.Name, audit.Changes(&before, w))); err != nil {
			return err
		}
	}
	if project.PoolID == "" {
		return nil
	}
	return fleet.CheckAssignments(ctx, tx, string(project.PoolID))
}

func (s Settings) applyInheritable(w *Workspace, project *org.Project, now db.Time) error {
	change := org.ExecutionChange{Mode: s.Mode, PoolID: s.PoolID, Overwrites: s.Overwrites}
	// Clients send "operations": true unasked, so it counts only where it changes something.
	if s.Mode == nil && s.Operations != nil && *s.Operations == (w.Mode == Local) {
		change.Mode = new(Local)
		if *s.Operations {
			change.Mode = new(Remote)
		}
	}
	return errs.First(change.Resolve(&w.Execution, &w.OwnExecution, project.Execution), s.applyAutoDestroy(&w.AutoDestroy, project, now), w.checkRemoteIfLinked())
}
