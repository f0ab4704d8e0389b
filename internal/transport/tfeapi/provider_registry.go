package tfeapi

import (
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// This file is registry.go for providers.

var (
	uploadSums      = grant{"provider-sums-upload", time.Hour}
	uploadSignature = grant{"provider-signature-upload", time.Hour}
	uploadProvider  = grant{"provider-upload", time.Hour}
	readSums        = grant{"provider-sums", 15 * time.Minute}
	readSignature   = grant{"provider-signature", 15 * time.Minute}
	readProvider    = grant{"private-provider", 15 * time.Minute}
)

func (a *API) registerProviderFiles(mux edge.Mux) {
	mux.Handle("PUT "+uploadSums.pattern(), a.signed(uploadSums, a.uploadPaper(registry.Sums)))
	mux.Handle("PUT "+uploadSignature.pattern(), a.signed(uploadSignature, a.uploadPaper(registry.Signature)))
	mux.Handle("PUT "+uploadProvider.pattern(), a.signed(uploadProvider, a.uploadPlatform))
	mux.Handle("GET "+readSums.downloadPattern(), a.signed(readSums, a.downloadPaper(registry.Sums)))
	mux.Handle("GET "+readSignature.downloadPattern(), a.signed(readSignature, a.downloadPaper(registry.Signature)))
	mux.Handle("GET "+readProvider.downloadPattern(), a.signed(readProvider, a.downloadPlatform))
}

func (a *API) providerRoutes() map[string]handler {
	const (
		keys     = "/api/registry/private/v2/gpg-keys"
		provider = "organizations/{org}/registry-providers/private/{namespace}/{name}"
		version  = provider + "/versions/{version}"
		protocol = "GET " + agentproto.ProvidersPath + "{org}/{name}"
	)
	return map[string]handler{
		"GET " + keys:                    a.listGPGKeys,
		"POST " + keys:                   a.createGPGKey,
		"GET " + keys + "/{org}/{id}":    a.getGPGKey,
		"DELETE " + keys + "/{org}/{id}": a.deleteGPGKey,

		"GET organizations/{org}/registry-providers":  a.listProviders,
		"POST organizations/{org}/registry-providers": a.createProvider,
		"GET " + provider:                private(a.getProvider),
		"DELETE " + provider:             private(a.deleteProvider),
		"GET " + provider + "/versions":  private(a.onProvider(listProviderVersions)),
		"POST " + provider + "/versions": private(a.onProvider(a.createProviderVersion)),

		"GET " + version:                               private(a.onProviderVersion(getProviderVersion)),
		"DELETE " + version:                            private(a.deleteProviderVersion),
		"GET " + version + "/platforms":                private(a.onProviderVersion(listPlatforms)),
		"POST " + version + "/platforms":               private(a.onProviderVersion(a.createPlatform)),
		"GET " + version + "/platforms/{os}/{arch}":    private(a.onProviderVersion(getPlatform)),
		"DELETE " + version + "/platforms/{os}/{arch}": private(a.deletePlatform),

		protocol + "/versions":                       a.onProvider(offerProviderVersions),
		protocol + "/{version}/download/{os}/{arch}": a.onProviderVersion(a.locateProvider),
	}
}

func offerProviderVersions(p providerView) error {
	type platform struct {
		OS   string `json:"os"`
		Arch string `json:"arch"`
	}
	type version struct {
		Version   string     `json:"version"`
		Protocols []string   `json:"protocols"`
		Platforms []platform `json:"platforms"`
	}
	offers := []version{}
	for _, v := range p.Published() {
		offer := version{Version: v.Number, Protocols: v.Protocols.V}
		for _, b := range v.Uploaded() {
			offer.Platforms = append(offer.Platforms, platform{b.OS, b.Arch})
		}
		offers = append(offers, offer)
	}
	return writePlain(p.call, struct {
		Versions []version `json:"versions"`
	}{offers})
}

func (a *API) locateProvider(p providerView, v *registry.ProviderVersion) error {
	b, err := v.Platform(p.r.PathValue("os"), p.r.PathValue("arch"))
	if err != nil {
		return err
	}
	if b.Archive == "" {
		return errs.New(errs.NotFound, "%s has not been uploaded", b.Filename)
	}
	k, err := a.Registry.Key(p.ctx, p.caller, p.Organization, v.KeyID)
	if err != nil {
		return err
	}
	type key struct {
		ID    string `json:"key_id"`
		Armor string `json:"ascii_armor"`
	}
	type ring struct {
		Keys []key `json:"gpg_public_keys"`
	}
	return writePlain(p.call, struct {
		registry.Build
		Protocols []string `json:"protocols"`
		Archive   string   `json:"download_url"`
		Sums      string   `json:"shasums_url"`
		Signature string   `json:"shasums_signature_url"`
		Ring      ring     `json:"signing_keys"`
	}{
		Build:     b.Build,
		Protocols: v.Protocols.V,
		Archive:   p.downloadURL(readProvider, b.ID, b.Filename),
		Sums:      p.downloadURL(readSums, v.ID, string(registry.Sums)),
		Signature: p.downloadURL(readSignature, v.ID, string(registry.Signature)),
		Ring:      ring{[]key{{k.KeyID, k.Armor}}},
	})
}

func (a *API) uploadPaper(which registry.Paper) handler {
	return func(c *call) error {
		return c.done(http.StatusOK, a.Registry.UploadPaper(c.ctx, c.id(), edge.Address(c.r), which, c.body()))
	}
}

func (a *API) downloadPaper(which registry.Paper) handler {
	return func(c *call) error {
		return c.stream("application/octet-stream")(a.Registry.ReadPaper(c.ctx, c.id(), which))
	}
}

func (a *API) uploadPlatform(c *call) error {
	return c.done(http.StatusOK, a.Registry.UploadPlatform(c.ctx, c.id(), edge.Address(c.r), edge.LimitedBody(c.r, a.MaxArchive, "the provider's archive")))
}

func (a *API) downloadPlatform(c *call) error {
	return c.stream("application/zip")(a.Registry.OpenPlatform(c.ctx, c.id()))
}
