package access

import "slices"

// This file turns what HCP Terraform lets an owner choose for a team into
// permissions. The types are stored as JSON, under the names of the API. Rights
// to features that Headland lacks are kept, and grant nothing.

// OrganizationRights are a team's rights throughout its organization.
type OrganizationRights struct {
	ReadWorkspaces           bool `json:"read-workspaces"`
	ManageWorkspaces         bool `json:"manage-workspaces"`
	ReadProjects             bool `json:"read-projects"`
	ManageProjects           bool `json:"manage-projects"`
	ManageMembership         bool `json:"manage-membership"`
	ManageTeams              bool `json:"manage-teams"`
	ManageOrganizationAccess bool `json:"manage-organization-access"`
	AccessSecretTeams        bool `json:"access-secret-teams"`
	ManageAgentPools         bool `json:"manage-agent-pools"`
	ManageVCSSettings        bool `json:"manage-vcs-settings"`
	ManagePolicies           bool `json:"manage-policies"`
	ManagePolicyOverrides    bool `json:"manage-policy-overrides"`
	DelegatePolicyOverrides  bool `json:"delegate-policy-overrides"`
	ManageModules            bool `json:"manage-modules"`
	ManageProviders          bool `json:"manage-providers"`
	ManageRunTasks           bool `json:"manage-run-tasks"`
}

// OwnersRights returns every right.
func OwnersRights() OrganizationRights {
	return OrganizationRights{true, true, true, true, true, true, true, true, true, true, true, true, true, true, true, true}
}

// Member is what anyone in an organization may do.
func Member() []Permission { return []Permission{SeeOrganization, BrowseOrganization, ReadRegistry} }

// Owner is what an organization's owners may do.
func Owner() []Permission {
	return append(OwnersRights().Permissions(), ManageOrganization, ForceDelete, ReadAudit)
}

// OrganizationToken is what an organization's own token may do: set things up,
// but change no infrastructure.
func OrganizationToken() []Permission {
	return slices.DeleteFunc(Owner(), func(p Permission) bool {
		return slices.Contains([]Permission{QueuePlan, ApplyRun, WriteState, OverridePolicies, BeDelegated}, p)
	})
}

// Permissions returns what the rights allow on the organization.
func (r OrganizationRights) Permissions() []Permission {
	return slices.Concat(
		Member(),
		when(r.ReadWorkspaces || r.ReadProjects, WorkspaceLevel(Read).Permissions()...),
		when(r.ManageWorkspaces, append(WorkspaceLevel(Admin).Permissions(), ReadVariableSets, ManageVariableSets)...),
		when(r.ManageWorkspaces || r.ManageProjects, ManageConnections),
		when(r.ReadProjects, SeeProject),
		when(r.ManageProjects, append(ProjectLevel(Admin).Permissions(), CreateProject)...),
		when(r.ManageMembership || r.ManageTeams || r.ManageOrganizationAccess, ManageMembership),
		when(r.ManageTeams || r.ManageOrganizationAccess, ManageTeams),
		when(r.ManageOrganizationAccess, ManageTeamRights),
		when(r.AccessSecretTeams, SeeSecretTeams),
		when(r.ManageAgentPools, ManageAgents),
		when(r.ManageVCSSettings, ManageSSHKeys, ManageGit),
		when(r.ManagePolicies, ManagePolicies, SeeProject, SeeWorkspace, ReadRuns),
		when(r.ManagePolicyOverrides, SeeWorkspace, ReadRuns, OverridePolicies, OverrideAsDelegate),
		when(r.DelegatePolicyOverrides, BeDelegated),
		when(r.ManageModules, ManageModules),
		when(r.ManageProviders, ManageProviders),
	)
}

// Level is a fixed set of rights on a workspace or a project, or Custom.
type Level string

// The levels. Plan is for workspaces only, and Maintain for projects.
const (
	Read     Level = "read"
	Plan     Level = "plan"
	Write    Level = "write"
	Maintain Level = "maintain"
	Admin    Level = "admin"
	Custom   Level = "custom"
)

// Rights are a team's rights on a workspace, or on a project and its workspaces.
type Rights struct {
	Workspace WorkspaceRights `json:"workspace-access"`
	Project   ProjectRights   `json:"project-access"`
	// Administer comes only with a fixed level.
	Administer bool `json:"administer"`
}

// WorkspaceRights are those on workspaces. A grade includes those before it in Grades.
type WorkspaceRights struct {
	Runs            string `json:"runs"`
	Variables       string `json:"variables"`
	StateVersions   string `json:"state-versions"`
	Locking         bool   `json:"locking"`
	PolicyOverrides bool   `json:"policy-overrides"`
	// These three come only through a project.
	Create bool `json:"create"`
	Move   bool `json:"move"`
	Delete bool `json:"delete"`

	SentinelMocks string `json:"sentinel-mocks"`
	RunTasks      bool   `json:"run-tasks"`
}

// ProjectRights are those on a project itself. They are zero for a workspace.
type ProjectRights struct {
	Settings     string `json:"settings"`
	Teams        string `json:"teams"`
	VariableSets string `json:"variable-sets"`
}

// Grade is one graded right, and its values from weakest to strongest.
type Grade struct {
	Name, Value string
	Scale       []string
	grants      []Permission
}

// Grades returns the graded rights.
func (r Rights) Grades() []Grade {
	grades := []Grade{
		{"runs", r.Workspace.Runs, []string{"read", "plan", "apply"}, []Permission{ReadRuns, QueuePlan, ApplyRun}},
		{"variables", r.Workspace.Variables, []string{"none", "read", "write"}, []Permission{SeeWorkspace, ReadVariables, WriteVariables}},
		{"state-versions", r.Workspace.StateVersions, []string{"none", "read-outputs", "read", "write"}, []Permission{SeeWorkspace, ReadOutputs, ReadState, WriteState}},
		{"sentinel-mocks", r.Workspace.SentinelMocks, []string{"none", "read"}, nil},
	}
	if r.Project == (ProjectRights{}) {
		return grades
	}
	return append(grades,
		Grade{"settings", r.Project.Settings, []string{"read", "update", "delete"}, []Permission{SeeProject, ManageProject, DeleteProject}},
		Grade{"teams", r.Project.Teams, []string{"none", "read", "manage"}, []Permission{SeeProject, SeeProjectTeams, ManageProjectTeams}},
		Grade{"variable-sets", r.Project.VariableSets, []string{"none", "read", "write"}, []Permission{SeeProject, ReadVariableSets, ManageVariableSets}},
	)
}

// Permissions returns what the rights allow.
func (r Rights) Permissions() []Permission {
	w := r.Workspace
	permissions := slices.Concat(
		when(w.Locking, LockWorkspace), when(w.Create, CreateWorkspace), when(w.Move, MoveWorkspace),
		when(w.Delete || r.Administer, DeleteWorkspace), when(r.Administer, ManageWorkspace), when(w.PolicyOverrides, OverrideAsDelegate),
	)
	for _, grade := range r.Grades() {
		permissions = append(permissions, grade.grants[:min(slices.Index(grade.Scale, grade.Value)+1, len(grade.grants))]...)
	}
	return permissions
}

// WorkspaceLevel returns the rights of a level on a workspace. Those of Custom
// are the ones that it starts from.
func WorkspaceLevel(level Level) Rights {
	w := WorkspaceRights{Runs: "read", Variables: "read", StateVersions: "read", SentinelMocks: "none"}
	switch level {
	case Read:
	case Plan:
		w.Runs = "plan"
	case Custom:
		w.Variables, w.StateVersions = "none", "none"
	case Write, Maintain, Admin:
		w = WorkspaceRights{Runs: "apply", Variables: "write", StateVersions: "write", SentinelMocks: "read", Locking: true, RunTasks: level != Write}
	}
	return Rights{Workspace: w, Administer: level == Maintain || level == Admin}
}

// ProjectLevel is WorkspaceLevel for a project.
func ProjectLevel(level Level) Rights {
	r := WorkspaceLevel(level)
	r.Project = ProjectRights{Settings: "read", Teams: "none", VariableSets: "none"}
	r.Workspace.Create, r.Workspace.Delete = r.Administer, r.Administer
	if level == Maintain {
		r.Project.VariableSets = "write"
	}
	if level == Admin {
		r.Project, r.Workspace.Move = ProjectRights{Settings: "delete", Teams: "manage", VariableSets: "write"}, true
	}
	return r
}

func when(condition bool, permissions ...Permission) []Permission {
	if !condition {
		return nil
	}
	return permissions
}
