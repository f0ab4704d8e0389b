package web

import (
	"context"
	"path"
	"strings"

	"github.com/a-h/templ"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// runView is what every page of a run shows.
type runView struct {
	*run.Run
	url     string
	pulse   run.Pulse
	history []run.Step
	// plan is nil until there is one.
	plan *run.Review
	// reviewed is the plan that a merge request showed, if one did.
	reviewed *run.Run
	// departures is nil unless the plan differs from a reviewed one.
	departures *departureList
	// progress is nil until the apply starts.
	progress    *progress
	diagnostics run.Diagnostics
	findings    []run.Finding
	policies    []policy.SetResult
	aftermath   run.Aftermath
}

// findOwnRun returns the run in the path. Its workspace may have been renamed
// since the link was made, so the run itself says where it is.
func (v *visit) findOwnRun() (*run.Run, error) {
	r, err := v.Runs.Get(v.ctx, v.caller, v.id())
	if err != nil {
		return nil, err
	}
	v.ws, err = v.Workspaces.Get(v.ctx, v.caller, r.WorkspaceID)
	return r, errs.First(err, v.belongs("run", r.OrganizationID))
}

func (v *visit) runView() (r runView, err error) {
	// First, so that whatever happens while the rest is read counts as news.
	if r.pulse, err = v.Runs.Pulse(v.ctx, v.caller, v.id(), run.Pulse{}); err != nil {
		return r, err
	}
	if r.Run, err = v.findOwnRun(); err != nil {
		return r, err
	}
	r.url = v.runURL(r.Workspace, r.ID)
	if r.history, err = v.Runs.History(v.ctx, v.caller, r.ID); err != nil {
		return r, err
	}
	if r.plan, err = v.Runs.Review(v.ctx, v.caller, r.ID); err != nil {
		return r, err
	}
	if r.ReviewedRunID != "" {
		if r.reviewed, err = v.Runs.Get(v.ctx, v.caller, r.ReviewedRunID); err != nil {
			return r, err
		}
	}
	if r.departures, err = v.departures(r.Run, 0, departurePart); err != nil {
		return r, err
	}
	if r.progress, err = v.progress(r.Run, r.plan); err != nil {
		return r, err
	}
	if r.Verdict != "" {
		if _, r.policies, err = v.Runs.PolicyResults(v.ctx, v.caller, r.ID); err != nil {
			return r, err
		}
	}
	if r.findings, err = v.Runs.Findings(v.ctx, v.caller, r.ID); err != nil {
		return r, err
	}
	if r.diagnostics, err = v.Runs.Diagnostics(v.ctx, v.caller, r.ID); err != nil || !r.Status.Final() {
		return r, err
	}
	r.aftermath, err = v.Runs.Unrecorded(v.ctx, v.caller, r.ID)
	return r, err
}

// showRun shows the changes or, while there are none to show, the log.
func showRun(v *visit) error {
	r, err := v.runView()
	if err != nil {
		return err
	}
	if r.plan == nil {
		return v.showLog(r, agentproto.Plan)
	}
	changes, err := v.changes(r)
	if err != nil {
		return err
	}
	return v.show(changesPage(v, r, changes))
}

// showPart answers with a part of a run's page, or with a page around it for a browser that runs no scripts.
func (v *visit) showPart(r runView, part templ.Component) error {
	if !v.scripted() {
		part = partPage(v, r, part)
	}
	return v.show(part)
}

func showHistory(v *visit) error {
	history, err := v.Runs.History(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	return v.show(timeline(v.r.URL.Path, history))
}

// decision is something that a person can do to a run.
type decision struct {
	verb, label, style string
	// question is asked first, if there is one.
	question string
	offered  bool
}

func (v *visit) decisions(r runView) []decision {
	stops, manages := v.can(r.ToStop(v.caller)), v.can(access.ManageWorkspace)
	confirm := decision{verb: "confirm", label: "Confirm and apply", style: "primary", offered: r.Confirmable() && v.can(access.ApplyRun)}
	approves := r.Approvable() && r.MayApprove(v.caller)
	switch {
	case approves && r.Lacking() == 1:
		confirm.label = "Approve and apply"
	case approves:
		confirm.offered = false
	case r.Approvable():
		confirm.label = "Apply once approved"
	}
	if r.PlannedChanges.V.Destroy > 0 {
		confirm.style = "primary danger"
	}
	var offered []decision
	for _, d := range []decision{
		confirm,
		{"approve", "Approve", "", "", approves},
		{"override", "Override the policy", "danger", "", r.Status.Allows(run.Override) && v.can(r.ToOverride(v.caller))},
		{"acknowledge", "Acknowledge and free the workspace", "primary", "", r.HoldsLost() && v.can(access.ApplyRun)},
		{"discard", "Discard", "", "", r.Status.Allows(run.Discard) && stops},
		{"cancel", "Cancel run", "danger", "", r.Status.Allows(run.Cancel) && !r.Status.Allows(run.Discard) && r.CancelRequestedAt == 0 && stops},
		{
			"force-cancel", "Force cancel", "danger", "Kill the engine? What it has changed may not be recorded in the state.",
			// It is offered during the cool-off too, whose refusal says how long is left.
			r.Status.Allows(run.ForceCancel) && r.CancelRequestedAt != 0 && manages,
		},
		{
			"force-execute", "Run it next", "danger", "Discard or cancel the runs ahead of this one, and break any user's lock?",
			r.Status == run.Pending && r.LockHolderID != "" && !r.PlanOnly && !r.SavePlan && manages,
		},
	} {
		if d.offered {
			offered = append(offered, d)
		}
	}
	return offered
}

// orphanedComment returns what came with a refused decision, if there is no longer a form for one.
func (v *visit) orphanedComment(r runView) string {
	if len(v.decisions(r)) > 0 {
		return ""
	}
	return v.field("comment")
}

func decide(v *visit) (result, error) {
	act := map[string]func(ctx context.Context, caller *access.Caller, runID, comment string) error{
		"confirm": v.Runs.Confirm, "approve": v.Runs.Approve, "override": v.Runs.Override, "discard": v.Runs.Discard, "cancel": v.Runs.Cancel,
		"force-cancel": v.Runs.ForceCancel, "force-execute": v.Runs.ForceExecute, "acknowledge": v.Runs.Acknowledge,
	}[v.field("verb")]
	if act == nil {
		return result{}, errs.New(errs.Invalid, "choose what to do with the run")
	}
	return v.backToRun(), act(v.ctx, v.caller, v.id(), strings.TrimSpace(v.field("comment")))
}

func comment(v *visit) (result, error) {
	_, err := v.Runs.Comment(v.ctx, v.caller, v.id(), v.field("body"))
	return v.backToRun(), err
}

// backToRun leads from a form's action to the page above it.
func (v *visit) backToRun() result { return result{to: path.Dir(v.r.URL.EscapedPath())} }
