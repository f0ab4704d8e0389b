package tfeapi

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// followingAttributes are those of a workspace that concern its repository.
type followingAttributes struct {
	// The CLIs refuse to apply where this is not null.
	Repository       *vcsRepo `json:"vcs-repo"`
	Identifier       *string  `json:"vcs-repo-identifier"`
	ApplyAsReviewed  bool     `json:"auto-apply-as-reviewed"`
	ApplyBeforeMerge bool     `json:"apply-before-merge"`
	Trouble          *string  `json:"vcs-trouble"`
	HeldBy           *string  `json:"held-by-merge-request"`
}

type vcsRepo struct {
	Identifier        string  `json:"identifier"`
	DisplayIdentifier string  `json:"display-identifier"`
	TokenID           string  `json:"oauth-token-id"`
	Branch            string  `json:"branch"`
	TagPattern        *string `json:"tags-regex"`
	Tags              bool    `json:"tags"`
	Submodules        bool    `json:"ingress-submodules"`
	URL               string  `json:"repository-http-url"`
	Provider          string  `json:"service-provider"`
	HookURL           *string `json:"webhook-url"`
}

func (c *call) renderFollowing(f *workspace.Following) followingAttributes {
	if !f.Linked() {
		return followingAttributes{}
	}
	repository := &vcsRepo{
		Identifier: f.Spelling, DisplayIdentifier: f.Repository, TokenID: f.TokenID, Branch: f.Branch, TagPattern: orNull(f.TagPattern),
		Tags: f.TagPattern != "", Submodules: f.Submodules, URL: f.RepositoryURL, Provider: f.Provider,
	}
	if vcs.Provider(f.Provider) != vcs.Git {
		repository.HookURL = new(c.api.VCS.HookURL(string(f.RepositoryID)))
	}
	return followingAttributes{
		Repository: repository, Identifier: &f.Spelling, ApplyAsReviewed: f.ApplyAsReviewed, ApplyBeforeMerge: f.ApplyBeforeMerge,
		Trouble: orNull(cmp.Or(f.RepositoryTrouble, f.Trouble)), HeldBy: orNull(f.HeldByName),
	}
}

// readRepository decodes vcs-repo as attributes are, so that what it does not know is refused.
func readRepository(members *jsonapi.Members) (*workspace.RepositorySettings, error) {
	if members == nil {
		return nil, nil
	}
	settings, err := jsonapi.Attributes[workspace.RepositorySettings](*members)
	return &settings, err
}

func renderIngress(v *configuration.Version) jsonapi.Resource {
	in := v.Ingress.V
	return jsonapi.New("ingress-attributes", id.Rename(v.ID, "ia"), struct {
		Identifier      string  `json:"identifier"`
		CloneURL        string  `json:"clone-url"`
		Branch          *string `json:"branch"`
		Tag             *string `json:"tag"`
		OnDefaultBranch bool    `json:"on-default-branch"`
		Commit          string  `json:"commit-sha"`
		Message         string  `json:"commit-message"`
		CommitURL       *string `json:"commit-url"`
		Author          string  `json:"sender-username"`
		IsRequest       bool    `json:"is-pull-request"`
		RequestNumber   *int    `json:"pull-request-number"`
		RequestURL      *string `json:"pull-request-url"`
		RequestTitle    *string `json:"pull-request-title"`
	}{
		in.Identifier, in.CloneURL, orNull(in.Branch), orNull(in.Tag), in.OnDefaultBranch, in.Commit, in.Message, orNull(in.CommitURL), in.Author,
		in.RequestNumber != 0, orNull(in.RequestNumber), orNull(in.RequestURL), orNull(in.RequestTitle),
	}, nil)
}

// relateIngress points a version to its commit, which it includes if that is asked for by any path.
func (c *call) relateIngress(v *configuration.Version) jsonapi.Relationships {
	if v.CommitID == "" {
		return jsonapi.Relationships{"ingress-attributes": {}}
	}
	ingress := renderIngress(v)
	paths := []string{"", "configuration_version.", "current_configuration_version.", "current_run.configuration_version."}
	if slices.ContainsFunc(paths, func(path string) bool { return c.includes(path + "ingress_attributes") }) {
		c.include(ingress)
	}
	return jsonapi.Relationships{"ingress-attributes": jsonapi.ToOne(ingress.Type, ingress.ID)}
}

func (a *API) getIngress(c *call) error {
	v, err := a.Configurations.Get(c.ctx, c.caller, c.id())
	if err == nil && v.CommitID == "" {
		return errs.New(errs.NotFound, "configuration version %s was uploaded, and came from no repository", v.ID)
	}
	return answer(c, http.StatusOK, renderIngress)(v, err)
}
