package tfeapi

import (
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type workspaceAttributes struct {
	Name                string            `json:"name"`
	Description         string            `json:"description"`
	Mode                workspace.Mode    `json:"execution-mode"`
	Operations          bool              `json:"operations"`
	Engine              agentproto.Engine `json:"engine"`
	EngineVersion       string            `json:"terraform-version"`
	WorkingDirectory    string            `json:"working-directory"`
	PluginDirectory     string            `json:"plugin-directory"`
	AutoApply           bool              `json:"auto-apply"`
	AutoApplyTriggered  bool              `json:"auto-apply-run-trigger"`
	AllowDestroyPlan    bool              `json:"allow-destroy-plan"`
	SpeculativeEnabled  bool              `json:"speculative-enabled"`
	FileTriggersEnabled bool              `json:"file-triggers-enabled"`
	QueueAllRuns        bool              `json:"queue-all-runs"`
	StructuredOutput    bool              `json:"structured-run-output-enabled"`
	GlobalRemoteState   bool              `json:"global-remote-state"`
	SourceName          string            `json:"source-name"`
	SourceURL           string            `json:"source-url"`
	RequiredApprovals   int               `json:"required-approvals"`
	PlanTimeout         *string           `json:"plan-timeout"`
	ApplyTimeout        *string           `json:"apply-timeout"`
	Locked              bool              `json:"locked"`
	LockReason          *string           `json:"locked-reason"`
	ResourceCount       int               `json:"resource-count"`
	TagNames            []string          `json:"tag-names"`
	CreatedAt           db.Time           `json:"created-at"`
	UpdatedAt           db.Time           `json:"updated-at"`
	Source              string            `json:"source"`
	TriggerPrefixes     []string          `json:"trigger-prefixes"`
	TriggerPatterns     []string          `json:"trigger-patterns"`
	RunCount            int               `json:"workspace-kpis-runs-count"`

	AssessmentsEnabled bool    `json:"assessments-enabled"`
	AssessmentInterval *string `json:"assessment-interval"`

	DestroyAt           db.Time   `json:"auto-destroy-at"`
	DestroyWhenIdle     *org.Idle `json:"auto-destroy-activity-duration"`
	DestroyOutcome      *string   `json:"auto-destroy-outcome"`
	InheritsAutoDestroy bool      `json:"inherits-project-auto-destroy"`
	Overwrites          struct {
		Mode bool `json:"execution-mode"`
		Pool bool `json:"agent-pool"`
	} `json:"setting-overwrites"`

	followingAttributes

	Actions struct {
		Destroyable bool `json:"is-destroyable"`
	} `json:"actions"`
	Permissions workspacePermissions `json:"permissions"`
}

type workspacePermissions struct {
	Update         bool `json:"can-update"`
	Destroy        bool `json:"can-destroy"`
	ForceDelete    bool `json:"can-force-delete"`
	Lock           bool `json:"can-lock"`
	Unlock         bool `json:"can-unlock"`
	ForceUnlock    bool `json:"can-force-unlock"`
	QueueRun       bool `json:"can-queue-run"`
	QueueApply     bool `json:"can-queue-apply"`
	QueueDestroy   bool `json:"can-queue-destroy"`
	ReadSettings   bool `json:"can-read-settings"`
	ReadState      bool `json:"can-read-state-versions"`
	ReadVariable   bool `json:"can-read-variable"`
	UpdateVariable bool `json:"can-update-variable"`
}

func (c *call) renderWorkspace(w *workspace.Workspace) jsonapi.Resource {
	can := func(p access.Permission) bool { return c.caller.Can(p, w.Scope()) }
	manage, lock := can(access.ManageWorkspace), can(access.LockWorkspace)
	attributes := workspaceAttributes{
		Name: w.Name, Description: w.Description, Mode: w.Mode, Operations: w.Mode != workspace.Local,
		Engine: w.Engine, EngineVersion: w.EngineVersion, WorkingDirectory: w.WorkingDirectory, PluginDirectory: w.PluginDirectory,
		RequiredApprovals: w.RequiredApprovals,
		AutoApply:         w.AutoApply, AutoApplyTriggered: w.AutoApplyTriggered, AllowDestroyPlan: w.AllowDestroyPlan, SpeculativeEnabled: w.SpeculativeEnabled,
		FileTriggersEnabled: w.FileTriggersEnabled, QueueAllRuns: w.QueueAllRuns, GlobalRemoteState: w.GlobalRemoteState,
		StructuredOutput: w.StructuredOutput, SourceName: w.SourceName, SourceURL: w.SourceURL, PlanTimeout: timeout(w.PlanTimeout), ApplyTimeout: timeout(w.ApplyTimeout),
		Locked: w.Locked(), LockReason: orNull(w.Reason), ResourceCount: max(w.ResourceCount, 0), TagNames: []string{},
		CreatedAt: w.CreatedAt, UpdatedAt: w.UpdatedAt, Source: w.Source, RunCount: w.RunCount,
		TriggerPrefixes: append([]string{}, w.TriggerPrefixes.V...), TriggerPatterns: append([]string{}, w.TriggerPatterns.V...),
		DestroyAt: w.DestroyAt(), DestroyWhenIdle: orNull(w.DestroyWhenIdle), DestroyOutcome: orNull(w.DestroyOutcome), InheritsAutoDestroy: w.InheritsAutoDestroy,
		Permissions: workspacePermissions{
			Update: manage, Destroy: can(access.DeleteWorkspace), ForceDelete: can(access.ForceDelete),
			Lock: lock, Unlock: lock, ForceUnlock: manage,
			QueueRun: can(access.QueuePlan), QueueApply: can(access.ApplyRun), QueueDestroy: can(access.ApplyRun),
			ReadSettings: true, ReadState: can(access.ReadState), ReadVariable: can(access.ReadVariables), UpdateVariable: can(access.WriteVariables),
		},
	}
	attributes.followingAttributes = c.renderFollowing(&w.Following)
	attributes.Actions.Destroyable = w.AllowDestroyPlan
	attributes.AssessmentsEnabled, attributes.AssessmentInterval = w.AssessmentsEnabled, timeout(w.AssessmentInterval)
	attributes.Overwrites.Mode, attributes.Overwrites.Pool = w.OwnExecution, w.OwnExecution
	for _, tag := range plainTags(w.Tags) {
		attributes.TagNames = append(attributes.TagNames, tag.Key)
	}
	relationships := jsonapi.Relationships{
		"organization":          jsonapi.ToOne("organizations", w.Organization),
		"project":               jsonapi.ToOne("projects", w.ProjectID),
		"agent-pool":            jsonapi.ToOne("agent-pools", w.PoolID),
		"ssh-key":               jsonapi.ToOne("ssh-keys", w.SSHKeyID),
		"current-run":           jsonapi.ToOne("runs", w.CurrentRunID),
		"current-state-version": jsonapi.ToOne("state-versions", w.CurrentStateID),

		"current-configuration-version": jsonapi.ToOne("configuration-versions", w.ConfigurationID),
		"current-assessment-result":     jsonapi.ToOne("assessment-results", w.AssessmentID),
	}
	if kind, _, _ := strings.Cut(w.HolderID, "-"); kind == "run" || kind == "user" || kind == "team" {
		relationships["locked-by"] = jsonapi.ToOne(kind+"s", w.HolderID)
	}
	if can(access.ReadVariables) {
		relationships["vars"] = jsonapi.ToMany("vars", w.VariableIDs)
	}
	resource := jsonapi.New("workspaces", w.ID, attributes, relationships)
	resource.Links = map[string]string{
		"self":      basePath + "organizations/" + w.Organization + "/workspaces/" + w.Name,
		"self-html": permalink.Workspace(w.Organization, w.Name),
	}
	if c.includes("effective_tag_bindings") {
		c.include(resource.Include(effectiveBindings, renderWorkspaceBindings(effectiveBindings, w))...)
	}
	return resource
}

func timeout(d time.Duration) *string {
	if d == 0 {
		return nil
	}
	return new(d.String())
}
