package upstream

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/release"
)

// publishers has each engine's key, as hashicorp.com/security and
// get.opentofu.org/opentofu.asc give it.
//
//go:embed keys
var publishers embed.FS

// EngineFlags say where engines come from, to every command that fetches them.
// What is empty is the official site's.
type EngineFlags struct {
	TofuIndex         string `group:"Engines" env:"HEADLAND_TOFU_INDEX" placeholder:"URL" help:"The list of OpenTofu's versions (https://get.opentofu.org/tofu/api.json)."`
	TofuReleases      string `group:"Engines" env:"HEADLAND_TOFU_RELEASES" placeholder:"URL" help:"Where OpenTofu's files are, each in vVERSION/ (https://github.com/opentofu/opentofu/releases/download)."`
	TerraformReleases string `group:"Engines" env:"HEADLAND_TERRAFORM_RELEASES" placeholder:"URL" help:"Where Terraform's index.json is, and its files, each in VERSION/ (https://releases.hashicorp.com/terraform)."`
	KeyFlags
}

// KeyFlags name other keys than the publishers' own.
type KeyFlags struct {
	TofuKey      string `group:"Engines" env:"HEADLAND_TOFU_KEY" placeholder:"FILE" help:"The OpenPGP key that must have signed OpenTofu, in place of its own."`
	TerraformKey string `group:"Engines" env:"HEADLAND_TERRAFORM_KEY" placeholder:"FILE" help:"The OpenPGP key that must have signed Terraform, in place of HashiCorp's."`
}

// Site is where an engine is released, and who signs it.
type Site struct {
	engine          agentproto.Engine
	index, releases *url.URL
	key             release.Key
}

// Sites checks the flags, and returns the site of each engine.
func (f EngineFlags) Sites() (map[agentproto.Engine]Site, error) {
	tofu, err := newSite(agentproto.OpenTofu, cmp.Or(f.TofuReleases, "https://github.com/opentofu/opentofu/releases/download"), f.TofuKey)
	if err != nil {
		return nil, err
	}
	if tofu.index, err = parseAddress("--tofu-index", cmp.Or(f.TofuIndex, "https://get.opentofu.org/tofu/api.json")); err != nil {
		return nil, err
	}
	terraform, err := newSite(agentproto.Terraform, cmp.Or(f.TerraformReleases, "https://releases.hashicorp.com/terraform"), f.TerraformKey)
	if err != nil {
		return nil, err
	}
	terraform.index = terraform.releases.JoinPath("index.json")
	return map[agentproto.Engine]Site{agentproto.OpenTofu: tofu, agentproto.Terraform: terraform}, nil
}

func newSite(engine agentproto.Engine, releases, keyFile string) (site Site, err error) {
	site.engine = engine
	if site.releases, err = parseAddress("--"+string(engine)+"-releases", releases); err != nil {
		return Site{}, err
	}
	armor, err := publishers.ReadFile("keys/" + string(engine) + ".asc")
	if keyFile != "" {
		armor, err = os.ReadFile(keyFile)
	}
	if err == nil {
		site.key, err = release.ParseKey(string(armor))
	}
	if err != nil {
		return Site{}, fmt.Errorf("--%s-key: %w", engine, err)
	}
	return site, nil
}

func parseAddress(flag, text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, fmt.Errorf("%s must be a URL that starts with https:// or http://", flag)
	}
	return address, nil
}

// Engine is an engine at its release site.
type Engine struct {
	client *Client
	site   Site
}

// Engine returns a client of a site.
func (c *Client) Engine(site Site) *Engine { return &Engine{c, site} }

// Versions returns the platforms of each version, prereleases included.
func (e *Engine) Versions(ctx context.Context) (map[string][]string, error) {
	list := e.terraformFiles
	if e.site.engine == agentproto.OpenTofu {
		list = e.tofuFiles
	}
	files, err := list(ctx)
	versions := map[string][]string{}
	for version, names := range files {
		for _, name := range names {
			rest, ours := strings.CutPrefix(name, e.site.stem(version))
			if platform, zipped := strings.CutSuffix(rest, ".zip"); ours && zipped && provider.CheckVersion(version) == nil {
				versions[version] = append(versions[version], platform)
			}
		}
	}
	if err == nil && len(versions) == 0 {
		err = fmt.Errorf("%s lists no version of %s", e.site.index.Host, e.site.engine.Title())
	}
	return versions, err
}

func (e *Engine) tofuFiles(ctx context.Context) (map[string][]string, error) {
	index, _, err := decode[struct {
		Versions []struct {
			ID    string
			Files []string
		}
	}](ctx, e.client, "the list of versions", e.site.index)
	files := map[string][]string{}
	for _, v := range index.Versions {
		files[v.ID] = v.Files
	}
	return files, err
}

func (e *Engine) terraformFiles(ctx context.Context) (map[string][]string, error) {
	index, _, err := decode[struct {
		Versions map[string]struct{ Builds []struct{ Filename string } }
	}](ctx, e.client, "the list of versions", e.site.index)
	files := map[string][]string{}
	for version, v := range index.Versions {
		for _, build := range v.Builds {
			files[version] = append(files[version], build.Filename)
		}
	}
	return files, err
}

// stem is how the names of a version's files start.
func (s Site) stem(version string) string { return string(s.engine) + "_" + version + "_" }

// Offer finds the zip of a version for a platform, and checks the signature of
// its checksum.
func (e *Engine) Offer(ctx context.Context, version, platform string) (*Offer, error) {
	if err := provider.CheckVersion(version); err != nil {
		return nil, err
	}
	dir, suffix := e.site.releases.JoinPath(version), ".sig"
	if e.site.engine == agentproto.OpenTofu {
		dir, suffix = e.site.releases.JoinPath("v"+version), ".gpgsig" // its .sig is Cosign's
	}
	sumsFile, zipFile := e.site.stem(version)+"SHA256SUMS", e.site.stem(version)+platform+".zip"
	sums, err := e.client.read(ctx, "the checksums", dir, dir.JoinPath(sumsFile).String())
	if err != nil {
		return nil, err
	}
	signature, err := e.client.read(ctx, "the signature", dir, dir.JoinPath(sumsFile+suffix).String())
	if err != nil {
		return nil, err
	}
	offer := &Offer{KeyID: e.site.key.ID(), Proof: Proof{sums, signature}, client: e.client, url: dir.JoinPath(zipFile)}
	if offer.sum, err = e.site.SignedSum(offer.Proof, version, platform); err != nil {
		return nil, err
	}
	return offer, nil
}

// Proof is a release's SHA256SUMS file and its detached signature.
type Proof struct {
	Sums      []byte `json:"sha256sums"`
	Signature []byte `json:"signature"`
}

// SignedSum returns the checksum that the engine's publisher has signed for a zip, and
// asks nobody. The signed name has the version, so no other release can pass for it.
func (s Site) SignedSum(proof Proof, version, platform string) (string, error) {
	if _, err := release.Verify(proof.Sums, proof.Signature, s.key); err != nil {
		return "", fmt.Errorf("%w (the key is %s; if the publisher has a new one, name it with --%s-key)", err, s.key.ID(), s.engine)
	}
	sums, err := release.ParseSums(proof.Sums)
	if err != nil {
		return "", fmt.Errorf("reading the checksums: %w", err)
	}
	zipFile := s.stem(version) + platform + ".zip"
	if sums[zipFile] == "" {
		return "", fmt.Errorf("its publisher has signed no checksum of %s", zipFile)
	}
	return sums[zipFile], nil
}
