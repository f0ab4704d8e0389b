package run

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

const maxAddresses = 1000

// Request describes a new run.
type Request struct {
	Message         string              `json:"message"`
	Destroy         bool                `json:"is-destroy"`
	Refresh         *bool               `json:"refresh"`
	RefreshOnly     bool                `json:"refresh-only"`
	AllowEmptyApply bool                `json:"allow-empty-apply"`
	PlanOnly        bool                `json:"plan-only"`
	SavePlan        bool                `json:"save-plan"`
	Targets         []string            `json:"target-addrs"`
	Replace         []string            `json:"replace-addrs"`
	Variables       []variable.Override `json:"variables"`
	// AutoApply, if given, beats the workspace's setting.
	AutoApply *bool `json:"auto-apply"`
	// EngineVersion tries another version in a plan-only run.
	EngineVersion string `json:"terraform-version"`
	// IdempotencyKey lets a request be repeated: a workspace has at most one run for a key.
	IdempotencyKey string `json:"idempotency-key"`

	// ConfigurationID defaults to the workspace's current version.
	ConfigurationID string `json:"-"`
	Source          string `json:"-"`
	// Structured means that the client can render a plan itself. It is left to, if
	// the workspace says so.
	Structured bool `json:"-"`

	part Part
}

func (q Request) options() agentproto.Options {
	return agentproto.Options{
		Destroy: q.Destroy, SkipRefresh: q.Refresh != nil && !*q.Refresh, RefreshOnly: q.RefreshOnly,
		AllowEmptyApply: q.AllowEmptyApply, Targets: q.Targets, Replace: q.Replace, Structured: q.Structured,
	}
}

func (q Request) message() string {
	// The CLIs send none, and their sources are "terraform" and "terraform+cloud".
	if strings.HasPrefix(q.Source, "terraform") {
		return cmp.Or(q.Message, "Triggered via CLI")
	}
	return cmp.Or(q.Message, "Triggered via API")
}

func (q Request) check(w *workspace.Workspace) error {
	switch {
	case w.Mode == workspace.Local:
		return errs.New(errs.Invalid, `workspace %s only keeps state, since its execution-mode is "local": run the CLI yourself, or change the mode`, w.Slug())
	case q.Destroy && !w.AllowDestroyPlan:
		return errs.Field("is-destroy", "is not allowed, because workspace %s has allow-destroy-plan switched off", w.Slug())
	case q.RefreshOnly && (q.Destroy || q.options().SkipRefresh || len(q.Replace) > 0):
		return errs.Field("refresh-only", "cannot be combined with is-destroy, replace-addrs or refresh: false")
	case q.SavePlan && q.PlanOnly:
		return errs.Field("save-plan", "cannot be combined with plan-only or a speculative configuration, whose plans are never applied")
	case q.EngineVersion != "" && !q.PlanOnly:
		return errs.Field("terraform-version", "can be set only on a plan-only run: change the workspace's version instead")
	}
	return errs.First(
		errs.CheckText("message", q.Message, 4096),
		errs.CheckText("idempotency-key", q.IdempotencyKey, 255),
		checkAddresses("target-addrs", q.Targets),
		checkAddresses("replace-addrs", q.Replace),
		workspace.CheckEngineVersion(cmp.Or(q.EngineVersion, agentproto.Latest)),
	)
}

// checkAddresses leaves the syntax to the engine, which explains it better.
func checkAddresses(field string, addresses []string) error {
	if len(addresses) > maxAddresses {
		return errs.Field(field, "is past the limit of %d addresses", maxAddresses)
	}
	for _, address := range addresses {
		if strings.TrimSpace(address) == "" {
			return errs.Field(field, "holds an empty address")
		}
		if err := errs.CheckText(field, address, 1024); err != nil {
			return err
		}
	}
	return nil
}

// Create starts a run, or queues it.
func (s *Service) Create(ctx context.Context, caller *access.Caller, workspaceID string, request Request) (*Run, error) {
	if _, err := workspace.Authorize(ctx, s.DB, caller, workspaceID, access.QueuePlan); err != nil {
		return nil, err
	}
	if err := s.Variables.CheckOverrides(request.Variables); err != nil {
		return nil, err
	}
	runID := id.New("run")
	if request.IdempotencyKey != "" {
		runID = id.Derive("run", workspaceID, request.IdempotencyKey)
	}
	err := s.change(ctx, caller, workspaceID, func(c *change) error {
		if request.IdempotencyKey != "" {
			if _, err := load(ctx, c.tx, runID); !errs.Is(err, errs.NotFound) {
				return err
			}
		}
		if err := caller.Check(access.ApplyRun, c.ws.Scope()); err != nil {
			if request.AutoApply != nil && *request.AutoApply {
				return err
			}
			request.AutoApply = new(false) // or the workspace's setting would apply it for them
		}
		request.Structured = request.Structured && c.ws.StructuredOutput
		version, err := c.configurationFor(ctx, request.ConfigurationID)
		if err != nil {
			return err
		}
		return s.insert(ctx, c, runID, version, request)
	})
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, caller, runID)
}

// UploadConfiguration takes in a configuration version's archive, and starts
// the runs that waited for it or that it asks for.
func (s *Service) UploadConfiguration(ctx context.Context, versionID string, content io.Reader) error {
	return s.Configurations.Upload(ctx, versionID, content, func(tx *db.Tx, w *workspace.Workspace, version *configuration.Version) error {
		c := s.begin(tx, w, &access.Caller{ID: version.CreatedByID, Name: version.CreatedByName})
		return c.do(ctx, func(c *change) error {
			if version.Status != configuration.Uploaded || !version.AutoQueueRuns || w.Mode == workspace.Local {
				return nil
			}
			return s.insert(ctx, c, id.New("run"), version, Request{
				Message: "New configuration uploaded", Source: commitSource, AutoApply: new(w.AutoApply && !version.Provisional),
			})
		})
	})
}

func (c *change) configurationFor(ctx context.Context, versionID string) (*configuration.Version, error) {
	if versionID == "" {
		version, err := configuration.Current(ctx, c.tx, c.ws.ID)
		if version == nil && err == nil {
			return nil, errs.Field("configuration-version", "is missing, and workspace %s has none yet: upload one first", c.ws.Slug())
		}
		return version, err
	}
	version, err := configuration.Load(ctx, c.tx, versionID)
	switch {
	case errs.Is(err, errs.NotFound), err == nil && version.WorkspaceID != c.ws.ID:
		return nil, errs.Field("configuration-version", "names %.60q, which is not in workspace %s", versionID, c.ws.Slug())
	case err == nil && version.Status == configuration.Errored:
		return nil, errs.Field("configuration-version", "%s cannot be run: %s", versionID, version.ErrorMessage)
	case err == nil && version.Status == configuration.Archived:
		return nil, errs.Field("configuration-version", "%s cannot be run, because it is archived: upload it again as a new version", versionID)
	}
	return version, err
}

func (s *Service) insert(ctx context.Context, c *change, runID string, version *configuration.Version, q Request) error {
	q.PlanOnly = q.PlanOnly || version.Speculative
	if err := q.check(c.ws); err != nil {
		return err
	}
	r := &Run{
		ID: runID, OrganizationID: c.ws.OrganizationID, WorkspaceID: c.ws.ID, ConfigurationID: version.ID, Status: Pending,
		Message: q.message(), Source: q.Source, PlanOnly: q.PlanOnly, SavePlan: q.SavePlan, AutoApply: c.ws.AutoApply,
		Engine: c.ws.Engine, EngineVersion: cmp.Or(q.EngineVersion, c.ws.EngineVersion), WorkingDirectory: c.ws.WorkingDirectory, PluginDirectory: c.ws.PluginDirectory,
		CreatedByID: c.caller.ID, CreatedAt: c.tx.Now, Part: q.part,
	}
	r.Options.V, r.Times.V = q.options(), map[Status]db.Time{Pending: c.tx.Now}
	db.Set(&r.AutoApply, q.AutoApply)
	r.AutoApply = r.AutoApply && r.queues()
	if _, err := c.expectPolicies(ctx, r); err != nil {
		return err
	}
	if err := runs.Insert(ctx, c.tx, r); err != nil {
		return err
	}
	if err := s.keepVariables(ctx, c.tx, c.ws, r, q.Variables); err != nil {
		return err
	}
	return errs.First(c.remember(ctx, r, "created", ""), c.ws.Record(ctx, c.tx, c.caller, "run.create", r.ID, ""), c.announceStatus(ctx, r))
}

// keepVariables copies the variables, so that later edits do not reach the run.
func (s *Service) keepVariables(ctx context.Context, tx *db.Tx, w *workspace.Workspace, r *Run, overrides []variable.Override) error {
	snapshot, err := s.Variables.Snapshot(ctx, tx, w)
	if err != nil {
		return err
	}
	sealedSnapshot, err := seal.Value(s.Keys, r.ID+"/workspace", snapshot)
	if err != nil {
		return err
	}
	sealedOverrides, err := seal.Value(s.Keys, r.ID+"/run", overrides)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO run_variables (run_id, sealed_workspace_values, sealed_run_values) VALUES ($1, $2, $3)`,
		r.ID, sealedSnapshot, sealedOverrides)
}

func keptVariables[T any](ctx context.Context, s *Service, r db.Reader, runID, origin string) ([]T, error) {
	sealed, err := db.Get[[]byte](ctx, r, `SELECT sealed_`+origin+`_values FROM run_variables WHERE run_id = $1`, runID)
	if err != nil {
		return nil, err
	}
	return seal.Open[[]T](s.Keys, runID+"/"+origin, sealed)
}

func (s *Service) inputs(ctx context.Context, r db.Reader, runID string) (in variable.Inputs, err error) {
	if in.Workspace, err = keptVariables[variable.Definition](ctx, s, r, runID, "workspace"); err != nil {
		return in, err
	}
	in.Overrides, err = keptVariables[variable.Override](ctx, s, r, runID, "run")
	return in, err
}
