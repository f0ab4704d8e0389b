package state

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// Rollback makes a copy of an earlier or a recoverable version the workspace's
// state, for a caller who holds the lock. Only the serial differs in the copy:
// the engines count on from the one in the file.
func (s *Service) Rollback(ctx context.Context, caller *access.Caller, workspaceID, versionID string) (*Version, error) {
	w, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.WriteState)
	if err != nil {
		return nil, err
	}
	const field = "rollback-state-version"
	old, err := Load(ctx, s.db, versionID)
	switch {
	case errs.Is(err, errs.NotFound), err == nil && (old.WorkspaceID != w.ID || old.Blob == ""):
		return nil, errs.Field(field, "names %.60q, which is no stored state of this workspace", versionID)
	case err != nil:
		return nil, err
	case old.Encrypted:
		return nil, errs.Field(field, "is encrypted by OpenTofu, so Headland cannot give it a new serial: use `tofu state push`")
	}
	if err := checkHolder(w, caller.ID); err != nil {
		return nil, err
	}
	serial := old.Serial + 1
	if w.CurrentStateID != "" {
		current, err := Load(ctx, s.db, w.CurrentStateID)
		if err != nil {
			return nil, err
		}
		serial = current.Serial + 1
	}
	return s.Create(ctx, caller, w.ID, func(u *Upload) (Claim, error) {
		u.copyOf = old.ID
		err := s.copyWithSerial(ctx, u, old, serial)
		return Claim{Serial: &serial, MD5: u.state.md5, Lineage: old.Lineage, Force: true}, err
	})
}

func (s *Service) copyWithSerial(ctx context.Context, u *Upload, old *Version, serial int64) error {
	from, to, err := s.findSerial(ctx, old)
	if err != nil {
		return err
	}
	file, err := s.blobs.Open(ctx, old.Blob)
	if err != nil {
		return err
	}
	defer file.Close()
	if to == 0 {
		return u.ReadState(ctx, file)
	}
	// The old number is read, and goes nowhere.
	dropped := readerFunc(func([]byte) (int, error) {
		_, err := io.CopyN(io.Discard, file, to-from)
		return 0, errs.First(err, io.EOF)
	})
	return u.ReadState(ctx, io.MultiReader(io.LimitReader(file, from), strings.NewReader(strconv.FormatInt(serial, 10)), dropped, file))
}

// findSerial returns where a state file's serial begins and ends, or zeros.
func (s *Service) findSerial(ctx context.Context, v *Version) (from, to int64, err error) {
	file, err := s.blobs.Open(ctx, v.Blob)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	r := jsonstream.NewReader(file)
	err = r.Object(func(key string) error {
		if key != "serial" {
			return nil
		}
		value, err := r.Raw(4096)
		from, to = r.Offset()-int64(len(value)), r.Offset()
		return err
	})
	return from, to, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
