// Package permalink has the paths of the pages that messages, comments and commands
// link to. They outlive a release in people's inboxes, so the site must go on serving them.
package permalink

import "strings"

// Workspace is a workspace's overview.
func Workspace(organization, workspace string) string {
	return in(organization, "workspaces", workspace)
}

// Run is a run's page, where the CLIs also expect it.
func Run(organization, workspace, id string) string { return in(organization, workspace, "runs", id) }

// Assessment is the result of one check for drift.
func Assessment(organization, workspace, id string) string {
	return in(organization, "workspaces", workspace, "drift", id)
}

// Rollout is a rollout's page.
func Rollout(organization, id string) string { return in(organization, "rollouts", id) }

// VCSConnection is the settings of a connection to a forge.
func VCSConnection(organization, id string) string {
	return in(organization, "settings", "connections", id)
}

// Connection is the settings of a connection to infrastructure.
func Connection(organization, id string) string {
	return in(organization, "settings", "infrastructure", id)
}

func in(organization string, parts ...string) string {
	return "/app/" + organization + "/" + strings.Join(parts, "/")
}
