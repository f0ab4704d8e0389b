package policy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/policyset"
)

// keptVersions is how far back a set's history goes.
const keptVersions = 100

// VersionStatus is how far a version has got.
type VersionStatus string

// The statuses, by the API's names.
const (
	Pending VersionStatus = "pending"
	Ready   VersionStatus = "ready"
	Refused VersionStatus = "errored"
)

// Version is one upload or commit of a set.
type Version struct {
	ID      string        `db:"id"`
	SetID   string        `db:"set_id"`
	Status  VersionStatus `db:"status"`
	Failure string        `db:"failure"`
	// CommitID is empty for an upload.
	CommitID string `db:"commit_id"`
	// Digest is the SHA-256 of its policies and files, however they were packed.
	Digest        string  `db:"digest"`
	PolicyCount   int     `db:"policy_count"`
	CreatedByID   string  `db:"created_by_id"`
	CreatedByName string  `db:"created_by_name"`
	CreatedAt     db.Time `db:"created_at"`
	UpdatedAt     db.Time `db:"updated_at"`
}

var versions = db.NewTable[Version]("policy_set_versions",
	`id set_id status failure commit_id digest policy_count created_by_id created_by_name created_at updated_at`)

// CreateVersion begins a version, which awaits its archive.
func (s *Service) CreateVersion(ctx context.Context, caller *access.Caller, setID string) (*Version, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Version, error) {
		set, err := editSet(ctx, tx, caller, setID)
		if err != nil {
			return nil, err
		}
		if err := set.checkUploadable(); err != nil {
			return nil, err
		}
		return set.begin(ctx, tx, caller)
	})
}

func (s *Set) checkUploadable() error {
	switch {
	case s.RepositoryID != "":
		return errs.New(errs.Invalid, "the policy set %q follows the repository %s: push a commit there, or disconnect it", s.Name, s.Repository)
	case len(s.Policies) > 0:
		return errs.New(errs.Invalid, "the policy set %q holds single policies: remove them, or upload to another set", s.Name)
	}
	return nil
}

// begin adds a version to a set that tx holds.
func (s *Set) begin(ctx context.Context, tx *db.Tx, caller *access.Caller) (*Version, error) {
	v := &Version{ID: id.New("polsetver"), SetID: s.ID, Status: Pending, CreatedByID: caller.ID, CreatedByName: caller.Name, CreatedAt: tx.Now, UpdatedAt: tx.Now}
	s.NewestVersionID = v.ID
	return v, errs.First(
		tx.Exec(ctx, `DELETE FROM policy_set_versions WHERE set_id = $1 AND id <> $2
			AND id NOT IN (SELECT id FROM policy_set_versions WHERE set_id = $1 ORDER BY created_at DESC LIMIT $3)`, s.ID, s.CurrentVersionID, keptVersions-1),
		versions.Insert(ctx, tx, v),
		sets.Update(ctx, tx, s),
	)
}

// Version returns a version.
func (s *Service) Version(ctx context.Context, caller *access.Caller, versionID string) (*Version, error) {
	found, err := s.VersionsAmong(ctx, caller, []string{versionID})
	if len(found) == 0 {
		return nil, errs.First(err, errs.Missing("policy set version", versionID))
	}
	return &found[0], nil
}

// VersionsAmong returns those of some versions that the caller may see.
func (s *Service) VersionsAmong(ctx context.Context, caller *access.Caller, ids []string) (visible []Version, _ error) {
	type row struct {
		Version
		OrganizationID string `db:"organization_id"`
	}
	found, err := db.All[row](ctx, s.db, `SELECT v.*, s.organization_id FROM policy_set_versions v JOIN policy_sets s ON s.id = v.set_id`,
		db.In(new(db.Filter), "v.id", ids), "v.created_at")
	for _, v := range found {
		if caller.Can(access.BrowseOrganization, access.Scope{OrganizationID: v.OrganizationID}) {
			visible = append(visible, v.Version)
		}
	}
	return visible, err
}

// Versions lists a set's versions, newest first.
func (s *Service) Versions(ctx context.Context, caller *access.Caller, setID string, page db.Page) (db.List[Version], error) {
	if _, err := s.Set(ctx, caller, setID); err != nil {
		return db.List[Version]{}, err
	}
	return db.Paged[Version](ctx, s.db, `SELECT * FROM policy_set_versions`, new(db.Filter).Where("set_id = ?", setID), "created_at DESC, id", page)
}

// UploadVersion puts an archive in force. Whoever holds the version's signed URL may call
// it. A bad archive is refused, and the same content again changes nothing.
func (s *Service) UploadVersion(ctx context.Context, versionID, fromAddress string, content io.Reader) error {
	load := func(r db.Reader) (*Version, error) {
		return db.Need[Version](ctx, r, "policy set version", `SELECT * FROM policy_set_versions WHERE id = $1`, versionID)
	}
	v, err := load(s.db)
	if err != nil {
		return err
	}
	set, err := loadSet(ctx, s.db, v.SetID)
	if err != nil {
		return err
	}
	b, refusal := s.receive(ctx, set, content)
	if refusal != nil && !errs.IsRefusal(refusal) {
		return refusal
	}
	err = s.db.Write(ctx, func(tx *db.Tx) (err error) {
		if set, err = acquireSet(ctx, tx, set.ID); err != nil {
			return err
		}
		if v, err = load(tx); err != nil {
			return err
		}
		switch {
		case v.Status == Ready && v.Digest == digest(b):
			return nil
		case v.Status == Ready:
			return errs.New(errs.Conflict, "the version has its policies already: create a new one")
		case v.ID != set.NewestVersionID:
			return errs.New(errs.Conflict, "the policy set has a newer version: create a new one to replace that")
		}
		if err := set.checkUploadable(); err != nil {
			return err
		}
		return s.settle(ctx, tx, &access.Caller{ID: v.CreatedByID, Name: v.CreatedByName, Address: fromAddress}, set, v, b, refusal)
	})
	return errs.First(err, refusal)
}

// receive reads a set from an archive, and compiles it.
func (s *Service) receive(ctx context.Context, set *Set, content io.Reader) (b policyset.Bundle, err error) {
	if err := os.MkdirAll(s.config.ScratchDir, 0o700); err != nil {
		return b, err
	}
	dir, err := os.MkdirTemp(s.config.ScratchDir, "")
	if err != nil {
		return b, err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return b, err
	}
	defer root.Close()
	err = archive.Unpack(s.archives.Packed.Limit(content, "the policy set's archive"), root, s.archives.Limits)
	if fault, ok := errors.AsType[*archive.Error](err); ok {
		return b, errs.New(errs.Invalid, "the policy set's %v", fault)
	} else if err != nil {
		return b, err
	}
	if b, err = policyset.Read(root.FS(), set.dir()); err != nil {
		return b, err
	}
	return b, s.compile(ctx, b)
}

// settle makes a version Ready or Refused, in a set that tx holds.
func (s *Service) settle(ctx context.Context, tx *db.Tx, caller *access.Caller, set *Set, v *Version, b policyset.Bundle, refusal error) error {
	what := v.ID
	if v.CommitID != "" {
		what += ", commit " + v.CommitID
	}
	if v.UpdatedAt = tx.Now; refusal != nil {
		v.Status, v.Failure = Refused, errs.Scrub(refusal.Error())
		return errs.First(versions.Update(ctx, tx, v), set.record(ctx, tx, caller, "policy-set-version.refuse", what))
	}
	sealed, err := seal.Value(s.keys, set.ID, b)
	if err != nil {
		return err
	}
	v.Status, v.Failure, v.Digest, v.PolicyCount = Ready, "", digest(b), len(b.Policies)
	return errs.First(
		versions.Update(ctx, tx, v),
		tx.Exec(ctx, `UPDATE policy_sets SET current_version_id = $2, sealed_bundle = $3, updated_at = $4 WHERE id = $1`, set.ID, v.ID, sealed, tx.Now),
		set.record(ctx, tx, caller, "policy-set-version.publish", what+", SHA-256 "+v.Digest),
	)
}

func digest(b policyset.Bundle) string {
	text, _ := json.Marshal(b) // it is only strings
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
