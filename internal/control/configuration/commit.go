package configuration

import (
	"context"
	"io"
	"time"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const (
	// commitOwner owns the blobs of commits, so that no workspace takes one with it.
	commitOwner = "commits"
	// commitGrace is how long a commit's archive waits for a version to name it.
	commitGrace = time.Hour
)

// Stored is a commit's archive, which any number of versions share.
type Stored struct {
	Archive blob.Key `db:"archive_blob"`
	SHA256  string   `db:"archive_sha256"`
}

// Ingress says where in a repository a version came from. Its JSON is a stored format.
type Ingress struct {
	Commit          string `json:"commit,omitzero"`
	Branch          string `json:"branch,omitzero"`
	Tag             string `json:"tag,omitzero"`
	Message         string `json:"message,omitzero"`
	Author          string `json:"author,omitzero"`
	CommitURL       string `json:"commit_url,omitzero"`
	CloneURL        string `json:"clone_url,omitzero"`
	Identifier      string `json:"identifier,omitzero"`
	RequestNumber   int    `json:"request_number,omitzero"`
	RequestURL      string `json:"request_url,omitzero"`
	RequestTitle    string `json:"request_title,omitzero"`
	OnDefaultBranch bool   `json:"on_default_branch,omitzero"`
}

// Commit names the files of an archive.
type Commit struct {
	RepositoryID, ID string
	Submodules       bool
}

type commitArchive struct {
	Stored
	WantedAt db.Time `db:"wanted_at"`
}

// safe reports whether TrashCommits will leave the archive alone for a good while yet.
func (a *commitArchive) safe(now db.Time) bool { return now < a.WantedAt.Add(commitGrace/2) }

// StoreCommit returns a commit's archive, which pack writes unless it is stored already.
func (s *Service) StoreCommit(ctx context.Context, c Commit, pack func(io.Writer) error) (Stored, error) {
	if stored, err := s.findCommit(ctx, c); err != nil || stored.Archive != "" {
		return stored, err
	}
	var packed Stored
	err := archive.Pipe(pack, func(content io.Reader) (err error) {
		packed.Archive, packed.SHA256, err = s.receive(ctx, commitOwner, content)
		return err
	})
	if err != nil {
		return Stored{}, err
	}
	stored, err := db.Change(ctx, s.db, func(tx *db.Tx) (Stored, error) {
		return db.Get[Stored](ctx, tx, `INSERT INTO commit_archives (archive_blob, archive_sha256, repository_id, commit_id, submodules, wanted_at)
			VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (repository_id, commit_id, submodules) DO UPDATE SET wanted_at = $6
			RETURNING archive_blob, archive_sha256`, string(packed.Archive), packed.SHA256, c.RepositoryID, c.ID, c.Submodules, tx.Now)
	})
	if err == nil && stored != packed { // another server was quicker
		s.blobs.Abandon(ctx, packed.Archive)
	}
	return stored, err
}

func (s *Service) findCommit(ctx context.Context, c Commit) (Stored, error) {
	found, err := db.Find[commitArchive](ctx, s.db, `SELECT archive_blob, archive_sha256, wanted_at FROM commit_archives
		WHERE repository_id = $1 AND commit_id = $2 AND submodules = $3`, c.RepositoryID, c.ID, c.Submodules)
	if found == nil {
		return Stored{}, err
	}
	if !found.safe(s.db.Now()) {
		if kept, err := db.Change(ctx, s.db, func(tx *db.Tx) (bool, error) { return keep(ctx, tx, found.Archive) }); err != nil || !kept {
			return Stored{}, err
		}
	}
	return found.Stored, nil
}

// keep restarts an archive's grace, and reports whether it is still there.
func keep(ctx context.Context, tx *db.Tx, key blob.Key) (bool, error) {
	found, err := db.Find[commitArchive](ctx, tx, `SELECT archive_blob, wanted_at FROM commit_archives WHERE archive_blob = $1`, string(key))
	if found != nil && !found.safe(tx.Now) {
		found, err = db.Find[commitArchive](ctx, tx, `UPDATE commit_archives SET wanted_at = $2 WHERE archive_blob = $1 RETURNING archive_blob`, string(key), tx.Now)
	}
	return found != nil, err
}

// FromCommit makes an Uploaded version in a workspace that tx has acquired.
func FromCommit(ctx context.Context, tx *db.Tx, w *workspace.Workspace, stored Stored, ingress Ingress, options Options) (*Version, error) {
	if kept, err := keep(ctx, tx, stored.Archive); err != nil || !kept {
		return nil, errs.First(err, errs.New(errs.Conflict, "the archive of commit %.12s is no longer stored: try again", ingress.Commit))
	}
	v := &Version{
		ID: id.New("cv"), WorkspaceID: w.ID, Status: Uploaded, Source: options.Source, Speculative: options.Speculative, Provisional: options.Provisional,
		Archive: stored.Archive, SHA256: stored.SHA256, CommitID: ingress.Commit, Ingress: db.JSON[Ingress]{V: ingress},
		CreatedByName: errs.Scrub(ingress.Author), CreatedAt: tx.Now, FinishedAt: tx.Now,
	}
	db.Set(&v.AutoQueueRuns, options.AutoQueueRuns)
	return v, table.Insert(ctx, tx, v)
}

// TrashCommits removes the archives of commits that no version names, or is about to.
func (s *Service) TrashCommits(ctx context.Context) error {
	const unwanted = `FROM commit_archives WHERE wanted_at < $1
		AND NOT EXISTS (SELECT 1 FROM configuration_versions v WHERE v.archive_blob = commit_archives.archive_blob)`
	before := s.db.Now().Add(-commitGrace)
	if first, err := db.Find[string](ctx, s.db, `SELECT archive_blob `+unwanted+` LIMIT 1`, before); first == nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		keys, err := db.Select[string](ctx, tx, `DELETE `+unwanted+` RETURNING archive_blob`, before)
		for _, key := range keys {
			err = errs.First(err, blob.Trash(ctx, tx, key))
		}
		return err
	})
}
