package state

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/statefile"
)

// Diff is what changed between two versions. It holds no sensitive value.
type Diff struct {
	// From is nil if To is the workspace's first version.
	From, To *Version
	statefile.Diff
}

// Diff compares two versions of one workspace. With no fromID it starts from the
// version that was the workspace's state before toID came.
func (s *Service) Diff(ctx context.Context, caller *access.Caller, fromID, toID string) (*Diff, error) {
	to, w, err := s.authorize(ctx, caller, toID, access.ReadState)
	if err != nil {
		return nil, err
	}
	if err := to.checkReadable(); err != nil {
		return nil, err
	}
	from, err := s.startOfDiff(ctx, fromID, to)
	if err != nil {
		return nil, err
	}
	detail, runID := "diff from nothing", ""
	if from != nil {
		if err := from.checkReadable(); err != nil {
			return nil, err
		}
		detail, runID = "diff from "+from.ID, from.RunID
	}
	if err := s.db.Write(ctx, func(tx *db.Tx) error { return w.Record(ctx, tx, caller, "state-version.read", to.ID, detail) }); err != nil {
		return nil, err
	}
	schemas, err := s.schemas(ctx, w.ID, runID, to.RunID)
	if err != nil {
		return nil, err
	}
	mask, err := s.mask(ctx, s.db, w)
	if err != nil {
		return nil, err
	}
	source := func(v *Version) statefile.Source {
		return func(visitor statefile.Visitor) error { return s.visit(ctx, v, visitor) }
	}
	diff, err := statefile.Compare(source(from), source(to), schemas, mask)
	if err != nil {
		return nil, fmt.Errorf("comparing states: %w", err)
	}
	return &Diff{From: from, To: to, Diff: diff}, nil
}

func (s *Service) startOfDiff(ctx context.Context, fromID string, to *Version) (*Version, error) {
	if fromID == "" {
		return db.Find[Version](ctx, s.db, `SELECT * FROM state_versions WHERE workspace_id = $1 AND status = 'finalized' AND created_at < $2
			ORDER BY created_at DESC LIMIT 1`, to.WorkspaceID, to.CreatedAt)
	}
	from, err := Load(ctx, s.db, fromID)
	if errs.Is(err, errs.NotFound) || err == nil && from.WorkspaceID != to.WorkspaceID {
		return nil, errs.New(errs.NotFound, "state version %.60q was not found in the workspace of %s", fromID, to.ID)
	}
	return from, err
}

// schemas reads those that two runs stored, and the workspace's newest.
func (s *Service) schemas(ctx context.Context, workspaceID, oneRunID, otherRunID string) (statefile.Schemas, error) {
	keys, err := db.Select[blob.Key](ctx, s.db, `SELECT a.content_blob FROM runs r JOIN job_artifacts a ON a.job_id = r.plan_job_id
		WHERE r.workspace_id = $1 AND a.name = $2 ORDER BY r.id IN ($3, $4) DESC, r.created_at DESC LIMIT 3`,
		workspaceID, agentproto.ArtifactSchemas, oneRunID, otherRunID)
	if err != nil {
		return nil, err
	}
	schemas := statefile.Schemas{}
	for _, key := range keys {
		file, err := s.blobs.Open(ctx, key)
		if err != nil {
			return nil, err
		}
		if err := errs.First(schemas.Add(file), file.Close()); err != nil {
			return nil, fmt.Errorf("reading a plan's schemas: %w", err)
		}
	}
	return schemas, nil
}
