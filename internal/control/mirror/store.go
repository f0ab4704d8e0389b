package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const blobOwner = "mirror"

// find returns what is held at a key, or nil.
func (s *Service) find(ctx context.Context, key Key) (*Artifact, error) {
	return db.Find[Artifact](ctx, s.db, `SELECT * FROM mirror_artifacts WHERE kind = $1 AND name = $2 AND version = $3 AND platform = $4`,
		string(key.Kind), key.Name, key.Version, key.Platform)
}

// held returns all versions and platforms that are held of a name.
func (s *Service) held(ctx context.Context, kind Kind, name string) ([]Artifact, error) {
	return db.Select[Artifact](ctx, s.db, `SELECT * FROM mirror_artifacts WHERE kind = $1 AND name = $2`, string(kind), name)
}

// scratch returns a file that has no name, so that not even a crash leaves it
// behind. A zip is read from its end, which a blob cannot be.
func (s *Service) scratch() (*os.File, error) {
	file, err := os.CreateTemp(s.config.ScratchDir, ".mirror-*.tmp")
	if err != nil {
		return nil, fmt.Errorf("making room for an archive: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// keep stores a checked archive as a. If its place is taken, by another server
// too, it returns the artifact that is there.
func (s *Service) keep(ctx context.Context, caller *access.Caller, action string, a *Artifact, file *os.File) (*Artifact, error) {
	if held, err := s.find(ctx, a.Key); held != nil || err != nil {
		return held, err
	}
	archive, err := whole(file)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	key, err := s.blobs.Put(ctx, blobOwner, io.TeeReader(archive, hash))
	if err != nil {
		return nil, err
	}
	a.ID, a.Archive, a.Size, a.SHA256 = id.New("artifact"), key, archive.Size(), hex.EncodeToString(hash.Sum(nil))
	// A client that leaves now must not strand the blob.
	ctx = context.WithoutCancel(ctx)
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		a.CreatedAt = tx.Now
		return errs.First(table.Insert(ctx, tx, a), a.record(ctx, tx, caller, action),
			tx.Exec(ctx, `DELETE FROM mirror_problems WHERE id = $1`, problemID(a.Kind, a.Name)))
	})
	if !db.IsDuplicate(err) {
		return a, err
	}
	s.blobs.Abandon(ctx, key)
	if held, err := s.find(ctx, a.Key); held != nil || err != nil {
		return held, err
	}
	return nil, errs.New(errs.Conflict, "%s %s was added and removed meanwhile: try again", a.Name, a.Version)
}
