package tfeapi

import (
	"cmp"
	"strings"

	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/statefile"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type resourceAttributes struct {
	// Address and Module lack the first "module.", as HCP Terraform's do.
	Address   string  `json:"address"`
	Module    string  `json:"module"`
	Name      string  `json:"name"`
	Index     *string `json:"name-index"`
	Provider  string  `json:"provider"`
	Type      string  `json:"provider-type"`
	UpdatedAt db.Time `json:"updated-at"`
	VersionID string  `json:"modified-by-state-version-id"`

	FullAddress  string   `json:"full-address"`
	RemoteID     *string  `json:"remote-id"`
	Tainted      bool     `json:"tainted"`
	Deposed      *string  `json:"deposed"`
	Dependencies []string `json:"dependencies"`
}

func renderResource(i *statefile.Instance, v *state.Version) jsonapi.Resource {
	attributes := resourceAttributes{
		Address: strings.TrimPrefix(i.Address(), "module."), Module: cmp.Or(strings.TrimPrefix(i.Module, "module."), "root"),
		Name: i.Name, Index: orNull(strings.Trim(i.Index, `"`)), Provider: i.Provider, Type: i.Type, UpdatedAt: v.CreatedAt, VersionID: v.ID,
		FullAddress: i.Address(), RemoteID: orNull(i.ID), Tainted: i.Tainted, Deposed: orNull(i.Deposed), Dependencies: append([]string{}, i.Dependencies...),
	}
	if _, withoutHost, found := strings.Cut(i.Provider, "/"); found {
		attributes.Provider = withoutHost
	}
	if i.Data {
		attributes.Type = "data." + i.Type
	}
	return jsonapi.New("resources", id.Derive("wsr", v.WorkspaceID, i.Address(), i.Deposed), attributes, nil)
}

func (a *API) listResources(c *call) error {
	var found state.Resources
	render := func(i *statefile.Instance) jsonapi.Resource { return renderResource(i, found.Version) }
	return answerPage(c, render, func(page db.Page) (_ db.List[statefile.Instance], err error) {
		found, err = a.States.Resources(c.ctx, c.caller, c.id(), page)
		return found.List, err
	})
}
