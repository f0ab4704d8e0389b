package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/moduledoc"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// describedAtOnce bounds the memory of parsing, which is many times that of the text.
const describedAtOnce = 2

// delivery is a module's archive that was stored, or why it was refused.
type delivery struct {
	key     blob.Key
	sum     string
	doc     moduledoc.Doc
	refusal error
}

// Upload publishes a version. Whoever holds its signed URL may call it. A bad
// archive is refused and leaves it Failed; the same archive again changes nothing.
func (s *Service) Upload(ctx context.Context, versionID, fromAddress string, content io.Reader) error {
	load := func(r db.Reader) (*Version, error) {
		return db.Need[Version](ctx, r, "module version", `SELECT * FROM module_versions WHERE id = $1 AND status <> 'deleted'`, versionID)
	}
	v, err := load(s.db)
	if err != nil {
		return err
	}
	m, err := loadModule(ctx, s.db, v.ModuleID)
	if err != nil {
		return err
	}
	d, err := s.receive(ctx, m, content)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // a client that leaves now must not strand the blob
	var repeated bool
	err = s.db.Write(ctx, func(tx *db.Tx) (err error) {
		if m, err = acquireModule(ctx, tx, m.ID); err != nil {
			return err
		}
		if v, err = load(tx); err != nil {
			return err
		}
		if repeated = v.Status == Published; !repeated {
			return m.settle(ctx, tx, &access.Caller{ID: v.CreatedByID, Name: v.CreatedByName, Address: fromAddress}, v, d)
		}
		if v.SHA256 != d.sum {
			return errs.New(errs.Conflict, "version %s of %s is already published, and cannot be overwritten: create a new version", v.Number, m.Address())
		}
		return nil
	})
	if d.key != "" && (repeated || errs.IsRefusal(err)) {
		s.blobs.Abandon(ctx, d.key)
	}
	return errs.First(err, d.refusal)
}

// receive returns an error only for what is no fault of the archive.
func (s *Service) receive(ctx context.Context, m *Module, content io.Reader) (delivery, error) {
	hash := sha256.New()
	key, err := s.blobs.PutChecked(ctx, m.OrganizationID, io.TeeReader(s.limits.Packed.Limit(content, "the module's archive"), hash),
		func(r io.Reader) error { return archive.Check(r, s.limits.Limits) })
	if err != nil {
		return refused(err)
	}
	doc, err := s.describe(ctx, key)
	if err != nil {
		s.blobs.Abandon(ctx, key)
		return refused(err)
	}
	return delivery{key: key, sum: hex.EncodeToString(hash.Sum(nil)), doc: doc}, nil
}

func refused(err error) (delivery, error) {
	const lead = "the module was refused: %v"
	if errors.Is(err, gitrepo.ErrTimeout) {
		return delivery{}, err
	}
	if fault, ok := errors.AsType[*archive.Error](err); ok {
		code := errs.Invalid
		if fault.TooLarge {
			code = errs.TooLarge
		}
		return delivery{refusal: errs.New(code, lead, fault)}, nil
	}
	if fault, ok := errors.AsType[*errs.Error](err); ok && (fault.Code == errs.Invalid || fault.Code == errs.TooLarge) {
		return delivery{refusal: errs.New(fault.Code, lead, fault)}, nil
	}
	return delivery{}, err
}

func (s *Service) describe(ctx context.Context, key blob.Key) (moduledoc.Doc, error) {
	select {
	case s.describing <- struct{}{}:
		defer func() { <-s.describing }()
	case <-ctx.Done():
		return moduledoc.Doc{}, ctx.Err()
	}
	stored, err := s.blobs.Open(ctx, key)
	if err != nil {
		return moduledoc.Doc{}, err
	}
	defer stored.Close()
	return moduledoc.Read(stored)
}

// settle makes a version Published or Failed, in a module that tx holds.
func (m *Module) settle(ctx context.Context, tx *db.Tx, caller *access.Caller, v *Version, d delivery) error {
	if v.UpdatedAt = tx.Now; d.refusal != nil {
		v.Status, v.Failure = Failed, errs.Scrub(d.refusal.Error())
		return versions.Update(ctx, tx, v)
	}
	v.Status, v.Failure, v.Archive, v.SHA256 = Published, "", d.key, d.sum
	return errs.First(
		versions.Update(ctx, tx, v),
		tx.Exec(ctx, `INSERT INTO module_docs VALUES ($1, $2)`, v.ID, db.JSON[moduledoc.Doc]{V: d.doc}),
		m.record(ctx, tx, caller, "registry-module-version.publish", v.ID, v.Number+", SHA-256 "+v.SHA256),
	)
}
