package web

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/registry"
)

func registryRoutes() map[string]handler {
	return routesOf("/app/{org}/registry",
		page{"", showModules, map[string]deed{"modules": createModule}},
		page{"/modules/{name}/{provider}", showModule, map[string]deed{"delete": deleteModule, "delete-version": deleteModuleVersion}},
		page{"/providers", showProviders, map[string]deed{"keys/new": addGPGKey, "keys/{id}/delete": deleteGPGKey}},
		page{"/providers/{name}", showProvider, map[string]deed{"delete": deleteProvider, "delete-version": deleteProviderVersion}},
	)
}

func (v *visit) module() registry.Address {
	return registry.Address{Organization: v.org.Name, Name: v.path("name"), Provider: v.path("provider")}
}

func (v *visit) moduleURL(a registry.Address) string {
	return v.orgURL("registry", "modules", a.Name, a.Provider)
}

func showModules(v *visit) error {
	list, err := v.Registry.Modules(v.ctx, v.caller, v.org.Name, registry.ModuleFilter{Search: strings.TrimSpace(v.query.Get("q"))}, v.page())
	if err != nil {
		return err
	}
	connections, err := v.sharedConnections(access.ManageModules)
	if err != nil {
		return err
	}
	return v.show(modulesPage(v, list, connections))
}

func createModule(v *visit) (result, error) {
	field := func(name string) string { return strings.TrimSpace(v.field(name)) }
	m, err := v.Registry.CreateModule(v.ctx, v.caller, v.org.Name, registry.ModuleSettings{
		Name: field("name"), Provider: field("provider"), Repository: field("vcs-repo"), TokenID: field("connection"),
	})
	if err != nil {
		return result{}, err
	}
	return result{to: v.moduleURL(m.Address()), notice: "The module is added."}, nil
}

func showModule(v *visit) error {
	m, err := v.Registry.Module(v.ctx, v.caller, v.module())
	if err != nil {
		return err
	}
	number := v.query.Get("version")
	if latest := m.Latest(); number == "" && latest != nil {
		number = latest.Number
	}
	var release *registry.Release
	if number != "" {
		if release, err = v.Registry.Release(v.ctx, v.caller, v.module(), number); err != nil {
			return err
		}
	}
	return v.show(modulePage(v, m, release))
}

func deleteModule(v *visit) (result, error) {
	return result{to: v.orgURL("registry"), notice: "The module is deleted."}, v.Registry.DeleteModule(v.ctx, v.caller, v.module())
}

func deleteModuleVersion(v *visit) (result, error) {
	err := v.Registry.DeleteVersion(v.ctx, v.caller, v.module(), v.r.URL.Query().Get("number"))
	return result{to: v.moduleURL(v.module()), notice: "The version is deleted."}, err
}

// registryHost starts a source. The engines take a name with no dot for a directory.
func (v *visit) registryHost() string {
	site, err := url.Parse(v.site())
	if err != nil {
		return v.r.Host
	}
	if site.Hostname() == "localhost" {
		return strings.Replace(site.Host, "localhost", "127.0.0.1", 1)
	}
	return site.Host
}

// moduleBlock calls a release, with a line for each input that it requires.
func (v *visit) moduleBlock(r *registry.Release) string {
	var required []string
	var width int
	for _, input := range r.Inputs {
		if input.Required {
			required, width = append(required, input.Name), max(width, len(input.Name))
		}
	}
	label := r.Module.Name
	if label[0] <= '9' { // a block's name cannot start with a digit
		label = "_" + label
	}
	var block strings.Builder
	fmt.Fprintf(&block, "module %q {\n  source  = %q\n  version = %q\n", label, v.registryHost()+"/"+r.Module.Address().String(), r.Version.Number)
	if len(required) > 0 {
		block.WriteString("\n")
	}
	for _, name := range required {
		fmt.Fprintf(&block, "  %-*s = var.%[2]s\n", width, name)
	}
	return block.String() + "}"
}
