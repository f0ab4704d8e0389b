package web

import (
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

type workspaceList struct {
	db.List[workspace.Workspace]
	// runs holds their current runs, by identifier.
	runs     map[string]*run.Run
	projects []ui.Option
}

func (v *visit) workspaceFilter() workspace.Filter {
	filter := workspace.Filter{ProjectID: v.query.Get("project"), RunStatuses: v.statusFilter(), Sort: db.Sort{Key: "project"}}
	if name := strings.TrimSpace(v.query.Get("q")); name != "" {
		filter.Name = "*" + name + "*"
	}
	for tag := range strings.SplitSeq(v.query.Get("tags"), ",") {
		if key, value, _ := strings.Cut(tag, "="); strings.TrimSpace(key) != "" && len(filter.Tags) < 20 {
			filter.Tags = append(filter.Tags, org.Tag{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)})
		}
	}
	return filter
}

func showWorkspaces(v *visit) (err error) {
	var list workspaceList
	if list.List, err = v.Workspaces.List(v.ctx, v.caller, v.org.Name, v.workspaceFilter(), v.page()); err != nil {
		return err
	}
	if list.projects, err = v.projectOptions(); err != nil {
		return err
	}
	_, runIDs := db.Index(list.Pointers(), func(w *workspace.Workspace) string { return w.CurrentRunID })
	runs, err := v.Runs.Among(v.ctx, v.caller, runIDs)
	if err != nil {
		return err
	}
	list.runs, _ = db.Index(db.List[run.Run]{Items: runs}.Pointers(), func(r *run.Run) string { return r.ID })
	return v.show(workspacesPage(v, list))
}

// byProject divides the page, which is sorted so, into its projects.
func (l workspaceList) byProject() (groups [][]workspace.Workspace) {
	for i, w := range l.Items {
		if i == 0 || w.ProjectID != l.Items[i-1].ProjectID {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], w)
	}
	return groups
}

// createsWorkspaces cannot tell which organization a project's grant is in, so
// the form may turn out to offer no project.
func (v *visit) createsWorkspaces() bool {
	return v.can(access.CreateWorkspace) || slices.ContainsFunc(v.caller.Holding(access.CreateWorkspace), func(on string) bool { return strings.HasPrefix(on, "prj-") })
}

func showNewWorkspace(v *visit) error {
	projects, err := v.projectOptions()
	if err != nil {
		return err
	}
	executions, err := v.executionOptions("project")
	if err != nil {
		return err
	}
	from, err := v.source()
	if err != nil {
		return err
	}
	return v.show(newWorkspacePage(v, from, slices.DeleteFunc(projects, func(p ui.Option) bool {
		return !v.caller.Can(access.CreateWorkspace, access.Scope{OrganizationID: v.org.ID, ProjectID: p.Value}) || from.through != nil && !from.through.Serves(p.Value)
	}), executions))
}

// workspaceSettings reads what the forms for a new workspace and an existing one share.
func (v *visit) workspaceSettings() workspace.Settings {
	s := settings[workspace.Settings](v)
	s.Mode, s.PoolID, s.Overwrites = v.execution()
	s.ProjectID = keepIfBlank(ifEdited(v, "project", v.field("project")))
	return s
}

func createWorkspace(v *visit) (result, error) {
	s := v.workspaceSettings()
	s.Source, s.Repository = sourceUI, v.repository()
	w, err := v.Workspaces.Create(v.ctx, v.caller, v.org.Name, s)
	if err != nil {
		return result{}, err
	}
	return result{to: v.workspaceURL(w.Name), notice: "The workspace is created."}, nil
}
