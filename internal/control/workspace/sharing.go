package workspace

import (
	"context"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Consumers lists the workspaces whose runs may read a workspace's state.
func (s *Service) Consumers(ctx context.Context, caller *access.Caller, workspaceID string, page db.Page) (db.List[Workspace], error) {
	w, err := Authorize(ctx, s.db, caller, workspaceID, access.ManageWorkspace)
	if err != nil {
		return db.List[Workspace]{}, err
	}
	filter := Visible(caller, w.OrganizationID).Where("w.id <> ?", w.ID)
	if !w.GlobalRemoteState {
		filter.Where("w.id IN (SELECT consumer_id FROM state_consumers WHERE workspace_id = ?)", w.ID)
	}
	return s.paged(ctx, filter, byName, page)
}

// ChangeConsumers changes which workspaces may read a workspace's state while
// it is not shared globally.
func (s *Service) ChangeConsumers(ctx context.Context, caller *access.Caller, workspaceID string, change SetChange, consumerIDs []string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := Edit(ctx, tx, caller, workspaceID, access.ManageWorkspace)
		if err != nil {
			return err
		}
		if err := org.CheckMembers(ctx, tx, w.OrganizationID, "workspaces", "remote-state-consumers", consumerIDs...); err != nil {
			return err
		}
		statement := `INSERT INTO state_consumers (workspace_id, consumer_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`
		switch change {
		case Add:
		case Remove:
			statement = `DELETE FROM state_consumers WHERE workspace_id = $1 AND consumer_id = $2`
		case Replace:
			if err := tx.Exec(ctx, `DELETE FROM state_consumers WHERE workspace_id = $1`, w.ID); err != nil {
				return err
			}
		}
		for _, consumerID := range consumerIDs {
			if err := tx.Exec(ctx, statement, w.ID, consumerID); err != nil {
				return err
			}
		}
		return w.Record(ctx, tx, caller, "workspace.state-consumers."+string(change), w.ID, strings.Join(consumerIDs, " "))
	})
}

// RunGrant returns what the runs of a workspace may read.
func (w *Workspace) RunGrant(ctx context.Context, r db.Reader) (*access.RunGrant, error) {
	shared, err := db.Select[string](ctx, r, `SELECT workspace_id FROM state_consumers WHERE consumer_id = $1`, w.ID)
	return &access.RunGrant{OrganizationID: w.OrganizationID, WorkspaceID: w.ID, States: append(shared, w.ID)}, err
}
