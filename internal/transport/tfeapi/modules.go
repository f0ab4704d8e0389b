package tfeapi

import (
	"net/http"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (c *call) module() registry.Address {
	return registry.Address{Organization: c.organization(), Name: c.r.PathValue("name"), Provider: c.r.PathValue("provider")}
}

// private serves a route whose namespace can only be its organization.
func private(h handler) handler {
	return func(c *call) error {
		if namespace := c.r.PathValue("namespace"); !strings.EqualFold(namespace, c.organization()) {
			return errs.Missing("namespace", namespace)
		}
		return h(c)
	}
}

func moduleStatus(m *registry.Module) string {
	switch {
	case m.Latest() != nil:
		return "setup_complete"
	case m.Synced && len(m.Versions) == 0:
		return "no_version_tags"
	case m.Synced:
		return "setup_failed"
	default:
		return "pending"
	}
}

func (c *call) renderModule(m *registry.Module) jsonapi.Resource {
	type versionStatus struct {
		Version string          `json:"version"`
		Status  registry.Status `json:"status"`
		Error   string          `json:"error,omitzero"`
	}
	type repository struct {
		Identifier string `json:"identifier"`
		Display    string `json:"display-identifier"`
		TokenID    string `json:"oauth-token-id"`
		URL        string `json:"repository-http-url"`
		Tags       bool   `json:"tags"`
	}
	type permissions struct {
		Delete bool `json:"can-delete"`
	}
	attributes := struct {
		Name        string          `json:"name"`
		Provider    string          `json:"provider"`
		Namespace   string          `json:"namespace"`
		Registry    string          `json:"registry-name"`
		Status      string          `json:"status"`
		Versions    []versionStatus `json:"version-statuses"`
		Mechanism   string          `json:"publishing-mechanism"`
		Repository  *repository     `json:"vcs-repo,omitzero"`
		Trouble     *string         `json:"vcs-trouble"`
		Permissions permissions     `json:"permissions"`
		CreatedAt   db.Time         `json:"created-at"`
		UpdatedAt   db.Time         `json:"updated-at"`
	}{
		Name: m.Name, Provider: m.Provider, Namespace: m.Organization, Registry: "private", Status: moduleStatus(m), Versions: []versionStatus{},
		Mechanism: "non_vcs", Trouble: orNull(m.Trouble), Permissions: permissions{c.caller.Can(access.ManageModules, m.Scope())},
		CreatedAt: m.CreatedAt, UpdatedAt: m.CreatedAt,
	}
	for _, v := range m.Versions {
		attributes.Versions = append(attributes.Versions, versionStatus{v.Number, v.Status, v.Failure})
		attributes.UpdatedAt = max(attributes.UpdatedAt, v.UpdatedAt)
	}
	if m.RepositoryID != "" {
		attributes.Mechanism = "git_tag"
	}
	if m.Repository != "" {
		attributes.Repository = &repository{m.Repository, m.Repository, m.TokenID, m.RepositoryURL, true}
	}
	return jsonapi.New("registry-modules", m.ID, attributes, jsonapi.Relationships{"organization": jsonapi.ToOne("organizations", m.Organization)})
}

func (c *call) renderModuleVersion(v *registry.Version) jsonapi.Resource {
	source := "tfe-api"
	if v.CommitID != "" {
		source = "git"
	}
	resource := jsonapi.New("registry-module-versions", v.ID, struct {
		Version   string          `json:"version"`
		Status    registry.Status `json:"status"`
		Error     *string         `json:"error"`
		Source    string          `json:"source"`
		Commit    *string         `json:"commit-sha"`
		CreatedAt db.Time         `json:"created-at"`
		UpdatedAt db.Time         `json:"updated-at"`
	}{v.Number, v.Status, orNull(v.Failure), source, orNull(v.CommitID), v.CreatedAt, v.UpdatedAt},
		jsonapi.Relationships{"registry-module": jsonapi.ToOne("registry-modules", v.ModuleID)})
	// The URL is a right to write, so only the request that makes the version gets it.
	if c.r.Method == http.MethodPost {
		resource.Links = map[string]string{"upload": c.sign(uploadModule, v.ID)}
	}
	return resource
}

func (a *API) listModules(c *call) error {
	return answerPage(c, c.renderModule, func(page db.Page) (db.List[registry.Module], error) {
		filter := registry.ModuleFilter{Search: c.query.Get("q"), Provider: c.query.Get("filter[provider]")}
		list, err := a.Registry.Modules(c.ctx, c.caller, c.organization(), filter, page)
		if c.asksElsewhere() {
			return db.List[registry.Module]{}, err
		}
		return list, err
	})
}

// asksElsewhere reports whether a list is filtered for a registry other than the organization's own.
func (c *call) asksElsewhere() bool {
	owner := c.query.Get("filter[organization_name]")
	return c.query.Get("filter[registry_name]") == "public" || owner != "" && !strings.EqualFold(owner, c.organization())
}

type moduleRepository struct {
	Identifier string `json:"identifier"`
	TokenID    string `json:"oauth-token-id"`
	Tags       *bool  `json:"tags"`
	// These two repeat what the others say.
	Display      string `json:"display-identifier"`
	Organization string `json:"organization-name"`
}

func (a *API) createModule(c *call) error {
	request, _, err := jsonapi.Read[struct {
		Name       string          `json:"name"`
		Provider   string          `json:"provider"`
		Registry   string          `json:"registry-name"`
		Namespace  string          `json:"namespace"`
		Repository jsonapi.Members `json:"vcs-repo"`
	}](c.body())
	if err != nil {
		return err
	}
	repository, err := jsonapi.Attributes[moduleRepository](request.Repository)
	if err != nil {
		return err
	}
	if repository.Tags != nil && !*repository.Tags {
		return errs.Field("tags", "cannot be false: Headland publishes a repository's tags, and not its branches")
	}
	organization := c.organization()
	if organization == "" { // the oldest route leaves it to the connection
		if organization, err = a.Registry.OrganizationOf(c.ctx, c.caller, repository.TokenID); err != nil {
			return err
		}
	}
	return answer(c, http.StatusCreated, c.renderModule)(a.Registry.CreateModule(c.ctx, c.caller, organization, registry.ModuleSettings{
		Place: registry.Place{Registry: request.Registry, Namespace: request.Namespace},
		Name:  request.Name, Provider: request.Provider, Repository: repository.Identifier, TokenID: repository.TokenID,
	}))
}

func (a *API) getModule(c *call) error {
	return answer(c, http.StatusOK, c.renderModule)(a.Registry.Module(c.ctx, c.caller, c.module()))
}

func (a *API) getModuleByID(c *call) error {
	return answer(c, http.StatusOK, c.renderModule)(a.Registry.ModuleByID(c.ctx, c.caller, c.id()))
}

func (a *API) deleteModule(c *call) error {
	return c.done(http.StatusNoContent, a.Registry.DeleteModule(c.ctx, c.caller, c.module()))
}

func (a *API) deleteModuleTheOldWay(c *call) error {
	if c.r.PathValue("actions") != "actions" || c.r.PathValue("delete") != "delete" {
		return errs.New(errs.NotFound, "Headland has no route POST %.200s", c.r.URL.Path)
	}
	return a.deleteModule(c)
}

func (a *API) createModuleVersion(c *call) error {
	request, _, err := jsonapi.Read[struct {
		Version string `json:"version"`
	}](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.renderModuleVersion)(a.Registry.CreateVersion(c.ctx, c.caller, c.module(), request.Version))
}

func (a *API) getModuleVersion(c *call) error {
	m, err := a.Registry.Module(c.ctx, c.caller, c.module())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderModuleVersion)(m.Version(c.query.Get("module_version")))
}

func (a *API) deleteModuleVersion(c *call) error {
	return c.done(http.StatusNoContent, a.Registry.DeleteVersion(c.ctx, c.caller, c.module(), c.r.PathValue("version")))
}

func (a *API) uploadModule(c *call) error {
	return c.done(http.StatusOK, a.Registry.Upload(c.ctx, c.id(), edge.Address(c.r), edge.LimitedBody(c.r, a.MaxArchive, "the module's archive")))
}
