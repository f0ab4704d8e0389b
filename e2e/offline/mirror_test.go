package offline_test

import (
	"encoding/json"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
)

const (
	needsRandom  = "resource \"random_pet\" \"name\" {}\n"
	randomSource = "registry.opentofu.org/hashicorp/random"
	randomIndex  = "mirror/providers/" + randomSource + "/index.json"
	lockFile     = ".terraform.lock.hcl"
)

// mirrorOf starts a server that has the registry for its upstream. The CLIs use
// a mirror only over HTTPS.
func mirrorOf(t *testing.T, registry *origin.Registry, postgres bool, args ...string) *lab.Server {
	t.Helper()
	config := registry.ServerConfig()
	config.Args, config.Postgres, config.Scheme = args, postgres, "https"
	return lab.StartServer(t, config)
}

// configured replaces a CLI's configuration, and with it the tool sets' providers.
func configured(t *testing.T, c *lab.CLI, config string) *lab.CLI {
	t.Helper()
	dir := lab.TempDir(t)
	lab.Files{"cli.tfrc": config}.Write(t, dir)
	c.Env = append(c.Env, "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "cli.tfrc"))
	return c
}

// mirrorLaptops returns a maker of CLIs that are set up as the mirror's page says.
func mirrorLaptops(t *testing.T, s *lab.Server) func(lab.Engine, lab.Files) *lab.CLI {
	t.Helper()
	page := s.Browser().Open("/mirror").Page.Has("provider_installation").String()
	config := html.UnescapeString(regexp.MustCompile(`provider_installation[^<]+`).FindString(page))
	config += fmt.Sprintf("\ncredentials %q {\n  token = %q\n}\n", s.Host, s.Token)
	return func(engine lab.Engine, files lab.Files) *lab.CLI { return configured(t, s.CLI(engine, files), config) }
}

type mirrored struct {
	ID, Name, Platform string
	Hashes             []string
	KeyID              string `json:"signing-key-id"`
}

func mirrorHolds(t *testing.T, s *lab.Server) (held []mirrored) {
	t.Helper()
	lab.Check(t, json.Unmarshal([]byte(s.Headland(nil).OK("mirror", "list", "--json").Stdout), &held))
	return held
}

// mirrorFiles returns the mirror's blobs, and whatever is half written.
func mirrorFiles(t *testing.T, s *lab.Server) (paths []string) {
	t.Helper()
	lab.Check(t, filepath.WalkDir(s.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(strings.TrimPrefix(path, s.DataDir), "mirror") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func randomArchiveURL(s *lab.Server) string {
	var index struct{ Versions map[string]struct{} }
	var version struct {
		Archives map[string]struct{ URL string }
	}
	s.Request(http.MethodGet, randomIndex, nil).OK().Decode(&index)
	for number := range index.Versions {
		s.Request(http.MethodGet, strings.Replace(randomIndex, "index", number, 1), nil).OK().Decode(&version)
	}
	return version.Archives[origin.Platform].URL
}

func TestALaptopInstallsThroughTheMirror(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		registry := origin.Start(t)
		s := mirrorOf(t, registry, engine == lab.Terraform)
		laptop := mirrorLaptops(t, s)

		mac := configured(t, s.CLI(engine, lab.Config(needsRandom)), registry.CLIConfig())
		mac.OK("providers", "lock", "-platform="+origin.Mac).Has(registry.Key.ID)
		locked := lab.Files{"main.tf": needsRandom, lockFile: lab.ReadFile(t, mac.Dir, lockFile)}
		laptop(engine, locked).OK("init")

		unlocked := laptop(engine, lab.Config(needsRandom))
		unlocked.OK("init")
		unlocked.OK("apply", "-auto-approve").Has("1 added")
		lab.Equal(t, "downloads", registry.Downloads("random"), 1)

		held := mirrorHolds(t, s)
		if len(held) != 1 {
			t.Fatalf("the mirror holds %v", held)
		}
		h1, zh := held[0].Hashes[0], held[0].Hashes[1]
		lab.Equal(t, "the name and the key", []string{held[0].Name, held[0].KeyID}, []string{origin.Host(engine) + "/hashicorp/random", registry.Key.ID})
		lab.NewText(t, "the lock file", lab.ReadFile(t, unlocked.Dir, lockFile)).Has(h1)
		lab.NewText(t, "the Mac's lock file", locked[lockFile]).Has(zh).Lacks(h1)
		s.Request(http.MethodGet, "admin/audit-events", nil).Text().Has("mirror.fetch", h1)

		registry.Suffer(origin.Down)
		laptop(engine, locked).OK("init")
		laptop(engine, lab.Config(`resource "tls_private_key" "key" {}`)).Fails("init")
		s.Headland(nil).OK("mirror", "problems").Has("hashicorp/tls", "503", "headland mirror bundle DIR")
	})
}

func TestTwentyColdInitsFetchEachArchiveOnce(t *testing.T) {
	registry := origin.Start(t)
	s := mirrorOf(t, registry, false)
	laptop := mirrorLaptops(t, s)
	var inits []*lab.Process
	for range 20 {
		inits = append(inits, laptop(lab.Tofu, lab.Config(needsRandom+`resource "local_file" "file" {}`)).Start("init"))
	}
	for _, process := range inits {
		process.Wait().Exits(0)
	}
	lab.Equal(t, "downloads", []int{registry.Downloads("random"), registry.Downloads("local")}, []int{1, 1})
	lab.Equal(t, "files", len(mirrorFiles(t, s)), 2)
}

func TestABadDownloadIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		registry := origin.Start(t)
		s := mirrorOf(t, registry, postgres)
		laptop, archive := mirrorLaptops(t, s)(lab.Tofu, lab.Config(needsRandom)), randomArchiveURL(s)
		lab.Equal(t, "downloads for the lists", registry.Downloads("random"), 0)
		for fault, cause := range map[origin.Fault]string{
			origin.Cut:      "was cut short",
			origin.Altered:  "the archive was altered",
			origin.Relisted: "is not the one that its publisher signed",
			origin.Forged:   "not made by the publisher's key",
			origin.Unsigned: "no usable key",
		} {
			registry.Suffer(fault)
			laptop.Fails("init")
			s.Headland(nil).OK("mirror", "problems").Has(randomSource, cause)
			s.RequestAs("", http.MethodGet, archive, nil).Refused(http.StatusConflict).Has(cause)
			lab.Equal(t, "held after "+string(fault), mirrorHolds(t, s), nil)
			lab.Equal(t, "files after "+string(fault), mirrorFiles(t, s), nil)
		}
		registry.Suffer(origin.None)
		laptop.OK("init")
		s.Headland(nil).OK("mirror", "problems").Has("no problems")
	})
}

func TestSettingsKeepTheMirrorFromUpstream(t *testing.T) {
	t.Parallel()
	type refusal struct {
		flag, says string
		status     int
	}
	lab.Cases(t, map[string]refusal{
		"offline":    {"--offline", "the server is offline", http.StatusNotFound},
		"allow-list": {"--mirror-allow=registry.opentofu.org/hashicorp/t*", "--mirror-allow", http.StatusForbidden},
		"guard":      {"--outbound-allow=127.0.0.2/32", "--outbound-allow", http.StatusConflict},
	}, func(t *testing.T, want refusal) {
		registry := origin.Start(t)
		s := mirrorOf(t, registry, false)
		archive, asked := randomArchiveURL(s), registry.Requests()
		s.Restart(want.flag)
		for _, target := range []string{randomIndex, strings.Replace(randomIndex, "index", "1.0.0", 1), archive} {
			s.Request(http.MethodGet, target, nil).Refused(want.status).Has(randomSource, want.says, "headland mirror bundle DIR")
		}
		s.Browser().Open("/mirror").Page.Has(randomSource, want.says)
		lab.Equal(t, "requests upstream", registry.Requests(), asked)
	})
}

func TestUpstreamCannotChangeWhatIsHeld(t *testing.T) {
	t.Parallel()
	registry := origin.Start(t)
	s := mirrorOf(t, registry, false)
	first := s.RequestAs("", http.MethodGet, randomArchiveURL(s), nil).OK().Body
	registry.Suffer(origin.Relisted)
	if again := s.RequestAs("", http.MethodGet, randomArchiveURL(s), nil).OK().Body; string(again) != string(first) {
		t.Error("the archive has changed")
	}
}

func TestASilentUpstreamDoesNotOutlastTheCLIsPatience(t *testing.T) {
	t.Parallel()
	registry := origin.Start(t)
	s := mirrorOf(t, registry, false)
	s.RequestAs("", http.MethodGet, randomArchiveURL(s), nil).OK()
	registry.Suffer(origin.Silent)
	mirrorLaptops(t, s)(lab.Tofu, lab.Config(needsRandom)).OK("init")
}
