package web

import (
	"slices"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// gitRoutes are the pages of connections, and of what a workspace follows.
func gitRoutes() map[string]handler {
	return routesOf("/app/{org}",
		page{"/settings/connections", showConnections, map[string]deed{"": createConnection, "/settings/commit-statuses": updateCommitStatuses}},
		page{"/settings/connections/{id}", showConnection, map[string]deed{"": updateConnection, "credential": updateConnection, "delete": deleteConnection}},
		page{"/workspaces/{ws}/settings/git", showFollowing, map[string]deed{"": updateFollowing}},
	)
}

func showConnections(v *visit) error {
	all, err := v.VCS.List(v.ctx, v.caller, v.org.Name)
	if err != nil {
		return err
	}
	return v.show(connectionsPage(v, all))
}

// bySSHKey is the choice of plain Git over SSH.
const bySSHKey = "ssh"

// connectionSettings reads only the fields that were in view, since the others are sent too.
func (v *visit) connectionSettings(provider vcs.Provider) (vcs.Settings, error) {
	s := vcs.Settings{Name: v.text("name"), Provider: &provider, HTTPURL: v.text("http-url")}
	s.OrganizationScoped = ifEdited(v, "organization-scoped", v.checked("organization-scoped"))
	switch {
	case provider.Kind() == forge.GitHub && v.checked("as-app"):
		var failed [2]error
		s.Token, s.AppKey = v.field("oauth-token-string"), v.field("github-app-private-key")
		s.AppID, failed[0] = v.number("github-app-id")
		s.InstallationID, failed[1] = v.number("github-app-installation-id")
		return s, errs.First(failed[:]...)
	case provider == vcs.Git && v.field("git-method") == bySSHKey:
		s.SSHKey, s.KnownHosts = keepIfBlank(v.text("ssh-key")), v.text("known-hosts")
	case provider == vcs.Git:
		s.Username, s.Token = v.text("username"), v.field("password")
	default:
		s.Token = v.field("oauth-token-string")
	}
	return s, nil
}

// text returns a field, or nil if it was not edited.
func (v *visit) text(name string) *string { return ifEdited(v, name, v.field(name)) }

func (v *visit) number(name string) (int64, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(v.field(name)), 10, 64)
	if err != nil {
		return 0, errs.Field(name, "must be a number")
	}
	return number, nil
}

func createConnection(v *visit) (result, error) {
	s, err := v.connectionSettings(vcs.Provider(v.field("service-provider")))
	if err != nil {
		return result{}, err
	}
	if s.Provider.Home() != "" {
		s.HTTPURL = nil
	}
	c, err := v.VCS.Create(v.ctx, v.caller, v.org.Name, s)
	if err != nil {
		return result{}, err
	}
	return result{to: v.connectionURL(c.ID), notice: "The connection is added."}, nil
}

func (v *visit) connectionURL(connectionID string) string {
	return v.settingsURL("connections", connectionID)
}

type connectionDetails struct {
	*vcs.Connection
	repositories []vcs.Repository
	projects     []ui.Option
}

func showConnection(v *visit) (err error) {
	var c connectionDetails
	if c.Connection, err = v.VCS.Get(v.ctx, v.caller, v.id()); err != nil {
		return err
	}
	if c.repositories, err = v.VCS.Followed(v.ctx, v.caller, c.ID); err != nil {
		return err
	}
	c.projects, err = v.projectOptions()
	if err := errs.First(err, v.belongs("connection", string(c.OrganizationID))); err != nil {
		return err
	}
	return v.show(connectionPage(v, c))
}

func updateConnection(v *visit) (result, error) {
	c, err := v.VCS.Get(v.ctx, v.caller, v.id())
	if err != nil {
		return result{}, err
	}
	s, err := v.connectionSettings(c.Provider)
	if err != nil {
		return result{}, err
	}
	s.Projects = rechosen(v, "projects", c.Projects)
	_, err = v.VCS.Update(v.ctx, v.caller, c.ID, s)
	return result{to: v.connectionURL(c.ID), notice: "The connection is saved."}, err
}

func deleteConnection(v *visit) (result, error) {
	return result{to: v.settingsURL("connections"), notice: "The connection is deleted."}, v.VCS.Delete(v.ctx, v.caller, v.id())
}

func updateCommitStatuses(v *visit) (result, error) {
	_, err := v.Organizations.Update(v.ctx, v.caller, v.org.Name, settings[org.Settings](v))
	return result{to: v.settingsURL("connections"), notice: "The settings are saved."}, err
}

// troubledConnections returns those that need mending, if the caller can mend them.
func (v *visit) troubledConnections() ([]vcs.Connection, error) {
	if !v.can(access.ManageGit) {
		return nil, nil
	}
	all, err := v.VCS.List(v.ctx, v.caller, v.org.Name)
	return slices.DeleteFunc(all, func(c vcs.Connection) bool { return c.Trouble() == "" }), err
}

func providersThat(keep func(vcs.Provider) bool) []string {
	return texts(slices.DeleteFunc(slices.Clone(vcs.Providers), func(p vcs.Provider) bool { return !keep(p) }))
}

func providersOf(kind forge.Kind) []string {
	return providersThat(func(p vcs.Provider) bool { return p.Kind() == kind })
}

// tokenAdvice says what a forge's token must allow.
var tokenAdvice = map[forge.Kind]string{
	forge.GitHub: "A classic token needs the scope repo. A fine-grained token or an App needs to read Contents, and to write Pull requests, Commit statuses and Webhooks.",
	forge.GitLab: "A personal, group or project access token needs the scope api, and the role Maintainer to add webhooks.",
	forge.Gitea:  "The token needs write:repository, write:issue and read:user. Its account must administer a repository to add its webhook.",
}
