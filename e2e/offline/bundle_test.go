package offline_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
	"github.com/headland-iac/headland/internal/bundle"
)

// connectedMachine is a machine with upstreams on loopback, and no server or engine.
type connectedMachine struct {
	*lab.CLI
	t        *testing.T
	registry *origin.Registry
	sites    *origin.Sites
}

func connect(t *testing.T, files lab.Files) *connectedMachine {
	c := &connectedMachine{t: t, registry: origin.Start(t), sites: origin.StartSites(t)}
	c.CLI = lab.HeadlandAlone(t, files, append(append(c.registry.ServerConfig().Env, c.sites.Env()...), "PATH=/usr/bin:/bin")...)
	return c
}

// release publishes engines that are never run.
func (c *connectedMachine) release(engine lab.Engine, versions ...string) {
	for _, version := range versions {
		c.sites.Publish(engine, version, "/bin/false")
	}
}

func (c *connectedMachine) bundle(args ...string) lab.Result {
	c.t.Helper()
	return c.Run(append([]string{"mirror", "bundle", "--platform", origin.Platform}, args...)...)
}

// brings checks what a bundle has, as names and versions without the hosts' common parts.
func (c *connectedMachine) brings(args string, want ...string) {
	c.t.Helper()
	var report struct{ Items []bundle.Item }
	lab.Check(c.t, json.Unmarshal([]byte(c.bundle(append(strings.Fields(args), "--json")...).Exits(0).Stdout), &report))
	short := strings.NewReplacer("registry.opentofu.org/", "", "registry.terraform.io/", "tf:", "hashicorp/", "", "acme/", "")
	var got []string
	for _, item := range report.Items {
		got = append(got, short.Replace(item.Name)+" "+item.Version)
	}
	lab.Equal(c.t, "the bundle of "+args, got, want)
}

func locking(source, version string, hashes ...string) string {
	list, _ := json.Marshal(append([]string{}, hashes...))
	return fmt.Sprintf("provider %q {\n  version = %q\n  hashes = %s\n}\n", source, version, list)
}

func requiring(version string) string {
	return fmt.Sprintf("terraform { required_version = %q }\n", version)
}

const usesNull = `resource "null_resource" "one" {}` + "\n"

func TestABundleHasWhatRunsWillAskFor(t *testing.T) {
	t.Parallel()
	c := connect(t, lab.Files{
		"envs/old/main.tf":   `module "shared" { source = "../../shared" }`,
		"shared/main.tf":     requiring("< 1.10") + calling("acme/outer/null", "1.0.0"),
		"envs/new/main.tf":   calling("acme/outer/null", "~> 1.0"),
		"locked/main.tf":     requiring(">= 1.12"),
		"locked/" + lockFile: locking("registry.terraform.io/hashicorp/null", "3.3.0"),
		"capped/main.tf":     calling("acme/capped/null", "1.0.0"),
		"vendored/main.tf":   `resource "own_thing" "one" {}`,
		"vendored/terraform.d/plugins/registry.opentofu.org/hashicorp/own/1.0.0/" + origin.Platform + "/terraform-provider-own": "",
	})
	publishChain(c.registry)
	c.registry.Publish(origin.Module{Address: "acme/capped/null", Version: "1.0.0", Answer: origin.Tarball, Files: lab.Config(requiring("~> 1.9.0") + usesNull)})
	c.release(lab.Tofu, "1.9.0", "1.9.1", "1.11.5", "1.12.0-rc1")
	c.release(lab.Terraform, "1.9.8", "1.15.5")

	c.brings("envs/old envs/new", "tofu 1.11.5", "tofu 1.9.1", "leaf/null 3.0.0", "middle/null 1.0.0", "outer/null 1.0.0", "outer/null 1.1.0")
	c.brings("envs/old --engine tofu@1.9.0 --engine tofu@1.11.5", "tofu 1.11.5", "tofu 1.9.0", "outer/null 1.0.0")
	c.brings("locked", "terraform 1.15.5", "tf:null 3.3.0")
	c.brings("capped", "tofu 1.9.1", "capped/null 1.0.0", "null 3.3.0")
	c.brings("vendored", "tofu 1.11.5")
	c.brings("--engine terraform@1.9.8 --platform "+origin.Mac, "terraform 1.9.8", "terraform 1.9.8")
	c.brings("--provider registry.terraform.io/hashicorp/null@3.3.0 --module acme/capped/null", "capped/null 1.0.0", "null 3.3.0", "tf:null 3.3.0")
	c.bundle("locked", "--engine", "tofu", "--engine", "terraform").Exits(0).Has("OpenTofu for locked: there is no release", `">= 1.12" in locked/main.tf`, "1 engine,")
	c.bundle("envs/old", "--engine", "tofu@1.11.5").Exits(1).Has("OpenTofu 1.11.5", `"< 1.10" in`, "shared/main.tf")
}

func TestABundleSaysWhatItCannotBring(t *testing.T) {
	t.Parallel()
	c := connect(t, lab.Config(`
		terraform {
		  required_providers {
		    own = { source = "headland.example.test/main/own" }
		  }
		}
		module "network" { source = "git::https://ada:hunter2@git.example.test/network.git" }
		module "private" { source = "headland.example.test/main/app/aws" }
		module "chosen" { source = "acme/${var.name}/null" }`))
	publishChain(c.registry)
	c.release(lab.Tofu, "1.11.5")
	c.bundle(".").Exits(0).Lacks("hunter2").Has("Not in the bundle", "0 provider packages", "run `tofu get` first",
		`module "network" in main.tf: it is in no registry`, `module "private" in main.tf: its registry is taken for a private one`,
		`module "chosen" in main.tf: its source or its version is an expression`, "provider headland.example.test/main/own")

	c.Write(lab.Files{
		".terraform/modules/network/main.tf": usesNull + calling("acme/leaf/null", ">= 3"),
		".terraform/modules/chosen/main.tf":  "",
		".terraform/modules/modules.json": `{"Modules": [{"Key": "", "Dir": "."},
			{"Key": "network", "Source": "git::https://git.example.test/network.git", "Dir": ".terraform/modules/network"},
			{"Key": "chosen", "Source": "registry.opentofu.org/acme/outer/null", "Version": "1.0.0", "Dir": ".terraform/modules/chosen"}]}`,
	})
	c.brings(".", "tofu 1.11.5", "leaf/null 3.0.0", "outer/null 1.0.0", "null 3.3.0")
	c.bundle(".", "--skip", "*/hashicorp/null").Exits(0).Has("read from .terraform/modules", "hashicorp/null: --skip names it").Lacks(`"chosen"`)
}

func TestAFailedBundleLeavesTheEarlierOneAndARepeatDownloadsNothing(t *testing.T) {
	t.Parallel()
	const null = "registry.opentofu.org/hashicorp/null"
	c := connect(t, lab.Files{
		"app/main.tf":         usesNull + calling("acme/leaf/null", ">= 3"),
		"foreign/main.tf":     usesNull,
		"foreign/" + lockFile: locking(null, "3.3.0", "h1:AAAA"),
		"stale/main.tf":       `provider "null" { version = "< 3" }`,
		"stale/" + lockFile:   locking(null, "3.3.0"),
		"unknown/main.tf":     `resource "nothing_at_all" "one" {}`,
		"broken/main.tf":      "resource {",
		"empty/README":        "",
	})
	publishChain(c.registry)
	c.release(lab.Tofu, "1.11.5")
	cache := lab.TempDir(t)
	c.Env = append(c.Env, "HEADLAND_MIRROR_BUNDLE_CACHE_DIR="+cache)
	c.bundle("--engine", "tofu").Exits(0)
	earlier, beside := lab.ReadFile(t, c.Dir, "headland.bundle"), namesIn(t, c.Dir)

	for fault, says := range map[origin.Fault]string{origin.Cut: "cut short", origin.Altered: "was altered", origin.Forged: "publisher's key", origin.Down: "503"} {
		c.registry.Suffer(fault)
		c.bundle("--provider", "hashicorp/null").Exits(1).Has(says)
		lab.Equal(t, "files in the cache", len(namesIn(t, cache)), 1)
	}
	c.registry.Suffer(origin.None)
	for args, says := range map[string]string{
		"foreign": "matches no hash in " + lockFile, "stale": `"< 3" in stale/main.tf`, "unknown": "--skip registry.opentofu.org/hashicorp/nothing",
		"app broken": "broken/main.tf:1", "empty": "has no .tf files", "absent": "no directory absent", "": "say what to bundle",
		"app -o app/main.tf": "not a bundle", "app -o app": "name a file", "app --platform linux/amd64": "such as linux_amd64",
		"--engine terraform@0.15.5": "too old", "--engine pulumi": "tofu or terraform",
	} {
		c.bundle(strings.Fields(args)...).Exits(1).Has(says)
	}
	lab.Equal(t, "the earlier bundle is as it was", lab.ReadFile(t, c.Dir, "headland.bundle") == earlier, true)
	lab.Equal(t, "files beside it", namesIn(t, c.Dir), beside)

	c.bundle("app").Exits(0)
	downloads := func() int {
		return c.registry.Downloads("null") + c.registry.ModuleDownloads("acme/leaf/null") + c.sites.Downloads(lab.Tofu)
	}
	before := downloads()
	c.bundle("app").Exits(0).Has("cached", "1 engine, 1 provider package and 1 module")
	lab.Equal(t, "downloads after a repeat", downloads(), before)

	for _, name := range namesIn(t, cache) {
		if strings.Contains(name, "archive") {
			lab.Check(t, os.Truncate(filepath.Join(cache, name), 100))
		}
	}
	c.bundle("app").Exits(0).Lacks("cached")
	c.OK("mirror", "import", "--check", "headland.bundle")
	lab.Equal(t, "downloads with a damaged cache", downloads(), before+3)
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	lab.Check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestABundleIsCheckedWholeBeforeAnyOfItIsImported(t *testing.T) {
	t.Parallel()
	c := connect(t, lab.Config(calling("acme/middle/null//parts/one", "1.0.0")))
	publishChain(c.registry)
	c.release(lab.Tofu, "1.11.5")
	var made struct{ SHA256 string }
	lab.Check(t, json.Unmarshal([]byte(c.bundle(".", "--json").Exits(0).Stdout), &made))
	c.OK("mirror", "import", "--check", "headland.bundle").Has(made.SHA256, "acme/middle/null", "1.11.5")

	file, s := lab.ReadFile(t, c.Dir, "headland.bundle"), lab.StartServer(t, lab.ServerConfig{})
	headland := s.Headland(lab.Files{"sound": file, "cut": file[:len(file)-1], "altered": strings.Replace(file, "a licence", "a license", 1)})
	headland.Fails("mirror", "import", "sound").Has("tofu 1.11.5", "wrongly signed", "--tofu-key")
	headland.Env = append(headland.Env, c.sites.Env()...)
	headland.Fails("mirror", "import", "cut").Has("cut short")
	headland.Fails("mirror", "import", "altered").Has("altered", "tofu 1.11.5")
	headland.Fails("mirror", "import", "sound", "--sha256", strings.Repeat("0", 64)).Has("another bundle")
	headland.Fails("mirror", "import", "sound", "--sha256", "").Has("64 hexadecimal digits")
	headland.OK("mirror", "list").Has("holds nothing")

	const leaf = "registry.opentofu.org/acme/leaf/null"
	s.Request(http.MethodPut, "admin/mirror/modules/"+leaf+"/3.0.0", lab.Config(saying("held before")).Archive(t)).OK()
	headland.Fails("mirror", "import", "sound").Has("overwrites nothing", "2 imported, 0 already held, 1 refused")
	headland.OK("mirror", "remove", leaf, "3.0.0", "--yes")
	headland.OK("mirror", "import", "sound", "--sha256", strings.ToUpper(made.SHA256)).Has("1 imported, 2 already held")
	// The server would now refuse any archive that was sent.
	s.Restart("--max-mirror-size", "1")
	headland.OK("mirror", "import", "sound").Has("0 imported, 3 already held")

	ws := s.NewOrg().NewWorkspace("app", nil)
	ws.Apply(lab.Config(calling("acme/middle/null//parts/one", "1.0.0"))).Apply.Log().Has("from the leaf")
}
