package supervisor

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/headland-iac/headland/internal/agentproto"
)

func TestVersionsChanged(t *testing.T) {
	components := func(build agentproto.Build, host, helm, network, commit string) []agentproto.Component {
		file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
		return componentsIn(fstest.MapFS{
			"main.tf": file(`
				module "network" { source = "acme/network/aws" }
				module "dns" { source = "git::https://ann:hunter2@git.example/dns?ref=main" }
				module "own" { source = "./own" }`),
			".terraform.lock.hcl": file(`
				provider "` + host + `/hashicorp/helm" { version = "` + helm + `" }
				provider "` + host + `/hashicorp/null" { version = "3.3.0" }`),
			".terraform/modules/modules.json": file(`{"Modules": [
				{"Key": "network", "Source": "acme/network/aws", "Version": "` + network + `", "Dir": ".terraform/modules/network"},
				{"Key": "dns", "Source": "git::https://ann:hunter2@git.example/dns?ref=main", "Dir": ".terraform/modules/dns"},
				{"Key": "own", "Source": "./own", "Dir": "own"}]}`),
			".terraform/modules/dns/.git/HEAD":            file("ref: refs/heads/main\n"),
			".terraform/modules/dns/.git/refs/heads/main": file(strings.Repeat(commit, 40) + "\n"),
		}, ".", build)
	}
	good := agentproto.Baseline{
		RunID: "run-1", Components: components(agentproto.Build{Engine: agentproto.Terraform, Version: "1.5.7"}, "registry.terraform.io", "2.17.0", "1.0.0", "a"),
	}
	now := components(agentproto.Build{Engine: agentproto.OpenTofu, Version: "1.11.5"}, "registry.opentofu.org", "3.1.2", "1.1.0", "b")
	const want = "Versions have changed since the last good run, run-1: engine from Terraform 1.5.7 to OpenTofu 1.11.5; " +
		"provider hashicorp/helm from 2.17.0 to 3.1.2; module.dns from main (aaaaaaaa) to main (bbbbbbbb); module.network from 1.0.0 to 1.1.0."
	if got := versionsChanged(good, now); len(got) != 1 || got[0].Cause != want {
		t.Errorf("got %+v", got)
	}
	if got := append(versionsChanged(good, good.Components), versionsChanged(agentproto.Baseline{}, now)...); len(got) > 0 {
		t.Errorf("with nothing changed, or nothing to compare with, got %+v", got)
	}
}
