package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderPolicySet(s *policy.Set) jsonapi.Resource {
	var repository *vcsRepo
	if s.RepositoryID != "" {
		repository = &vcsRepo{Identifier: s.Repository, DisplayIdentifier: s.Repository, TokenID: s.TokenID, Branch: s.Branch, Submodules: s.Submodules}
	}
	relationships := jsonapi.Relationships{
		"organization":    jsonapi.ToOne("organizations", s.Organization),
		"current-version": jsonapi.ToOne("policy-set-versions", s.CurrentVersionID),
		"newest-version":  jsonapi.ToOne("policy-set-versions", s.NewestVersionID),
	}
	for _, relation := range policy.Relations() {
		relationships[string(relation)] = jsonapi.ToMany(relation.Table(), s.Members(relation))
	}
	return jsonapi.New("policy-sets", s.ID, struct {
		Name           string   `json:"name"`
		Kind           string   `json:"kind"`
		Description    string   `json:"description"`
		Global         bool     `json:"global"`
		Overridable    bool     `json:"overridable"`
		Versioned      bool     `json:"versioned"`
		Path           string   `json:"policies-path"`
		Repository     *vcsRepo `json:"vcs-repo"`
		Trouble        *string  `json:"trouble"`
		PolicyCount    int      `json:"policy-count"`
		WorkspaceCount int      `json:"workspace-count"`
		ProjectCount   int      `json:"project-count"`
		CreatedAt      db.Time  `json:"created-at"`
		UpdatedAt      db.Time  `json:"updated-at"`
	}{
		s.Name, policy.Kind, s.Description, s.Global, s.Overridable, s.Versioned(), s.Path, repository, orNull(s.Trouble),
		s.PolicyCount, len(s.Workspaces), len(s.Projects), s.CreatedAt, s.UpdatedAt,
	}, relationships)
}

func (c *call) policySetSettings() (policy.SetSettings, error) {
	var names []string
	for _, relation := range policy.Relations() {
		names = append(names, string(relation))
	}
	request, relations, err := jsonapi.Read[struct {
		policy.SetSettings
		VCSRepo     *jsonapi.Members `json:"vcs-repo" null:"clears"`
		ToolVersion string           `json:"policy-tool-version"`
	}](c.body(), names...)
	settings := request.SetSettings
	if err != nil {
		return settings, err
	}
	if request.ToolVersion != "" && request.ToolVersion != "latest" {
		return settings, errs.Field("policy-tool-version", "cannot be chosen: Headland has one OPA built in, which reads both older and newer Rego")
	}
	settings.Members = map[policy.Relation][]string{}
	for _, name := range names {
		if ids := relations.IDs(name); ids != nil {
			settings.Members[policy.Relation(name)] = *ids
		}
	}
	if request.VCSRepo != nil {
		settings.Repository = new(policy.RepositorySettings)
		*settings.Repository, err = jsonapi.Attributes[policy.RepositorySettings](*request.VCSRepo)
	}
	return settings, err
}

func (c *call) aroundPolicySets() includer[policy.Set] {
	return func(list []policy.Set) (err error) {
		a := c.api
		for _, relation := range policy.Relations() {
			name, members := string(relation), func(s *policy.Set) []string { return s.Members(relation) }
			switch relation {
			case policy.Policies:
				_, err = follow(c, name, list, members, a.Policies.Among, renderPolicy)
			case policy.Workspaces, policy.ExcludedWorkspaces:
				_, err = follow(c, name, list, members, a.Workspaces.Among, c.renderWorkspace)
			case policy.Projects, policy.ExcludedProjects:
				_, err = follow(c, name, list, members, a.Organizations.ProjectsAmong, c.renderProject)
			}
			if err != nil {
				return err
			}
		}
		_, currentErr := follow(c, "current_version", list, func(s *policy.Set) []string { return []string{s.CurrentVersionID} }, a.Policies.VersionsAmong, c.renderPolicySetVersion)
		_, newestErr := follow(c, "newest_version", list, func(s *policy.Set) []string { return []string{s.NewestVersionID} }, a.Policies.VersionsAmong, c.renderPolicySetVersion)
		return errs.First(currentErr, newestErr)
	}
}

func (a *API) listPolicySets(c *call) error {
	return answerPage(c, renderPolicySet, func(page db.Page) (db.List[policy.Set], error) {
		list, err := a.Policies.Sets(c.ctx, c.caller, c.organization(), c.query.Get("search[name]"), page)
		return c.aroundPolicySets().page(ofKind(c, list), err)
	})
}

func (a *API) createPolicySet(c *call) error {
	settings, err := c.policySetSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderPolicySet)(a.Policies.CreateSet(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getPolicySet(c *call) error {
	return answer(c, http.StatusOK, renderPolicySet)(c.aroundPolicySets().one(a.Policies.Set(c.ctx, c.caller, c.id())))
}

func (a *API) updatePolicySet(c *call) error {
	settings, err := c.policySetSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderPolicySet)(a.Policies.UpdateSet(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deletePolicySet(c *call) error {
	return c.done(http.StatusNoContent, a.Policies.DeleteSet(c.ctx, c.caller, c.id()))
}

func (a *API) relatePolicySet(relation policy.Relation, change workspace.SetChange) handler {
	return func(c *call) error {
		members, err := jsonapi.ReadList(c.body())
		if err != nil {
			return err
		}
		return c.done(http.StatusNoContent, a.Policies.Relate(c.ctx, c.caller, c.id(), relation, change, jsonapi.IDs(members)))
	}
}

func (c *call) renderPolicySetVersion(v *policy.Version) jsonapi.Resource {
	type ingress struct {
		Commit string `json:"commit-sha"`
	}
	attributes := struct {
		Source     string               `json:"source"`
		Status     policy.VersionStatus `json:"status"`
		Timestamps map[string]db.Time   `json:"status-timestamps"`
		Error      *string              `json:"error"`
		Message    *string              `json:"error-message"`
		Ingress    *ingress             `json:"ingress-attributes,omitzero"`
		CreatedAt  db.Time              `json:"created-at"`
		UpdatedAt  db.Time              `json:"updated-at"`
	}{"tfe-api", v.Status, map[string]db.Time{string(v.Status) + "-at": v.UpdatedAt}, orNull(v.Failure), orNull(v.Failure), nil, v.CreatedAt, v.UpdatedAt}
	if v.CommitID != "" {
		attributes.Source, attributes.Ingress = "git", &ingress{v.CommitID}
	}
	resource := jsonapi.New("policy-set-versions", v.ID, attributes, jsonapi.Relationships{"policy-set": jsonapi.ToOne("policy-sets", v.SetID)})
	resource.Links = map[string]string{"self": basePath + "policy-set-versions/" + v.ID}
	if upload := c.uploadURL(uploadPolicySet, v.ID, v.CreatedByID); upload != nil && v.Status == policy.Pending {
		resource.Links["upload"] = *upload
	}
	return resource
}

func (a *API) createPolicySetVersion(c *call) error {
	return answer(c, http.StatusCreated, c.renderPolicySetVersion)(a.Policies.CreateVersion(c.ctx, c.caller, c.id()))
}

func (a *API) getPolicySetVersion(c *call) error {
	return answer(c, http.StatusOK, c.renderPolicySetVersion)(a.Policies.Version(c.ctx, c.caller, c.id()))
}

func (a *API) uploadPolicySet(c *call) error {
	return c.done(http.StatusOK, a.Policies.UploadVersion(c.ctx, c.id(), edge.Address(c.r), edge.LimitedBody(c.r, a.MaxArchive, "the policy set's archive")))
}
