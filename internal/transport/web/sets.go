package web

import (
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func (v *visit) managesSetsOf(projectID string) bool {
	return v.caller.Can(access.ManageVariableSets, access.Scope{OrganizationID: v.org.ID, ProjectID: projectID})
}

func showSets(v *visit) error {
	list, err := v.Variables.Sets(v.ctx, v.caller, v.org.Name, "", v.page())
	if err != nil {
		return err
	}
	projects, err := v.projectOptions()
	if err != nil {
		return err
	}
	owners := orAny("The organization", projects)
	return v.show(setsPage(v, list, owners, slices.DeleteFunc(slices.Clone(owners), func(o ui.Option) bool { return !v.managesSetsOf(o.Value) })))
}

func createSet(v *visit) (result, error) {
	set, err := v.Variables.CreateSet(v.ctx, v.caller, v.org.Name, v.field("parent"), settings[variable.SetSettings](v))
	if err != nil {
		return result{}, err
	}
	return result{to: v.settingsURL("variable-sets", set.ID), notice: "The set is created. Add variables, and say where it applies."}, nil
}

type setDetails struct {
	*variable.Set
	variables  []variable.Contender
	projects   []ui.Option
	workspaces workspaceChoice
}

func showSet(v *visit) (err error) {
	var s setDetails
	if s.Set, err = v.Variables.Set(v.ctx, v.caller, v.id()); err != nil {
		return err
	}
	if s.projects, err = v.projectOptions(); err != nil {
		return err
	}
	if s.ProjectID != "" {
		s.projects = slices.DeleteFunc(s.projects, func(o ui.Option) bool { return o.Value != string(s.ProjectID) })
	}
	if s.workspaces, err = v.workspaceChoice(s.Workspaces); err != nil {
		return err
	}
	holder, _ := v.variableHolder()
	variables, err := v.Variables.List(v.ctx, v.caller, holder)
	if err := errs.First(err, v.belongs("variable set", s.OrganizationID)); err != nil {
		return err
	}
	for _, x := range variables {
		s.variables = append(s.variables, variable.Contender{Variable: x})
	}
	return v.show(setPage(v, s, v.managesSetsOf(string(s.ProjectID))))
}

func updateSet(v *visit) (result, error) {
	now, err := v.Variables.Set(v.ctx, v.caller, v.id())
	if err != nil {
		return result{}, err
	}
	s := settings[variable.SetSettings](v)
	s.Projects = rechosen(v, "projects", now.Projects)
	if s.Workspaces, err = v.chosenWorkspaces("workspaces", now.Workspaces); err != nil {
		return result{}, err
	}
	if v.checked("global") && v.edited("global") {
		s.Projects, s.Workspaces = new([]string), new([]string)
	}
	_, err = v.Variables.UpdateSet(v.ctx, v.caller, v.id(), s)
	return result{to: v.settingsURL("variable-sets", v.id()), notice: "The set is saved."}, err
}

func deleteSet(v *visit) (result, error) {
	return result{to: v.settingsURL("variable-sets"), notice: "The set is deleted."}, v.Variables.DeleteSet(v.ctx, v.caller, v.id())
}
