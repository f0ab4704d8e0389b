package offline_test

import (
	"encoding/pem"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
)

func saying(word string) string { return fmt.Sprintf("output \"word\" { value = %q }\n", word) }

func calling(source, constraint string) string {
	return fmt.Sprintf("module \"inner\" {\n  source  = %q\n  version = %q\n}\noutput \"word\" { value = module.inner.word }\n", source, constraint)
}

// publishChain has acme/outer/null call a directory of acme/middle/null, which calls acme/leaf/null.
// Each is found in another way.
func publishChain(registry *origin.Registry) {
	for _, m := range []origin.Module{
		{Address: "acme/outer/null", Version: "1.0.0", Files: lab.Config(saying("too old"))},
		{Address: "acme/outer/null", Version: "2.0.0", Files: lab.Config(saying("too new"))},
		{
			Address: "acme/outer/null", Version: "1.1.0", Answer: origin.GitCommit,
			Files: lab.Files{
				"shared/call.tf": calling("acme/middle/null//parts/one", "~> 1.0"), ".terraformignore": "shared/\n",
				"run.tf": `resource "terraform_data" "run" {
  provisioner "local-exec" { command = "${path.module}/run.sh" }
}`,
			},
			Extra: []lab.Entry{
				lab.Symlink("main.tf", "shared/call.tf"), lab.Symlink("stray", "../../elsewhere"),
				{Name: "run.sh", Content: "#!/bin/sh\necho the script ran\n", Mode: 0o755},
			},
		},
		{
			Address: "acme/middle/null", Version: "1.0.0", Answer: origin.GitTag, Subdir: "terraform",
			Files: lab.Files{"terraform/parts/one/main.tf": calling("Acme/leaf/null", ">= 3"), "main.tf": saying("the wrong directory")},
		},
		{Address: "acme/leaf/null", Version: "3.0.0", Answer: origin.Tarball, Files: lab.Config(saying("from the leaf"))},
	} {
		registry.Publish(m)
	}
}

func TestPublicModulesAreFetchedOnceAndThenWorkOffline(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		registry := origin.Start(t)
		publishChain(registry)
		s, host := mirrorOf(t, registry, engine == lab.Terraform), origin.Host(engine)
		ws := s.NewOrg().NewWorkspace("app", lab.Attrs{"engine": engine})
		files := lab.Config(calling("acme/outer/null", "~> 1.0"))
		rival := ws.Org.NewWorkspace("rival", lab.Attrs{"engine": engine}).StartPlan(files)
		ws.Apply(files).Apply.Log().Has("from the leaf", "the script ran")
		rival.Await(tfe.RunPlanned)
		for _, address := range []string{"acme/outer/null", "acme/middle/null", "acme/leaf/null"} {
			lab.Equal(t, "downloads of "+address, registry.ModuleDownloads(address), 1)
		}
		s.Headland(nil).OK("mirror", "list").Matches(`module +` + host + `/acme/outer/null +1\.1\.0 .*` + ws.Slug())

		asked := registry.Requests()
		page := s.Browser().Open("/mirror").Page.String()
		block := html.UnescapeString(regexp.MustCompile(`host &#34;registry[^<]+`).FindString(page))
		laptop := configured(t, s.CLI(engine, files), block+fmt.Sprintf("\ncredentials %q {\n  token = %q\n}\n", host, s.Token))
		laptop.OK("init")
		laptop.OK("plan").Has("from the leaf")
		lab.Equal(t, "requests upstream for what was just fetched", registry.Requests(), asked)

		s.Restart("--offline")
		s.Headland(nil).OK("mirror", "remove", "--yes", host+"/acme/leaf/null", "3.0.0")
		const remedy = "the server is offline. To bring it in, run `headland mirror bundle DIR"
		ws.StartPlan(files).Await(tfe.RunErrored).Reason().Has("module "+host+"/acme/leaf/null,", remedy, "headland mirror import FILE")

		leaf := "admin/mirror/modules/" + host + "/acme/leaf/null/"
		s.Request(http.MethodPut, leaf+"2.0.0", lab.Config(saying("too old")).Archive(t)).OK()
		ws.StartPlan(files).Await(tfe.RunErrored).Plan.Log().Has("module "+host+"/acme/leaf/null >= 3,", remedy)
		s.Headland(nil).OK("mirror", "problems").Has("acme/leaf/null >= 3")

		s.Request(http.MethodPut, leaf+"3.1.0?subdirectory=in", lab.Files{"in/main.tf": saying("imported")}.Archive(t)).OK()
		ws.StartPlan(files).Await(tfe.RunPlanned).Plan.Log().Has("imported")
		lab.Equal(t, "requests upstream while offline", registry.Requests(), asked)
	})
}

func TestAModuleThatCannotBeFetchedLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	registry := origin.Start(t)
	for name, answer := range map[string]origin.Answer{"cloned": origin.GitTag, "packed": origin.Tarball} {
		registry.Publish(origin.Module{Address: "acme/" + name + "/null", Version: "1.0.0", Answer: answer, Files: lab.Config(saying("sound"))})
	}
	registry.Publish(origin.Module{Address: "acme/cloned/null", Version: "1.1.0", Answer: origin.Tarball, Files: lab.Config(saying("never fetched"))})
	s := mirrorOf(t, registry, false, "--mirror-allow", "registry.opentofu.org/acme/*")
	ws := s.NewOrg().NewWorkspace("app", nil)
	plan := func(source string) *lab.Run { return ws.StartPlan(lab.Config(calling(source, "1.0.0"))) }

	registry.Suffer(origin.Cut)
	for says, run := range map[string]*lab.Run{
		"was cut short": plan("acme/packed/null"), "cannot read the repository": plan("acme/cloned/null"),
		"404 Not Found": plan("acme/unknown/null"), "--mirror-allow does not cover it": plan("other/cloned/null"),
	} {
		run.Await(tfe.RunErrored).Reason().Has("The mirror does not hold module", says)
	}
	scratch, err := filepath.Glob(filepath.Join(s.DataDir, ".headland-module-*"))
	lab.Check(t, err)
	lab.Equal(t, "what was left", len(mirrorFiles(t, s))+len(scratch)+len(mirrorHolds(t, s)), 0)

	registry.Suffer(origin.None)
	var askers sync.WaitGroup
	before := registry.ModuleDownloads("acme/cloned/null")
	archive := s.Request(http.MethodGet, "mirror/modules/registry.opentofu.org/acme/cloned/null/1.0.0/download", nil).OK().Header.Get("X-Terraform-Get")
	lab.Equal(t, "downloads for metadata", registry.ModuleDownloads("acme/cloned/null"), before)
	for range 10 {
		askers.Go(func() { s.RequestAs("", http.MethodGet, s.URL+archive, nil) })
	}
	askers.Wait()
	lab.Equal(t, "downloads for ten at once", registry.ModuleDownloads("acme/cloned/null"), before+1)

	registry.Suffer(origin.Down)
	s.Request(http.MethodGet, "mirror/modules/registry.opentofu.org/acme/cloned/null/1.1.0/download", nil).Refused(http.StatusConflict).Has("503")
	ws.StartPlan(lab.Config(calling("acme/cloned/null", "~> 1.0"))).Await(tfe.RunPlanned).Plan.Log().Has("sound")
}

func TestAHostWhoseModulesAreMirroredStillServesItsProviders(t *testing.T) {
	t.Parallel()
	registry := origin.Start(t)
	target, err := url.Parse(registry.URL)
	lab.Check(t, err)
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	t.Cleanup(front.Close)
	host, dir := front.Listener.Addr().String(), lab.TempDir(t)
	lab.Files{
		"ca.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})),
		"cli.tfrc": fmt.Sprintf("provider_installation {\n  direct { include = [\"%s/*/*\"] }\n}\n", host),
	}.Write(t, dir)

	s := lab.StartServer(t, lab.ServerConfig{})
	s.Request(http.MethodPut, "admin/mirror/modules/"+host+"/acme/own/null/1.0.0", lab.Config(saying("from the mirror")).Archive(t)).OK()
	pool := s.NewOrg().NewPool("connected")
	pool.StartAgent(lab.AgentConfig{Env: []string{"SSL_CERT_FILE=" + filepath.Join(dir, "ca.pem"), "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "cli.tfrc")}})
	files := lab.Files{
		"main.tf":   calling(host+"/acme/own/null", "1.0.0"),
		"random.tf": fmt.Sprintf("terraform {\n  required_providers {\n    random = { source = \"%s/hashicorp/random\" }\n  }\n}\n", host) + needsRandom,
	}
	for _, engine := range lab.Engines() {
		pool.NewWorkspace(string(engine), lab.Attrs{"engine": engine}).StartPlan(files).Await(tfe.RunPlanned).Plan.Log().Has("from the mirror", "random_pet.name")
	}
}
