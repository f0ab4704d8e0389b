package offline_test

import (
	"fmt"
	"html"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
)

// versionDir returns the directory of a real provider's one version.
func versionDir(t *testing.T, providerType string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(lab.ProviderDir(), "registry.terraform.io/hashicorp", providerType, "*"))
	if len(found) != 1 {
		t.Fatalf("the provider %s is installed as %v: run `scripts/tools.sh providers`", providerType, found)
	}
	return found[0]
}

func TestAConfigurationsOwnProvidersComeFirst(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	programs, _ := filepath.Glob(filepath.Join(versionDir(t, "random"), origin.Platform, "terraform-provider-*"))
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		source := origin.Host(engine) + "/hashicorp/random"
		// A script keeps the upload small. It comes without the right to execute, as from Windows.
		script, config := "#!/bin/sh\nexec "+programs[0]+"\n", needsRandom+`resource "null_resource" "it" {}`
		vendoring := func(dir, platform string) lab.Files {
			return lab.Files{"live/main.tf": config, filepath.Join(dir, source, "0.1.0", platform, "terraform-provider-random"): script}
		}
		ws := server.NewOrg().NewWorkspace("app", lab.Attrs{"engine": engine, "working-directory": "live"})
		usual := vendoring("live/terraform.d/plugins", origin.Platform)
		ws.Apply(usual).Plan.Log().Has(source + " 0.1.0 from the configuration").Matches(`null \S+ from the agent's filesystem mirror`)

		usual["live/"+lockFile] = fmt.Sprintf("provider %q {\n  version = \"0.1.0\"\n  hashes = [\"h1:another\"]\n}\n", source)
		failure(ws, usual).Has(source, "matches no hash", "from the configuration", "h1:another")

		server.Headland(nil).OK("workspace", "update", ws.Slug(), "--plugin-directory", "vendor").Has("vendor")
		server.Browser().Open("/app/" + ws.Org.Name + "/workspaces/app/settings").Page.Has(`value="vendor"`)
		server.Request(http.MethodGet, ws.Org.Path("audit-events"), nil).OK().Text().Has("plugin-directory")
		ws.Patch(lab.Attrs{"plugin-directory": "../vendor"}).Refused(http.StatusUnprocessableEntity).Has("plugin-directory must lie inside")
		packed := filepath.Join("vendor", source, "terraform-provider-random_0.1.0_"+origin.Platform+".zip")
		planOnly(ws, lab.Files{"live/main.tf": config, packed: string(zipped(t, "terraform-provider-random", script))}).Has("0.1.0 from the configuration")
		failure(ws, usual).Has(`the plugin directory "vendor" is not in the configuration`)
		forMac := vendoring("vendor", origin.Mac)
		forMac["live/versions.tf"] = "terraform {\n required_providers {\n random = { version = \"0.1.0\" }\n }\n}"
		failure(ws, forMac).Has("the server is offline", "has only 0.1.0 for "+origin.Mac)

		flagged := ws.Org.NewWorkspace("flagged", lab.Attrs{"engine": engine})
		flagged.AddVar(lab.Var{Key: "TF_CLI_ARGS_init", Value: "-plugin-dir own", Env: true})
		program := lab.Entry{Name: filepath.Join("own", source, "0.1.0", origin.Platform, "terraform-provider-random"), Content: script, Mode: 0o755}
		flagged.Apply(lab.Config(needsRandom), program).Plan.Log().Lacks("from the")
	})
}

func TestTheOldestEnginesTakeProvidersFromTheServer(t *testing.T) {
	t.Parallel()
	s := supplier(t, origin.Start(t), false, "--slots=0")
	pool := s.NewOrg().NewPool("pool")
	pool.StartAgent(lab.AgentConfig{Env: []string{ownCLIConfig(t, ""), "PATH=" + filepath.Dir(lab.Tofu.Oldest(t)) + ":/usr/bin:/bin"}})
	s.Headland(lab.Config(needsRandom)).OK("module", "publish", pool.Org.Name+"/names/random", "1.0.0")
	for _, engine := range lab.Engines() {
		version := lab.VersionOf(t, engine.Oldest(t))
		ws := pool.NewWorkspace(string(engine), lab.Attrs{"engine": engine, "terraform-version": version})
		ws.Apply(lab.Config(fmt.Sprintf(`module "names" { source = "localterraform.com/%s/names/random" }`, pool.Org.Name))).
			Plan.Log().Has(version).Matches(`random \S+ from the server`).Lacks("again")
	}
}

func TestAnAgentsOwnInstallationComesBeforeAndAfterTheServer(t *testing.T) {
	t.Parallel()
	// The server may fetch only random. The agents' network mirror is another server, which may fetch all.
	registry := origin.Start(t)
	s, other := mirrorOf(t, registry, false, "--mirror-allow=*/hashicorp/random"), mirrorOf(t, registry, false)
	page := s.Browser().Open("/mirror").Page.String()
	documented := html.UnescapeString(regexp.MustCompile(`provider_installation[^<]+`).FindString(page))
	lab.NewText(t, "the documented block", documented).Has(s.Host+"/*/*", "localterraform.com/*/*")
	trusted := lab.TempDir(t)
	lab.Files{"ca.pem": lab.ReadFile(t, s.CAFile()) + lab.ReadFile(t, other.CAFile())}.Write(t, trusted)
	config := strings.Replace(documented, "{", fmt.Sprintf(`{
  dev_overrides { "hashicorp/tls" = %q }
  filesystem_mirror {
    path    = %q
    include = ["hashicorp/random"]
  }
  network_mirror {
    url     = "%s/api/v2/mirror/providers/"
    include = ["*/hashicorp/null"]
  }`, filepath.Join(versionDir(t, "tls"), origin.Platform), lab.ProviderDir(), other.URL), 1)
	for _, server := range []*lab.Server{s, other} {
		config += fmt.Sprintf("\ncredentials %q {\n  token = %q\n}\n", server.Host, server.Token)
	}
	pool := s.NewOrg().NewPool("pool")
	// Each job has an agent of its own, so that the apply has to install again.
	agent := lab.AgentConfig{Args: []string{"--single"}, Env: []string{ownCLIConfig(t, config), "SSL_CERT_FILE=" + filepath.Join(trusted, "ca.pem")}}

	for _, engine := range lab.Engines() {
		ws, seen := pool.NewWorkspace(string(engine), lab.Attrs{"engine": engine}), filepath.Join(s.ExchangeDir(), "seen")
		run := ws.StartApply(lab.Files{lockFile: macLock(t, s, registry, engine, needsRandom), "main.tf": needsRandom + fmt.Sprintf(`
terraform {
  required_providers {
    tls = { source = "hashicorp/tls", version = "~> 99.1" }
  }
}
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "null_resource" "it" {
  provisioner "local-exec" { command = "cat $TF_CLI_CONFIG_FILE > %s" }
}`, seen)})
		for range 2 {
			pool.LaunchAgent(agent).Wait().Exits(0)
		}
		run.Await(tfe.RunApplied).Plan.Log().Has("is passed over", "null from the agent's provider_installation", "from the agent's dev_overrides").Matches(`random \S+ from the server`)
		lab.NewText(t, "the run's CLI configuration", lab.ReadFile(t, seen)).Lacks(s.Token, s.URL).Has(other.URL)

		refused := startPlanOnly(ws, lab.Config(`resource "local_file" "file" {}`))
		pool.LaunchAgent(agent).Wait().Exits(0)
		refused.Await(tfe.RunErrored).Reason().Has("hashicorp/local", "--mirror-allow")
	}
}
