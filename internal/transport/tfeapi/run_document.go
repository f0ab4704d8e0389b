package tfeapi

import (
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type runAttributes struct {
	Status            run.Status          `json:"status"`
	Reason            *string             `json:"status-reason"`
	Timestamps        map[string]db.Time  `json:"status-timestamps"`
	Message           string              `json:"message"`
	Source            string              `json:"source"`
	Engine            agentproto.Engine   `json:"engine"`
	EngineVersion     string              `json:"terraform-version"`
	HasChanges        bool                `json:"has-changes"`
	Destroy           bool                `json:"is-destroy"`
	Refresh           bool                `json:"refresh"`
	RefreshOnly       bool                `json:"refresh-only"`
	AllowEmptyApply   bool                `json:"allow-empty-apply"`
	AutoApply         bool                `json:"auto-apply"`
	PlanOnly          bool                `json:"plan-only"`
	SavePlan          bool                `json:"save-plan"`
	Comparison        *run.Comparison     `json:"comparison"`
	RequiredApprovals int                 `json:"required-approvals"`
	Verdict           *run.Verdict        `json:"policy-verdict"`
	Targets           []string            `json:"target-addrs"`
	Replace           []string            `json:"replace-addrs"`
	Variables         []variable.Override `json:"variables"`
	CreatedAt         db.Time             `json:"created-at"`
	CanceledAt        db.Time             `json:"canceled-at"`
	ForceCancelAt     db.Time             `json:"force-cancel-available-at"`
	Actions           runActions          `json:"actions"`
	Permissions       runPermissions      `json:"permissions"`
}

type runActions struct {
	Confirmable     bool `json:"is-confirmable"`
	Discardable     bool `json:"is-discardable"`
	Cancelable      bool `json:"is-cancelable"`
	ForceCancelable bool `json:"is-force-cancelable"`
	Acknowledgeable bool `json:"is-acknowledgeable"`
	Approvable      bool `json:"is-approvable"`
	Overridable     bool `json:"is-overridable"`
}

type runPermissions struct {
	Apply        bool `json:"can-apply"`
	Discard      bool `json:"can-discard"`
	Cancel       bool `json:"can-cancel"`
	ForceCancel  bool `json:"can-force-cancel"`
	ForceExecute bool `json:"can-force-execute"`
	Approve      bool `json:"can-approve"`
	Override     bool `json:"can-override-policy-check"`
}

func (c *call) renderRun(r *run.Run) jsonapi.Resource {
	options := r.Options.V
	can := func(p access.Permission) bool { return c.caller.Can(p, r.Scope()) }
	stop, force := can(r.ToStop(c.caller)), can(access.ManageWorkspace)
	attributes := runAttributes{
		Status: r.Status, Reason: orNull(r.Reason), Timestamps: map[string]db.Time{}, Message: r.Message, Source: r.Source,
		Engine: r.Engine, EngineVersion: r.EngineVersion, HasChanges: r.HasChanges, Destroy: options.Destroy,
		Refresh: !options.SkipRefresh, RefreshOnly: options.RefreshOnly, AllowEmptyApply: options.AllowEmptyApply,
		AutoApply: r.AutoApply, PlanOnly: r.PlanOnly, SavePlan: r.SavePlan, Comparison: orNull(r.Comparison), Targets: options.Targets, Replace: options.Replace,
		Variables: append([]variable.Override{}, r.Overrides...), CreatedAt: r.CreatedAt, CanceledAt: r.CancelRequestedAt, ForceCancelAt: r.ForceCancelAt(),
		Actions: runActions{
			Confirmable: r.Confirmable(), Discardable: r.Status.Allows(run.Discard),
			Cancelable:      r.Status.Allows(run.Cancel) && r.CancelRequestedAt == 0,
			ForceCancelable: r.ForceCancelable(time.Now()),
			Acknowledgeable: r.HoldsLost(), Approvable: r.Approvable(), Overridable: r.Status.Allows(run.Override),
		},
		Permissions: runPermissions{
			Apply: can(access.ApplyRun), Discard: stop, Cancel: stop, ForceCancel: force, ForceExecute: force,
			Approve: r.MayApprove(c.caller), Override: can(r.ToOverride(c.caller)),
		},
		RequiredApprovals: r.RequiredApprovals, Verdict: orNull(r.Verdict),
	}
	for status, at := range r.Times.V {
		attributes.Timestamps[strings.ReplaceAll(string(status), "_", "-")+"-at"] = at
	}
	attributes.Timestamps["plan-queueable-at"] = r.CreatedAt
	if r.ForceCanceledAt != 0 {
		attributes.Timestamps["force-canceled-at"] = r.ForceCanceledAt
	}
	resource := jsonapi.New("runs", r.ID, attributes, jsonapi.Relationships{
		"workspace":             jsonapi.ToOne("workspaces", r.WorkspaceID),
		"configuration-version": jsonapi.ToOne("configuration-versions", r.ConfigurationID),
		"plan":                  jsonapi.ToOne("plans", id.Rename(r.ID, "plan")),
		"apply":                 jsonapi.ToOne("applies", id.Rename(r.ID, "apply")),
		"created-by":            toUser(r.CreatedByID),
		"confirmed-by":          toUser(r.ConfirmedByID),
		"rollout":               jsonapi.ToOne("rollouts", r.RolloutID),
		"reviewed-run":          jsonapi.ToOne("runs", r.ReviewedRunID),
		"approved-by":           jsonapi.ToMany("users", r.Approvers.V),
	})
	resource.Include("task-stages", c.stagesOf(r))
	return resource
}

type phaseAttributes struct {
	Status       run.PhaseStatus    `json:"status"`
	Timestamps   map[string]db.Time `json:"status-timestamps"`
	LogURL       string             `json:"log-read-url"`
	HasChanges   bool               `json:"has-changes"`
	Additions    int                `json:"resource-additions"`
	Changes      int                `json:"resource-changes"`
	Destructions int                `json:"resource-destructions"`
	Imports      int                `json:"resource-imports"`
}

// renderPhase renders a run's plan or apply, whose identifier is the run's own
// under another prefix.
func (c *call) renderPhase(r *run.Run, phase agentproto.Phase) jsonapi.Resource {
	kind, log, changes := "plans", readPlanLog, r.PlannedChanges.V
	if phase == agentproto.Apply {
		kind, log, changes = "applies", readApplyLog, r.AppliedChanges.V
	}
	progress := r.Progress(phase)
	timestamps := map[string]db.Time{}
	for name, at := range map[string]db.Time{"queued": progress.QueuedAt, "started": progress.StartedAt} {
		if at != 0 {
			timestamps[name+"-at"] = at
		}
	}
	if progress.Status.Final() {
		timestamps[string(progress.Status)+"-at"] = progress.EndedAt
	}
	return jsonapi.New(kind, id.Rename(r.ID, string(phase)), phaseAttributes{
		Status: progress.Status, Timestamps: timestamps, LogURL: c.sign(log, r.ID), HasChanges: r.HasChanges,
		Additions: changes.Add, Changes: changes.Change, Destructions: changes.Destroy, Imports: changes.Import,
	}, nil)
}
