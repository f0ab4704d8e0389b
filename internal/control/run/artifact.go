package run

import (
	"context"
	"io"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/mask"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// OpenConfiguration streams the archive of a running job's run.
func (s *Service) OpenConfiguration(ctx context.Context, token string) (io.ReadCloser, error) {
	r, err := s.runOf(ctx, token)
	if err != nil {
		return nil, err
	}
	version, err := configuration.Load(ctx, s.DB, r.ConfigurationID)
	if err != nil {
		return nil, err
	}
	return s.Blobs.Open(ctx, version.Archive)
}

// OpenState streams the state that a running job's plan is, or was, made from.
func (s *Service) OpenState(ctx context.Context, token string) (io.ReadCloser, error) {
	r, err := s.runOf(ctx, token)
	if err != nil {
		return nil, err
	}
	version, err := state.Load(ctx, s.DB, r.BaseStateID)
	if err != nil {
		return nil, err
	}
	return s.Blobs.Open(ctx, version.Blob)
}

// OpenDirectory streams the directory that the plan of a running apply left.
func (s *Service) OpenDirectory(ctx context.Context, token string) (io.ReadCloser, error) {
	r, err := s.runOf(ctx, token)
	if err != nil {
		return nil, err
	}
	return s.openArtifact(ctx, r, agentproto.ArtifactDirectory)
}

func (s *Service) runOf(ctx context.Context, token string) (*Run, error) {
	j, err := s.runningJobOf(ctx, token)
	if err != nil {
		return nil, err
	}
	return load(ctx, s.DB, j.RunID)
}

// PutArtifact stores a product of a running plan. The first upload stands.
func (s *Service) PutArtifact(ctx context.Context, token string, name agentproto.Artifact, content io.Reader) error {
	j, err := s.runningJobOf(ctx, token)
	if err != nil {
		return err
	}
	known := []agentproto.Artifact{agentproto.ArtifactPlanJSON, agentproto.ArtifactDirectory, agentproto.ArtifactSchemas}
	if j.Phase != agentproto.Plan || !slices.Contains(known, name) {
		return errs.New(errs.Invalid, "a job of phase %s has no artifact %.60q", j.Phase, name)
	}
	key, err := s.Blobs.Put(ctx, j.WorkspaceID, s.config.MaxArtifact.Limit(content, "the plan's "+string(name)))
	if err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		stored, err := db.Select[string](ctx, tx, `INSERT INTO job_artifacts (job_id, name, content_blob) VALUES ($1, $2, $3)
			ON CONFLICT DO NOTHING RETURNING name`, j.ID, name, key)
		if err != nil || len(stored) > 0 {
			return err
		}
		return blob.Trash(ctx, tx, string(key))
	})
}

// PlanJSON streams a plan as `show -json` prints it. That holds sensitive values
// in clear, and the whole prior state.
func (s *Service) PlanJSON(ctx context.Context, caller *access.Caller, runID string) (io.ReadCloser, error) {
	r, err := s.authorizeClearPlan(ctx, caller, runID)
	if err != nil {
		return nil, err
	}
	return s.openArtifact(ctx, r, agentproto.ArtifactPlanJSON)
}

func (s *Service) authorizeClearPlan(ctx context.Context, caller *access.Caller, runID string) (*Run, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil {
		return nil, err
	}
	if err := caller.Check(access.ReadState, r.Scope()); err != nil {
		return nil, err
	}
	return r, audit.Note(ctx, s.DB, caller, audit.Entry{OrganizationID: r.OrganizationID, Action: "plan.read", ResourceID: r.ID})
}

// RedactedPlan writes a finished plan in the form that the CLI renders, without
// its sensitive values.
func (s *Service) RedactedPlan(ctx context.Context, caller *access.Caller, runID string, w io.Writer) error {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil {
		return err
	}
	plan, err := s.openArtifact(ctx, r, agentproto.ArtifactPlanJSON)
	if err != nil {
		return err
	}
	defer plan.Close()
	var redaction planjson.Redaction
	if redaction.Mask, err = s.maskOf(ctx, r); err != nil {
		return err
	}
	switch schemas, err := s.openArtifact(ctx, r, agentproto.ArtifactSchemas); {
	case err == nil:
		defer schemas.Close()
		redaction.Schemas = schemas
	case !errs.Is(err, errs.NotFound):
		return err
	}
	return redaction.Write(w, plan)
}

// maskOf returns what hides a plan's sensitive variables, its connections' secrets and those of earlier applies, as its
// log does, or nil if there are none. The engine marks only those that the configuration calls sensitive.
func (s *Service) maskOf(ctx context.Context, r *Run) (func(string) string, error) {
	inputs, err := s.inputs(ctx, s.DB, r.ID)
	if err != nil {
		return nil, err
	}
	variables, err := inputs.For(agentproto.Plan, r.PlanOnly)
	if err != nil {
		return nil, err
	}
	secrets, err := s.Variables.FormerSecrets(ctx, s.DB, r.WorkspaceID, variables)
	if secrets = append(secrets, agentproto.Secrets(variables)...); len(secrets) == 0 {
		return nil, err
	}
	return mask.New(secrets...).String, err
}

func (s *Service) openArtifact(ctx context.Context, r *Run, name agentproto.Artifact) (io.ReadCloser, error) {
	key, err := db.Find[blob.Key](ctx, s.DB, `SELECT content_blob FROM job_artifacts WHERE job_id = $1 AND name = $2`, r.PlanJobID, name)
	if err != nil {
		return nil, err
	}
	if key == nil && r.PlanRemoval() != "" {
		return nil, errs.New(errs.NotFound, "run %s has no plan any more. %s", r.ID, r.PlanRemoval())
	}
	if key == nil || r.Progress(agentproto.Plan).Status != PhaseFinished && r.Status != PostPlanRunning {
		return nil, errs.New(errs.NotFound, "run %s is %s, and its plan has no %s", r.ID, r.Status, name)
	}
	return s.Blobs.Open(ctx, *key)
}

// trashDirectories drops what only an apply could have needed. A plan file holds
// secrets, so it is kept no longer than that.
func trashDirectories(ctx context.Context, tx *db.Tx, runID string) error {
	keys, err := db.Select[string](ctx, tx, `DELETE FROM job_artifacts WHERE name = $1 AND job_id IN (SELECT id FROM jobs WHERE run_id = $2)
		RETURNING content_blob`, agentproto.ArtifactDirectory, runID)
	for _, key := range keys {
		if err := blob.Trash(ctx, tx, key); err != nil {
			return err
		}
	}
	return err
}
