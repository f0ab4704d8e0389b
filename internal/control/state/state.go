// Package state keeps every version of every workspace's state, byte for byte,
// and enforces the rules that keep one writer from undoing another.
package state

import (
	"context"
	"io"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Status is the standing of a version.
type Status string

const (
	// Pending is a version that was announced, and whose content has not come.
	Pending Status = "pending"
	// Finalized is a version that is, or once was, the workspace's state.
	Finalized Status = "finalized"
	// Refused is a pending version whose content was turned away. Its writer may
	// try again, but it no longer holds up an unlock.
	Refused Status = "refused"
	// Discarded is a version whose content will never be taken.
	Discarded Status = "discarded"
	// Recoverable is the state of an apply that came too late to be the
	// workspace's. It is kept for a person to merge.
	Recoverable Status = "recoverable"
)

// Version is one state file.
type Version struct {
	ID          string `db:"id"`
	WorkspaceID string `db:"workspace_id"`
	Status      Status `db:"status"`
	Serial      int64  `db:"serial"`
	Lineage     string `db:"lineage"`
	MD5         string `db:"md5"`
	Forced      bool   `db:"forced"`
	Summary
	Blob          blob.Key `db:"state_blob"`
	JSONBlob      blob.Key `db:"json_blob"`
	JSONMD5       string   `db:"json_md5"`
	RunID         string   `db:"run_id"`
	CreatedByID   string   `db:"created_by_id"`
	CreatedByName string   `db:"created_by_name"`
	CreatedAt     db.Time  `db:"created_at"`
}

// Summary is what reading a state file tells of it.
type Summary struct {
	Size int64 `db:"size"`
	// Encrypted means that OpenTofu encrypted it, with a key that Headland lacks.
	Encrypted     bool   `db:"encrypted"`
	FormatVersion int    `db:"format_version"`
	EngineVersion string `db:"engine_version"`
	ResourceCount int    `db:"resource_count"`
}

var table = db.NewTable[Version]("state_versions", `id workspace_id status serial lineage md5 forced size encrypted format_version
	engine_version resource_count state_blob json_blob json_md5 run_id created_by_id created_by_name created_at`)

// Service manages state versions.
type Service struct {
	db    *db.DB
	blobs *blob.Store
	keys  *seal.Keys
	limit size.Bytes
	mask  Masker
}

// Masker returns what hides a workspace's sensitive variables in a text.
type Masker func(ctx context.Context, r db.Reader, w *workspace.Workspace) (func(string) string, error)

// NewService returns a Service that refuses states larger than limit.
func NewService(database *db.DB, blobs *blob.Store, keys *seal.Keys, limit size.Bytes, mask Masker) *Service {
	return &Service{db: database, blobs: blobs, keys: keys, limit: limit, mask: mask}
}

// Load returns a version, with no check of permission.
func Load(ctx context.Context, r db.Reader, versionID string) (*Version, error) {
	return db.Need[Version](ctx, r, "state version", `SELECT * FROM state_versions WHERE id = $1`, versionID)
}

// Get returns a version.
func (s *Service) Get(ctx context.Context, caller *access.Caller, versionID string) (*Version, error) {
	v, _, err := s.authorize(ctx, caller, versionID, access.ReadState)
	return v, err
}

func (s *Service) authorize(ctx context.Context, caller *access.Caller, versionID string, p access.Permission) (*Version, *workspace.Workspace, error) {
	v, err := Load(ctx, s.db, versionID)
	if err != nil {
		return nil, nil, err
	}
	w, err := workspace.AuthorizeFor(ctx, s.db, caller, v.WorkspaceID, p, "state version", versionID)
	return v, w, err
}

// Current returns a workspace's state.
func (s *Service) Current(ctx context.Context, caller *access.Caller, workspaceID string) (*Version, error) {
	w, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadState)
	if err != nil {
		return nil, err
	}
	if w.CurrentStateID == "" {
		return nil, errs.New(errs.NotFound, "workspace %s has no state yet", w.Slug())
	}
	return Load(ctx, s.db, w.CurrentStateID)
}

// List returns a workspace's versions, newest first. With no status it leaves
// out those that have no content.
func (s *Service) List(ctx context.Context, caller *access.Caller, workspaceID string, status Status, page db.Page) (db.List[Version], error) {
	if _, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadState); err != nil {
		return db.List[Version]{}, err
	}
	statuses := []Status{Finalized, Recoverable}
	if status != "" {
		statuses = []Status{status}
	}
	filter := db.In(new(db.Filter).Where("workspace_id = ?", workspaceID), "status", statuses)
	return db.Paged[Version](ctx, s.db, `SELECT * FROM state_versions`, filter, "created_at DESC", page)
}

// Form is one of the two files of a version.
type Form string

// The forms of a state.
const (
	Raw  Form = "state" // the state file itself
	JSON Form = "json"  // as `show -json` prints it; not every writer sends one
)

// Download streams a version.
func (s *Service) Download(ctx context.Context, caller *access.Caller, versionID string, form Form) (io.ReadCloser, error) {
	v, w, err := s.authorize(ctx, caller, versionID, access.ReadState)
	if err != nil {
		return nil, err
	}
	key := v.Blob
	if form == JSON {
		key = v.JSONBlob
	}
	if key == "" || v.Blob == "" {
		return nil, errs.New(errs.NotFound, "state version %s has no such content", v.ID)
	}
	if err := s.db.Write(ctx, func(tx *db.Tx) error { return w.Record(ctx, tx, caller, "state-version.read", v.ID, "") }); err != nil {
		return nil, err
	}
	return s.blobs.Open(ctx, key)
}

// Uploading reports whether a workspace has a version whose content is awaited.
func Uploading(ctx context.Context, r db.Reader, workspaceID string) (bool, error) {
	return db.Get[bool](ctx, r, `SELECT EXISTS (SELECT 1 FROM state_versions WHERE workspace_id = $1 AND status = 'pending')`, workspaceID)
}

// DiscardPending gives up on the versions whose content is awaited. It goes with
// every unlock and every write, so that no old upload URL can undo a later state.
func DiscardPending(ctx context.Context, tx *db.Tx, workspaceID string) error {
	return tx.Exec(ctx, `UPDATE state_versions SET status = 'discarded' WHERE workspace_id = $1 AND status IN ('pending', 'refused')`, workspaceID)
}
