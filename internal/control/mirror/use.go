package mirror

import (
	"context"
	"io"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// useGrain is how exact the time of a use is, so that most runs write nothing.
const useGrain = time.Hour

// Use is the last time that a run of a workspace was given an artifact.
type Use struct {
	ArtifactID     string  `db:"artifact_id"`
	WorkspaceID    string  `db:"workspace_id"`
	Workspace      string  `db:"workspace"`
	ProjectID      string  `db:"project_id"`
	OrganizationID string  `db:"organization_id"`
	Organization   string  `db:"organization"`
	UsedAt         db.Time `db:"used_at"`
}

// noteUse records that the caller, if it is a run, was given some artifacts.
func (s *Service) noteUse(ctx context.Context, caller *access.Caller, artifacts ...*Artifact) error {
	if caller.Run == nil || len(artifacts) == 0 {
		return nil
	}
	return s.noteUseBy(ctx, caller.Run.WorkspaceID, artifacts...)
}

func (s *Service) noteUseBy(ctx context.Context, workspaceID string, artifacts ...*Artifact) error {
	byID, ids := db.Index(artifacts, func(a *Artifact) string { return a.ID })
	filter := new(db.Filter).Where("workspace_id = ? AND used_at > ?", workspaceID, s.db.Now().Add(-useGrain))
	recent, err := db.All[string](ctx, s.db, `SELECT artifact_id FROM mirror_uses`, db.In(filter, "artifact_id", ids), "1")
	if err != nil || len(recent) == len(byID) {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		for _, artifactID := range ids {
			// Either may have been deleted meanwhile.
			err = errs.First(err, tx.Exec(ctx, `INSERT INTO mirror_uses (artifact_id, workspace_id, used_at)
				SELECT a.id, w.id, CAST($3 AS BIGINT) FROM mirror_artifacts a, workspaces w WHERE a.id = $1 AND w.id = $2
				ON CONFLICT (artifact_id, workspace_id) DO UPDATE SET used_at = excluded.used_at`, artifactID, workspaceID, tx.Now))
		}
		return err
	})
}

// addUses gives artifacts the uses by the workspaces that the caller may see, the latest first.
func (s *Service) addUses(ctx context.Context, caller *access.Caller, artifacts []*Artifact) error {
	byID, ids := db.Index(artifacts, func(a *Artifact) string { return a.ID })
	uses, err := db.All[Use](ctx, s.db, `SELECT u.*, w.name AS workspace, w.project_id, w.organization_id, o.name AS organization
		FROM mirror_uses u JOIN workspaces w ON w.id = u.workspace_id JOIN organizations o ON o.id = w.organization_id`,
		db.In(new(db.Filter), "u.artifact_id", ids), "u.used_at DESC, w.id")
	for _, u := range uses {
		if caller.Can(access.SeeWorkspace, access.Scope{OrganizationID: u.OrganizationID, ProjectID: u.ProjectID, WorkspaceID: u.WorkspaceID}) {
			byID[u.ArtifactID].Uses = append(byID[u.ArtifactID].Uses, u)
		}
	}
	return err
}

// Supply describes an artifact to an agent.
func (a *Artifact) Supply() agentproto.Supply {
	return agentproto.Supply{ID: a.ID, Version: a.Version, Size: a.Size, SHA256: a.SHA256, ContentHash: a.ContentHash}
}

// OpenSupply streams an artifact to a run that was told of it.
func (s *Service) OpenSupply(ctx context.Context, caller *access.Caller, artifactID string) (io.ReadCloser, error) {
	if caller.Run == nil {
		return nil, errs.New(errs.Forbidden, "only a run is supplied")
	}
	a, err := db.Need[Artifact](ctx, s.db, "artifact", `SELECT * FROM mirror_artifacts WHERE id = $1`, artifactID)
	if err != nil {
		return nil, err
	}
	return s.blobs.Open(ctx, a.Archive)
}
