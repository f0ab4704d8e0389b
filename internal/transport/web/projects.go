package web

import (
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

func showProjects(v *visit) error {
	list, err := v.Organizations.Projects(v.ctx, v.caller, v.org.Name, org.ProjectFilter{Sort: db.Sort{Key: "name"}}, v.page())
	if err != nil {
		return err
	}
	return v.show(projectsPage(v, list))
}

func createProject(v *visit) (result, error) {
	p, err := v.Organizations.CreateProject(v.ctx, v.caller, v.org.Name, settings[org.ProjectSettings](v))
	if err != nil {
		return result{}, err
	}
	return result{to: v.settingsURL("projects", p.ID), notice: "The project is created."}, nil
}

func showProject(v *visit) error {
	p, err := v.Organizations.Project(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	executions, err := v.executionOptions("organization")
	if err := errs.First(err, v.belongs("project", p.OrganizationID)); err != nil {
		return err
	}
	var granted *grants
	if v.caller.Can(access.SeeProjectTeams, p.Scope()) {
		if granted, err = v.grants(v.caller.Can(access.ManageProjectTeams, p.Scope())); err != nil {
			return err
		}
	}
	return v.show(projectPage(v, p, executions, granted))
}

func updateProject(v *visit) (result, error) {
	p, err := v.Organizations.Project(v.ctx, v.caller, v.id())
	if err != nil {
		return result{}, err
	}
	s := settings[org.ProjectSettings](v)
	s.Mode, s.PoolID, s.Overwrites = v.execution()
	s.Tags = v.tags(p.Tags)
	_, err = v.Organizations.UpdateProject(v.ctx, v.caller, p.ID, s)
	return result{to: v.settingsURL("projects", p.ID), notice: "The project is saved."}, err
}

func deleteProject(v *visit) (result, error) {
	return result{to: v.settingsURL("projects"), notice: "The project is deleted."}, v.Organizations.DeleteProject(v.ctx, v.caller, v.id())
}
