package browser_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/release/releasetest"
)

func TestTheRegistry(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	tab := s.tab.Open("/app/acme/registry").See("No modules yet").Inspect("modules-empty")
	publisher := s.Server.Headland(lab.Files{
		"main.tf": `
variable "cidr" {
  type        = string
  description = "The range of addresses."
}
variable "zones" { default = ["a", "b"] }
output "id" {
  description = "The network's identifier."
  value       = var.cidr
}`,
		"README.md": "# Network\n\n![build](http://127.0.0.1/badge.svg) One network, with:\n\n- subnets\n- a `gateway`\n\n" +
			"## Sizes\n\n| Size | Hosts |\n|:--|--:|\n| /24 | 254 |\n\n```sh\ntofu apply\n```\n",
	})
	publisher.OK("module", "publish", "acme/network/aws", "1.0.0")
	publisher.OK("module", "publish", "acme/network/aws", "1.1.0")
	tab.Open("/app/acme/registry").Inspect("modules").Click("network/aws").See("Version 1.1.0", "The range of addresses.", "subnets").Inspect("module")
	tab.Click("1.0.0").See("Version 1.0.0").Click("Delete module").See("The module is deleted")

	key := releasetest.NewKey(t)
	tab.Click("Providers").Click("New key").Fill("Public key", "no key").Click("Add key").Marked("Public key")
	tab.Fill("Public key", key.Armor).Click("Add key").See(key.ID)
	id := tfe.RegistryProviderID{OrganizationName: s.Name, RegistryName: tfe.PrivateRegistry, Namespace: s.Name, Name: "dns"}
	_, err := s.API.RegistryProviders.Create(t.Context(), s.Name, tfe.RegistryProviderCreateOptions{Name: id.Name, Namespace: s.Name, RegistryName: id.RegistryName})
	lab.Check(t, err)
	_, err = s.API.RegistryProviderVersions.Create(t.Context(), id, tfe.RegistryProviderVersionCreateOptions{Version: "1.0.0", KeyID: key.ID})
	lab.Check(t, err)
	tab.Open("/app/acme/registry/providers").Inspect("providers").Click("dns").See("Awaits its signed checksums").Inspect("provider")
}
