package tfeapi

import (
	"maps"
	"net/http"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/issuer"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// Register adds the API's routes to mux.
func (a *API) Register(mux edge.Mux) {
	mux.Handle("GET /.well-known/terraform.json", a.open(discover))
	mux.Handle("GET "+issuer.DiscoveryPath, a.open(a.discoverIssuer))
	mux.Handle("GET "+issuer.KeySetPath, a.open(a.getKeySet))
	mux.Handle("GET "+basePath+"ping", a.open(func(c *call) error { return c.done(http.StatusNoContent, nil) }))
	mux.Handle("/api/", a.open(func(c *call) error {
		return errs.New(errs.NotFound, "Headland has no route %s %.200s", c.r.Method, c.r.URL.Path)
	}))

	mux.Handle("PUT "+uploadConfiguration.pattern(), a.signed(uploadConfiguration, a.uploadConfiguration))
	mux.Handle("PUT "+uploadPolicySet.pattern(), a.signed(uploadPolicySet, a.uploadPolicySet))
	mux.Handle("PUT "+uploadState.pattern(), a.signed(uploadState, a.uploadState))
	mux.Handle("PUT "+uploadJSONState.pattern(), a.signed(uploadJSONState, a.uploadJSONState))
	mux.Handle("GET "+readMirroredProvider.pattern(), a.signed(readMirroredProvider, a.downloadMirroredProvider))
	mux.Handle("GET "+readMirroredModule.downloadPattern(), a.signed(readMirroredModule, a.downloadMirroredModule))
	mux.Handle("GET "+readPlanLog.pattern(), a.signed(readPlanLog, a.readLog(agentproto.Plan)))
	mux.Handle("GET "+readApplyLog.pattern(), a.signed(readApplyLog, a.readLog(agentproto.Apply)))

	a.registerRegistry(mux)

	for route, h := range a.routes() {
		method, path, _ := strings.Cut(route, " ")
		if !strings.HasPrefix(path, "/") {
			path = basePath + path
		}
		mux.Handle(method+" "+path, a.authenticated(h))
	}
}

func (a *API) routes() map[string]handler {
	all := map[string]handler{
		"GET account/details":                   a.getAccount,
		"GET users/{id}":                        a.getUser,
		"GET users/{id}/authentication-tokens":  a.listUserTokens,
		"POST users/{id}/authentication-tokens": a.createUserToken,
		"GET authentication-tokens/{id}":        a.getToken,
		"DELETE authentication-tokens/{id}":     a.revokeToken,

		"PATCH account/update":                       a.updateAccount,
		"PATCH account/password":                     a.changePassword,
		"POST admin/users/{id}/sign-in-links":        a.createSignInLink,
		"GET admin/users":                            a.listUsers,
		"POST admin/users":                           a.createUser,
		"PATCH admin/users/{id}":                     a.updateUser,
		"DELETE admin/users/{id}":                    a.deleteUser,
		"POST admin/users/{id}/actions/suspend":      a.changeUser(identity.UserSettings{Suspended: new(true)}),
		"POST admin/users/{id}/actions/unsuspend":    a.changeUser(identity.UserSettings{Suspended: new(false)}),
		"POST admin/users/{id}/actions/grant_admin":  a.changeUser(identity.UserSettings{SiteAdmin: new(true)}),
		"POST admin/users/{id}/actions/revoke_admin": a.changeUser(identity.UserSettings{SiteAdmin: new(false)}),

		"GET mirror/providers/{host}/{namespace}/{type}/index.json": a.listMirroredVersions,
		"GET mirror/providers/{host}/{namespace}/{type}/{file}":     a.listMirroredArchives,

		"GET mirror/modules/{host}/{namespace}/{name}/{system}/versions":           a.listMirroredModuleVersions,
		"GET mirror/modules/{host}/{namespace}/{name}/{system}/{version}/download": a.locateMirroredModule,
		"PUT admin/mirror/modules/{host}/{namespace}/{name}/{system}/{version}":    a.importModule,

		"GET mirror/artifacts":               a.listArtifacts,
		"GET mirror/problems":                a.listMirrorProblems,
		"DELETE admin/mirror/artifacts/{id}": a.removeArtifact,

		"PUT admin/mirror/providers/{host}/{namespace}/{type}/{version}/{platform}": a.importProvider,
		"PUT admin/mirror/engines/{engine}/{version}/{platform}":                    a.importEngine,

		"GET admin/identity-keys":  a.listIdentityKeys,
		"POST admin/identity-keys": a.rotateIdentityKey,

		"GET admin/audit-events":                      a.listAuditEvents,
		"GET admin/audit-events/export":               a.exportAuditEvents,
		"GET organizations/{org}/audit-events":        a.listAuditEvents,
		"GET organizations/{org}/audit-events/export": a.exportAuditEvents,

		"GET organizations/{org}/organization-memberships":  a.listMemberships,
		"POST organizations/{org}/organization-memberships": a.invite,
		"GET organization-memberships":                      a.listOwnMemberships,
		"GET organization-memberships/{id}":                 a.getMembership,
		"DELETE organization-memberships/{id}":              a.removeMembership,
		"POST organization-memberships/{id}/actions/accept": a.acceptMembership,

		"GET organizations/{org}/teams":                            a.listTeams,
		"POST organizations/{org}/teams":                           a.createTeam,
		"GET teams/{id}":                                           a.getTeam,
		"PATCH teams/{id}":                                         a.updateTeam,
		"DELETE teams/{id}":                                        a.deleteTeam,
		"POST teams/{id}/relationships/users":                      a.changeTeamMembers,
		"DELETE teams/{id}/relationships/users":                    a.changeTeamMembers,
		"POST teams/{id}/relationships/organization-memberships":   a.changeTeamMembers,
		"DELETE teams/{id}/relationships/organization-memberships": a.changeTeamMembers,

		"GET organizations/{org}/team-tokens":             a.listTeamTokens,
		"POST teams/{id}/authentication-tokens":           a.createHolderToken,
		"GET teams/{id}/authentication-token":             a.getHolderToken,
		"POST teams/{id}/authentication-token":            a.createHolderToken,
		"DELETE teams/{id}/authentication-token":          a.revokeHolderToken,
		"GET organizations/{org}/authentication-token":    a.getHolderToken,
		"POST organizations/{org}/authentication-token":   a.createHolderToken,
		"DELETE organizations/{org}/authentication-token": a.revokeHolderToken,

		"GET team-workspaces":         a.listTeamAccess("workspace"),
		"POST team-workspaces":        a.grantTeamAccess("workspace"),
		"GET team-workspaces/{id}":    a.getTeamAccess,
		"PATCH team-workspaces/{id}":  a.updateTeamAccess("workspace"),
		"DELETE team-workspaces/{id}": a.withdrawTeamAccess,
		"GET team-projects":           a.listTeamAccess("project"),
		"POST team-projects":          a.grantTeamAccess("project"),
		"GET team-projects/{id}":      a.getTeamAccess,
		"PATCH team-projects/{id}":    a.updateTeamAccess("project"),
		"DELETE team-projects/{id}":   a.withdrawTeamAccess,

		"GET organizations":                       a.listOrganizations,
		"POST organizations":                      a.createOrganization,
		"GET organizations/{org}":                 a.getOrganization,
		"PATCH organizations/{org}":               a.updateOrganization,
		"DELETE organizations/{org}":              a.deleteOrganization,
		"GET organizations/{org}/entitlement-set": a.getEntitlements,
		"GET organizations/{org}/capacity":        a.getCapacity,
		"GET organizations/{org}/runs/queue":      a.listRunQueue,

		"GET organizations/{org}/projects":  a.listProjects,
		"POST organizations/{org}/projects": a.createProject,
		"GET projects/{id}":                 a.getProject,
		"PATCH projects/{id}":               a.updateProject,
		"DELETE projects/{id}":              a.deleteProject,

		"GET projects/{id}/tag-bindings":           a.listProjectTagBindings(ownBindings),
		"PATCH projects/{id}/tag-bindings":         changeTagBindings(a.Organizations.ChangeProjectTags, workspace.Add),
		"GET projects/{id}/effective-tag-bindings": a.listProjectTagBindings(effectiveBindings),

		"POST projects/{id}/relationships/tag-bindings":    changeTagBindings(a.Organizations.ChangeProjectTags, workspace.Add),
		"PATCH projects/{id}/relationships/tag-bindings":   changeTagBindings(a.Organizations.ChangeProjectTags, workspace.Replace),
		"POST workspaces/{id}/relationships/tag-bindings":  changeTagBindings(a.Workspaces.ChangeTags, workspace.Add),
		"PATCH workspaces/{id}/relationships/tag-bindings": changeTagBindings(a.Workspaces.ChangeTags, workspace.Replace),

		"GET organization/audit-trail":  a.listAuditTrail,
		"GET organizations/{org}/tasks": a.listOrganizationTasks,
		"GET workspaces/{id}/tasks":     a.listWorkspaceTasks,

		"GET organizations/{org}/agent-pools":         a.listPools,
		"POST organizations/{org}/agent-pools":        a.createPool,
		"GET agent-pools/{id}":                        a.getPool,
		"PATCH agent-pools/{id}":                      a.updatePool,
		"DELETE agent-pools/{id}":                     a.deletePool,
		"GET agent-pools/{id}/authentication-tokens":  a.listPoolTokens,
		"POST agent-pools/{id}/authentication-tokens": a.createPoolToken,
		"GET agent-pools/{id}/agents":                 a.listAgents,
		"GET agent-pools/{id}/demand":                 a.awaitDemand,
		"POST agent-pools/{id}/actions/retire-agent":  a.retireAgent,
		"GET agents/{id}":                             a.getAgent,
		"DELETE agents/{id}":                          a.deleteAgent,

		"GET organizations/{org}/workspace-changes":                      a.awaitChanges,
		"GET organizations/{org}/workspaces":                             a.listWorkspaces,
		"POST organizations/{org}/workspaces":                            a.createWorkspace,
		"GET organizations/{org}/workspaces/{name}":                      a.byName(a.getWorkspace),
		"PATCH organizations/{org}/workspaces/{name}":                    a.byName(a.updateWorkspace),
		"DELETE organizations/{org}/workspaces/{name}":                   a.byName(a.deleteWorkspace),
		"POST organizations/{org}/workspaces/{name}/actions/safe-delete": a.byName(a.safeDeleteWorkspace),
		"GET workspaces/{id}":                                            a.getWorkspace,
		"PATCH workspaces/{id}":                                          a.updateWorkspace,
		"DELETE workspaces/{id}":                                         a.deleteWorkspace,
		"POST workspaces/{id}/actions/safe-delete":                       a.safeDeleteWorkspace,
		"POST workspaces/{id}/actions/lock":                              a.lockWorkspace,
		"POST workspaces/{id}/actions/unlock":                            a.unlockWorkspace(a.Runs.Unlock),
		"POST workspaces/{id}/actions/force-unlock":                      a.unlockWorkspace(a.Runs.ForceUnlock),

		"GET workspaces/{id}/relationships/tags":     a.listTags,
		"POST workspaces/{id}/relationships/tags":    a.changeTags(workspace.Add),
		"DELETE workspaces/{id}/relationships/tags":  a.changeTags(workspace.Remove),
		"GET workspaces/{id}/tag-bindings":           a.listTagBindings(ownBindings),
		"PATCH workspaces/{id}/tag-bindings":         changeTagBindings(a.Workspaces.ChangeTags, workspace.Add),
		"GET workspaces/{id}/effective-tag-bindings": a.listTagBindings(effectiveBindings),

		"GET workspaces/{id}/relationships/remote-state-consumers":    a.listConsumers,
		"POST workspaces/{id}/relationships/remote-state-consumers":   a.changeConsumers(workspace.Add),
		"PATCH workspaces/{id}/relationships/remote-state-consumers":  a.changeConsumers(workspace.Replace),
		"DELETE workspaces/{id}/relationships/remote-state-consumers": a.changeConsumers(workspace.Remove),

		"GET workspaces/{id}/vars":          a.listVariables,
		"GET workspaces/{id}/all-vars":      a.listAllVariables,
		"POST workspaces/{id}/vars":         a.createVariable,
		"GET workspaces/{id}/vars/{var}":    a.getVariable,
		"PATCH workspaces/{id}/vars/{var}":  a.updateVariable,
		"DELETE workspaces/{id}/vars/{var}": a.deleteVariable,

		"GET organizations/{org}/oauth-clients":            a.listOAuthClients,
		"POST organizations/{org}/oauth-clients":           a.createOAuthClient,
		"GET oauth-clients/{id}":                           a.getOAuthClient,
		"PATCH oauth-clients/{id}":                         a.updateOAuthClient,
		"DELETE oauth-clients/{id}":                        a.deleteOAuthClient,
		"POST oauth-clients/{id}/relationships/projects":   a.changeOAuthClientProjects(workspace.Add),
		"DELETE oauth-clients/{id}/relationships/projects": a.changeOAuthClientProjects(workspace.Remove),
		"GET oauth-clients/{id}/vcs-repos":                 a.listOfferedRepositories,
		"GET oauth-clients/{id}/repositories":              a.listFollowedRepositories,
		"GET oauth-clients/{id}/oauth-tokens":              a.listOAuthClientTokens,
		"GET organizations/{org}/oauth-tokens":             a.listOAuthTokens,
		"GET oauth-tokens/{id}":                            a.getOAuthToken,
		"PATCH oauth-tokens/{id}":                          a.byToken(a.updateOAuthToken),
		"DELETE oauth-tokens/{id}":                         a.byToken(a.deleteOAuthClient),

		"GET configuration-versions/{id}/ingress-attributes": a.getIngress,

		"GET organizations/{org}/connections":          a.listConnections,
		"POST organizations/{org}/connections":         a.createConnection,
		"GET workspaces/{id}/connections":              a.listWorkspaceConnections,
		"GET connections/{id}":                         a.getConnection,
		"PATCH connections/{id}":                       a.updateConnection,
		"DELETE connections/{id}":                      a.deleteConnection,
		"POST connections/{id}/actions/check":          a.checkConnection,
		"POST connections/{id}/attachments":            a.attachConnection,
		"DELETE connections/{id}/attachments/{target}": a.detachConnection,

		"GET organizations/{org}/ssh-keys":            a.listSSHKeys,
		"POST organizations/{org}/ssh-keys":           a.createSSHKey,
		"GET ssh-keys/{id}":                           a.getSSHKey,
		"PATCH ssh-keys/{id}":                         a.updateSSHKey,
		"DELETE ssh-keys/{id}":                        a.deleteSSHKey,
		"PATCH workspaces/{id}/relationships/ssh-key": a.assignSSHKey,

		"GET organizations/{org}/varsets":               listVariableSets(a.Variables.Sets),
		"GET workspaces/{id}/varsets":                   listVariableSets(a.Variables.WorkspaceSets),
		"GET projects/{id}/varsets":                     listVariableSets(a.Variables.ProjectSets),
		"POST organizations/{org}/varsets":              a.createVariableSet,
		"GET varsets/{id}":                              a.getVariableSet,
		"PATCH varsets/{id}":                            a.updateVariableSet,
		"DELETE varsets/{id}":                           a.deleteVariableSet,
		"POST varsets/{id}/relationships/workspaces":    a.retargetVariableSet(variable.Workspaces, workspace.Add),
		"DELETE varsets/{id}/relationships/workspaces":  a.retargetVariableSet(variable.Workspaces, workspace.Remove),
		"POST varsets/{id}/relationships/projects":      a.retargetVariableSet(variable.Projects, workspace.Add),
		"DELETE varsets/{id}/relationships/projects":    a.retargetVariableSet(variable.Projects, workspace.Remove),
		"GET varsets/{set}/relationships/vars":          a.listVariables,
		"POST varsets/{set}/relationships/vars":         a.createVariable,
		"GET varsets/{set}/relationships/vars/{var}":    a.getVariable,
		"PATCH varsets/{set}/relationships/vars/{var}":  a.updateVariable,
		"DELETE varsets/{set}/relationships/vars/{var}": a.deleteVariable,

		"GET workspaces/{id}/configuration-versions":  a.listConfigurations,
		"POST workspaces/{id}/configuration-versions": a.createConfiguration,
		"GET configuration-versions/{id}":             a.getConfiguration,
		"GET configuration-versions/{id}/download":    a.downloadConfiguration,

		"POST configuration-versions/{id}/actions/archive": a.archiveConfiguration,

		"GET state-versions":                                a.byFilter(a.listStateVersions),
		"GET workspaces/{id}/state-versions":                a.listStateVersions,
		"POST workspaces/{id}/state-versions":               a.createStateVersion,
		"POST workspaces/{id}/state-versions/import":        a.importState,
		"PATCH workspaces/{id}/state-versions":              a.rollBackState,
		"GET workspaces/{id}/current-state-version":         a.getCurrentStateVersion,
		"GET workspaces/{id}/current-state-version-outputs": a.listCurrentOutputs,
		"GET state-versions/{id}":                           a.getStateVersion,
		"GET state-versions/{id}/download":                  a.downloadState(state.Raw),
		"GET state-versions/{id}/download-json":             a.downloadState(state.JSON),
		"GET state-versions/{id}/outputs":                   a.listOutputs,
		"GET state-versions/{id}/diff":                      a.getStateDiff,
		"GET workspaces/{id}/resources":                     a.listResources,
		"GET state-version-outputs/{id}":                    a.getOutput,

		"GET task-stages/{id}":                            a.getStage,
		"POST task-stages/{id}/actions/override":          a.overrideStage,
		"GET task-stages/{id}/policy-evaluations":         a.listEvaluations,
		"GET policy-evaluations/{id}/policy-set-outcomes": a.listOutcomes,
		"GET policy-set-outcomes/{id}":                    a.getOutcome,

		"GET workspaces/{id}/runs":             listRuns(a.Runs.List),
		"GET organizations/{org}/runs":         listRuns(a.Runs.ListOrganization),
		"POST runs":                            a.createRun,
		"GET runs/{id}":                        a.getRun,
		"GET runs/{id}/run-events":             a.listRunEvents,
		"GET runs/{id}/unrecorded-resources":   a.listUnrecorded,
		"GET runs/{id}/diagnostics":            a.listDiagnostics,
		"GET runs/{id}/findings":               a.listFindings,
		"GET runs/{id}/task-stages":            a.listStages,
		"GET runs/{id}/policy-input":           a.getPolicyInput,
		"POST runs/{id}/actions/approve":       runAction(a.Runs.Approve),
		"POST runs/{id}/actions/override":      runAction(a.Runs.Override),
		"POST runs/{id}/actions/apply":         runAction(a.Runs.Confirm),
		"POST runs/{id}/actions/discard":       runAction(a.Runs.Discard),
		"POST runs/{id}/actions/cancel":        runAction(a.Runs.Cancel),
		"POST runs/{id}/actions/force-cancel":  runAction(a.Runs.ForceCancel),
		"POST runs/{id}/actions/force-execute": runAction(a.Runs.ForceExecute),
		"POST runs/{id}/actions/acknowledge":   runAction(a.Runs.Acknowledge),

		"GET run-events/{id}":     a.getRunEvent,
		"GET runs/{id}/comments":  a.listComments,
		"POST runs/{id}/comments": a.createComment,
		"GET comments/{id}":       a.getComment,

		"GET workspaces/{id}/run-triggers":  a.listTriggers,
		"POST workspaces/{id}/run-triggers": a.addTrigger,
		"GET run-triggers/{id}":             a.getTrigger,
		"DELETE run-triggers/{id}":          a.removeTrigger,

		"GET organizations/{org}/rollouts":  a.listRollouts,
		"POST organizations/{org}/rollouts": a.createRollout,
		"GET rollouts/{id}":                 a.getRollout,
		"POST rollouts/{id}/actions/resume": a.resumeRollout,
		"GET runs/{id}/departures":          a.listDepartures,

		"GET workspaces/{id}/notification-configurations":      a.listNotifications,
		"POST workspaces/{id}/notification-configurations":     a.createNotification,
		"GET notification-configurations/{id}":                 a.getNotification,
		"PATCH notification-configurations/{id}":               a.updateNotification,
		"DELETE notification-configurations/{id}":              a.deleteNotification,
		"POST notification-configurations/{id}/actions/verify": a.verifyNotification,

		"GET plans/{id}":                      a.getPhase(agentproto.Plan),
		"GET applies/{id}":                    a.getPhase(agentproto.Apply),
		"GET runs/{id}/plan":                  a.getPhase(agentproto.Plan),
		"GET runs/{id}/apply":                 a.getPhase(agentproto.Apply),
		"GET plans/{id}/json-output":          a.getPlanJSON,
		"GET runs/{id}/plan/json-output":      a.getPlanJSON,
		"GET plans/{id}/json-output-redacted": a.getRedactedPlan,
	}
	maps.Copy(all, a.policyRoutes())
	maps.Copy(all, a.registryRoutes())
	maps.Copy(all, a.assessmentRoutes())
	maps.Copy(all, a.providerRoutes())
	return all
}

// byName lets a handler for a workspace's identifier serve its name.
func (a *API) byName(h handler) handler {
	return func(c *call) error { return a.resolve(c, c.organization(), c.r.PathValue("name"), h) }
}

// byFilter is byName for a name that is in the query.
func (a *API) byFilter(h handler) handler {
	return func(c *call) error {
		organization, name := c.query.Get("filter[organization][name]"), c.query.Get("filter[workspace][name]")
		if organization == "" || name == "" {
			return errs.New(errs.Invalid, "filter[organization][name] and filter[workspace][name] are required")
		}
		return a.resolve(c, organization, name, h)
	}
}

func (a *API) resolve(c *call, organization, name string, h handler) error {
	workspaceID, err := a.Workspaces.Resolve(c.ctx, c.caller, organization, name)
	if err != nil {
		return err
	}
	c.r.SetPathValue("id", workspaceID)
	return h(c)
}
