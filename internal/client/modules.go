package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// ModuleAddress names a module of a private registry.
type ModuleAddress struct {
	Organization string `json:"namespace"`
	Name         string `json:"name"`
	Provider     string `json:"provider"`
}

// ParseModuleAddress reads ORG/NAME/PROVIDER.
func ParseModuleAddress(text string) (ModuleAddress, error) {
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
	if len(parts) != 3 {
		return ModuleAddress{}, fmt.Errorf("%q does not name a module: write ORG/NAME/PROVIDER, such as acme/network/aws", text)
	}
	return ModuleAddress{parts[0], parts[1], parts[2]}, nil
}

func (a ModuleAddress) String() string { return a.Organization + "/" + a.Name + "/" + a.Provider }

// Module is a module, with its versions from the newest.
type Module struct {
	Identity
	ModuleAddress
	Versions []ModuleVersion `json:"version-statuses"`
	// Mechanism is "git_tag" if the versions come from a repository, which only those who may publish are told.
	Mechanism  string `json:"publishing-mechanism"`
	Repository struct {
		Identifier string `json:"identifier"`
	} `json:"vcs-repo,omitzero"`
}

// ModuleVersion is one version. Its status is "ok" once it is published.
type ModuleVersion struct {
	Version string `json:"version"`
	Status  string `json:"status"`
	Error   string `json:"error,omitzero"`
}

// Modules returns an organization's modules.
func (c *Client) Modules(ctx context.Context, organization string) ([]Module, error) {
	return list[Module](ctx, c, inOrganization(organization, "registry-modules"), nil, 0)
}

// PublishModule uploads a version, of a module that it creates if need be.
func (c *Client) PublishModule(ctx context.Context, a ModuleAddress, version string, archive *io.SectionReader) (ModuleVersion, error) {
	type pending struct {
		Attributes ModuleVersion `json:"attributes"`
		Links      struct {
			Upload string `json:"upload"`
		} `json:"links"`
	}
	create := func() (document[pending], error) {
		path := "registry-modules/" + url.PathEscape(a.Organization) + "/" + url.PathEscape(a.Name) + "/" + url.PathEscape(a.Provider) + "/versions"
		return parse[document[pending]](c.send(ctx, http.MethodPost, path, body(struct {
			Version string `json:"version"`
		}{version}, nil)))
	}
	created, err := create()
	if Refused(err, http.StatusNotFound) {
		if _, err = c.send(ctx, http.MethodPost, inOrganization(a.Organization, "registry-modules"), body(a, nil)); err == nil {
			created, err = create()
		}
	}
	if err == nil {
		_, err = c.send(ctx, http.MethodPut, created.Data.Links.Upload, archive)
	}
	return ModuleVersion{Version: created.Data.Attributes.Version, Status: "ok"}, err
}
