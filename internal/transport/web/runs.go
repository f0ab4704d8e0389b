package web

import (
	"strings"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/varfile"
)

func (v *visit) runFilter() run.Filter {
	return run.Filter{Statuses: v.statusFilter(), Search: v.query.Get("q"), User: v.query.Get("user")}
}

func showOrganizationRuns(v *visit) error {
	list, err := v.Runs.ListOrganization(v.ctx, v.caller, v.org.Name, v.runFilter(), v.page())
	if err != nil {
		return err
	}
	return v.show(organizationRunsPage(v, list))
}

func showWorkspaceRuns(v *visit) error {
	list, err := v.Runs.List(v.ctx, v.caller, v.ws.ID, v.runFilter(), v.page())
	if err != nil {
		return err
	}
	return v.show(workspaceRunsPage(v, list))
}

// findRun leads from any address that names a run to its page.
func findRun(v *visit) error {
	r, err := v.Runs.Get(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	if err := v.belongs("run", r.OrganizationID); err != nil {
		return err
	}
	return v.redirect(v.runURL(r.Workspace, r.ID))
}

func showNewRun(v *visit) error { return v.show(newRunPage(v)) }

// The kinds of run that the page starts.
const (
	planAndApply = "apply"
	planOnly     = "plan"
	savedPlan    = "save"
	refreshOnly  = "refresh"
	destroyAll   = "destroy"
)

func startRun(v *visit) (result, error) {
	request := run.Request{Message: v.field("message"), Source: sourceUI, Targets: v.lines("target-addrs"), Replace: v.lines("replace-addrs")}
	if request.Message == "" {
		request.Message = "Started in the browser"
	}
	request.Refresh, request.AllowEmptyApply = new(!v.checked("skip-refresh")), v.checked("allow-empty-apply")
	variables, err := varfile.Parse("variables", varfile.TFVars, []byte(v.field("variables")))
	if err != nil {
		return result{}, errs.Field("variables", "cannot be read: %s", strings.Replace(err.Error(), "variables:", "line ", 1))
	}
	for _, entry := range variables.Entries {
		request.Variables = append(request.Variables, variable.Override{Key: entry.Key, Value: entry.Constant()})
	}
	switch v.field("kind") {
	case planAndApply:
	case planOnly:
		request.PlanOnly, request.EngineVersion = true, strings.TrimSpace(v.field("terraform-version"))
	case savedPlan:
		request.SavePlan = true
	case refreshOnly:
		if !*request.Refresh || len(request.Replace) > 0 {
			return result{}, errs.Worded("kind", "a refresh-only run can neither skip the refresh nor replace anything")
		}
		request.RefreshOnly, request.AutoApply = true, new(false)
	case destroyAll:
		// One click must not destroy a workspace that applies automatically.
		request.Destroy, request.AutoApply = true, new(false)
	default:
		return result{}, errs.Field("kind", "is required")
	}
	r, err := v.Runs.Create(v.ctx, v.caller, v.ws.ID, request)
	if err != nil {
		return result{}, err
	}
	return result{to: v.runURL(r.Workspace, r.ID)}, nil
}
