package offline_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

// greeter is a module whose output tells which release it is.
func greeter(greeting string) lab.Files {
	return lab.Files{
		"main.tf": fmt.Sprintf(`
variable "who" {
  type        = string
  description = "Whom to <greet>."
}
variable "marks" { default = ["!"] }
output "greeting" {
  description = "What is said."
  value       = "%s ${var.who}"
}`, greeting),
		"README.md": "\uFEFF# Greeter\r\n\r\nIt is **polite**. ![a badge](http://127.0.0.1/badge.svg)\r\n\r\n<script>alert(1)</script>\r\n",
	}
}

func callingGreeter(host string, org *lab.Org, constraint string) lab.Files {
	return lab.Config(fmt.Sprintf(`
module "greeter" {
  source  = "%s/%s/greeter/null"
  version = %q
  who     = "world"
}
output "said" { value = module.greeter.greeting }
`, host, org.Name, constraint))
}

func greeterID(org *lab.Org) tfe.RegistryModuleID {
	return tfe.NewPrivateRegistryModuleID(org.Name, "greeter", "null")
}

func publishGreeter(org *lab.Org, version, greeting string) {
	org.Server.Headland(greeter(greeting)).OK("module", "publish", org.Name+"/greeter/null", version).Has("Published")
}

func TestAPrivateModuleIsInstalledOnALaptopAndInRuns(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	org := server.NewOrg()
	for version, greeting := range map[string]string{"1.9.0": "hi", "v1.10.0": "hello", "2.0.0": "hail"} {
		publishGreeter(org, version, greeting)
	}
	server.Headland(nil).OK("module", "list", org.Name).Matches(`greeter/null +2\.0\.0 +3 +uploads`)

	for _, engine := range lab.Engines() {
		files := callingGreeter(server.Host, org, "~> 1.0")
		server.CLI(engine, files).LoggedOut().Fails("init").Has("401")
		laptop := server.CLI(engine, files)
		laptop.OK("init")
		laptop.OK("plan").Has("hello world")

		ws := org.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
		ws.Apply(files).Apply.Log().Has("hello world")
		server.NewOrg().NewWorkspace("stranger", lab.Attrs{"engine": engine}).StartPlan(files).Await(tfe.RunErrored).Plan.Log().Has("Module not found")
	}

	pool := org.NewPool("far")
	pool.StartAgent(lab.AgentConfig{})
	pool.NewWorkspace("far", nil).Apply(callingGreeter("localterraform.com", org, "2.0.0")).Apply.Log().Has("hail world")
}

func TestModulesThroughTheSDK(t *testing.T) {
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		server := lab.StartServer(t, lab.ServerConfig{Postgres: postgres})
		org, ctx := server.NewOrg(), t.Context()
		modules, id := org.API.RegistryModules, greeterID(org)
		refused := func(err error) lab.Text { return lab.NewText(t, "the refusal", fmt.Sprint(err)) }
		create := func(version string) (*tfe.RegistryModuleVersion, error) {
			return modules.CreateVersion(ctx, id, tfe.RegistryModuleCreateVersionOptions{Version: &version})
		}
		m, err := modules.Create(ctx, org.Name, tfe.RegistryModuleCreateOptions{Name: &id.Name, Provider: &id.Provider})
		lab.Check(t, err)
		lab.Equal(t, "the status", m.Status, tfe.RegistryModuleStatusPending)
		_, err = modules.Create(ctx, org.Name, tfe.RegistryModuleCreateOptions{Name: new("GREETER"), Provider: &id.Provider})
		refused(err).Has("taken")
		_, err = create("1.0")
		refused(err).Has("semantic version")

		v, err := create("1.0.0")
		lab.Check(t, err)
		upload := func(archive []byte) error {
			return modules.UploadTarGzip(ctx, v.Links["upload"].(string), bytes.NewReader(archive))
		}
		// go-tfe keeps to itself why an upload was refused.
		put := func(archive []byte) lab.Response {
			return server.RequestAs("", http.MethodPut, v.Links["upload"].(string), archive)
		}
		good := greeter("hello").Archive(t)
		put(good[:len(good)/2]).Refused(http.StatusUnprocessableEntity).Has("the module was refused")
		put(lab.Files{"greeter/main.tf": ""}.Archive(t)).Refused(http.StatusUnprocessableEntity).Has("no .tf file at its root")
		put(lab.Config("variable {").Archive(t)).Refused(http.StatusUnprocessableEntity).Has("main.tf:1")
		failed, err := modules.ReadVersion(ctx, id, "1.0.0")
		lab.Check(t, err)
		lab.Equal(t, "the status", failed.Status, tfe.RegistryModuleVersionStatusRegIngressFailed)

		lab.Check(t, upload(good))
		lab.Check(t, upload(good))
		put(greeter("other").Archive(t)).Refused(http.StatusConflict).Has("cannot be overwritten")
		_, err = create("v1.0.0")
		refused(err).Has("cannot be overwritten")

		described, err := modules.ReadTerraformRegistryModule(ctx, id, "1.0.0")
		lab.Check(t, err)
		lab.Equal(t, "the inputs", described.Root.Inputs, []tfe.Input{
			{Name: "marks", Type: "any", Default: `["!"]`}, {Name: "who", Type: "string", Description: "Whom to <greet>.", Required: true},
		})
		list, err := modules.List(ctx, org.Name, &tfe.RegistryModuleListOptions{Search: "REET"})
		lab.Check(t, err)
		lab.Equal(t, "the versions", list.Items[0].VersionStatuses, []tfe.RegistryModuleVersionStatuses{{Version: "1.0.0", Status: "ok"}})

		archive := server.URL + server.Request(http.MethodGet, "registry/modules/"+org.Name+"/greeter/null/1.0.0/download", nil).OK().Header.Get("X-Terraform-Get")
		lab.Equal(t, "the archive", server.RequestAs("", http.MethodGet, archive, nil).OK().Body, good)
		server.RequestAs("", http.MethodGet, "signed/module-archive/"+v.ID+"/module.tar.gz", nil).Refused(http.StatusForbidden)

		lab.Check(t, modules.DeleteVersion(ctx, id, "1.0.0"))
		server.RequestAs("", http.MethodGet, archive, nil).Refused(http.StatusNotFound)
		_, err = create("1.0.0")
		refused(err).Has("cannot be used again")
		lab.Check(t, modules.DeleteProvider(ctx, id))
		_, err = modules.Read(ctx, tfe.RegistryModuleID{ID: m.ID})
		refused(err).Has("not found")
		server.Request(http.MethodGet, org.Path("audit-events"), nil).OK().Text().
			Has("registry-module.create", "registry-module-version.publish", "registry-module-version.delete", "registry-module.delete")
	})
}

func TestAModulesPage(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	org := server.NewOrg()
	publishGreeter(org, "1.0.0", "hello")
	publishGreeter(org, "2.0.0-rc.1", "hail")
	path := "/app/" + org.Name + "/registry/modules/greeter/null"
	browser := server.Browser()
	browser.Open("/app/" + org.Name + "/registry").Page.Has(path)
	browser.Open(path).Page.Has("Version 1.0.0", "who = var.who", "<h3>Greeter</h3>", "<strong>polite</strong>", "a badge", "Whom to &lt;greet&gt;.", "What is said.").
		Lacks("badge.svg", "alert(1)")
	browser.Open(path + "?version=2.0.0-rc.1").Page.Has("Version 2.0.0-rc.1")
	browser.Post(path+"/delete-version?number=1.0.0", url.Values{}).Page.Has("Version 2.0.0-rc.1").Lacks("1.0.0")
}

func TestAModuleFollowsTheTagsOfItsRepository(t *testing.T) {
	// One server hears of tags only by webhook, and the other looks for them.
	lab.Cases(t, map[string]lab.ServerConfig{
		"webhook": {Scheme: "http", Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "1h"}},
		"polling": {Postgres: true, Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "1s"}},
	}, func(t *testing.T, config lab.ServerConfig) {
		f, server := forges.Start(t, forge.GitHub), lab.StartServer(t, config)
		org, ctx := server.NewOrg(), t.Context()
		repository := f.NewRepository(t, "terraform-null-greeter", greeter("hello"))
		first := repository.Head("main")
		repository.Tag("v1.0.0", first)
		repository.Tag("nightly", first)
		created := server.Request(http.MethodPost, org.Path("oauth-clients"), lab.Document("oauth-clients", f.Connection())).OK().Resource()
		connection, err := org.API.OAuthClients.Read(ctx, created.ID)
		lab.Check(t, err)
		source := tfe.RegistryModuleVCSRepoOptions{Identifier: &repository.Name, DisplayIdentifier: &repository.Name, OAuthTokenID: &connection.OAuthTokens[0].ID}
		branch := source
		branch.Branch, branch.OrganizationName = new("main"), &org.Name
		_, err = org.API.RegistryModules.CreateWithVCSConnection(ctx, tfe.RegistryModuleCreateWithVCSConnectionOptions{VCSRepo: &branch})
		lab.NewText(t, "the refusal", fmt.Sprint(err)).Has("branch")
		_, err = org.API.RegistryModules.CreateWithVCSConnection(ctx, tfe.RegistryModuleCreateWithVCSConnectionOptions{VCSRepo: &source})
		lab.Check(t, err)
		await := func(want string) {
			t.Helper()
			lab.Eventually(t, "the versions "+want, func() bool {
				m, err := org.API.RegistryModules.Read(ctx, greeterID(org))
				lab.Check(t, err)
				var got string
				for _, v := range m.VersionStatuses {
					got += fmt.Sprintf("%s:%s ", v.Version, v.Status)
				}
				return got == want+" "
			})
		}
		await("1.0.0:ok")
		lab.Eventually(t, "a webhook", func() bool { return len(repository.Hooks()) == 1 })

		// The repository stays for the module when its last workspace leaves.
		ws := org.NewWorkspace("passing", lab.Attrs{"vcs-repo": lab.Attrs{"identifier": repository.Name, "oauth-token-id": *source.OAuthTokenID}})
		ws.Patch(lab.Attrs{"vcs-repo": nil}).OK()
		server.Request(http.MethodDelete, "oauth-clients/"+created.ID, nil).Refused(http.StatusConflict).Has("greeter/null")

		repository.Tag("v1.1.0", repository.Commit("main", lab.Config("variable {")))
		second := repository.Commit("main", greeter("hail"))
		repository.Git("push", "--force", "origin", second+":refs/tags/v1.0.0")
		repository.Tag("2.0.0", second)
		await("2.0.0:ok 1.1.0:reg_ingress_failed 1.0.0:ok")
		org.NewWorkspace("user", nil).Apply(callingGreeter("localterraform.com", org, "< 2.0.0")).Apply.Log().Has("hello world")

		lab.Check(t, org.API.RegistryModules.DeleteByName(ctx, greeterID(org)))
		lab.Eventually(t, "no webhook", func() bool { return len(repository.Hooks()) == 0 })
		server.Request(http.MethodDelete, "oauth-clients/"+created.ID, nil).OK()
	})
}
