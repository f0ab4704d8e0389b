package vcs

import (
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Provider is a kind of Git server, by HCP Terraform's name where it has one.
type Provider string

// The providers. Git is any server, of which nothing is asked but commits.
const (
	GitHub           Provider = "github"
	GitHubEnterprise Provider = "github_enterprise"
	GitLab           Provider = "gitlab_hosted"
	GitLabCommunity  Provider = "gitlab_community_edition"
	GitLabEnterprise Provider = "gitlab_enterprise_edition"
	Gitea            Provider = "gitea"
	Forgejo          Provider = "forgejo"
	Git              Provider = "git"
)

// Providers lists them all.
var Providers = []Provider{GitHub, GitHubEnterprise, GitLab, GitLabCommunity, GitLabEnterprise, Gitea, Forgejo, Git}

var providers = map[Provider]struct {
	title string
	kind  forge.Kind
	home  string
}{
	GitHub:           {"GitHub", forge.GitHub, "https://github.com"},
	GitHubEnterprise: {"GitHub Enterprise", forge.GitHub, ""},
	GitLab:           {"GitLab.com", forge.GitLab, "https://gitlab.com"},
	GitLabCommunity:  {"GitLab Community Edition", forge.GitLab, ""},
	GitLabEnterprise: {"GitLab Enterprise Edition", forge.GitLab, ""},
	Gitea:            {"Gitea", forge.Gitea, ""},
	Forgejo:          {"Forgejo", forge.Gitea, ""},
	Git:              {"Plain Git", "", ""},
}

// Title is the provider's name for people.
func (p Provider) Title() string { return providers[p].title }

// Kind is the API that the provider speaks, or "" for plain Git.
func (p Provider) Kind() forge.Kind { return providers[p].kind }

// Home is the address of a provider that has only one.
func (p Provider) Home() string { return providers[p].home }

func (p Provider) check() error {
	switch {
	case slices.Contains(Providers, p):
		return nil
	case strings.HasPrefix(string(p), "bitbucket"), strings.HasPrefix(string(p), "ado_"):
		return errs.Field("service-provider", `%.40q is not supported by Headland: "git" can follow its branches and tags, without merge requests`, p)
	default:
		return errs.Field("service-provider", "must be one of %q, not %.40q", Providers, p)
	}
}
