package state

import (
	"context"
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Create adds a version for a user who holds the workspace's lock. read feeds
// the upload and returns the claim. If it brings no state file, the version is
// pending until Complete does.
func (s *Service) Create(ctx context.Context, caller *access.Caller, workspaceID string, read func(*Upload) (Claim, error)) (*Version, error) {
	if _, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.WriteState); err != nil {
		return nil, err
	}
	u := s.NewUpload(workspaceID)
	u.address = caller.Address
	defer u.Close(ctx)
	claim, err := read(u)
	if err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Version, error) {
		w, err := workspace.Acquire(ctx, tx, workspaceID)
		if err != nil {
			return nil, err
		}
		v, err := u.draft(tx, caller, claim)
		if err := errs.First(err, checkHolder(w, caller.ID)); err != nil {
			return nil, err
		}
		if repeated, err := follow(ctx, tx, w, v); repeated != nil || err != nil {
			return repeated, err
		}
		if u.state.key != "" {
			v.Status = Finalized
		}
		return v, u.keep(ctx, tx, w, v, table.Insert)
	})
}

// Complete brings a pending version its state file. Whoever holds the version's
// signed URL may call it. The rules are checked again, since the lock may have
// changed hands.
func (s *Service) Complete(ctx context.Context, versionID string, content io.Reader) error {
	err := s.addFile(ctx, versionID, content, (*Upload).ReadState, func(tx *db.Tx, w *workspace.Workspace, v *Version, u *Upload) error {
		if v.Blob != "" {
			return sameContent(v, v.MD5, u.state.md5)
		}
		if err := errs.First(u.describe(v), checkHolder(w, v.CreatedByID)); err != nil {
			return err
		}
		if repeated, err := follow(ctx, tx, w, v); repeated != nil || err != nil {
			return errs.First(err, setAside(ctx, tx, v.ID, Discarded))
		}
		if v.Status == Discarded {
			return errs.New(errs.Conflict, "state version %s was abandoned when the workspace was unlocked or written to: create a new version", v.ID)
		}
		v.Status, v.CreatedAt = Finalized, tx.Now
		return u.keep(ctx, tx, w, v, table.Update)
	})
	if err == nil || errs.Is(err, errs.Internal) {
		return err
	}
	return errs.First(s.db.Write(ctx, func(tx *db.Tx) error { return setAside(ctx, tx, versionID, Refused) }), err)
}

// AddJSON brings a version its JSON form, before or after its state file.
// Whoever holds the version's signed URL may call it.
func (s *Service) AddJSON(ctx context.Context, versionID string, content io.Reader) error {
	return s.addFile(ctx, versionID, content, (*Upload).ReadJSON, func(tx *db.Tx, w *workspace.Workspace, v *Version, u *Upload) error {
		if v.JSONMD5 != "" {
			return sameContent(v, v.JSONMD5, u.json.md5)
		}
		return u.keep(ctx, tx, w, v, table.Update)
	})
}

func (s *Service) addFile(
	ctx context.Context, versionID string, content io.Reader,
	read func(*Upload, context.Context, io.Reader) error,
	decide func(*db.Tx, *workspace.Workspace, *Version, *Upload) error,
) error {
	v, err := Load(ctx, s.db, versionID)
	if err != nil {
		return err
	}
	u := s.NewUpload(v.WorkspaceID)
	defer u.Close(ctx)
	if err := read(u, ctx, content); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := workspace.Acquire(ctx, tx, v.WorkspaceID)
		if err != nil {
			return err
		}
		if v, err = Load(ctx, tx, versionID); err != nil {
			return err
		}
		return decide(tx, w, v, u)
	})
}

func sameContent(v *Version, stored, sent string) error {
	if stored != sent {
		return errs.New(errs.Conflict, "state version %s already has other content, with another MD5: create a new version", v.ID)
	}
	return nil
}

func setAside(ctx context.Context, tx *db.Tx, versionID string, status Status) error {
	return tx.Exec(ctx, `UPDATE state_versions SET status = $1 WHERE id = $2 AND status = 'pending'`, status, versionID)
}

// Delivery is the state of a run's apply.
type Delivery struct {
	Claim
	RunID  string
	Writer *access.Caller
	// Fenced means that the apply has lost its right to the workspace.
	Fenced bool
}

// Deliver stores an apply's state in the workspace that tx has acquired. It
// describes real infrastructure, so it is never turned away: if it may not
// become the workspace's state, it is kept as Recoverable.
func (u *Upload) Deliver(ctx context.Context, tx *db.Tx, w *workspace.Workspace, d Delivery) (*Version, error) {
	if u.state.key == "" {
		return nil, errs.Field("state", "is required")
	}
	v, err := u.draft(tx, d.Writer, d.Claim)
	if err != nil {
		return nil, err
	}
	v.RunID, v.Status = d.RunID, Recoverable
	if !d.Fenced {
		switch repeated, err := follow(ctx, tx, w, v); {
		case repeated != nil:
			return repeated, nil
		case err == nil:
			v.Status = Finalized
		case !errs.Is(err, errs.Conflict):
			return nil, err
		}
	}
	return v, u.keep(ctx, tx, w, v, table.Insert)
}

func (v *Version) note() string {
	note := fmt.Sprintf("serial %d, %s", v.Serial, v.Status)
	if v.Forced {
		note += ", forced"
	}
	return note
}
