package state

import (
	"context"
	"io"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Past is what is known of a state that was written somewhere else.
type Past struct {
	// Position is how many finalized versions the workspace has before this one.
	Position int
	MD5      string
	// WrittenAt is zero if it is not known.
	WrittenAt db.Time
}

// Import adds the next version of a history, for a user who holds the lock. A real
// history has lineages that change and serials that fall, so the position takes the
// place of those rules: it is wrong if anything was written that the caller has not seen.
func (s *Service) Import(ctx context.Context, caller *access.Caller, workspaceID string, past Past, content io.Reader) (*Version, error) {
	if _, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.WriteState); err != nil {
		return nil, err
	}
	u := s.NewUpload(workspaceID)
	u.address, u.imported = caller.Address, true
	defer u.Close(ctx)
	if err := u.ReadState(ctx, content); err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Version, error) {
		w, err := workspace.Acquire(ctx, tx, workspaceID)
		if err != nil {
			return nil, err
		}
		v, err := u.draft(tx, caller, Claim{Serial: &u.contents.serial, MD5: past.MD5, Lineage: u.contents.lineage})
		if err := errs.First(err, checkHolder(w, caller.ID)); err != nil {
			return nil, err
		}
		if past.WrittenAt != 0 {
			v.CreatedAt = min(past.WrittenAt, tx.Now)
		}
		if repeated, err := place(ctx, tx, w, v, past.Position); repeated != nil || err != nil {
			return repeated, err
		}
		v.Status = Finalized
		return v, u.keep(ctx, tx, w, v, table.Insert)
	})
}

// place is follow for an imported version. Histories are ordered by time, so it
// also moves next to after the workspace's state.
func place(ctx context.Context, tx *db.Tx, w *workspace.Workspace, next *Version, position int) (repeated *Version, err error) {
	count, err := db.Get[int](ctx, tx, `SELECT count(*) FROM state_versions WHERE workspace_id = $1 AND status = 'finalized'`, w.ID)
	if err != nil {
		return nil, err
	}
	if w.CurrentStateID != "" {
		current, err := Load(ctx, tx, w.CurrentStateID)
		if err != nil {
			return nil, err
		}
		if count == position+1 && current.MD5 == next.MD5 {
			return current, nil
		}
		next.CreatedAt = max(next.CreatedAt, current.CreatedAt+1)
	}
	if count != position {
		return nil, errs.New(errs.Conflict, "the position is %d, but the history of %s has the length %d: list its versions, and compare them again", position, w.Slug(), count)
	}
	return nil, nil
}
