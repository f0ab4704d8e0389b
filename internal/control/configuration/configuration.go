// Package configuration keeps configuration versions: the uploaded archives
// from which runs are made.
package configuration

import (
	"context"
	"io"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Status is how far an upload got.
type Status string

// The statuses. An Archived version was Uploaded, and has lost its files.
const (
	Pending  Status = "pending"
	Uploaded Status = "uploaded"
	Errored  Status = "errored"
	Archived Status = "archived"
)

// Version is one archive.
type Version struct {
	ID           string `db:"id"`
	WorkspaceID  string `db:"workspace_id"`
	Status       Status `db:"status"`
	ErrorMessage string `db:"error_message"`
	// Speculative versions can only be planned.
	Speculative bool `db:"speculative"`
	// Provisional versions become the workspace's own only when a plan of
	// theirs is confirmed, or is empty and AuthorMayApply.
	Provisional    bool     `db:"provisional"`
	AuthorMayApply bool     `db:"author_may_apply"`
	AutoQueueRuns  bool     `db:"auto_queue_runs"`
	Source         string   `db:"source"`
	Archive        blob.Key `db:"archive_blob"`
	SHA256         string   `db:"archive_sha256"`
	CreatedByID    string   `db:"created_by_id"`
	CreatedByName  string   `db:"created_by_name"`
	CreatedAt      db.Time  `db:"created_at"`
	FinishedAt     db.Time  `db:"finished_at"`
	// CommitID is empty, and Ingress too, unless the version came from a repository.
	CommitID string           `db:"commit_id"`
	Ingress  db.JSON[Ingress] `db:"ingress"`
}

var table = db.NewTable[Version]("configuration_versions", `id workspace_id status error_message speculative provisional author_may_apply
	auto_queue_runs source archive_blob archive_sha256 created_by_id created_by_name created_at finished_at commit_id ingress`)

// Options describe a new version.
type Options struct {
	Speculative bool `json:"speculative"`
	Provisional bool `json:"provisional"`
	// AutoQueueRuns, which is on unless refused, starts a run after the upload.
	AutoQueueRuns *bool  `json:"auto-queue-runs"`
	Source        string `json:"-"`
}

// Limits bound an archive.
type Limits struct {
	Packed size.Bytes
	archive.Limits
}

// Service manages configuration versions.
type Service struct {
	db     *db.DB
	blobs  *blob.Store
	limits Limits
}

// NewService returns a Service.
func NewService(database *db.DB, blobs *blob.Store, limits Limits) *Service {
	return &Service{db: database, blobs: blobs, limits: limits}
}

// Create makes a version that waits for its archive.
func (s *Service) Create(ctx context.Context, caller *access.Caller, workspaceID string, options Options) (*Version, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Version, error) {
		w, err := workspace.Edit(ctx, tx, caller, workspaceID, access.QueuePlan)
		if err != nil {
			return nil, err
		}
		v := &Version{
			ID: id.New("cv"), WorkspaceID: w.ID, Status: Pending, Source: options.Source,
			Speculative: options.Speculative, Provisional: options.Provisional, AutoQueueRuns: true,
			CreatedByID: caller.ID, CreatedByName: caller.Name, CreatedAt: tx.Now, AuthorMayApply: caller.Can(access.ApplyRun, w.Scope()),
		}
		// Or a later run, which names no version, could apply what nobody has approved.
		v.Provisional = v.Provisional || !v.AuthorMayApply
		db.Set(&v.AutoQueueRuns, options.AutoQueueRuns)
		if err := table.Insert(ctx, tx, v); err != nil {
			return nil, err
		}
		return v, w.Record(ctx, tx, caller, "configuration-version.create", v.ID, "")
	})
}

// Get returns a version.
func (s *Service) Get(ctx context.Context, caller *access.Caller, versionID string) (*Version, error) {
	v, err := Load(ctx, s.db, versionID)
	if err != nil {
		return nil, err
	}
	_, err = workspace.AuthorizeFor(ctx, s.db, caller, v.WorkspaceID, access.ReadRuns, "configuration version", versionID)
	return v, err
}

// Among returns those of some versions that the caller may see.
func (s *Service) Among(ctx context.Context, caller *access.Caller, versionIDs []string) ([]Version, error) {
	return workspace.Within[Version](ctx, s.db, caller, access.ReadRuns, "configuration_versions", versionIDs)
}

// List returns a workspace's versions, newest first.
func (s *Service) List(ctx context.Context, caller *access.Caller, workspaceID string, page db.Page) (db.List[Version], error) {
	if _, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadRuns); err != nil {
		return db.List[Version]{}, err
	}
	return db.Paged[Version](ctx, s.db, `SELECT * FROM configuration_versions`, new(db.Filter).Where("workspace_id = ?", workspaceID), "created_at DESC", page)
}

// Download streams a version's archive.
func (s *Service) Download(ctx context.Context, caller *access.Caller, versionID string) (io.ReadCloser, error) {
	v, err := s.Get(ctx, caller, versionID)
	if err != nil {
		return nil, err
	}
	if v.Status != Uploaded {
		return nil, errs.New(errs.NotFound, "configuration version %s has no archive: it is %s", v.ID, v.Status)
	}
	return s.blobs.Open(ctx, v.Archive)
}

// Load returns a version, with no check of permission.
func Load(ctx context.Context, r db.Reader, versionID string) (*Version, error) {
	return db.Need[Version](ctx, r, "configuration version", `SELECT * FROM configuration_versions WHERE id = $1`, versionID)
}

// Current returns the version that a run uses if it names none, or nil.
func Current(ctx context.Context, r db.Reader, workspaceID string) (*Version, error) {
	return db.Find[Version](ctx, r, `SELECT * FROM configuration_versions
		WHERE workspace_id = $1 AND status = 'uploaded' AND NOT speculative AND NOT provisional ORDER BY created_at DESC LIMIT 1`, workspaceID)
}

// Accept makes a provisional version an ordinary one.
func Accept(ctx context.Context, tx *db.Tx, versionID string) error {
	return tx.Exec(ctx, `UPDATE configuration_versions SET provisional = FALSE WHERE id = $1 AND provisional`, versionID)
}

// AcceptUnchanging is Accept for a version in which someone's plan found nothing to
// confirm. That counts only for its author, and only if they could have confirmed.
func AcceptUnchanging(ctx context.Context, tx *db.Tx, versionID, plannerID string) error {
	return tx.Exec(ctx, `UPDATE configuration_versions SET provisional = FALSE
		WHERE id = $1 AND provisional AND author_may_apply AND created_by_id = $2`, versionID, plannerID)
}
