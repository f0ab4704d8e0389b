package offline_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/release/releasetest"
)

// privateProvider is version 1.0.0 of "nothing", on its way into a registry.
type privateProvider struct {
	t   *testing.T
	org *lab.Org
	key *releasetest.Key
	id  tfe.RegistryProviderVersionID
}

const privateArchive = "terraform-provider-nothing_1.0.0_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip"

func newPrivateProvider(t *testing.T, org *lab.Org) *privateProvider {
	p := &privateProvider{t: t, org: org, key: releasetest.NewKey(t), id: tfe.RegistryProviderVersionID{
		RegistryProviderID: tfe.RegistryProviderID{OrganizationName: org.Name, RegistryName: tfe.PrivateRegistry, Namespace: org.Name, Name: "nothing"}, Version: "1.0.0",
	}}
	key, err := org.API.GPGKeys.Create(t.Context(), tfe.PrivateRegistry, tfe.GPGKeyCreateOptions{Namespace: org.Name, AsciiArmor: p.key.Armor})
	lab.Check(t, err)
	lab.Equal(t, "the key's ID", key.KeyID, p.key.ID)
	_, err = org.API.RegistryProviders.Create(t.Context(), org.Name, tfe.RegistryProviderCreateOptions{Name: "nothing", Namespace: org.Name, RegistryName: tfe.PrivateRegistry})
	lab.Check(t, err)
	return p
}

func (p *privateProvider) createVersion() (*tfe.RegistryProviderVersion, error) {
	return p.org.API.RegistryProviderVersions.Create(p.t.Context(), p.id.RegistryProviderID,
		tfe.RegistryProviderVersionCreateOptions{Version: p.id.Version, KeyID: p.key.ID, Protocols: []string{"5.0"}})
}

func (p *privateProvider) createPlatform(archive []byte) (*tfe.RegistryProviderPlatform, error) {
	return p.org.API.RegistryProviderPlatforms.Create(p.t.Context(), p.id, tfe.RegistryProviderPlatformCreateOptions{
		OS: runtime.GOOS, Arch: runtime.GOARCH, Filename: privateArchive, Shasum: fmt.Sprintf("%x", sha256.Sum256(archive)),
	})
}

func (p *privateProvider) put(link any, content []byte) lab.Response {
	return p.org.Server.RequestAs("", http.MethodPut, fmt.Sprint(link), content)
}

// nullAsNothing packs the real provider null under another name.
func nullAsNothing(t *testing.T) []byte {
	binaries, err := filepath.Glob("../../.tools/providers/plugins/registry.terraform.io/hashicorp/null/*/*/terraform-provider-null*")
	if len(binaries) == 0 {
		t.Fatalf("the provider null is not installed (%v): run `scripts/tools.sh providers`", err)
	}
	return zipped(t, "terraform-provider-nothing_v1.0.0", lab.ReadFile(t, binaries[0]))
}

func zipped(t *testing.T, name, program string) []byte {
	var archive bytes.Buffer
	packed, header := zip.NewWriter(&archive), &zip.FileHeader{Name: name}
	header.SetMode(0o755)
	file, err := packed.CreateHeader(header)
	lab.Check(t, err)
	_, err = file.Write([]byte(program))
	lab.Check(t, err)
	lab.Check(t, packed.Close())
	return archive.Bytes()
}

func TestAPrivateProviderIsInstalledOnALaptopAndInRuns(t *testing.T) {
	t.Parallel()
	// On a laptop, the lab's usual configuration allows nothing but its mirrors.
	home := lab.TempDir(t)
	lab.Files{"cli.tfrc": "disable_checkpoint = true"}.Write(t, home)
	direct := "TF_CLI_CONFIG_FILE=" + filepath.Join(home, "cli.tfrc")
	server := lab.StartServer(t, lab.ServerConfig{})
	org, archive := server.NewOrg(), nullAsNothing(t)
	p, sums := newPrivateProvider(t, org), releasetest.Sums(map[string][]byte{privateArchive: archive})
	version, err := p.createVersion()
	lab.Check(t, err)
	p.put(version.Links["shasums-upload"], sums).OK()
	p.put(version.Links["shasums-sig-upload"], p.key.Sign(t, sums)).OK()
	platform, err := p.createPlatform(archive)
	lab.Check(t, err)
	p.put(platform.Links["provider-binary-upload"], archive).OK()

	source := server.Host + "/" + org.Name + "/nothing"
	needing := func(source, version string) lab.Files {
		return lab.Config(fmt.Sprintf(`
terraform {
  required_providers {
    null = { source = %q, version = %q }
  }
}
resource "null_resource" "it" {}`, source, version))
	}
	files := needing(source, "~> 1.0")
	for _, engine := range lab.Engines() {
		laptop := server.CLI(engine, files)
		laptop.Env = append(laptop.Env, direct)
		laptop.Fails("init").Has("authentication")
		lab.Files{"mine.tfrc": fmt.Sprintf("credentials %q {\n  token = %q\n}", server.Host, server.Token)}.Write(t, home)
		laptop.Env = append(laptop.Env, "TF_CLI_CONFIG_FILE="+filepath.Join(home, "mine.tfrc"))
		laptop.OK("init").Has(p.key.ID)

		ws := org.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
		ws.Apply(lab.Files{"main.tf": files["main.tf"], lockFile: lab.ReadFile(t, laptop.Dir, lockFile)}).Plan.Log().Has(source + " 1.0.0 from the server")
		lab.Equal(t, "the resources", ws.State().Addresses(), []string{"null_resource.it"})
		planOnly(ws, needing("localterraform.com/"+org.Name+"/nothing", "1.0.0")).Lacks("Downloading")
		failure(ws, needing(source, ">= 2")).Has(source+" >= 2", "has only 1.0.0")
		failure(server.NewOrg().NewWorkspace("stranger", lab.Attrs{"engine": engine}), files).Has(source, "not in the registry of this run's organization")
	}
	if runtime.GOOS == "linux" {
		cached := cachedProgram(t, server.DataDir, "nothing")
		failure(server.NewOrg().NewWorkspace("stranger", nil), lab.Config(fmt.Sprintf(`output "sum" { value = filesha256(%q) }`, cached))).Has("permission denied")
	}

	// Nor is the archive given to another organization's job that asks for it by its identifier.
	strangers, proxy := server.NewOrg().NewPool("pool"), server.NewProxy()
	proxy.Intercept(agentproto.RouteConfiguration, func(c *lab.Call) (*http.Response, error) {
		c.URL.Path = agentproto.Prefix + "/job/supplies/" + platform.ID
		return c.Forward()
	})
	strangers.StartAgent(lab.AgentConfig{Address: proxy.URL})
	failure(strangers.NewWorkspace("stranger", nil), files).Has("provider platform", "not found")

	pages, browser := "/app/"+org.Name+"/registry/", server.Browser()
	browser.Open(pages+"providers").Page.Has("nothing", p.key.ID)
	browser.Open(pages+"providers/nothing").Page.Has(source, runtime.GOOS+"_"+runtime.GOARCH)
	browser.Post(pages+"providers/keys/new", url.Values{"ascii-armor": {"no key"}}).Page.Has("OpenPGP public key")
	browser.Post(pages+"providers/nothing/delete-version?number=1.0.0", url.Values{}).Page.Has("Nothing is published")
}

func TestOnlyWhatWasSignedBecomesAProvider(t *testing.T) {
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		org, ctx := lab.StartServer(t, lab.ServerConfig{Postgres: postgres}).NewOrg(), t.Context()
		refused := func(err error) lab.Text { return lab.NewText(t, "the refusal", fmt.Sprint(err)) }
		offered := func() lab.Text {
			return org.Server.Request(http.MethodGet, "registry/providers/"+org.Name+"/nothing/versions", nil).OK().Text()
		}
		p, archive, other := newPrivateProvider(t, org), []byte("the archive"), []byte("another")
		sums, otherSums := releasetest.Sums(map[string][]byte{privateArchive: archive}), releasetest.Sums(map[string][]byte{privateArchive: other})
		version, err := p.createVersion()
		lab.Check(t, err)
		toSums, toSignature := version.Links["shasums-upload"], version.Links["shasums-sig-upload"]
		early, err := p.createPlatform(other)
		lab.Check(t, err)
		p.put(early.Links["provider-binary-upload"], other).Refused(http.StatusConflict).Has("not signed yet")

		p.put(toSums, []byte("<html>")).Refused(http.StatusUnprocessableEntity).Has("SHA256SUMS was refused")
		p.put(toSignature, releasetest.NewKey(t).Sign(t, sums)).OK()
		p.put(toSums, sums).Refused(http.StatusUnprocessableEntity).Has("not signed by key " + p.key.ID)
		p.put(toSignature, p.key.Sign(t, sums)).OK()
		p.put(toSums, otherSums).Refused(http.StatusUnprocessableEntity).Has("does not hold")
		p.put(toSums, sums).OK()
		p.put(toSums, otherSums).Refused(http.StatusConflict).Has("cannot be overwritten")
		_, err = p.createVersion()
		refused(err).Has("cannot be overwritten")

		p.put(early.Links["provider-binary-upload"], other).Refused(http.StatusUnprocessableEntity).Has("the signed SHA256SUMS has")
		platform, err := p.createPlatform(archive)
		lab.Check(t, err)
		p.put(platform.Links["provider-binary-upload"], archive[:5]).Refused(http.StatusUnprocessableEntity).Has("cut short")
		offered().Lacks("1.0.0")
		p.put(platform.Links["provider-binary-upload"], archive).OK()
		p.put(platform.Links["provider-binary-upload"], archive).OK()
		offered().Has("1.0.0")

		platforms, err := org.API.RegistryProviderPlatforms.List(ctx, p.id, nil)
		lab.Check(t, err)
		lab.Equal(t, "the archive", org.Server.RequestAs("", http.MethodGet, fmt.Sprint(platforms.Items[0].Links["provider-binary-download"]), nil).OK().Body, archive)
		listed, err := org.API.RegistryProviders.List(ctx, org.Name, &tfe.RegistryProviderListOptions{Include: &[]tfe.RegistryProviderIncludeOps{tfe.RegistryProviderVersionsInclude}})
		lab.Check(t, err)
		lab.Equal(t, "whether it is signed", listed.Items[0].RegistryProviderVersions[0].ShasumsSigUploaded, true)
		keys, err := org.API.GPGKeys.ListPrivate(ctx, tfe.GPGKeyListOptions{Namespaces: []string{org.Name}})
		lab.Check(t, err)
		keyID := tfe.GPGKeyID{RegistryName: tfe.PrivateRegistry, Namespace: org.Name, KeyID: keys.Items[0].KeyID}
		refused(org.API.GPGKeys.Delete(ctx, keyID)).Has("nothing 1.0.0")

		lab.Check(t, org.API.RegistryProviderVersions.Delete(ctx, p.id))
		offered().Lacks("1.0.0")
		_, err = p.createVersion()
		refused(err).Has("cannot be used again")
		lab.Check(t, org.API.GPGKeys.Delete(ctx, keyID))
		lab.Check(t, org.API.RegistryProviders.Delete(ctx, p.id.RegistryProviderID))
		org.Server.Request(http.MethodGet, org.Path("audit-events"), nil).OK().Text().
			Has("gpg-key.create", "registry-provider-version.sign", "registry-provider-platform.publish", "registry-provider.delete")
	})
}
