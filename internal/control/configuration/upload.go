package configuration

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Upload checks and stores a version's archive. Whoever holds the version's
// signed URL may call it. A bad archive is refused and leaves the version
// errored; the same archive again changes nothing.
//
// settled runs in the transaction that makes the version final.
func (s *Service) Upload(ctx context.Context, versionID string, content io.Reader, settled func(*db.Tx, *workspace.Workspace, *Version) error) error {
	v, err := Load(ctx, s.db, versionID)
	if err != nil {
		return err
	}
	key, sum, refusal := s.receive(ctx, v.WorkspaceID, content)
	if code := errs.CodeOf(refusal); refusal != nil && code != errs.Invalid && code != errs.TooLarge {
		return refusal
	}
	ctx = context.WithoutCancel(ctx) // a client that leaves now must not strand the blob
	var repeated bool
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := workspace.Acquire(ctx, tx, v.WorkspaceID)
		if err != nil {
			return err
		}
		if v, err = Load(ctx, tx, versionID); err != nil {
			return err
		}
		if repeated = v.Status != Pending; repeated {
			return nil
		}
		v.Status, v.Archive, v.SHA256, v.FinishedAt = Uploaded, key, sum, tx.Now
		if refusal != nil {
			v.Status, v.ErrorMessage = Errored, errs.Scrub(refusal.Error())
		}
		if err := table.Update(ctx, tx, v); err != nil {
			return err
		}
		return settled(tx, w, v)
	})
	if repeated {
		s.blobs.Abandon(ctx, key)
		if refusal == nil && v.SHA256 != sum {
			return errs.New(errs.Conflict, "configuration version %s is already %s with other content: create a new version", v.ID, v.Status)
		}
	}
	return errs.First(err, refusal)
}

func (s *Service) receive(ctx context.Context, owner string, content io.Reader) (blob.Key, string, error) {
	hash := sha256.New()
	key, err := s.blobs.PutChecked(ctx, owner, io.TeeReader(s.limits.Packed.Limit(content, "the configuration archive"), hash),
		func(r io.Reader) error { return archive.Check(r, s.limits.Limits) })
	if fault, ok := errors.AsType[*archive.Error](err); ok {
		code := errs.Invalid
		if fault.TooLarge {
			code = errs.TooLarge
		}
		return "", "", errs.New(code, "the configuration was refused: %v", fault)
	}
	if refusal, ok := errors.AsType[*errs.Error](err); ok {
		return "", "", refusal
	}
	return key, hex.EncodeToString(hash.Sum(nil)), err
}
