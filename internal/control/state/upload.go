package state

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"io"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// Upload gathers the files of one version, in any order, before a transaction
// decides what becomes of them. Close it when that transaction has ended.
type Upload struct {
	s           *Service
	workspaceID string
	state, json file
	contents    contents
	// outputs are those that the writer sent apart, which count only if the
	// state cannot be read.
	outputs []Output
	// address, imported and copyOf, the version that a rollback copies, are for the audit trail.
	address, copyOf string
	imported        bool
}

type file struct {
	key blob.Key
	md5 string
	// named is set once a row may name the blob.
	named bool
}

// NewUpload starts an upload for a writer who has been authorized.
func (s *Service) NewUpload(workspaceID string) *Upload {
	return &Upload{s: s, workspaceID: workspaceID}
}

// ReadState takes in the state file.
func (u *Upload) ReadState(ctx context.Context, content io.Reader) error {
	var length counter
	err := u.store(ctx, &u.state, "state", io.TeeReader(u.s.limit.Limit(content, "the state"), &length), func(r io.Reader) (err error) {
		u.contents, err = inspect(r)
		return err
	})
	u.contents.Size = int64(length)
	return err
}

// ReadJSON takes in the state's JSON form.
func (u *Upload) ReadJSON(ctx context.Context, content io.Reader) error {
	// It is wordier than the state, and its refusal would fail the CLI's write.
	return u.store(ctx, &u.json, "json-state", (4*u.s.limit).Limit(content, "the JSON state"), func(r io.Reader) error {
		return document(jsonstream.NewReader(r), func(string) error { return nil })
	})
}

// ReadOutputs takes in the state's outputs, as `output -json` prints them.
func (u *Upload) ReadOutputs(content io.Reader) (err error) {
	u.outputs, err = readOutputs(jsonstream.NewReader(u.s.limit.Limit(content, "json-state-outputs")))
	return notJSON("json-state-outputs", err)
}

func (u *Upload) store(ctx context.Context, f *file, field string, content io.Reader, check func(io.Reader) error) (err error) {
	if f.key != "" {
		return errs.Field(field, "is given twice")
	}
	hash := md5.New()
	f.key, err = u.s.blobs.PutChecked(ctx, u.workspaceID, io.TeeReader(content, hash), check)
	f.md5 = hex.EncodeToString(hash.Sum(nil))
	return notJSON(field, err)
}

// Close removes the files that no version came to use.
func (u *Upload) Close(ctx context.Context) {
	for _, f := range []file{u.state, u.json} {
		if !f.named {
			u.s.blobs.Abandon(ctx, f.key)
		}
	}
}

// draft returns the version that a writer claims, with the content read so far.
func (u *Upload) draft(tx *db.Tx, writer *access.Caller, claim Claim) (*Version, error) {
	if err := claim.check(); err != nil {
		return nil, err
	}
	v := &Version{
		ID: id.New("sv"), WorkspaceID: u.workspaceID, Status: Pending, Serial: *claim.Serial, Lineage: claim.Lineage,
		MD5: strings.ToLower(claim.MD5), Forced: claim.Force, CreatedByID: writer.ID, CreatedByName: writer.Name, CreatedAt: tx.Now,
	}
	if u.state.key == "" {
		return v, nil
	}
	return v, u.describe(v)
}

// describe checks the state file against v, and completes v from it.
func (u *Upload) describe(v *Version) error {
	if u.state.md5 != v.MD5 {
		return errs.Field("md5", "is %s, but the state that arrived has the MD5 %s: it was damaged on the way, so send it again", v.MD5, u.state.md5)
	}
	v.Summary = u.contents.Summary
	if v.Lineage == "" {
		v.Lineage = u.contents.lineage
	}
	return nil
}

// keep writes v with the files that have been read. A finalized version
// becomes the workspace's state.
func (u *Upload) keep(ctx context.Context, tx *db.Tx, w *workspace.Workspace, v *Version, write func(context.Context, *db.Tx, *Version) error) error {
	outputs := u.outputs
	if u.state.key != "" {
		v.Blob, u.state.named = u.state.key, true
		if !v.Encrypted {
			outputs = u.contents.outputs
		}
	}
	// OpenTofu sends the JSON form of an encrypted state in clear.
	if v.Encrypted {
		if err := blob.Trash(ctx, tx, string(v.JSONBlob)); err != nil {
			return err
		}
		v.JSONBlob = ""
	} else if u.json.key != "" {
		v.JSONBlob, v.JSONMD5, u.json.named = u.json.key, u.json.md5, true
	}
	if err := write(ctx, tx, v); err != nil {
		return err
	}
	if outputs != nil || u.state.key != "" && !v.Encrypted {
		if err := u.s.replaceOutputs(ctx, tx, v.ID, outputs); err != nil {
			return err
		}
	}
	if u.state.key == "" {
		return nil
	}
	if v.Status == Finalized {
		w.CurrentStateID, w.ResourceCount, w.ChangedAt = v.ID, v.ResourceCount, max(w.UpdatedAt, v.CreatedAt)
		if err := errs.First(w.Save(ctx, tx), DiscardPending(ctx, tx, w.ID)); err != nil {
			return err
		}
	}
	writer := &access.Caller{ID: v.CreatedByID, Name: v.CreatedByName, Address: u.address}
	note := v.note()
	if u.copyOf != "" {
		note += ", a rollback to " + u.copyOf
	}
	if u.imported {
		note += ", imported"
	}
	return w.Record(ctx, tx, writer, "state-version.create", v.ID, note)
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
