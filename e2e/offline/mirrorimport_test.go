package offline_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
)

func TestAPackedDirectoryCrossesTheGap(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		registry, dir := origin.Start(t), lab.TempDir(t)
		s := mirrorOf(t, registry, engine == lab.Tofu, "--offline")
		connected := configured(t, s.CLI(engine, lab.Config(needsRandom)), registry.CLIConfig())
		connected.OK("providers", "lock", "-platform="+origin.Mac)
		connected.OK("providers", "mirror", "-platform="+origin.Platform, "-platform="+origin.Mac, dir)
		asked, headland := registry.Requests(), s.Headland(nil)

		laptop := mirrorLaptops(t, s)(engine, lab.Files{"main.tf": needsRandom, lockFile: lab.ReadFile(t, connected.Dir, lockFile)})
		laptop.Fails("init").Has("hashicorp/random")
		headland.OK("mirror", "problems").Has("hashicorp/random", "headland mirror bundle DIR")
		headland.OK("mirror", "import", dir).Has("[2/2]", "2 imported, 0 already held")
		headland.OK("mirror", "import", dir).Has("0 imported, 2 already held")
		laptop.OK("init")
		lab.Equal(t, "requests upstream", registry.Requests(), asked)

		archives, err := filepath.Glob(filepath.Join(dir, "*/*/*/*.zip"))
		lab.Check(t, err)
		lab.Check(t, os.WriteFile(archives[1], []byte(lab.ReadFile(t, archives[0])), 0o600))
		lab.Check(t, os.Truncate(archives[0], 60))
		headland.Fails("mirror", "import", dir).Has("not a whole zip archive", ".json beside it says", "2 refused")
	})
}

func TestAnUnpackedDirectoryIsImported(t *testing.T) {
	t.Parallel()
	s, dir := mirrorOf(t, origin.Start(t), false, "--offline"), lab.TempDir(t)
	// It is a link, as in a .terraform directory.
	lab.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, randomSource)), 0o700))
	lab.Check(t, os.Symlink(filepath.Join(lab.ProviderDir(), randomSource), filepath.Join(dir, randomSource)))
	s.Headland(nil).OK("mirror", "import", dir).Has("1 imported")

	local := s.CLI(lab.Tofu, lab.Config(needsRandom))
	local.OK("init")
	laptop := mirrorLaptops(t, s)(lab.Tofu, lab.Files{"main.tf": needsRandom, lockFile: lab.ReadFile(t, local.Dir, lockFile)})
	laptop.OK("init")
	laptop.OK("apply", "-auto-approve").Has("1 added")
}

func TestAHeldPackageIsReplacedOnlyAfterItsRemoval(t *testing.T) {
	t.Parallel()
	const source, program = "example.test/acme/thing", "example.test/acme/thing/1.0.0/linux_arm64/terraform-provider-thing"
	s := mirrorOf(t, origin.Start(t), false, "--offline")
	headland := s.Headland(lab.Files{"one/" + program: "one", "two/" + program: "two", "two/" + source + "/latest/linux_arm64/file": ""})
	headland.Fails("mirror", "import", "one/example.test").Has("has no providers", "HOST/NAMESPACE/TYPE")
	headland.OK("mirror", "import", "one")
	first := mirrorHolds(t, s)
	headland.Fails("mirror", "import", "two").Has("Skipping", "overwrites nothing", "headland mirror remove "+source+" 1.0.0")
	lab.Equal(t, "what is held", mirrorHolds(t, s), first)

	headland.OK("mirror", "remove", source, "1.0.0", "--yes").Has("Removed 1 package")
	headland.Fails("mirror", "remove", source, "1.0.0", "--yes").Has("does not hold")
	headland.OK("mirror", "import", "two")
	headland.OK("mirror", "list", "thing").Has(source, "1.0.0", "linux_arm64", "import")

	browser := s.Browser().Open("/mirror")
	browser.Page.Has(source, "Imported")
	browser.Post("/admin/mirror/"+mirrorHolds(t, s)[0].ID+"/delete", url.Values{}).Page.Has("Nothing is held yet")
	s.Request(http.MethodGet, "admin/audit-events", nil).Text().Has("mirror.import", "mirror.remove")
}
