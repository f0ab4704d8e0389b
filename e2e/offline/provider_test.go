package offline_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
	"github.com/headland-iac/headland/internal/agentproto"
)

// ownCLIConfig replaces an agent's CLI configuration, and with it the tool sets' providers.
func ownCLIConfig(t *testing.T, config string) string {
	t.Helper()
	dir := lab.TempDir(t)
	lab.Files{"cli.tfrc": config}.Write(t, dir)
	return "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "cli.tfrc")
}

// supplier starts a server whose built-in agent has no providers of its own.
func supplier(t *testing.T, registry *origin.Registry, postgres bool, args ...string) *lab.Server {
	t.Helper()
	config := registry.ServerConfig()
	config.Args, config.Postgres, config.Env = args, postgres, append(config.Env, ownCLIConfig(t, ""))
	return lab.StartServer(t, config)
}

func startPlanOnly(ws *lab.Workspace, files lab.Files) *lab.Run {
	return ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(files), PlanOnly: new(true)})
}

// planOnly returns the log of a plan that must succeed, and failure that of one that must not.
func planOnly(ws *lab.Workspace, files lab.Files) lab.Text {
	return startPlanOnly(ws, files).Await(tfe.RunPlannedAndFinished).Plan.Log()
}

func failure(ws *lab.Workspace, files lab.Files) lab.Text {
	return startPlanOnly(ws, files).Await(tfe.RunErrored).Plan.Log()
}

// cachedProgram finds a provider in the cache of the one agent that works beneath a directory.
func cachedProgram(t *testing.T, dir, providerType string) string {
	t.Helper()
	for _, pattern := range []string{"cache", "*/cache"} {
		if found, _ := filepath.Glob(filepath.Join(dir, pattern, "[^.]*/content/terraform-provider-"+providerType+"_*")); len(found) == 1 {
			return found[0]
		}
	}
	t.Fatalf("%s has no cached provider %s", dir, providerType)
	return ""
}

// macLock returns the lock file that a Mac makes for a configuration.
func macLock(t *testing.T, s *lab.Server, registry *origin.Registry, engine lab.Engine, config string) string {
	t.Helper()
	mac := configured(t, s.CLI(engine, lab.Config(config)), registry.CLIConfig())
	mac.OK("providers", "lock", "-platform="+origin.Mac)
	return lab.ReadFile(t, mac.Dir, lockFile)
}

func TestARunGetsAllItsProvidersFromTheServer(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		registry := origin.Start(t)
		s := supplier(t, registry, engine == lab.Terraform)
		org, hashicorp := s.NewOrg(), origin.Host(engine)+"/hashicorp/"
		s.Headland(lab.Files{"main.tf": `module "inner" { source = "./inner" }`, "inner/main.tf": `resource "null_resource" "it" {}`}).
			OK("module", "publish", org.Name+"/outer/null", "1.0.0")
		files := lab.Files{"names/main.tf": needsRandom, "main.tf": fmt.Sprintf(`
module "names" { source = "./names" }
module "outer" { source = "localterraform.com/%s/outer/null" }
resource "terraform_data" "probe" {
  provisioner "local-exec" {
    command = <<-END
      echo "copies: $(find .terraform/providers -name 'terraform-provider-*' | wc -l | tr -d ' ')."
      cd .terraform/providers/*/hashicorp/random/*/*_*/ && { chmod u+w . && touch mine || echo "refused $((6*7))"; chmod u-w .; }
    END
  }
}`, org.Name)}

		ws := org.NewWorkspace("app", lab.Attrs{"engine": engine})
		cold := ws.Apply(files)
		cold.Plan.Log().Has("Downloading provider "+hashicorp+"null", "Downloading provider "+hashicorp+"random").Lacks("again")
		if applied := cold.Apply.Log().Has("3 added", "copies: 0.").Lacks("Downloading"); runtime.GOOS == "linux" {
			applied.Has("refused 42")
		}
		s.Headland(nil).OK("mirror", "list").Has(ws.Slug())
		s.Browser().Open("/mirror").Page.Has("/app/" + org.Name + "/workspaces/app")
		other := s.NewOrg()
		outsider, err := other.API.OrganizationTokens.Create(t.Context(), other.Name)
		lab.Check(t, err)
		s.RequestAs(outsider.Token, http.MethodGet, "mirror/artifacts", nil).OK().Text().Has(hashicorp + "random").Lacks(org.Name)

		// Now only the state names them.
		asked := registry.Requests()
		warm := ws.Apply(lab.Config(""))
		warm.Plan.Log().Matches(`random \S+ from the server`).Lacks("Downloading", "again")
		warm.Apply.Log().Has("3 destroyed")
		lab.Equal(t, "requests upstream", registry.Requests(), asked)

		s.Restart("--mirror-capacity=1MB")
		failure(ws, lab.Config(`resource "local_file" "file" {}`)).Has(hashicorp+"local", "--mirror-capacity of 1 MB")

		asked = registry.Requests()
		s.Restart("--offline")
		planOnly(ws, lab.Config(needsRandom))
		failure(ws, lab.Config(`resource "tls_private_key" "key" {}`+"\n"+`resource "local_file" "file" {}`)).
			Has(hashicorp+"tls", hashicorp+"local", "the server is offline", "headland mirror bundle DIR", "--platform "+origin.Platform, "headland mirror import FILE")
		failure(ws, lab.Config("terraform {\n required_providers {\n random = { version = \"< 2\" }\n }\n}")).Has("random < 2", "holds only 3.")
		failure(ws, lab.Files{
			"main.tf":     `module "old" { source = "./old" }` + "\nterraform {\n required_providers {\n random = { version = \">= 3\" }\n }\n}",
			"old/main.tf": "terraform {\n required_providers {\n random = { version = \"~> 2.1\" }\n }\n}",
		}).Has("No version of provider "+hashicorp+"random", `">= 3" in main.tf`, `"~> 2.1" in old/main.tf`).Lacks("mirror")
		failure(ws, lab.Config(`resource "tls_private_key" "key" {`)).Has("Unclosed configuration block").Lacks("mirror")
		lab.Equal(t, "requests upstream", registry.Requests(), asked)
	})
}

func TestAProviderThatOnlyAnEncryptedStateNamesIsSupplied(t *testing.T) {
	t.Parallel()
	const encryption = `
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase for a test"
      iterations = 200000
    }
    method "aes_gcm" "gcm" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.gcm }
  }
}
`
	ws := supplier(t, origin.Start(t), false).NewOrg().NewWorkspace("app", lab.Attrs{"engine": lab.Tofu})
	ws.Apply(lab.Config(encryption + needsRandom))
	ws.Apply(lab.Config(encryption)).Apply.Log().Has("1 destroyed")
}

func TestLockFilesAreHonoured(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		registry := origin.Start(t)
		s := supplier(t, registry, false)
		org, mac := s.NewOrg(), macLock(t, s, registry, engine, needsRandom)
		with := func(lock string) lab.Files { return lab.Files{"main.tf": needsRandom, lockFile: lock} }
		workspace := func(name, initFlags string) *lab.Workspace {
			ws := org.NewWorkspace(name, lab.Attrs{"engine": engine})
			ws.AddVar(lab.Var{Key: "TF_CLI_ARGS_init", Value: initFlags, Env: true})
			return ws
		}

		workspace("readonly", "-lockfile=readonly").Apply(with("\uFEFF" + strings.ReplaceAll(mac, "\n", "\r\n")))

		ws, held := workspace("plain", ""), mirrorHolds(t, s)[0]
		h1, zh := held.Hashes[0], held.Hashes[1]
		failure(ws, with(strings.Replace(mac, zh, "zh:"+strings.Repeat("0", 64), 1))).
			Has(held.Name, "matches no hash", h1, zh, "zh:0000", string(engine)+" providers lock -platform="+origin.Platform)

		old := strings.Replace(mac, `version = "3.`, `version = "1.`, 1)
		failure(ws, with(old)).Has(held.Name+" 1.", "404")
		planOnly(workspace("upgrade", "-upgrade"), with(old))

		// Only OpenTofu keeps to the versions that the other engine chose.
		other := map[lab.Engine]lab.Engine{lab.Tofu: lab.Terraform, lab.Terraform: lab.Tofu}[engine]
		foreign := strings.NewReplacer(origin.Host(engine), origin.Host(other), zh, "zh:"+strings.Repeat("0", 64))
		if engine == lab.Tofu {
			failure(ws, with(foreign.Replace(old))).Has(held.Name + " 1.")
			planOnly(ws, with(foreign.Replace(mac)))
		} else {
			planOnly(ws, with(foreign.Replace(old)))
		}
	})
}

// rot changes a file as a failing disk would, and leaves its size, mode and time.
func rot(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	lab.Check(t, err)
	lab.Check(t, os.Chmod(path, 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	lab.Check(t, err)
	_, err = file.WriteAt([]byte("rot"), info.Size()-3)
	lab.Check(t, errors.Join(err, file.Close(), os.Chmod(path, info.Mode()), os.Chtimes(path, info.ModTime(), info.ModTime())))
}

func TestAnAlteredCacheEntryIsReplaced(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		registry := origin.Start(t)
		s := supplier(t, registry, false)
		ws, files := s.NewOrg().NewWorkspace("app", lab.Attrs{"engine": engine}), lab.Config(needsRandom)
		planOnly(ws, files)
		program := cachedProgram(t, s.DataDir, "random")
		sound := lab.ReadFile(t, program)

		rot(t, program)
		planOnly(ws, files).Has("had been altered", "Downloading")
		rot(t, program)
		files[lockFile] = macLock(t, s, registry, engine, needsRandom)
		run := ws.StartPlan(files).Await(tfe.RunPlanned)
		run.Plan.Log().Has("had been altered", "Downloading")

		lab.Check(t, os.Chmod(program, 0o444))
		run.Action("apply").OK()
		run.Await(tfe.RunApplied).Apply.Log().Has("had been altered", "1 added")
		lab.Equal(t, "whether the program is whole", lab.ReadFile(t, program) == sound, true)
	})
}

func TestAnApplyHasThePackagesOfItsPlanWhereverItRuns(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		registry := origin.Start(t)
		s := supplier(t, registry, false)
		pool := s.NewOrg().NewPool("pool")
		ws := pool.NewWorkspace("app", lab.Attrs{"engine": engine})
		// So small a cache keeps nothing between jobs.
		forgetful := pool.StartAgent(lab.AgentConfig{Args: []string{"--cache-size=1"}, Env: []string{ownCLIConfig(t, "")}})
		ws.Apply(lab.Config(needsRandom)).Apply.Log().Has("Downloading", "1 added").Lacks("Initializing")

		plan := func(name string) *lab.Run {
			files := lab.Files{"main.tf": needsRandom, lockFile: macLock(t, s, registry, engine, needsRandom)}
			return pool.NewWorkspace(name, lab.Attrs{"engine": engine}).StartPlan(files).Await(tfe.RunPlanned)
		}
		moved, replaced := plan("moved"), plan("replaced")
		forgetful.Signal(os.Interrupt).Wait()
		// This one has the provider in a mirror of its own too.
		pool.StartAgent(lab.AgentConfig{})
		moved.Action("apply").OK()
		moved.Await(tfe.RunApplied).Apply.Log().Has("Initializing", "Downloading", "1 added")

		held, dir := mirrorHolds(t, s)[0], lab.TempDir(t)
		version := filepath.Base(versionDir(t, "random"))
		lab.Files{filepath.Join(held.Name, version, origin.Platform, "terraform-provider-random"): "another build"}.Write(t, dir)
		s.Headland(nil).OK("mirror", "remove", held.Name, version, "--yes")
		s.Headland(nil).OK("mirror", "import", dir)
		replaced.Action("apply").OK()
		replaced.Await(tfe.RunErrored).Reason().Has(held.Name, "was replaced on the server after the plan")
	})
}

func TestASlowFirstDownloadIsWaitedFor(t *testing.T) {
	t.Parallel()
	registry := origin.Start(t)
	s := supplier(t, registry, false)
	registry.Suffer(origin.Slow)
	run := startPlanOnly(s.NewOrg().NewWorkspace("app", nil), lab.Config(needsRandom+`resource "null_resource" "it" {}`))
	run.Plan.AwaitLog("The server is fetching provider " + randomSource)
	lab.Eventually(t, "both downloads to be under way", func() bool { return registry.Downloads("random")+registry.Downloads("null") == 2 })
	registry.Suffer(origin.None)
	run.Await(tfe.RunPlannedAndFinished)
	lab.Equal(t, "downloads", registry.Downloads("random")+registry.Downloads("null"), 2)
}

func TestARunMakesDoWithWhatIsHeldWhenANewerVersionCannotBeFetched(t *testing.T) {
	t.Parallel()
	registry := origin.Start(t)
	s, dir := supplier(t, registry, false), lab.TempDir(t)
	lab.Check(t, os.CopyFS(filepath.Join(dir, randomSource, "1.0.0"), os.DirFS(versionDir(t, "random"))))
	s.Headland(nil).OK("mirror", "import", dir)
	registry.Suffer(origin.Altered)
	ws := s.NewOrg().NewWorkspace("app", nil)
	for range 2 {
		planOnly(ws, lab.Config(needsRandom)).Has("random 1.0.0 from the server")
	}
	lab.Equal(t, "downloads", registry.Downloads("random"), 1)
	s.Headland(nil).OK("mirror", "problems").Has("the archive was altered")
}

func TestTwentyColdRunsFetchEachArchiveOnce(t *testing.T) {
	const config = needsRandom + `resource "null_resource" "it" {}`
	registry := origin.Start(t)
	s := supplier(t, registry, false, "--slots=0")
	pool, proxy := s.NewOrg().NewPool("pool"), s.NewProxy()
	var cut atomic.Bool
	proxy.Intercept(agentproto.RouteSupply, func(c *lab.Call) (*http.Response, error) {
		answer, err := c.Forward()
		if err == nil && cut.CompareAndSwap(false, true) {
			answer.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(io.LimitReader(answer.Body, 1<<20), iotest.ErrReader(io.ErrUnexpectedEOF)), answer.Body}
		}
		return answer, err
	})
	locks := map[lab.Engine]string{}
	for _, engine := range lab.Engines() {
		locks[engine] = macLock(t, s, registry, engine, config)
	}
	var runs []*lab.Run
	for i := range 20 {
		engine, files := lab.Engines()[i%2], lab.Config(config)
		if i%4 < 2 {
			files[lockFile] = locks[engine]
		}
		runs = append(runs, pool.NewWorkspace(fmt.Sprint("app-", i), lab.Attrs{"engine": engine}).StartApply(files))
	}

	registry.Suffer(origin.CutOnce)
	pool.StartAgent(lab.AgentConfig{Address: proxy.URL, Args: []string{"--slots=20"}, Env: []string{ownCLIConfig(t, "")}})
	for _, run := range runs {
		run.Await(tfe.RunApplied).Plan.Log().Lacks("again")
	}
	// Each engine has its own registry. To the agent their archives are the same.
	lab.Equal(t, "downloads from upstream, with the cut ones", []int{registry.Downloads("random"), registry.Downloads("null")}, []int{2 + 1, 2 + 1})
	lab.Equal(t, "downloads by the agent, with the cut one", len(proxy.Calls(agentproto.RouteSupply)), 2+1)
}
