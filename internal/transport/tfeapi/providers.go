package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (c *call) provider() registry.ProviderAddress {
	return registry.ProviderAddress{Organization: c.organization(), Name: c.r.PathValue("name")}
}

// providerView renders a provider and its parts for a caller.
type providerView struct {
	*call
	*registry.Provider
}

func (p providerView) manages() bool { return p.caller.Can(access.ManageProviders, p.Scope()) }

// offerUpload adds a link that is a right to write, for the author of what awaits content.
func (p providerView) offerUpload(links map[string]string, name string, g grant, subject, authorID string) {
	if url := p.uploadURL(g, subject, authorID); url != nil && p.manages() {
		links[name] = *url
	}
}

func (c *call) renderProvider(p *registry.Provider) jsonapi.Resource {
	type permissions struct {
		Delete bool `json:"can-delete"`
	}
	view := providerView{c, p}
	resource := jsonapi.New("registry-providers", p.ID, struct {
		registry.Place
		Name        string      `json:"name"`
		Permissions permissions `json:"permissions"`
		CreatedAt   db.Time     `json:"created-at"`
		UpdatedAt   db.Time     `json:"updated-at"`
	}{registry.Place{Registry: "private", Namespace: p.Organization}, p.Name, permissions{view.manages()}, p.CreatedAt, p.CreatedAt},
		jsonapi.Relationships{"organization": jsonapi.ToOne("organizations", p.Organization)})
	if c.includes("registry-provider-versions") {
		c.include(resource.Include("registry-provider-versions", jsonapi.Map(p.Versions, view.renderVersion))...)
	}
	return resource
}

func (p providerView) renderVersion(v *registry.ProviderVersion) jsonapi.Resource {
	type permissions struct {
		Delete bool `json:"can-delete"`
		Upload bool `json:"can-upload-asset"`
	}
	_, platformIDs := db.Index(db.List[registry.Platform]{Items: v.Platforms}.Pointers(), func(b *registry.Platform) string { return b.ID })
	resource := jsonapi.New("registry-provider-versions", v.ID, struct {
		Version      string      `json:"version"`
		KeyID        string      `json:"key-id"`
		Protocols    []string    `json:"protocols"`
		HasSums      bool        `json:"shasums-uploaded"`
		HasSignature bool        `json:"shasums-sig-uploaded"`
		Permissions  permissions `json:"permissions"`
		CreatedAt    db.Time     `json:"created-at"`
		UpdatedAt    db.Time     `json:"updated-at"`
	}{v.Number, v.KeyID, v.Protocols.V, len(v.Sums) > 0, len(v.Signature) > 0, permissions{p.manages(), p.manages()}, v.CreatedAt, v.UpdatedAt},
		jsonapi.Relationships{
			"registry-provider": jsonapi.ToOne("registry-providers", v.ProviderID), "platforms": jsonapi.ToMany("registry-provider-platforms", platformIDs),
		})
	resource.Links = map[string]string{}
	if v.Signed() {
		resource.Links["shasums-download"] = p.link(p.downloadURL(readSums, v.ID, string(registry.Sums)))
		resource.Links["shasums-sig-download"] = p.link(p.downloadURL(readSignature, v.ID, string(registry.Signature)))
	} else {
		p.offerUpload(resource.Links, "shasums-upload", uploadSums, v.ID, v.CreatedByID)
		p.offerUpload(resource.Links, "shasums-sig-upload", uploadSignature, v.ID, v.CreatedByID)
	}
	return resource
}

func (p providerView) renderPlatform(b *registry.Platform) jsonapi.Resource {
	resource := jsonapi.New("registry-provider-platforms", b.ID, struct {
		registry.Build
		Uploaded bool `json:"provider-binary-uploaded"`
	}{b.Build, b.Archive != ""}, jsonapi.Relationships{"registry-provider-version": jsonapi.ToOne("registry-provider-versions", b.VersionID)})
	resource.Links = map[string]string{}
	if b.Archive != "" {
		resource.Links["provider-binary-download"] = p.link(p.downloadURL(readProvider, b.ID, b.Filename))
	} else {
		p.offerUpload(resource.Links, "provider-binary-upload", uploadProvider, b.ID, b.CreatedByID)
	}
	return resource
}

// onProvider adapts a handler for the provider that the path names.
func (a *API) onProvider(h func(providerView) error) handler {
	return func(c *call) error {
		p, err := a.Registry.Provider(c.ctx, c.caller, c.provider())
		if err != nil {
			return err
		}
		return h(providerView{c, p})
	}
}

// onProviderVersion is onProvider for a path that names a version too.
func (a *API) onProviderVersion(h func(providerView, *registry.ProviderVersion) error) handler {
	return a.onProvider(func(p providerView) error {
		v, err := p.Version(p.r.PathValue("version"))
		if err != nil {
			return err
		}
		return h(p, v)
	})
}

func (a *API) listProviders(c *call) error {
	return answerPage(c, c.renderProvider, func(page db.Page) (db.List[registry.Provider], error) {
		list, err := a.Registry.Providers(c.ctx, c.caller, c.organization(), c.query.Get("q"), page)
		if c.asksElsewhere() {
			return db.List[registry.Provider]{}, err
		}
		return list, err
	})
}

func (a *API) createProvider(c *call) error {
	request, _, err := jsonapi.Read[struct {
		Name      string `json:"name"`
		Registry  string `json:"registry-name"`
		Namespace string `json:"namespace"`
	}](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.renderProvider)(a.Registry.CreateProvider(c.ctx, c.caller,
		registry.ProviderAddress{Organization: c.organization(), Name: request.Name}, registry.Place{Registry: request.Registry, Namespace: request.Namespace}))
}

func (a *API) getProvider(c *call) error {
	return answer(c, http.StatusOK, c.renderProvider)(a.Registry.Provider(c.ctx, c.caller, c.provider()))
}

func (a *API) deleteProvider(c *call) error {
	return c.done(http.StatusNoContent, a.Registry.DeleteProvider(c.ctx, c.caller, c.provider()))
}

func listProviderVersions(p providerView) error {
	return answerAll(p.call, p.renderVersion)(p.Versions, nil)
}

func (a *API) createProviderVersion(p providerView) error {
	settings, _, err := jsonapi.Read[registry.ProviderVersionSettings](p.body())
	if err != nil {
		return err
	}
	return answer(p.call, http.StatusCreated, p.renderVersion)(a.Registry.CreateProviderVersion(p.ctx, p.caller, p.provider(), settings))
}

func getProviderVersion(p providerView, v *registry.ProviderVersion) error {
	return answer(p.call, http.StatusOK, p.renderVersion)(v, nil)
}

func (a *API) deleteProviderVersion(c *call) error {
	return c.done(http.StatusNoContent, a.Registry.DeleteProviderVersion(c.ctx, c.caller, c.provider(), c.r.PathValue("version")))
}

func listPlatforms(p providerView, v *registry.ProviderVersion) error {
	return answerAll(p.call, p.renderPlatform)(v.Platforms, nil)
}

func (a *API) createPlatform(p providerView, v *registry.ProviderVersion) error {
	build, _, err := jsonapi.Read[registry.Build](p.body())
	if err != nil {
		return err
	}
	return answer(p.call, http.StatusCreated, p.renderPlatform)(a.Registry.CreatePlatform(p.ctx, p.caller, p.provider(), v.Number, build))
}

func getPlatform(p providerView, v *registry.ProviderVersion) error {
	return answer(p.call, http.StatusOK, p.renderPlatform)(v.Platform(p.r.PathValue("os"), p.r.PathValue("arch")))
}

func (a *API) deletePlatform(c *call) error {
	return c.done(http.StatusNoContent, a.Registry.DeletePlatform(c.ctx, c.caller, c.provider(), c.r.PathValue("version"), c.r.PathValue("os"), c.r.PathValue("arch")))
}
