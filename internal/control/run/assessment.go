package run

import (
	"context"
	"io"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// AssessmentSource is the Source of the plan-only runs that check for drift.
const AssessmentSource = "headland-assessment"

// isAssessment is the condition that run r is such a check.
const isAssessment = `r.source = '` + AssessmentSource + `'`

// inForce is the configuration that a workspace's infrastructure was last made to match.
type inForce struct {
	run       *Run
	version   *configuration.Version
	overrides []variable.Override
}

// lastInForce ends a query for the last run r that began to apply, or found nothing at all to change.
// One that only refreshes does not count, since it may have come with any configuration.
func lastInForce() string {
	return `r.finished_at > 0 AND NOT r.plan_only AND NOT ` + operations["refresh_only"] + `
		AND (r.status_times LIKE '%"applying"%' OR r.status = 'planned_and_finished' AND NOT r.save_plan AND r.options NOT LIKE '%"targets":[%')
		ORDER BY r.finished_at DESC LIMIT 1`
}

func (s *Service) inForce(ctx context.Context, c *change) (f inForce, err error) {
	if c.ws.Mode == workspace.Local {
		return f, errs.New(errs.Invalid, `workspace %s only keeps state, since its execution-mode is "local", so the server cannot plan it`, c.ws.Slug())
	}
	f.run, err = db.Find[Run](ctx, c.tx, selectRuns+` WHERE r.workspace_id = $1 AND `+lastInForce(), c.ws.ID)
	switch {
	case err != nil:
		return f, err
	case f.run == nil || c.ws.CurrentStateID == "":
		return f, errs.New(errs.Invalid, "workspace %s has no applied configuration to compare with: apply one, or start a run that finds no changes", c.ws.Slug())
	case f.run.Options.V.Destroy && c.ws.ResourceCount == 0:
		return f, errs.New(errs.Invalid, "workspace %s has nothing that could drift, since %s destroyed it all", c.ws.Slug(), f.run.ID)
	case f.run.ConfigurationStatus != configuration.Uploaded:
		return f, errs.New(errs.Invalid, "the configuration that %s applied in workspace %s is archived: apply a newer one", f.run.ID, c.ws.Slug())
	}
	if f.version, err = configuration.Load(ctx, c.tx, f.run.ConfigurationID); err != nil {
		return f, err
	}
	f.overrides, err = keptVariables[variable.Override](ctx, s, c.tx, f.run.ID, "run")
	return f, err
}

// Unsettled says why a plan might now see a change that is half made, or returns "".
func Unsettled(ctx context.Context, r db.Reader, w *workspace.Workspace) (string, error) {
	if !w.Locked() {
		return "", nil
	}
	if w.HeldByRun() {
		if holder, err := load(ctx, r, w.HolderID); err != nil || holder.phase() == agentproto.Plan {
			return "", err
		}
	}
	return "the workspace is locked by " + w.Holder(), nil
}

// ReconciledSince reports whether a run that left no drift has been applied after a time.
func ReconciledSince(ctx context.Context, r db.Reader, workspaceID string, since db.Time) (bool, error) {
	applied, err := db.Select[db.JSON[agentproto.Options]](ctx, r,
		`SELECT options FROM runs WHERE workspace_id = $1 AND finished_at > $2 AND status = 'applied' ORDER BY finished_at DESC LIMIT 100`, workspaceID, since)
	return slices.ContainsFunc(applied, func(o db.JSON[agentproto.Options]) bool { return len(o.V.Targets) == 0 && !o.V.SkipRefresh }), err
}

// StartAssessment plans the configuration in force in a workspace that tx has acquired.
// Such a run leaves no audit entry, or the trail would hold little else.
func (s *Service) StartAssessment(ctx context.Context, tx *db.Tx, w *workspace.Workspace) (string, error) {
	runID := id.New("run")
	return runID, s.begin(tx, w, access.System()).do(ctx, func(c *change) error {
		f, err := s.inForce(ctx, c)
		if err != nil {
			return err
		}
		r := &Run{
			ID: runID, OrganizationID: w.OrganizationID, WorkspaceID: w.ID, ConfigurationID: f.version.ID,
			Status: Pending, Message: "Checking for drift", Source: AssessmentSource, PlanOnly: true,
			Engine: w.Engine, EngineVersion: w.EngineVersion, WorkingDirectory: f.run.WorkingDirectory, PluginDirectory: f.run.PluginDirectory,
			CreatedByID: c.caller.ID, CreatedAt: tx.Now,
		}
		r.Times.V = map[Status]db.Time{Pending: tx.Now}
		if err := runs.Insert(ctx, tx, r); err != nil {
			return err
		}
		return errs.First(s.keepVariables(ctx, tx, w, r, f.overrides), c.remember(ctx, r, "created", ""))
	})
}

// Repeat starts a run of the configuration in force, with the variables that its
// run was given. The run waits for approval, whatever the workspace's settings.
func (s *Service) Repeat(ctx context.Context, tx *db.Tx, caller *access.Caller, w *workspace.Workspace, request Request) (string, error) {
	runID := id.New("run")
	return runID, s.begin(tx, w, caller).do(ctx, func(c *change) error {
		// Queued behind another, it would undo whatever that one applies.
		ahead, err := db.Find[string](ctx, tx, `SELECT id FROM runs WHERE workspace_id = $1 AND finished_at = 0 AND NOT plan_only AND NOT save_plan LIMIT 1`, w.ID)
		if err != nil {
			return err
		}
		if ahead != nil {
			return errs.New(errs.Conflict, "run %s of workspace %s is unfinished, and may settle the drift: apply or discard it first", *ahead, w.Slug())
		}
		f, err := s.inForce(ctx, c)
		if err != nil {
			return err
		}
		request.Variables, request.AutoApply = f.overrides, new(false)
		if err := s.insert(ctx, c, runID, f.version, request); err != nil {
			return err
		}
		return tx.Exec(ctx, `UPDATE runs SET working_directory = $2, plugin_directory = $3 WHERE id = $1`, runID, f.run.WorkingDirectory, f.run.PluginDirectory)
	})
}

// Assessed returns the plan of a check that has finished, with no check of permission.
func (s *Service) Assessed(ctx context.Context, runID string) (*Review, planjson.Health, error) {
	r, err := load(ctx, s.DB, runID)
	if err != nil {
		return nil, planjson.Health{}, err
	}
	// Not through the cache, which is for the plans that people are reading.
	outline, err := s.readOutline(ctx, r)
	if err != nil {
		return nil, planjson.Health{}, err
	}
	plan, err := s.openArtifact(ctx, r, agentproto.ArtifactPlanJSON)
	if err != nil {
		return nil, planjson.Health{}, err
	}
	defer plan.Close()
	health, err := outline.Health(plan)
	return &Review{Outline: outline, service: s, run: r}, health, err
}

// Schemas streams those of a plan's providers, if its job was asked for them.
func (s *Service) Schemas(ctx context.Context, caller *access.Caller, runID string) (io.ReadCloser, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil {
		return nil, err
	}
	return s.openArtifact(ctx, r, agentproto.ArtifactSchemas)
}

// ForgetAssessment deletes the run of a check that is over, with its plan and its log.
func ForgetAssessment(ctx context.Context, tx *db.Tx, runID string) error {
	keys, err := db.Select[string](ctx, tx, `SELECT content_blob FROM log_chunks WHERE run_id = $1
		UNION SELECT a.content_blob FROM job_artifacts a JOIN jobs j ON j.id = a.job_id WHERE j.run_id = $1`, runID)
	for _, key := range keys {
		err = errs.First(err, blob.Trash(ctx, tx, key))
	}
	if err != nil {
		return err
	}
	return tx.Exec(ctx, `DELETE FROM runs WHERE id = $1`, runID)
}
