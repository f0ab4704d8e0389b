package configuration

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Archive deletes the files of a version that no run needs any more.
func (s *Service) Archive(ctx context.Context, caller *access.Caller, versionID string) error {
	v, err := s.Get(ctx, caller, versionID)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := workspace.Edit(ctx, tx, caller, v.WorkspaceID, access.ManageWorkspace)
		if err != nil {
			return err
		}
		return Archive(ctx, tx, caller, w, versionID)
	})
}

// Archive is the method of that name in a workspace that tx has acquired, with no check of permission.
func Archive(ctx context.Context, tx *db.Tx, caller *access.Caller, w *workspace.Workspace, versionID string) error {
	v, err := Load(ctx, tx, versionID)
	if err != nil {
		return err
	}
	if err := v.checkUnused(ctx, tx); err != nil {
		return err
	}
	if v.CommitID == "" { // else the archive is shared, and is left to TrashCommits
		if err := blob.Trash(ctx, tx, string(v.Archive)); err != nil {
			return err
		}
	}
	v.Status, v.Archive = Archived, ""
	return errs.First(table.Update(ctx, tx, v), w.Record(ctx, tx, caller, "configuration-version.archive", v.ID, ""))
}

func (v *Version) checkUnused(ctx context.Context, tx *db.Tx) error {
	const refusal = "transition not allowed: the configuration could not be archived because " // clients match these words
	if v.Status != Uploaded {
		return errs.New(errs.Conflict, refusal+"it is %s", v.Status)
	}
	current, err := Current(ctx, tx, v.WorkspaceID)
	if err != nil {
		return err
	}
	if current != nil && current.ID == v.ID {
		return errs.New(errs.Conflict, refusal+"it is current: upload a newer one first")
	}
	user, err := db.Find[string](ctx, tx, `SELECT id FROM runs WHERE workspace_id = $1 AND finished_at = 0 AND configuration_version_id = $2 LIMIT 1`, v.WorkspaceID, v.ID)
	if user != nil {
		return errs.New(errs.Conflict, refusal+"run %s is unfinished, and needs it", *user)
	}
	return err
}
