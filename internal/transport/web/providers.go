package web

import (
	"fmt"

	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func (v *visit) registryTabs() []ui.Link {
	return menu(v.r.URL.Path, entry{"Modules", v.orgURL("registry"), true}, entry{"Providers", v.providersURL(), true})
}

func (v *visit) providersURL(parts ...string) string {
	return join(v.orgURL("registry", "providers"), parts)
}

func (v *visit) privateProvider() registry.ProviderAddress {
	return registry.ProviderAddress{Organization: v.org.Name, Name: v.path("name")}
}

func showProviders(v *visit) error {
	list, err := v.Registry.Providers(v.ctx, v.caller, v.org.Name, "", v.page())
	if err != nil {
		return err
	}
	keys, err := v.Registry.Keys(v.ctx, v.caller, v.org.Name)
	if err != nil {
		return err
	}
	return v.show(providersPage(v, list, keys))
}

func addGPGKey(v *visit) (result, error) {
	_, err := v.Registry.AddKey(v.ctx, v.caller, v.org.Name, v.field("ascii-armor"))
	return result{to: v.providersURL(), notice: "The key is added."}, err
}

func deleteGPGKey(v *visit) (result, error) {
	return result{to: v.providersURL(), notice: "The key is deleted."}, v.Registry.DeleteKey(v.ctx, v.caller, v.org.Name, v.id())
}

func showProvider(v *visit) error {
	p, err := v.Registry.Provider(v.ctx, v.caller, v.privateProvider())
	if err != nil {
		return err
	}
	return v.show(providerPage(v, p))
}

func deleteProvider(v *visit) (result, error) {
	return result{to: v.providersURL(), notice: "The provider is deleted."}, v.Registry.DeleteProvider(v.ctx, v.caller, v.privateProvider())
}

func deleteProviderVersion(v *visit) (result, error) {
	err := v.Registry.DeleteProviderVersion(v.ctx, v.caller, v.privateProvider(), v.r.URL.Query().Get("number"))
	return result{to: v.providersURL(v.path("name")), notice: "The version is deleted."}, err
}

func (v *visit) providerBlock(p *registry.Provider, version string) string {
	return fmt.Sprintf(`terraform {
  required_providers {
    %s = {
      source  = "%s/%s/%[1]s"
      version = %[4]q
    }
  }
}`, p.Name, v.registryHost(), p.Organization, version)
}
