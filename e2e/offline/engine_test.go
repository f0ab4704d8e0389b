package offline_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
)

// onlyAnOutput is a change that every version can make, with no provider.
func onlyAnOutput(value, requiredVersion string) lab.Files {
	return lab.Files{
		"main.tf":     fmt.Sprintf("output \"value\" {\n  value = %q\n}\n", value),
		"versions.tf": fmt.Sprintf("terraform {\n  required_version = %q\n}\n", requiredVersion),
	}
}

// poolFedBy returns a pool on a server that has no agent of its own, and gets its engines from sites.
func poolFedBy(t *testing.T, sites *origin.Sites) *lab.Pool {
	config := sites.ServerConfig()
	config.Args, config.Env = []string{"--slots", "0"}, append(config.Env, lab.NoEngines(t))
	return lab.StartServer(t, config).NewOrg().NewPool("pool")
}

func withNoEngine(t *testing.T, args ...string) lab.AgentConfig {
	return lab.AgentConfig{Args: args, Env: []string{lab.NoEngines(t) + ":/usr/bin:/bin"}}
}

func TestTheOldestEnginesAreFetchedAndRun(t *testing.T) {
	t.Parallel()
	sites := origin.StartSites(t)
	pool := poolFedBy(t, sites)
	pool.StartAgent(withNoEngine(t))
	for engine, title := range map[lab.Engine]string{lab.Tofu: "OpenTofu", lab.Terraform: "Terraform"} {
		version := lab.VersionOf(t, engine.Oldest(t))
		sites.Publish(engine, version, engine.Oldest(t))
		// Either would fail the run.
		sites.Publish(engine, "1.99.0", "/bin/false")
		sites.Publish(engine, "1.50.0-rc1", "/bin/false")

		ws := pool.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
		files := lab.Files{
			"main.tf": `
				module "child" { source = "./child" }
				resource "null_resource" "one" {
				  provisioner "local-exec" { command = "` + string(engine) + ` version" }
				}`,
			"child/main.tf": `terraform { required_version = "< 1.99" }`,
		}
		run := ws.Apply(files)
		run.Plan.Log().Has(title+" v"+version, "Downloading "+title)
		run.Apply.Log().Has("(local-exec): "+title+" v"+version, "1 added").Lacks("Downloading")
		lab.Equal(t, "the run's version", run.Read().TerraformVersion, version)
		lab.Equal(t, "resources", ws.State().Addresses(), []string{"null_resource.one"})

		asked := sites.Requests()
		ws.CreateRun(tfe.RunCreateOptions{IsDestroy: new(true), AutoApply: new(true)}).Await(tfe.RunApplied).Apply.Log().Has("1 destroyed")
		lab.Equal(t, "resources", len(ws.State().Addresses()), 0)
		lab.Equal(t, "requests by a warm run", sites.Requests(), asked)
		lab.Equal(t, "downloads", sites.Downloads(engine), 1)
		pool.Org.Server.Headland(nil).OK("mirror", "list", string(engine)).Has(version, sites.Key.ID, ws.Slug())
	}
}

// wrapper returns a build of its own that runs the pinned OpenTofu, and says so when it applies.
func wrapper(t *testing.T, name string) (path string) {
	path = filepath.Join(lab.TempDir(t), "tofu")
	lab.WriteScript(t, path, fmt.Sprintf("[ $1 != apply ] || echo 'applied by %s' >&2\nexec %s \"$@\"", name, lab.Tofu.Path(t)))
	return path
}

// agentForWrappers has path, or nothing, as its only engine.
func agentForWrappers(t *testing.T, path, accept string) lab.AgentConfig {
	config := withNoEngine(t, "--accept", accept, "--allow-path", lab.Tofu.Path(t)+":ro")
	if path != "" {
		config.Env = []string{"PATH=" + filepath.Dir(path)}
	}
	return config
}

func TestABadDownloadIsRefusedAndWhatIsHeldServesInstead(t *testing.T) {
	t.Parallel()
	sites := origin.StartSites(t)
	sites.Publish(lab.Tofu, "1.10.0", wrapper(t, "the older"))
	sites.Publish(lab.Tofu, "1.11.0", wrapper(t, "the newer"))
	pool := poolFedBy(t, sites)
	pool.StartAgent(agentForWrappers(t, "", "plan,apply"))
	ws, headland := pool.NewWorkspace("app", lab.Attrs{"terraform-version": "1.10.0"}), pool.Org.Server.Headland(nil)

	for fault, says := range map[origin.Fault]string{
		origin.Cut: "cut short", origin.Altered: "was altered", origin.Forged: "not made by the publisher's key", origin.Down: "503",
	} {
		sites.Suffer(fault)
		ws.StartApply(onlyAnOutput("one", ">= 1")).Await(tfe.RunErrored).Reason().Has(says, "headland mirror bundle --engine tofu@1.10.0 --platform "+origin.Platform)
	}
	headland.OK("mirror", "list").Has("holds nothing")

	sites.Suffer(origin.None)
	ws.Apply(onlyAnOutput("one", ">= 1")).Apply.Log().Has("applied by the older")
	ws.Patch(lab.Attrs{"terraform-version": "latest"}).OK()
	sites.Suffer(origin.Down)
	ws.Apply(onlyAnOutput("two", ">= 1")).Plan.Log().Has("v1.10.0", "newest build that the server holds", "503")
	asked := sites.Requests()
	ws.StartPlan(onlyAnOutput("three", ">= 1")).Await(tfe.RunPlanned).Plan.Log().Has("v1.10.0")
	lab.Equal(t, "requests to a site that has just failed", sites.Requests(), asked)
}

func TestAnApplyUsesTheBuildThatPlanned(t *testing.T) {
	t.Parallel()
	pool := lab.StartServer(t, lab.ServerConfig{Args: []string{"--slots", "0"}}).NewOrg().NewPool("pool")
	version, headland := lab.VersionOf(t, lab.Tofu.Path(t)), pool.Org.Server.Headland(nil)
	upload := func(version, path string) lab.Response {
		archive, err := origin.EngineZip(lab.Tofu, []byte(lab.ReadFile(t, path)))
		lab.Check(t, err)
		return pool.Org.Server.Request(http.MethodPut, "admin/mirror/engines/tofu/"+version+"/"+origin.Platform, archive)
	}
	plan := func(name string) *lab.Run {
		return pool.NewWorkspace(name, nil).StartPlan(onlyAnOutput(name, ">= 1")).Await(tfe.RunPlanned)
	}
	confirm := func(run *lab.Run, want tfe.RunStatus) lab.Text {
		run.Action("apply").OK()
		return run.Await(want).Apply.Log()
	}
	original, other := wrapper(t, "the original"), wrapper(t, "another")
	upload(version, original).OK()
	pool.StartAgent(agentForWrappers(t, "", "plan"))
	first, cached, stranded := plan("first"), plan("cached"), plan("stranded")

	// Its PATH has the same version, and the server a newer one.
	upload("1.99.0", other).OK()
	applier := pool.StartAgent(agentForWrappers(t, other, "apply"))
	confirm(first, tfe.RunApplied).Has("applied by the original")

	upload(version, other).Refused(http.StatusConflict).Has("overwrites nothing")
	headland.OK("mirror", "remove", "tofu", version, "--yes")
	upload(version, other).OK()
	confirm(cached, tfe.RunApplied).Has("applied by the original")

	applier.Signal(os.Interrupt).Wait()
	pool.StartAgent(agentForWrappers(t, other, "apply"))
	confirm(stranded, tfe.RunErrored).Has("nothing was applied", "that made the plan", "the server has another build").Lacks("applied by")
}

func TestAnOfflineServerRunsWhatIsOnPathOrWasUploaded(t *testing.T) {
	t.Parallel()
	sites, pinned, oldest := origin.StartSites(t), lab.VersionOf(t, lab.Terraform.Path(t)), lab.VersionOf(t, lab.Terraform.Oldest(t))
	sites.Publish(lab.Terraform, "1.4.0", "/bin/false")
	config := sites.ServerConfig()
	config.Args = []string{"--offline"}
	org := lab.StartServer(t, config).NewOrg()
	ws, headland := org.NewWorkspace("app", lab.Attrs{"engine": lab.Terraform}), org.Server.Headland(nil)

	ws.StartApply(onlyAnOutput("one", "< 1.5")).Await(tfe.RunErrored).Reason().Has(
		`required_version = "< 1.5" in versions.tf`, "Terraform "+pinned, "offline", "headland mirror bundle --engine 'terraform@< 1.5' --platform "+origin.Platform)
	headland.Fails("mirror", "upload", lab.Terraform.Oldest(t), "--engine", "terraform@1.4.0").Has("says that it is version " + oldest)
	headland.OK("mirror", "upload", lab.Terraform.Oldest(t)).Has("Terraform " + oldest + " for " + origin.Platform)
	ws.Apply(onlyAnOutput("one", "< 1.5")).Plan.Log().Has("Terraform v" + oldest)
	ws.Apply(onlyAnOutput("two", ">= 1")).Plan.Log().Has("Terraform v" + pinned)

	ws.Patch(lab.Attrs{"terraform-version": "~> 1.3.0"}).OK()
	ws.StartApply(onlyAnOutput("three", ">= 1.5")).Await(tfe.RunErrored).Reason().Has("workspace asks for Terraform ~> 1.3.0", `">= 1.5" in versions.tf`).Lacks("bundle")
	lab.Equal(t, "requests upstream", sites.Requests(), 0)
}

// Terraform 1.0 is not to be had from conda-forge. 0.13 has the same remote backend, but cannot
// apply with -json, and a wrapper makes up for that and for its version.
func TestTheOverrideForTerraformBeforeTheCloudBlock(t *testing.T) {
	t.Parallel()
	old, disguised := lab.Tool(t, "terraform-0.13", "terraform"), filepath.Join(lab.TempDir(t), "terraform")
	lab.WriteScript(t, disguised, `
		case "$*" in
		version*) echo '{"terraform_version": "1.0.0"}'; exit ;;
		init*-lock*) echo "1.0 has no -lock" >&2; exit 1 ;;
		esac
		for arg; do shift; [ $arg = -json ] && [ "$applying" ] && continue; [ $arg != apply ] || applying=1; set -- "$@" $arg; done
		exec `+old+` "$@"`)
	path := "PATH=" + strings.Join([]string{filepath.Dir(old), filepath.Dir(disguised)}, ":")
	org := lab.StartServer(t, lab.ServerConfig{Env: []string{path}}).NewOrg()

	ws := org.NewWorkspace("app", lab.Attrs{"engine": lab.Terraform})
	for _, value := range []string{"one", "two"} {
		files := onlyAnOutput(value, ">= 0.13")
		files["backend.tf"] = org.Block(lab.Remote, `name = "app"`)
		ws.Apply(files).Apply.Log().Has("value = " + value)
	}
	lab.Equal(t, "states", len(ws.StateHistory()), 2)

	const floor = "Headland runs Terraform from 1.0.0"
	org.Server.Headland(nil).Fails("workspace", "update", ws.Slug(), "--engine-version", "0.13.7").Has(floor)
	ws.Patch(lab.Attrs{"terraform-version": "0.13.7"}).OK()
	ws.StartApply(onlyAnOutput("three", ">= 0.13")).Await(tfe.RunErrored).Reason().Has(floor)
}
