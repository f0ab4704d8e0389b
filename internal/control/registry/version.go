package registry

import (
	"context"
	"io"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/moduledoc"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Status is how far a version of a module has come, in HCP Terraform's words.
type Status string

// The statuses. A Pending or Failed version may be made anew.
const (
	Pending   Status = "pending"
	Failed    Status = "reg_ingress_failed"
	Published Status = "ok"
	// deleted is a row that only keeps its number from being used again.
	deleted Status = "deleted"
)

// Version is one version of a module.
type Version struct {
	ID            string   `db:"id"`
	ModuleID      string   `db:"module_id"`
	Number        string   `db:"version"`
	Status        Status   `db:"status"`
	Failure       string   `db:"failure"`
	CommitID      string   `db:"commit_id"`
	Archive       blob.Key `db:"archive_blob"`
	SHA256        string   `db:"archive_sha256"`
	CreatedByID   string   `db:"created_by_id"`
	CreatedByName string   `db:"created_by_name"`
	CreatedAt     db.Time  `db:"created_at"`
	UpdatedAt     db.Time  `db:"updated_at"`
}

var versions = db.NewTable[Version]("module_versions",
	`id module_id version status failure commit_id archive_blob archive_sha256 created_by_id created_by_name created_at updated_at`)

// Version finds one of the module's versions, whatever its status.
func (m *Module) Version(number string) (*Version, error) {
	for i, v := range m.Versions {
		if v.Number == strings.TrimPrefix(number, "v") {
			return &m.Versions[i], nil
		}
	}
	return nil, errs.New(errs.NotFound, "module %s has no version %.100q", m.Address(), number)
}

// CreateVersion adds a version that awaits its Upload.
func (s *Service) CreateVersion(ctx context.Context, caller *access.Caller, address Address, number string) (*Version, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Version, error) {
		m, err := editModule(ctx, tx, caller, address)
		if err != nil {
			return nil, err
		}
		if m.RepositoryID != "" {
			return nil, errs.New(errs.Invalid, "the versions of %s come from the tags of %s: push a tag there", m.Address(), m.Repository)
		}
		if number, err = parseNumber(number); err != nil {
			return nil, err
		}
		v, err := m.begin(ctx, tx, caller, number)
		if err != nil {
			return nil, err
		}
		return v, m.record(ctx, tx, caller, "registry-module-version.create", v.ID, v.Number)
	})
}

// begin adds a Pending version to a module that tx holds, in place of any that was never published.
func (m *Module) begin(ctx context.Context, tx *db.Tx, caller *access.Caller, number string) (*Version, error) {
	switch old, err := db.Find[Version](ctx, tx, `SELECT * FROM module_versions WHERE module_id = $1 AND version = $2`, m.ID, number); {
	case err != nil:
		return nil, err
	case old == nil:
	case old.Status == Published:
		return nil, errNumberTaken(number, m.Address().String())
	case old.Status == deleted:
		return nil, errNumberRetired(number, m.Address().String())
	default:
		if err := tx.Exec(ctx, `DELETE FROM module_versions WHERE id = $1`, old.ID); err != nil {
			return nil, err
		}
	}
	v := &Version{
		ID: id.New("modver"), ModuleID: m.ID, Number: number, Status: Pending,
		CreatedByID: caller.ID, CreatedByName: caller.Name, CreatedAt: tx.Now, UpdatedAt: tx.Now,
	}
	return v, versions.Insert(ctx, tx, v)
}

// Release is a published version, and what it says of itself.
type Release struct {
	Module  *Module
	Version *Version
	moduledoc.Doc
}

// Release returns a published version.
func (s *Service) Release(ctx context.Context, caller *access.Caller, address Address, number string) (*Release, error) {
	m, err := s.Module(ctx, caller, address)
	if err != nil {
		return nil, err
	}
	v, err := m.Version(number)
	if err != nil {
		return nil, err
	}
	doc, err := db.Find[string](ctx, s.db, `SELECT doc FROM module_docs WHERE version_id = $1`, v.ID)
	if doc == nil {
		return nil, errs.First(err, errs.New(errs.NotFound, "version %s of %s is not published", v.Number, m.Address()))
	}
	var stored db.JSON[moduledoc.Doc]
	err = stored.Scan(*doc)
	return &Release{m, v, stored.V}, err
}

// OpenArchive streams a published version. Whoever holds its signed URL may call it.
func (s *Service) OpenArchive(ctx context.Context, versionID string) (io.ReadCloser, error) {
	key, err := db.Need[string](ctx, s.db, "module version", `SELECT archive_blob FROM module_versions WHERE id = $1 AND archive_blob <> ''`, versionID)
	if err != nil {
		return nil, err
	}
	return s.blobs.Open(ctx, blob.Key(*key))
}

// DeleteVersion withdraws a version.
func (s *Service) DeleteVersion(ctx context.Context, caller *access.Caller, address Address, number string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		m, err := editModule(ctx, tx, caller, address)
		if err != nil {
			return err
		}
		v, err := m.Version(number)
		if err != nil {
			return err
		}
		if err := m.record(ctx, tx, caller, "registry-module-version.delete", v.ID, v.Number); err != nil {
			return err
		}
		if v.Status != Published {
			return tx.Exec(ctx, `DELETE FROM module_versions WHERE id = $1`, v.ID)
		}
		key := v.Archive
		v.Status, v.Archive, v.UpdatedAt = deleted, "", tx.Now
		return errs.First(blob.Trash(ctx, tx, string(key)), versions.Update(ctx, tx, v), tx.Exec(ctx, `DELETE FROM module_docs WHERE version_id = $1`, v.ID))
	})
}
