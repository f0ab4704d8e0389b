package tfeapi

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// This file serves the parameter include. Each relationship is read for a whole
// page at once, and what the caller may not see is left out.

// includer adds to the answer what the request asks for around some items.
type includer[T any] func(items []T) error

// one passes on a control method's result, having included what is around it.
func (include includer[T]) one(item *T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return item, include([]T{*item})
}

// page is one for a list.
func (include includer[T]) page(list db.List[T], err error) (db.List[T], error) {
	if err != nil {
		return list, err
	}
	return list, include(list.Items)
}

// follow includes what the items point to, if the request names the relationship.
func follow[T, R any](c *call, name string, items []T, targets func(*T) []string,
	among func(context.Context, *access.Caller, []string) ([]R, error), render func(*R) jsonapi.Resource,
) ([]R, error) {
	if !c.includes(name) {
		return nil, nil
	}
	var ids []string
	for i := range items {
		ids = append(ids, targets(&items[i])...)
	}
	slices.Sort(ids)
	var found []R
	// A statement takes only so many arguments.
	for batch := range slices.Chunk(slices.Compact(ids), 1000) {
		more, err := among(c.ctx, c.caller, batch)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	c.include(jsonapi.Map(found, render)...)
	return found, nil
}

func (c *call) aroundWorkspaces() includer[workspace.Workspace] {
	type w = workspace.Workspace
	return func(list []w) error {
		a := c.api
		runs, runsErr := follow(c, "current_run", list, func(w *w) []string { return []string{w.CurrentRunID} }, a.Runs.Among, c.renderRun)
		_, locksErr := follow(c, "locked_by", list, func(w *w) []string { return []string{w.HolderID} }, a.Runs.Among, c.renderRun)
		_, statesErr := follow(c, "current_state_version", list, func(w *w) []string { return []string{w.CurrentStateID} }, a.States.Among, c.renderStateVersion)
		_, versionsErr := follow(c, "current_configuration_version", list,
			func(w *w) []string { return []string{string(w.ConfigurationID)} }, a.Configurations.Among, c.renderConfiguration)
		_, projectsErr := follow(c, "project", list, func(w *w) []string { return []string{w.ProjectID} }, a.Organizations.ProjectsAmong, c.renderProject)
		_, driftErr := follow(c, "current_assessment_result", list, func(w *w) []string { return []string{string(w.AssessmentID)} }, a.Drift.Among, renderAssessment)
		for _, w := range list {
			if c.includes("locked_by") && isUser(w.HolderID) {
				c.include(renderAuthor(&run.Author{ID: w.HolderID, Username: w.HolderName}))
			}
		}
		return errs.First(runsErr, locksErr, statesErr, versionsErr, projectsErr, driftErr, c.includeRunParts("current_run.", runs), c.includeOrganization(list))
	}
}

// includeOrganization relies on a list never spanning organizations.
func (c *call) includeOrganization(list []workspace.Workspace) error {
	if !c.includes("organization") || len(list) == 0 {
		return nil
	}
	o, err := c.api.Organizations.Get(c.ctx, c.caller, list[0].Organization)
	if err != nil {
		return err
	}
	resource := c.renderOrganization(o)
	// An included project would point back, and go-tfe follows a cycle for ever.
	delete(resource.Relationships, "default-project")
	c.include(resource)
	return nil
}

func (c *call) aroundRuns() includer[run.Run] {
	return func(list []run.Run) error {
		render := func(w *workspace.Workspace) jsonapi.Resource {
			if c.cli() != "" && len(list) == 1 {
				// By this the CLI decides to render the plan, and the setting may have changed since.
				w.StructuredOutput = list[0].Options.V.Structured
			}
			return c.renderWorkspace(w)
		}
		_, err := follow(c, "workspace", list, func(r *run.Run) []string { return []string{r.WorkspaceID} }, c.api.Workspaces.Among, render)
		return errs.First(err, c.includeRunParts("", list))
	}
}

// includeRunParts serves the names that start with the path to the runs.
func (c *call) includeRunParts(path string, list []run.Run) error {
	for _, phase := range []agentproto.Phase{agentproto.Plan, agentproto.Apply} {
		if c.includes(path + string(phase)) {
			c.include(jsonapi.Map(list, func(r *run.Run) jsonapi.Resource { return c.renderPhase(r, phase) })...)
		}
	}
	if c.includes(path + "task_stages") {
		for i := range list {
			c.include(c.stagesOf(&list[i])...)
		}
	}
	_, err := follow(c, path+"configuration_version", list,
		func(r *run.Run) []string { return []string{r.ConfigurationID} }, c.api.Configurations.Among, c.renderConfiguration)
	if err != nil || !c.includes(path+"created_by") {
		return err
	}
	authors, err := c.api.Runs.Authors(c.ctx, c.caller, list)
	c.include(jsonapi.Map(authors, renderAuthor)...)
	return err
}

func renderAuthor(author *run.Author) jsonapi.Resource {
	return jsonapi.New("users", author.ID, struct {
		Username string `json:"username"`
	}{author.Username}, nil)
}

func (c *call) aroundPools() includer[fleet.Pool] {
	return func(list []fleet.Pool) error {
		_, err := follow(c, "workspaces", list, func(p *fleet.Pool) []string { return p.Workspaces }, c.api.Workspaces.Among, c.renderWorkspace)
		return err
	}
}

func (c *call) aroundVariableSets() includer[variable.Set] {
	return func(list []variable.Set) error {
		a := c.api
		_, workspacesErr := follow(c, "workspaces", list, func(s *variable.Set) []string { return s.Workspaces }, a.Workspaces.Among, c.renderWorkspace)
		_, projectsErr := follow(c, "projects", list, func(s *variable.Set) []string { return s.Projects }, a.Organizations.ProjectsAmong, c.renderProject)
		_, variablesErr := follow(c, "vars", list, func(s *variable.Set) []string { return []string{s.ID} }, a.Variables.InSets, renderVariable)
		return errs.First(workspacesErr, projectsErr, variablesErr)
	}
}
