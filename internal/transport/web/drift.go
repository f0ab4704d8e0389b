package web

import (
	"github.com/headland-iac/headland/internal/control/drift"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// driftView is one result of a workspace, and what surrounds it.
type driftView struct {
	// shown is nil until the first check has ended.
	shown     *drift.Result
	history   db.List[drift.Result]
	timetable drift.Timetable
}

func (d driftView) checking() bool {
	return len(d.history.Items) > 0 && d.history.Items[0].Status == drift.Pending
}

func (v *visit) currentAssessment() (*drift.Result, error) {
	if v.ws.AssessmentID == "" {
		return nil, nil
	}
	return v.Drift.Current(v.ctx, v.caller, v.ws.ID)
}

func showDrift(v *visit) (err error) {
	var d driftView
	if v.id() == "" {
		d.shown, err = v.currentAssessment()
	} else if d.shown, err = v.Drift.Get(v.ctx, v.caller, v.id(), ""); err == nil && d.shown.WorkspaceID != v.ws.ID {
		err = errs.Missing("assessment result", v.id())
	}
	if err != nil {
		return err
	}
	if d.history, err = v.Drift.List(v.ctx, v.caller, v.ws.ID, everything); err != nil {
		return err
	}
	if d.timetable, err = v.Drift.Timetable(v.ctx, v.caller, v.ws.ID); err != nil {
		return err
	}
	return v.show(driftPage(v, d))
}

func showOrganizationDrift(v *visit) error {
	list, err := v.Drift.Troubled(v.ctx, v.caller, v.org.Name, v.page())
	if err != nil {
		return err
	}
	return v.show(organizationDriftPage(v, list))
}

func checkForDrift(v *visit) (result, error) {
	_, err := v.Drift.Check(v.ctx, v.caller, v.ws.ID)
	return result{to: v.wsURL("drift"), notice: "A check was started."}, err
}

func resolveDrift(remedy drift.Remedy) deed {
	return func(v *visit) (result, error) {
		r, err := v.Drift.Resolve(v.ctx, v.caller, v.id(), remedy, sourceUI)
		if err != nil {
			return result{}, err
		}
		return result{to: v.runURL(r.Workspace, r.ID)}, nil
	}
}

func (v *visit) assessmentURL(r *drift.Result) string {
	return v.orgURL("workspaces", r.Workspace, "drift", r.ID)
}

func assessmentLook(r *drift.Result) (ui.Tone, ui.Glyph) {
	switch {
	case r.Status == drift.Pending:
		return ui.Busy, ui.Clock
	case r.Status == drift.Canceled:
		return ui.Neutral, ui.Cross
	case r.Status == drift.Errored:
		return ui.Bad, ui.Cross
	case r.Troubled:
		return ui.Warning, ui.Alert
	default:
		return ui.Good, ui.Tick
	}
}

func enforcementHint(v *visit) string {
	if v.org.AssessmentsEnforced {
		return "The organization has every workspace checked, whatever is set here."
	}
	return ""
}

// driftSection shows the resources of one kind.
type driftSection struct {
	kind                        drift.Kind
	title, intro, before, after string
}

var driftSections = []driftSection{
	{kind: drift.Deleted, title: "Deleted outside"},
	{drift.Changed, "Changed outside", "A run would undo these.", "In the state", "Found"},
	{drift.Unapplied, "Not drift, but a run would change them", "A variable or a data source has changed, or drift was accepted that the configuration does not have.", "Now", "After a run"},
	{drift.Tolerated, "Changed outside, but left open by the configuration", "These are not counted, and no run would undo them.", "In the state", "Found"},
}

func (s driftSection) of(details *drift.Details) (resources []drift.Resource) {
	for _, r := range details.Resources {
		if r.Kind == s.kind {
			resources = append(resources, r)
		}
	}
	return resources
}
