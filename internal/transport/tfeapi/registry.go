package tfeapi

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/moduledoc"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// This file has the module registry's routes, and the protocol that the engines speak to it.

var (
	uploadModule = grant{"module", time.Hour}
	readModule   = grant{"module-archive", 15 * time.Minute}
)

// downloadPath is path for what runs fetch: their supervisor passes on only what lies beneath basePath.
func (g grant) downloadPath() string { return basePath + "signed/" + g.name + "/" }

func (g grant) downloadPattern() string { return g.downloadPath() + "{signature}/{file}" }

// downloadURL is relative, so that an engine follows it by the way that it came.
// The engines tell an archive's format by the name of its file.
func (c *call) downloadURL(g grant, subject, file string) string {
	return g.downloadPath() + c.api.Keys.Sign(g.name, subject, time.Now().Add(g.lifetime)) + "/" + file
}

func (a *API) registerRegistry(mux edge.Mux) {
	mux.Handle("PUT "+uploadModule.pattern(), a.signed(uploadModule, a.uploadModule))
	mux.Handle("GET "+readModule.downloadPattern(), a.signed(readModule, a.downloadModule))
	a.registerProviderFiles(mux)
}

func (a *API) registryRoutes() map[string]handler {
	const (
		byName   = "organizations/{org}/registry-modules/private/{namespace}/{name}"
		protocol = "GET " + agentproto.ModulesPath + "{org}/{name}/{provider}"
	)
	return map[string]handler{
		"GET organizations/{org}/registry-modules":               a.listModules,
		"POST organizations/{org}/registry-modules":              a.createModule,
		"POST organizations/{org}/registry-modules/vcs":          a.createModule,
		"POST registry-modules":                                  a.createModule,
		"GET registry-modules/{id}":                              a.getModuleByID,
		"POST registry-modules/{org}/{name}/{provider}/versions": a.createModuleVersion,

		// To spell out actions/delete would clash with the route above.
		"POST registry-modules/{actions}/{delete}/{org}/{name}": a.deleteModuleTheOldWay,

		"DELETE " + byName:                           private(a.deleteModule),
		"GET " + byName + "/{provider}":              private(a.getModule),
		"DELETE " + byName + "/{provider}":           private(a.deleteModule),
		"POST " + byName + "/{provider}/versions":    private(a.createModuleVersion),
		"GET " + byName + "/{provider}/version":      private(a.getModuleVersion),
		"DELETE " + byName + "/{provider}/{version}": private(a.deleteModuleVersion),

		protocol + "/versions":           a.offerModuleVersions,
		protocol + "/{version}":          a.describeModule,
		protocol + "/{version}/download": a.locateModule,
		// go-tfe asks here, whatever discovery says.
		"GET /api/registry/v1/modules/{org}/{name}/{provider}/{version}": a.describeModule,
	}
}

func writePlain[D any](c *call, document D) error {
	c.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(c.w).Encode(document)
}

func (a *API) offerModuleVersions(c *call) error {
	m, err := a.Registry.Module(c.ctx, c.caller, c.module())
	if err != nil {
		return err
	}
	var numbers []string
	for _, v := range m.Published() {
		numbers = append(numbers, v.Number)
	}
	return offerVersions(c, m.Address().String(), numbers)
}

func offerVersions(c *call, source string, numbers []string) error {
	type version struct {
		Version string `json:"version"`
	}
	type module struct {
		Source   string    `json:"source"`
		Versions []version `json:"versions"`
	}
	offer := module{source, []version{}}
	for _, number := range numbers {
		offer.Versions = append(offer.Versions, version{number})
	}
	return writePlain(c, struct {
		Modules []module `json:"modules"`
	}{[]module{offer}})
}

func (a *API) describeModule(c *call) error {
	r, err := a.Registry.Release(c.ctx, c.caller, c.module(), c.r.PathValue("version"))
	if err != nil {
		return err
	}
	m, numbers := r.Module, []string{}
	for _, v := range m.Published() {
		numbers = append(numbers, v.Number)
	}
	return writePlain(c, struct {
		ID          string        `json:"id"`
		Namespace   string        `json:"namespace"`
		Name        string        `json:"name"`
		Provider    string        `json:"provider"`
		Version     string        `json:"version"`
		Source      string        `json:"source"`
		PublishedAt db.Time       `json:"published_at"`
		Root        moduledoc.Doc `json:"root"`
		Versions    []string      `json:"versions"`
	}{m.Address().String() + "/" + r.Version.Number, m.Organization, m.Name, m.Provider, r.Version.Number, m.RepositoryURL, r.Version.UpdatedAt, r.Doc, numbers})
}

func (a *API) locateModule(c *call) error {
	r, err := a.Registry.Release(c.ctx, c.caller, c.module(), c.r.PathValue("version"))
	if err == nil {
		c.w.Header().Set("X-Terraform-Get", c.downloadURL(readModule, r.Version.ID, "module.tar.gz"))
	}
	return c.done(http.StatusNoContent, err)
}

func (a *API) downloadModule(c *call) error {
	return c.stream("application/gzip")(a.Registry.OpenArchive(c.ctx, c.id()))
}
