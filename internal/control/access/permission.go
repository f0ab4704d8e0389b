package access

// Permission completes the sentence "you may not ...". One that is granted on
// an organization holds on its projects, and one on a project on its workspaces.
type Permission string

// Permissions on the site, which only its administrators have.
const (
	CreateOrganization Permission = "create organizations"
	ManageUsers        Permission = "manage other users"
	ManageIdentityKeys Permission = "manage the keys of workload identity"
	ManageMirror       Permission = "change what the mirror holds"
)

// UseMirror is had by every caller but a job.
const UseMirror Permission = "use the mirror"

// Permissions on an organization.
const (
	SeeOrganization    Permission = "see the organization"
	BrowseOrganization Permission = "list what the organization holds"
	ManageOrganization Permission = "do what only the organization's owners may"
	ManageMembership   Permission = "change who is in the organization and its teams"
	ManageTeams        Permission = "change teams"
	ManageTeamRights   Permission = "change a team's access to the organization"
	SeeSecretTeams     Permission = "see secret teams"
	ManageAgents       Permission = "change agent pools"
	ManageSSHKeys      Permission = "change SSH keys"
	ManageGit          Permission = "change Git connections"
	ManageConnections  Permission = "change, check or attach connections to infrastructure"
	ReadRegistry       Permission = "read the registry"
	ManageModules      Permission = "publish or delete modules"
	ManageProviders    Permission = "publish or delete providers and their keys"
	ManagePolicies     Permission = "change policies and policy sets"
	CreateProject      Permission = "create projects"
	BeDelegated        Permission = "be allowed to override policies in some workspaces"
	ReadAudit          Permission = "read the audit trail"
)

// Permissions on a project.
const (
	SeeProject         Permission = "see the project"
	ManageProject      Permission = "change the project"
	DeleteProject      Permission = "delete the project"
	SeeProjectTeams    Permission = "see which teams have access to the project"
	ManageProjectTeams Permission = "change which teams have access to the project"
	CreateWorkspace    Permission = "create workspaces in the project"
	MoveWorkspace      Permission = "move workspaces into or out of the project"
	ReadVariableSets   Permission = "read variable sets"
	ManageVariableSets Permission = "change variable sets"
)

// Permissions on a workspace.
const (
	SeeWorkspace     Permission = "see the workspace"
	ManageWorkspace  Permission = "administer the workspace"
	DeleteWorkspace  Permission = "delete the workspace"
	ForceDelete      Permission = "delete a workspace that is locked or still manages resources"
	LockWorkspace    Permission = "lock or unlock the workspace"
	ReadVariables    Permission = "read variables"
	WriteVariables   Permission = "change variables"
	ReadOutputs      Permission = "read outputs"
	ReadState        Permission = "read state"
	WriteState       Permission = "write state"
	ReadRuns         Permission = "read runs"
	QueuePlan        Permission = "start plans"
	OverridePolicies Permission = "override a mandatory policy"
	// OverrideAsDelegate counts only together with BeDelegated.
	OverrideAsDelegate Permission = "override a mandatory policy in this workspace"
	ApplyRun           Permission = "apply, discard or cancel runs"
)
