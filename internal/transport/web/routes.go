package web

import (
	"maps"
	"strings"

	"github.com/headland-iac/headland/internal/control/drift"
	"github.com/headland-iac/headland/internal/control/signin"
)

// openRoutes are for those who are not signed in yet.
func openRoutes() map[string]handler {
	return map[string]handler{
		"GET /sign-in":                         showSignIn,
		"POST /sign-in":                        action(showSignIn, signInWithPassword),
		"GET /sign-in/provider":                departToProvider,
		"GET " + signin.CallbackPath:           action(showSignIn, returnFromProvider),
		"GET " + signin.LinkPath + "{secret}":  openLink,
		"POST " + signin.LinkPath + "{secret}": action(showSignIn, signInWithLink),
		"POST " + signin.CLITokenPath:          issueCLIToken,
	}
}

// deed is what a form does.
type deed func(*visit) (result, error)

// page is a page, and the forms on it by where they post. A path that does not
// start with a slash lies beneath the page's own.
type page struct {
	path  string
	show  handler
	forms map[string]deed
}

// routesOf returns the routes of pages that lie beneath a prefix.
func routesOf(prefix string, pages ...page) map[string]handler {
	all := map[string]handler{}
	for _, p := range pages {
		all["GET "+prefix+p.path] = p.show
		for target, do := range p.forms {
			if !strings.HasPrefix(target, "/") {
				target = strings.TrimSuffix(p.path+"/"+target, "/")
			}
			all["POST "+prefix+target] = action(p.show, do)
		}
	}
	return all
}

func routes() map[string]handler {
	all := routesOf("", sitePages()...)
	maps.Copy(all, routesOf("/app/{org}", organizationPages()...))
	maps.Copy(all, routesOf("/app/{org}/workspaces/{ws}", workspacePages()...))
	maps.Copy(all, gitRoutes())
	maps.Copy(all, infrastructureRoutes())
	maps.Copy(all, rolloutRoutes())
	maps.Copy(all, registryRoutes())
	return all
}

func sitePages() []page {
	return []page{
		{path: "/{$}", show: showStart},
		{path: "/app", show: showStart},
		{path: "/" + caName, show: downloadCA},
		{signin.CLIAuthorizePath, showCLIApproval, map[string]deed{"": approveCLI}},
		{"/organizations", showOrganizations, map[string]deed{"": createOrganization}},
		{"/account", showAccount, map[string]deed{
			"": updateAccount, "password": changePassword, "tokens": createOwnToken, "tokens/{token}/revoke": revokeToken, "/sign-out": signOut,
			"/invitations/{id}/accept": acceptInvitation, "/invitations/{id}/leave": leaveOrganization,
		}},
		{"/admin/users", showUsers, map[string]deed{"": createUser}},
		{"/admin/users/{id}", showUser, map[string]deed{
			"": updateUser, "delete": deleteUser, "link": createSignInLink, "tokens": createUserToken, "tokens/{token}/revoke": revokeToken,
		}},
		{"/mirror", showMirror, map[string]deed{"/admin/mirror/{id}/delete": removeArtifact, "/admin/mirror/engines": uploadEngine}},
		{issuerPath, showIssuer, map[string]deed{"rotate": rotateIdentityKey, "revoke": revokeIdentityKeys}},
		{path: "/admin/audit", show: showAudit},
		{path: "/admin/audit/export", show: exportAudit},
	}
}

func organizationPages() []page {
	return []page{
		{path: "", show: showHome},
		{path: "/workspaces", show: showWorkspaces},
		{"/new-workspace", showNewWorkspace, map[string]deed{"": createWorkspace}},
		{path: "/runs", show: showOrganizationRuns},
		{path: "/drift", show: showOrganizationDrift},
		{path: "/runs/{id}", show: findRun},

		{"/settings", showOrganizationSettings, map[string]deed{"": updateOrganization, "delete": deleteOrganization}},
		{"/settings/projects", showProjects, map[string]deed{"": createProject}},
		{"/settings/projects/{id}", showProject, map[string]deed{
			"": updateProject, "delete": deleteProject, "grants": grantAccess, "grants/{grant}": updateAccess, "grants/{grant}/delete": withdrawAccess,
		}},
		{"/settings/members", showMembers, map[string]deed{"": invite, "{id}/delete": removeMember}},
		{"/settings/teams", showTeams, map[string]deed{"": createTeam}},
		{"/settings/teams/{id}", showTeam, map[string]deed{
			"": updateTeam, "delete": deleteTeam, "members": addTeamMember, "members/{member}/delete": removeTeamMember,
			"tokens": createTeamToken, "tokens/{token}/revoke": revokeToken,
		}},
		{"/settings/variable-sets", showSets, map[string]deed{"": createSet}},
		{"/settings/variable-sets/{id}", showSet, map[string]deed{
			"": updateSet, "delete": deleteSet, "variables": createVariable, "variables/{variable}/delete": deleteVariable,
		}},
		{"/settings/variable-sets/{id}/variables/{variable}", showVariable, map[string]deed{"": updateVariable}},
		{"/settings/policies", showPolicySets, map[string]deed{"": createPolicySet}},
		{"/settings/policies/{id}", showPolicySet, map[string]deed{"": updatePolicySet, "delete": deletePolicySet}},
		{"/settings/agent-pools", showPools, map[string]deed{"": createPool}},
		{"/settings/agent-pools/{id}", showPool, map[string]deed{
			"": updatePool, "delete": deletePool, "tokens": createPoolToken, "tokens/{token}/revoke": revokeToken, "agents/{agent}/delete": forgetAgent,
		}},
		{"/settings/ssh-keys", showSSHKeys, map[string]deed{"": createSSHKey, "{id}": updateSSHKey, "{id}/delete": deleteSSHKey}},
		{"/settings/api", showOrganizationTokens, map[string]deed{
			"tokens": createOrganizationToken(false), "tokens/{token}/revoke": revokeOrganizationToken,
			"audit/tokens": createOrganizationToken(true), "audit/tokens/{token}/revoke": revokeOrganizationToken,
		}},
		{path: "/settings/audit", show: showAudit},
		{path: "/settings/audit/export", show: exportAudit},
	}
}

func workspacePages() []page {
	return []page{
		{"", showOverview, map[string]deed{"lock": lockWorkspace, "unlock": unlockWorkspace, "force-unlock": forceUnlockWorkspace}},
		{path: "/latest", show: showLatestRuns},
		{path: "/output", show: showOutput},
		{path: "/graph", show: showGraph},
		{"/drift", showDrift, map[string]deed{"": checkForDrift, "{id}/revert": resolveDrift(drift.Revert), "{id}/accept": resolveDrift(drift.Accept)}},
		{path: "/drift/{id}", show: showDrift},
		{path: "/runs", show: showWorkspaceRuns},
		{"/runs/new", showNewRun, map[string]deed{"": startRun}},
		{path: "/runs/{id}", show: findRun},
		{path: "/state", show: showStateHistory},
		{path: "/state/{id}", show: showStateVersion},
		{"/state/{id}/rollback", showRollback, map[string]deed{"": rollBack}},
		{"/variables", showVariables, map[string]deed{"": createVariable, "{variable}/delete": deleteVariable}},
		{"/variables/{variable}", showVariable, map[string]deed{"": updateVariable}},

		{"/settings", showWorkspaceSettings, map[string]deed{"": updateWorkspace}},
		{"/settings/access", showWorkspaceAccess, map[string]deed{"grants": grantAccess, "grants/{grant}": updateAccess, "grants/{grant}/delete": withdrawAccess}},
		{"/settings/notifications", showNotifications, map[string]deed{
			"": createNotification, "{id}": updateNotification, "{id}/verify": verifyNotification, "{id}/delete": deleteNotification,
		}},
		{"/settings/triggers", showTriggers, map[string]deed{"": addTrigger, "{id}/delete": removeTrigger, "/settings/sharing": shareState}},
		{"/settings/destruction", showDestruction, map[string]deed{"": scheduleDestruction, "/settings/delete": deleteWorkspace}},
	}
}

// runRoutes lie beneath the URL that the CLIs print.
func runRoutes() map[string]handler {
	return routesOf("/app/{org}/{workspace}/runs/{id}",
		page{"", showRun, map[string]deed{"decision": decide, "comments": comment}},
		page{path: "/events", show: streamRun},
		page{path: "/history", show: showHistory},
		page{path: "/progress", show: showProgress},
		page{path: "/lists/{list}", show: showMoreChanges},
		page{path: "/changes/{index}", show: showChange},
		page{path: "/departures", show: showMoreDepartures},
		page{path: "/departures/{index}", show: showDeparture},
		page{path: "/log/{phase}", show: showLog},
		page{path: "/log/{phase}/part", show: showLogPart},
		page{path: "/log/{phase}/download", show: downloadLog},
	)
}
