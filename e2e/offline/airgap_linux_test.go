package offline_test

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
)

func TestABundleIsAppliedWithNothingToReach(t *testing.T) {
	t.Parallel()
	files := lab.Config(`
		module "pet" {
		  source  = "acme/pet/random"
		  version = "~> 1.0"
		}
		resource "null_resource" "one" { triggers = { name = module.pet.name } }
		resource "local_file" "name" {
		  filename = "name.txt"
		  content  = module.pet.name
		}`)
	stick := lab.TempDir(t)
	file, key := filepath.Join(stick, "headland.bundle"), filepath.Join(stick, "publisher.asc")
	// The upstreams stop when this subtest ends.
	if !t.Run("connected", func(t *testing.T) {
		c := connect(t, files)
		c.registry.Publish(origin.Module{Address: "acme/pet/random", Version: "1.2.0", Files: lab.Files{
			"main.tf":       "module \"inner\" { source = \"./inner\" }\noutput \"name\" { value = module.inner.name }",
			"inner/main.tf": "resource \"random_pet\" \"this\" {}\noutput \"name\" { value = random_pet.this.id }",
		}})
		for _, engine := range lab.Engines() {
			c.sites.PublishPinned(engine)
		}
		c.bundle(".", "--engine", "tofu", "--engine", "terraform", "-o", file).Exits(0).Has("2 engines, 6 provider packages and 2 modules")
		lab.Equal(t, "downloads of an archive that both registries have", c.registry.Downloads("random"), 1)
		lab.Files{filepath.Base(key): c.sites.Key.Armor}.Write(t, stick)
	}) {
		return
	}

	network := lab.NewNetwork(t)
	s := network.StartServer(lab.ServerConfig{Args: []string{"--offline", "--slots", "0"}, Env: []string{lab.NoEngines(t)}})
	pool, agent := s.NewOrg().NewPool("pool"), withNoEngine(t)
	agent.Env = append(agent.Env, "TF_CLI_CONFIG_FILE=") // or it would have the tool sets' providers
	network.Do(func() { pool.StartAgent(agent) })
	pool.NewWorkspace("early", nil).StartApply(files).Await(tfe.RunErrored).Reason().Has("headland mirror bundle", "headland mirror import FILE")

	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(lab.ReadFile(t, file))))
	network.Do(func() {
		s.Headland(nil).OK("mirror", "import", file, "--sha256", sum, "--tofu-key", key, "--terraform-key", key).Has("10 imported")
	})
	for _, engine := range lab.Engines() {
		ws := pool.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
		run := ws.Apply(files)
		run.Plan.Log().Has("Downloading").Matches(`(?s)(` + origin.Host(engine) + `/hashicorp/\w+ \S+ from the server.*){3}`)
		run.Apply.Log().Has("3 added")
		lab.Equal(t, "resources", len(ws.State().Addresses()), 3)
	}
}
