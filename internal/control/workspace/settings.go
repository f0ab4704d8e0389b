package workspace

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Settings change a workspace. A nil field is left alone.
type Settings struct {
	Name                *string            `json:"name"`
	Description         *string            `json:"description"`
	Mode                *Mode              `json:"execution-mode"`
	PoolID              *string            `json:"agent-pool-id"`
	Engine              *agentproto.Engine `json:"engine"`
	EngineVersion       *string            `json:"terraform-version"`
	WorkingDirectory    *string            `json:"working-directory"`
	PluginDirectory     *string            `json:"plugin-directory"`
	AutoApply           *bool              `json:"auto-apply"`
	AutoApplyTriggered  *bool              `json:"auto-apply-run-trigger"`
	RequiredApprovals   *int               `json:"required-approvals"`
	AllowDestroyPlan    *bool              `json:"allow-destroy-plan"`
	SpeculativeEnabled  *bool              `json:"speculative-enabled"`
	FileTriggersEnabled *bool              `json:"file-triggers-enabled"`
	QueueAllRuns        *bool              `json:"queue-all-runs"`
	StructuredOutput    *bool              `json:"structured-run-output-enabled"`
	GlobalRemoteState   *bool              `json:"global-remote-state"`
	SourceName          *string            `json:"source-name"`
	SourceURL           *string            `json:"source-url"`
	PlanTimeout         *string            `json:"plan-timeout"`
	ApplyTimeout        *string            `json:"apply-timeout"`
	TriggerPrefixes     *[]string          `json:"trigger-prefixes"`
	TriggerPatterns     *[]string          `json:"trigger-patterns"`
	ApplyAsReviewed     *bool              `json:"auto-apply-as-reviewed"`
	ApplyBeforeMerge    *bool              `json:"apply-before-merge"`
	AssessmentsEnabled  *bool              `json:"assessments-enabled"`
	AssessmentInterval  *string            `json:"assessment-interval"`

	Overwrites org.Overwrites `json:"setting-overwrites"`
	// A zero DestroyAt or DestroyWhenIdle calls off that kind of destruction.
	DestroyAt           *db.Time  `json:"auto-destroy-at" null:"clears"`
	DestroyWhenIdle     *org.Idle `json:"auto-destroy-activity-duration" null:"clears"`
	InheritsAutoDestroy *bool     `json:"inherits-project-auto-destroy"`

	// Operations is the older way to choose between Remote and Local.
	Operations          *bool `json:"operations"`
	ConfirmEngineChange bool  `json:"confirm-engine-change"`

	ProjectID  *string             `json:"-"`
	SSHKeyID   *db.Ref             `json:"-"`
	Repository *RepositorySettings `json:"-"`
	// Tags replace the workspace's own.
	Tags *[]Tag `json:"-"`
	// Client is the engine whose CLI makes the request, if one does.
	Client agentproto.Engine `json:"-"`
	// AnyVersion stores a version that is too old, and leaves it to runs to say so.
	AnyVersion bool `json:"-"`
	// Source says by what means a new workspace is made.
	Source string `json:"-"`

	// location is where Repository was found, if it names another, and spelling is how.
	location *Location
	spelling string
}

func (s Settings) applyTo(w *Workspace) error {
	if s.Engine != nil && *s.Engine != w.Engine && s.Engine.Known() && w.CurrentStateID != "" && !s.ConfirmEngineChange {
		return errs.Field("engine", "cannot simply change, because %s may be unable to read the state again once %s has written it: "+
			`to go ahead, send "confirm-engine-change": true as well`, w.Engine.Title(), s.Engine.Title())
	}
	db.Set(&w.Name, s.Name)
	db.Set(&w.Description, s.Description)
	db.Set(&w.ProjectID, s.ProjectID)
	db.Set(&w.SSHKeyID, s.SSHKeyID)
	db.Set(&w.Engine, s.Engine)
	db.Set(&w.EngineVersion, s.EngineVersion)
	db.Set(&w.WorkingDirectory, s.WorkingDirectory)
	db.Set(&w.PluginDirectory, s.PluginDirectory)
	db.Set(&w.AutoApply, s.AutoApply)
	db.Set(&w.AutoApplyTriggered, s.AutoApplyTriggered)
	db.Set(&w.RequiredApprovals, s.RequiredApprovals)
	db.Set(&w.AllowDestroyPlan, s.AllowDestroyPlan)
	db.Set(&w.SpeculativeEnabled, s.SpeculativeEnabled)
	db.Set(&w.FileTriggersEnabled, s.FileTriggersEnabled)
	db.Set(&w.QueueAllRuns, s.QueueAllRuns)
	db.Set(&w.StructuredOutput, s.StructuredOutput)
	db.Set(&w.GlobalRemoteState, s.GlobalRemoteState)
	db.Set(&w.SourceName, s.SourceName)
	db.Set(&w.SourceURL, s.SourceURL)
	w.EngineVersion = cmp.Or(strings.TrimSpace(w.EngineVersion), agentproto.Latest)
	return errs.First(
		org.CheckName(w.Name),
		org.CheckEngine("engine", w.Engine),
		CheckEngineVersion(w.EngineVersion),
		checkDirectory("working-directory", w.WorkingDirectory),
		checkDirectory("plugin-directory", w.PluginDirectory),
		errs.CheckText("description", w.Description, 4096),
		errs.CheckText("source-name", w.SourceName, 255),
		errs.CheckText("source-url", w.SourceURL, 2048),
		setTimeout(&w.PlanTimeout, "plan-timeout", s.PlanTimeout),
		setTimeout(&w.ApplyTimeout, "apply-timeout", s.ApplyTimeout),
		checkApprovals(w.RequiredApprovals),
		s.applyTriggerPaths(w),
		s.applyAssessments(&w.Assessments),
	)
}

func checkApprovals(count int) error {
	const most = 10
	if count < 0 || count > most {
		return errs.Field("required-approvals", "must be from 0 to %d, not %d", most, count)
	}
	return nil
}

// applyTriggerPaths lets either list replace the other, since only one can be in use.
func (s Settings) applyTriggerPaths(w *Workspace) error {
	var prefixes, patterns []string
	db.Set(&prefixes, s.TriggerPrefixes)
	db.Set(&patterns, s.TriggerPatterns)
	if len(prefixes) > 0 && len(patterns) > 0 {
		return errs.Field("trigger-patterns", "cannot be combined with trigger-prefixes: choose one")
	}
	if s.TriggerPrefixes != nil || len(patterns) > 0 {
		w.TriggerPrefixes.V = prefixes
	}
	if s.TriggerPatterns != nil || len(prefixes) > 0 {
		w.TriggerPatterns.V = patterns
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return errs.Field("trigger-patterns", `must be patterns such as "modules/**/*.tf", unlike %.100q`, pattern)
		}
	}
	return errs.First(checkPaths("trigger-prefixes", prefixes), checkPaths("trigger-patterns", patterns))
}

func checkPaths(field string, paths []string) error {
	const limit = 100
	if len(paths) > limit {
		return errs.Field(field, "is past the limit of %d paths", limit)
	}
	for _, text := range paths {
		if strings.TrimSpace(text) == "" {
			return errs.Field(field, "holds an empty path")
		}
		if err := errs.CheckText(field, text, 1024); err != nil {
			return err
		}
	}
	return nil
}

// CheckEngineVersion refuses a version that is not well formed. Whether such a
// release exists is for a run to find out.
func CheckEngineVersion(wanted string) error {
	if err := errs.CheckText("terraform-version", wanted, 100); err != nil {
		return err
	}
	if err := agentproto.CheckVersion(wanted); err != nil {
		return errs.Field("terraform-version", "%v", err)
	}
	return nil
}

func checkDirectory(field, dir string) error {
	if relative := strings.TrimLeft(dir, "/"); relative != "" && !filepath.IsLocal(relative) {
		return errs.Field(field, "must lie inside the configuration, and %.100q does not", dir)
	}
	return errs.CheckText(field, dir, 1024)
}

func setTimeout(timeout *time.Duration, field string, text *string) error {
	if text == nil {
		return nil
	}
	parsed, err := time.ParseDuration(cmp.Or(*text, "0"))
	if err != nil || parsed < 0 {
		return errs.Field(field, `must be a duration such as "90m", or "" for the server's default, not %.60q`, *text)
	}
	*timeout = parsed
	return nil
}

// checkFloor refuses a version that is being set, and could never run.
func (s Settings) checkFloor(w *Workspace) error {
	if s.EngineVersion == nil && s.Engine == nil || s.AnyVersion || w.Mode == Local {
		return nil
	}
	if err := (agentproto.Need{Wanted: agentproto.Build{Engine: w.Engine, Version: w.EngineVersion}}).Check(); err != nil {
		return errs.Field("terraform-version", "cannot be run: %v", err)
	}
	return nil
}

// defaultEngine picks the engine of a new workspace that names none: that of
// the CLI that creates it, else the only one that has its version, else the
// organization's.
func (s Settings) defaultEngine(ctx context.Context, tx *db.Tx, o *org.Organization) (agentproto.Engine, error) {
	if s.Client != "" || s.EngineVersion == nil {
		return cmp.Or(s.Client, o.DefaultEngine), nil
	}
	wanted := strings.TrimSpace(*s.EngineVersion)
	if wanted == "" || wanted == agentproto.Latest {
		return o.DefaultEngine, nil
	}
	if (agentproto.Need{Wanted: agentproto.Build{Engine: agentproto.OpenTofu, Version: wanted}}).Check() != nil {
		return agentproto.Terraform, nil
	}
	engines, err := fleet.EnginesWith(ctx, tx, tx.Now, o.ID, wanted)
	if err != nil {
		return "", err
	}
	held, err := mirror.HeldEngines(ctx, tx)
	for _, a := range held {
		if build := a.Build(); build.Satisfies(agentproto.Build{Engine: build.Engine, Version: wanted}) && !slices.Contains(engines, build.Engine) {
			engines = append(engines, build.Engine)
		}
	}
	if len(engines) == 1 {
		return engines[0], err
	}
	return o.DefaultEngine, err
}
