package tfeapi

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

type roles []role

func (r roles) and(more ...role) roles { return slices.Concat(r, more) }

// Who may do what. Each group holds the one before it.
var (
	admins = roles{siteAdmin}
	owners = admins.and(owner, orgToken)

	projectAdmins = owners.and(managesProjects, projectAdmin)
	wsAdmins      = projectAdmins.and(managesWorkspaces, projectMaintain, wsAdmin)
	writers       = wsAdmins.and(projectWrite, wsWrite)
	readers       = writers.and(readsWorkspaces, projectRead, wsPlan, wsRead)
	viewers       = readers.and(wsCustom)
	members       = viewers.and(member, managesMembership, managesTeams, managesAgents, managesVCS, managesModules, managesProviders)
	known         = members.and(stranger, invited, runToken, auditToken)
	everyone      = known.and(anonymous, agentToken)

	// An organization's token changes no infrastructure.
	appliers = slices.DeleteFunc(slices.Clone(writers), func(r role) bool { return r == orgToken })
	planners = appliers.and(wsPlan)
	// Rights on all workspaces say nothing of the projects that they are in.
	projectViewers = slices.DeleteFunc(slices.Clone(viewers), func(r role) bool { return r == readsWorkspaces || r == managesWorkspaces })

	mirrorUsers  = members.and(stranger, invited, auditToken)
	stateReaders = readers.and(runToken)
	teamManagers = owners.and(managesTeams)
	recruiters   = teamManagers.and(managesMembership)
	setManagers  = projectAdmins.and(projectMaintain, managesWorkspaces)
	overriders   = admins.and(owner)
	poolManagers = owners.and(managesAgents)
	connectors   = owners.and(managesWorkspaces, managesProjects)
	vcsManagers  = owners.and(managesVCS)
)

// rule is who may call a route, and a sound request for it.
type rule struct {
	allowed roles
	// id names what {id} stands for.
	id, query, body string
	// prepare adds what would be too slow for every world.
	prepare func(*world)
}

func (r rule) newWorld(s *site) *world {
	w := s.newWorld()
	if r.prepare != nil {
		r.prepare(w)
	}
	return w
}

const aUser = `{"data": [{"id": "$user"}]}`

var matrix = map[string]rule{
	"GET account/details":                   {allowed: known},
	"PATCH account/update":                  {allowed: admins.and(owner, member, stranger, invited), body: attrs("")},
	"PATCH account/password":                {allowed: admins.and(owner, member, stranger, invited), body: attrs(`"password": "short"`)},
	"GET users/{id}":                        {allowed: admins, id: "user"},
	"GET users/{id}/authentication-tokens":  {allowed: admins, id: "user"},
	"POST users/{id}/authentication-tokens": {allowed: admins, id: "user"},
	"GET authentication-tokens/{id}":        {allowed: teamManagers, id: "teamtoken"},
	"DELETE authentication-tokens/{id}":     {allowed: poolManagers, id: "pooltoken"},

	"GET admin/users":                            {allowed: admins},
	"POST admin/users":                           {allowed: admins, body: attrs(`"username": "new-$unique"`)},
	"PATCH admin/users/{id}":                     {allowed: admins, id: "user", body: attrs(`"is-admin": true`)},
	"POST admin/users/{id}/sign-in-links":        {allowed: admins, id: "user"},
	"DELETE admin/users/{id}":                    {allowed: admins, id: "user"},
	"POST admin/users/{id}/actions/suspend":      {allowed: admins, id: "user"},
	"POST admin/users/{id}/actions/unsuspend":    {allowed: admins, id: "user"},
	"POST admin/users/{id}/actions/grant_admin":  {allowed: admins, id: "user"},
	"POST admin/users/{id}/actions/revoke_admin": {allowed: admins, id: "user"},

	"GET mirror/providers/{host}/{namespace}/{type}/index.json": {allowed: mirrorUsers, prepare: withMirroredProvider},
	"GET mirror/providers/{host}/{namespace}/{type}/{file}":     {allowed: mirrorUsers, prepare: withMirroredProvider},

	"GET mirror/modules/{host}/{namespace}/{name}/{system}/versions":           {allowed: known, prepare: withMirroredModule},
	"GET mirror/modules/{host}/{namespace}/{name}/{system}/{version}/download": {allowed: known, prepare: withMirroredModule},
	"PUT admin/mirror/modules/{host}/{namespace}/{name}/{system}/{version}":    {allowed: admins},

	"GET mirror/artifacts":               {allowed: mirrorUsers},
	"GET mirror/problems":                {allowed: mirrorUsers},
	"DELETE admin/mirror/artifacts/{id}": {allowed: admins, id: "artifact", prepare: withMirroredProvider},

	"PUT admin/mirror/providers/{host}/{namespace}/{type}/{version}/{platform}": {allowed: admins},
	"PUT admin/mirror/engines/{engine}/{version}/{platform}":                    {allowed: admins},

	"GET admin/identity-keys":  {allowed: admins},
	"POST admin/identity-keys": {allowed: admins, body: attrs(`"revoke-others": true`)},

	"GET admin/audit-events":                      {allowed: admins},
	"GET admin/audit-events/export":               {allowed: admins},
	"GET organizations/{org}/audit-events":        {allowed: owners},
	"GET organizations/{org}/audit-events/export": {allowed: owners},

	"GET organizations":                       {allowed: known},
	"POST organizations":                      {allowed: admins, body: attrs(`"name": "new-$unique"`)},
	"GET organizations/{org}":                 {allowed: members.and(runToken)},
	"PATCH organizations/{org}":               {allowed: owners, body: attrs("")},
	"DELETE organizations/{org}":              {allowed: owners},
	"GET organizations/{org}/entitlement-set": {allowed: members.and(runToken)},
	"GET organizations/{org}/capacity":        {allowed: members},
	"GET organizations/{org}/runs/queue":      {allowed: members},

	"GET organizations/{org}/organization-memberships":  {allowed: members},
	"POST organizations/{org}/organization-memberships": {allowed: recruiters, body: attrs(`"email": "new-$unique@example.com"`)},
	"GET organization-memberships":                      {allowed: known},
	"GET organization-memberships/{id}":                 {allowed: members, id: "membership"},
	"DELETE organization-memberships/{id}":              {allowed: recruiters, id: "membership"},
	"POST organization-memberships/{id}/actions/accept": {allowed: admins, id: "membership"},

	"GET organizations/{org}/teams":                            {allowed: members},
	"POST organizations/{org}/teams":                           {allowed: teamManagers, body: attrs(`"name": "new"`)},
	"GET teams/{id}":                                           {allowed: members, id: "team"},
	"PATCH teams/{id}":                                         {allowed: teamManagers, id: "team", body: attrs("")},
	"DELETE teams/{id}":                                        {allowed: teamManagers, id: "team"},
	"POST teams/{id}/relationships/users":                      {allowed: recruiters, id: "team", body: aUser},
	"DELETE teams/{id}/relationships/users":                    {allowed: recruiters, id: "team", body: aUser},
	"POST teams/{id}/relationships/organization-memberships":   {allowed: recruiters, id: "team", body: aUser},
	"DELETE teams/{id}/relationships/organization-memberships": {allowed: recruiters, id: "team", body: aUser},

	"GET organizations/{org}/team-tokens":             {allowed: teamManagers},
	"POST teams/{id}/authentication-tokens":           {allowed: teamManagers, id: "team"},
	"GET teams/{id}/authentication-token":             {allowed: teamManagers, id: "team"},
	"POST teams/{id}/authentication-token":            {allowed: teamManagers, id: "team"},
	"DELETE teams/{id}/authentication-token":          {allowed: teamManagers, id: "team"},
	"GET organizations/{org}/authentication-token":    {allowed: owners},
	"POST organizations/{org}/authentication-token":   {allowed: owners},
	"DELETE organizations/{org}/authentication-token": {allowed: owners},

	"GET team-workspaces":         {allowed: wsAdmins, query: "?filter[workspace][id]=$ws"},
	"POST team-workspaces":        {allowed: wsAdmins, body: attrs(`"access": "read"`, "team", "$team", "workspace", "$ws")},
	"GET team-workspaces/{id}":    {allowed: wsAdmins, id: "tws"},
	"PATCH team-workspaces/{id}":  {allowed: wsAdmins, id: "tws", body: attrs(`"access": "admin"`)},
	"DELETE team-workspaces/{id}": {allowed: wsAdmins, id: "tws"},
	"GET team-projects":           {allowed: projectAdmins, query: "?filter[project][id]=$project"},
	"POST team-projects":          {allowed: projectAdmins, body: attrs(`"access": "read"`, "team", "$team", "project", "$project")},
	"GET team-projects/{id}":      {allowed: projectAdmins, id: "tprj"},
	"PATCH team-projects/{id}":    {allowed: projectAdmins, id: "tprj", body: attrs(`"access": "admin"`)},
	"DELETE team-projects/{id}":   {allowed: projectAdmins, id: "tprj"},

	"GET organizations/{org}/projects":  {allowed: members},
	"POST organizations/{org}/projects": {allowed: owners.and(managesProjects), body: attrs(`"name": "new"`)},
	"GET projects/{id}":                 {allowed: projectViewers, id: "project"},
	"PATCH projects/{id}":               {allowed: projectAdmins, id: "project", body: attrs("")},
	"DELETE projects/{id}":              {allowed: projectAdmins, id: "project"},

	"GET projects/{id}/tag-bindings":           {allowed: projectViewers, id: "project"},
	"PATCH projects/{id}/tag-bindings":         {allowed: projectAdmins, id: "project", body: `{"data": []}`},
	"GET projects/{id}/effective-tag-bindings": {allowed: projectViewers, id: "project"},

	"POST projects/{id}/relationships/tag-bindings":    {allowed: projectAdmins, id: "project", body: `{"data": []}`},
	"PATCH projects/{id}/relationships/tag-bindings":   {allowed: projectAdmins, id: "project", body: `{"data": []}`},
	"POST workspaces/{id}/relationships/tag-bindings":  {allowed: wsAdmins, id: "ws", body: `{"data": []}`},
	"PATCH workspaces/{id}/relationships/tag-bindings": {allowed: wsAdmins, id: "ws", body: `{"data": []}`},

	"GET organization/audit-trail":  {allowed: roles{orgToken, auditToken}},
	"GET organizations/{org}/tasks": {allowed: members.and(runToken)},
	"GET workspaces/{id}/tasks":     {allowed: viewers.and(runToken), id: "ws"},

	"GET organizations/{org}/agent-pools":         {allowed: members},
	"POST organizations/{org}/agent-pools":        {allowed: poolManagers, body: attrs(`"name": "new"`)},
	"GET agent-pools/{id}":                        {allowed: members, id: "pool"},
	"PATCH agent-pools/{id}":                      {allowed: poolManagers, id: "pool", body: attrs("")},
	"DELETE agent-pools/{id}":                     {allowed: poolManagers, id: "pool"},
	"GET agent-pools/{id}/authentication-tokens":  {allowed: poolManagers, id: "pool"},
	"POST agent-pools/{id}/authentication-tokens": {allowed: poolManagers, id: "pool"},
	"GET agent-pools/{id}/agents":                 {allowed: members, id: "pool"},
	"GET agent-pools/{id}/demand":                 {allowed: members, id: "pool"},
	"POST agent-pools/{id}/actions/retire-agent":  {allowed: poolManagers, id: "pool", body: attrs(`"name": "spare"`)},
	"GET agents/{id}":                             {allowed: members, id: "agent"},
	"DELETE agents/{id}":                          {allowed: poolManagers, id: "agent"},

	"GET organizations/{org}/workspace-changes":                      {allowed: members},
	"GET organizations/{org}/workspaces":                             {allowed: members},
	"POST organizations/{org}/workspaces":                            {allowed: projectAdmins.and(projectMaintain), body: attrs(`"name": "new"`, "project", "$project")},
	"GET organizations/{org}/workspaces/{name}":                      {allowed: viewers.and(runToken)},
	"PATCH organizations/{org}/workspaces/{name}":                    {allowed: wsAdmins, body: attrs("")},
	"DELETE organizations/{org}/workspaces/{name}":                   {allowed: wsAdmins},
	"POST organizations/{org}/workspaces/{name}/actions/safe-delete": {allowed: wsAdmins},
	"GET workspaces/{id}":                                            {allowed: viewers.and(runToken), id: "ws"},
	"PATCH workspaces/{id}":                                          {allowed: wsAdmins, id: "ws", body: attrs("")},
	"DELETE workspaces/{id}":                                         {allowed: wsAdmins, id: "ws"},
	"POST workspaces/{id}/actions/safe-delete":                       {allowed: wsAdmins, id: "ws"},
	"POST workspaces/{id}/actions/lock":                              {allowed: writers, id: "ws"},
	"POST workspaces/{id}/actions/unlock":                            {allowed: writers, id: "ws"},
	"POST workspaces/{id}/actions/force-unlock":                      {allowed: wsAdmins, id: "ws"},

	"GET workspaces/{id}/relationships/tags":     {allowed: viewers.and(runToken), id: "ws"},
	"POST workspaces/{id}/relationships/tags":    {allowed: wsAdmins, id: "ws", body: `{"data": []}`},
	"DELETE workspaces/{id}/relationships/tags":  {allowed: wsAdmins, id: "ws", body: `{"data": []}`},
	"GET workspaces/{id}/tag-bindings":           {allowed: viewers.and(runToken), id: "ws"},
	"PATCH workspaces/{id}/tag-bindings":         {allowed: wsAdmins, id: "ws", body: `{"data": []}`},
	"GET workspaces/{id}/effective-tag-bindings": {allowed: viewers.and(runToken), id: "ws"},

	"GET workspaces/{id}/relationships/remote-state-consumers":    {allowed: wsAdmins, id: "ws"},
	"POST workspaces/{id}/relationships/remote-state-consumers":   {allowed: wsAdmins, id: "ws", body: `{"data": []}`},
	"PATCH workspaces/{id}/relationships/remote-state-consumers":  {allowed: wsAdmins, id: "ws", body: `{"data": []}`},
	"DELETE workspaces/{id}/relationships/remote-state-consumers": {allowed: wsAdmins, id: "ws", body: `{"data": []}`},

	"GET workspaces/{id}/vars":          {allowed: readers, id: "ws"},
	"GET workspaces/{id}/all-vars":      {allowed: readers, id: "ws"},
	"POST workspaces/{id}/vars":         {allowed: writers, id: "ws", body: attrs(`"key": "new", "category": "env"`)},
	"GET workspaces/{id}/vars/{var}":    {allowed: readers, id: "ws"},
	"PATCH workspaces/{id}/vars/{var}":  {allowed: writers, id: "ws", body: attrs("")},
	"DELETE workspaces/{id}/vars/{var}": {allowed: writers, id: "ws"},

	"GET organizations/{org}/oauth-clients":            {allowed: members},
	"POST organizations/{org}/oauth-clients":           {allowed: vcsManagers, body: attrs(plainGit)},
	"GET oauth-clients/{id}":                           {allowed: members, id: "connection"},
	"PATCH oauth-clients/{id}":                         {allowed: vcsManagers, id: "connection", body: attrs(`"oauth-token-string": "new"`)},
	"DELETE oauth-clients/{id}":                        {allowed: vcsManagers, id: "connection"},
	"POST oauth-clients/{id}/relationships/projects":   {allowed: vcsManagers, id: "connection", body: `{"data": [{"id": "$project"}]}`},
	"DELETE oauth-clients/{id}/relationships/projects": {allowed: vcsManagers, id: "connection", body: `{"data": [{"id": "$project"}]}`},
	"GET oauth-clients/{id}/vcs-repos":                 {allowed: wsAdmins.and(managesVCS), id: "connection"},
	"GET oauth-clients/{id}/repositories":              {allowed: members, id: "connection"},
	"GET oauth-clients/{id}/oauth-tokens":              {allowed: members, id: "connection"},
	"GET organizations/{org}/oauth-tokens":             {allowed: members},
	"GET oauth-tokens/{id}":                            {allowed: members, id: "oauthtoken"},
	"PATCH oauth-tokens/{id}":                          {allowed: vcsManagers, id: "oauthtoken", body: attrs("")},
	"DELETE oauth-tokens/{id}":                         {allowed: vcsManagers, id: "oauthtoken"},

	"GET configuration-versions/{id}/ingress-attributes": {allowed: viewers, id: "commitcv"},

	"GET organizations/{org}/connections":          {allowed: members},
	"POST organizations/{org}/connections":         {allowed: connectors, body: attrs(`"name": "new", ` + aRegistryLogin)},
	"GET workspaces/{id}/connections":              {allowed: readers, id: "ws"},
	"GET connections/{id}":                         {allowed: members, id: "conn", prepare: withConnection},
	"PATCH connections/{id}":                       {allowed: connectors, id: "conn", body: attrs(aRegistryLogin), prepare: withConnection},
	"DELETE connections/{id}":                      {allowed: connectors, id: "conn", prepare: withConnection},
	"POST connections/{id}/actions/check":          {allowed: connectors, id: "conn", prepare: withConnection},
	"POST connections/{id}/attachments":            {allowed: connectors, id: "conn", body: attrs(`"project-id": "$project"`), prepare: withConnection},
	"DELETE connections/{id}/attachments/{target}": {allowed: connectors, id: "conn", prepare: withConnection},

	"GET organizations/{org}/policies":                           {allowed: members},
	"POST organizations/{org}/policies":                          {allowed: owners, body: attrs(`"name": "new", "query": "data.a.deny"`)},
	"GET organizations/{org}/policy-sets":                        {allowed: members},
	"POST organizations/{org}/policy-sets":                       {allowed: owners, body: attrs(`"name": "new"`)},
	"GET policies/{id}":                                          {allowed: members, id: "policy", prepare: withPolicies},
	"PATCH policies/{id}":                                        {allowed: owners, id: "policy", prepare: withPolicies, body: attrs("")},
	"DELETE policies/{id}":                                       {allowed: owners, id: "policy", prepare: withPolicies},
	"GET policy-sets/{id}":                                       {allowed: members, id: "policyset", prepare: withPolicies},
	"PATCH policy-sets/{id}":                                     {allowed: owners, id: "policyset", prepare: withPolicies, body: attrs("")},
	"DELETE policy-sets/{id}":                                    {allowed: owners, id: "policyset", prepare: withPolicies},
	"PUT policies/{id}/upload":                                   {allowed: owners, id: "policy", prepare: withPolicies},
	"GET policies/{id}/download":                                 {allowed: members, id: "policy", prepare: withPolicyCode},
	"POST policy-sets/{id}/versions":                             {allowed: owners, id: "policyset", prepare: withPolicies},
	"GET policy-set-versions/{id}":                               {allowed: members, id: "policyversion", prepare: withPolicies},
	"POST policy-sets/{id}/relationships/policies":               {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"DELETE policy-sets/{id}/relationships/policies":             {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"POST policy-sets/{id}/relationships/workspaces":             {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"DELETE policy-sets/{id}/relationships/workspaces":           {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"POST policy-sets/{id}/relationships/projects":               {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"DELETE policy-sets/{id}/relationships/projects":             {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"POST policy-sets/{id}/relationships/workspace-exclusions":   {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"DELETE policy-sets/{id}/relationships/workspace-exclusions": {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"POST policy-sets/{id}/relationships/project-exclusions":     {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},
	"DELETE policy-sets/{id}/relationships/project-exclusions":   {allowed: owners, id: "policyset", prepare: withPolicies, body: `{"data": []}`},

	"GET organizations/{org}/ssh-keys":            {allowed: members},
	"POST organizations/{org}/ssh-keys":           {allowed: owners.and(managesVCS), body: attrs(`"name": "new", "value": "v"`)},
	"GET ssh-keys/{id}":                           {allowed: members, id: "sshkey"},
	"PATCH ssh-keys/{id}":                         {allowed: owners.and(managesVCS), id: "sshkey", body: attrs(`"value": "v"`)},
	"DELETE ssh-keys/{id}":                        {allowed: owners.and(managesVCS), id: "sshkey"},
	"PATCH workspaces/{id}/relationships/ssh-key": {allowed: wsAdmins, id: "ws", body: attrs(`"id": "$sshkey"`)},

	"GET workspaces/{id}/notification-configurations":      {allowed: wsAdmins, id: "ws"},
	"POST workspaces/{id}/notification-configurations":     {allowed: wsAdmins, id: "ws", body: attrs(`"name": "new", "destination-type": "email"`)},
	"GET notification-configurations/{id}":                 {allowed: wsAdmins, id: "notification"},
	"PATCH notification-configurations/{id}":               {allowed: wsAdmins, id: "notification", body: attrs("")},
	"DELETE notification-configurations/{id}":              {allowed: wsAdmins, id: "notification"},
	"POST notification-configurations/{id}/actions/verify": {allowed: wsAdmins, id: "notification"},

	"GET organizations/{org}/varsets":               {allowed: members},
	"GET workspaces/{id}/varsets":                   {allowed: readers, id: "ws"},
	"GET projects/{id}/varsets":                     {allowed: setManagers, id: "project"},
	"POST organizations/{org}/varsets":              {allowed: owners.and(managesWorkspaces, managesProjects), body: attrs(`"name": "new", "global": true`)},
	"GET varsets/{id}":                              {allowed: setManagers, id: "set"},
	"PATCH varsets/{id}":                            {allowed: setManagers, id: "set", body: attrs("")},
	"DELETE varsets/{id}":                           {allowed: setManagers, id: "set"},
	"POST varsets/{id}/relationships/workspaces":    {allowed: setManagers, id: "set", body: `{"data": [{"id": "$ws"}]}`},
	"DELETE varsets/{id}/relationships/workspaces":  {allowed: setManagers, id: "set", body: `{"data": [{"id": "$ws"}]}`},
	"POST varsets/{id}/relationships/projects":      {allowed: setManagers, id: "set", body: `{"data": [{"id": "$project"}]}`},
	"DELETE varsets/{id}/relationships/projects":    {allowed: setManagers, id: "set", body: `{"data": [{"id": "$project"}]}`},
	"GET varsets/{set}/relationships/vars":          {allowed: setManagers},
	"POST varsets/{set}/relationships/vars":         {allowed: setManagers, body: attrs(`"key": "new", "category": "env"`)},
	"GET varsets/{set}/relationships/vars/{var}":    {allowed: setManagers},
	"PATCH varsets/{set}/relationships/vars/{var}":  {allowed: setManagers, body: attrs("")},
	"DELETE varsets/{set}/relationships/vars/{var}": {allowed: setManagers},

	"GET workspaces/{id}/configuration-versions":  {allowed: viewers, id: "ws"},
	"POST workspaces/{id}/configuration-versions": {allowed: planners, id: "ws", body: attrs("")},
	"GET configuration-versions/{id}":             {allowed: viewers, id: "cv"},
	"GET configuration-versions/{id}/download":    {allowed: viewers, id: "cv"},

	"POST configuration-versions/{id}/actions/archive": {allowed: wsAdmins, id: "cv"},

	"GET state-versions":                                {allowed: stateReaders, query: "?filter[organization][name]=$org&filter[workspace][name]=app"},
	"GET workspaces/{id}/state-versions":                {allowed: stateReaders, id: "ws"},
	"POST workspaces/{id}/state-versions":               {allowed: appliers, id: "ws", body: stateBody(2)},
	"POST workspaces/{id}/state-versions/import":        {allowed: appliers, id: "ws", query: "?position=1&md5=99914b932bd37a50b983c5e7c90ae93b", body: "{}"},
	"PATCH workspaces/{id}/state-versions":              {allowed: appliers, id: "ws", body: attrs("", "rollback-state-version", "$sv")},
	"GET workspaces/{id}/current-state-version":         {allowed: stateReaders, id: "ws"},
	"GET workspaces/{id}/current-state-version-outputs": {allowed: stateReaders, id: "ws"},
	"GET state-versions/{id}":                           {allowed: stateReaders, id: "sv"},
	"GET state-versions/{id}/download":                  {allowed: stateReaders, id: "sv"},
	"GET state-versions/{id}/download-json":             {allowed: stateReaders, id: "sv"},
	"GET state-versions/{id}/outputs":                   {allowed: stateReaders, id: "sv"},
	"GET state-versions/{id}/diff":                      {allowed: stateReaders, id: "sv"},
	"GET workspaces/{id}/resources":                     {allowed: stateReaders, id: "ws"},
	"GET state-version-outputs/{id}":                    {allowed: stateReaders, id: "output"},

	"GET workspaces/{id}/runs":                        {allowed: viewers, id: "ws"},
	"POST runs":                                       {allowed: planners, body: attrs("", "workspace", "$ws")},
	"GET runs/{id}":                                   {allowed: viewers, id: "run"},
	"GET runs/{id}/run-events":                        {allowed: viewers, id: "run"},
	"GET runs/{id}/unrecorded-resources":              {allowed: viewers, id: "run"},
	"GET runs/{id}/findings":                          {allowed: viewers, id: "run"},
	"GET runs/{id}/task-stages":                       {allowed: viewers, id: "run"},
	"GET runs/{id}/policy-input":                      {allowed: readers, id: "run"},
	"POST runs/{id}/actions/approve":                  {allowed: appliers, id: "run"},
	"POST runs/{id}/actions/override":                 {allowed: overriders, id: "run"},
	"GET task-stages/{id}":                            {allowed: viewers, id: "stage", prepare: (*world).judge},
	"POST task-stages/{id}/actions/override":          {allowed: overriders, id: "run"},
	"GET task-stages/{id}/policy-evaluations":         {allowed: viewers, id: "stage", prepare: (*world).judge},
	"GET policy-evaluations/{id}/policy-set-outcomes": {allowed: viewers, id: "evaluation", prepare: (*world).judge},
	"GET policy-set-outcomes/{id}":                    {allowed: viewers, id: "outcome", prepare: (*world).judge},
	"GET runs/{id}/diagnostics":                       {allowed: viewers, id: "run"},
	"POST runs/{id}/actions/apply":                    {allowed: appliers, id: "run"},
	"POST runs/{id}/actions/discard":                  {allowed: appliers, id: "run"},
	"POST runs/{id}/actions/cancel":                   {allowed: appliers, id: "run"},
	"POST runs/{id}/actions/acknowledge":              {allowed: appliers, id: "run"},
	"POST runs/{id}/actions/force-cancel":             {allowed: wsAdmins, id: "run"},
	"POST runs/{id}/actions/force-execute":            {allowed: wsAdmins, id: "run"},

	"GET organizations/{org}/runs": {allowed: members},
	"GET run-events/{id}":          {allowed: viewers, id: "event"},
	"GET runs/{id}/comments":       {allowed: viewers, id: "run"},
	"POST runs/{id}/comments":      {allowed: planners, id: "run", body: attrs(`"body": "fine"`)},
	"GET comments/{id}":            {allowed: viewers, id: "comment"},

	"GET workspaces/{id}/run-triggers":  {allowed: viewers, id: "ws", query: "?filter[run-trigger][type]=outbound"},
	"POST workspaces/{id}/run-triggers": {allowed: wsAdmins, id: "ws", body: attrs("", "sourceable", "$source")},
	"GET run-triggers/{id}":             {allowed: viewers, id: "trigger"},
	"DELETE run-triggers/{id}":          {allowed: wsAdmins, id: "trigger"},

	"GET organizations/{org}/rollouts":  {allowed: members},
	"POST organizations/{org}/rollouts": {allowed: planners, body: attrs(`"kind": "plan", "repository": "infra"`), prepare: withHaltedRollout},
	"GET rollouts/{id}":                 {allowed: viewers, id: "rollout", prepare: withHaltedRollout},
	"POST rollouts/{id}/actions/resume": {allowed: appliers, id: "rollout", prepare: withHaltedRollout},
	"GET runs/{id}/departures":          {allowed: viewers, id: "run"},

	"GET plans/{id}":                      {allowed: viewers, id: "plan"},
	"GET applies/{id}":                    {allowed: viewers, id: "apply"},
	"GET runs/{id}/plan":                  {allowed: viewers, id: "run"},
	"GET runs/{id}/apply":                 {allowed: viewers, id: "run"},
	"GET plans/{id}/json-output":          {allowed: readers, id: "plan"},
	"GET runs/{id}/plan/json-output":      {allowed: readers, id: "run"},
	"GET plans/{id}/json-output-redacted": {allowed: viewers, id: "plan"},

	"GET organizations/{org}/assessment-results":    {allowed: members},
	"GET workspaces/{id}/assessment-results":        {allowed: viewers, id: "ws"},
	"POST workspaces/{id}/assessment-results":       {allowed: planners, id: "ws"},
	"GET workspaces/{id}/current-assessment-result": {allowed: viewers, id: "ws", prepare: withAssessment},
	"GET assessment-results/{id}":                   {allowed: viewers, id: "assessment", prepare: withAssessment},
	"GET assessment-results/{id}/json-output":       {allowed: readers, id: "assessment", prepare: withAssessment},
	"GET assessment-results/{id}/json-schema":       {allowed: viewers, id: "assessment", prepare: withAssessment},
	"GET assessment-results/{id}/log-output":        {allowed: viewers, id: "assessment", prepare: withAssessment},
	"GET assessment-results/{id}/sanitized-plan":    {allowed: viewers, id: "assessment", prepare: withAssessment},
	"POST assessment-results/{id}/actions/revert":   {allowed: planners, id: "assessment", prepare: withAssessment},
	"POST assessment-results/{id}/actions/accept":   {allowed: planners, id: "assessment", prepare: withAssessment},
}

// refusals returns the statuses with which a role may be turned away.
func refusals(r role, route string) []int {
	switch siteWide := strings.Contains(route, " admin/") || route == "POST organizations"; {
	case r == anonymous, r == agentToken:
		return []int{http.StatusUnauthorized}
	case (r == stranger || r == invited) && !siteWide:
		return []int{http.StatusNotFound}
	default:
		return []int{http.StatusForbidden, http.StatusNotFound}
	}
}

func TestEveryRouteAdmitsWhomItShouldAndNobodyElse(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		s := newSite(t, database)
		routes := slices.Sorted(maps.Keys(s.api.routes()))
		unchanged := map[uintptr]*world{} // by what prepared them
		if listed := slices.Sorted(maps.Keys(matrix)); !slices.Equal(routes, listed) {
			missing := slices.DeleteFunc(slices.Clone(routes), func(route string) bool { return slices.Contains(listed, route) })
			t.Fatalf("there are %d routes and %d rules; these have none: %q", len(routes), len(listed), missing)
		}
		for _, route := range routes {
			rule, changing := matrix[route], (*world)(nil)
			kind := reflect.ValueOf(rule.prepare).Pointer()
			if unchanged[kind] == nil {
				unchanged[kind] = rule.newWorld(s)
			}
			request := strings.NewReplacer("{set}/relationships/vars/{var}", "$set/relationships/vars/$setvar", "{set}", "$set", "{actions}/{delete}", "actions/delete",
				"{host}/{namespace}/{type}", "registry.test/$unique/thing", "{file}", "1.0.0.json", "{version}/{platform}", "1.0.0/linux_amd64",
				"{host}/{namespace}/{name}/{system}", "registry.test/$unique/label/null",
				"{engine}", "terraform", "{namespace}", "$org", "{provider}", "aws", "{version}", "1.0.0", "{os}", "linux", "{arch}", "amd64",
				"{org}", "$org", "{name}", "app", "{var}", "$var", "{target}", "$ws", "{id}", "$"+rule.id).Replace(route) + rule.query
			for _, r := range everyone {
				w, allowed := unchanged[kind], slices.Contains(rule.allowed, r)
				// What succeeds may change the world, and what deletes uses it up.
				if allowed && !strings.HasPrefix(route, "GET") {
					// Its SQL is the same whoever sends it, so one role will do on the slower database.
					if strings.HasSuffix(t.Name(), "postgres") && r != rule.allowed[len(rule.allowed)-1] {
						continue
					}
					if changing == nil || strings.HasPrefix(route, "DELETE") || strings.Contains(route, "delete") || strings.HasSuffix(route, "}/authentication-token") {
						changing = rule.newWorld(s)
					}
					w = changing
				}
				answer := w.as(w.token(r), request, rule.body)
				admitted := answer.Code < http.StatusMultipleChoices || answer.Code == http.StatusConflict || answer.Code == http.StatusUnprocessableEntity
				if allowed && !admitted || !allowed && !slices.Contains(refusals(r, route), answer.Code) {
					t.Errorf("%s as %s (allowed: %v) answered %d: %.200s", route, r, allowed, answer.Code, answer.Body)
				}
			}
		}
	})
}
