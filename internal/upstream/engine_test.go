package upstream

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
)

func TestTheOfficialSitesHaveTheirPublishersKeys(t *testing.T) {
	sites, err := EngineFlags{}.Sites()
	if err != nil {
		t.Fatal(err)
	}
	for engine, want := range map[agentproto.Engine][2]string{
		agentproto.OpenTofu:  {"https://get.opentofu.org/tofu/api.json", "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80"},
		agentproto.Terraform: {"https://releases.hashicorp.com/terraform/index.json", "C874011F0AB405110D02105534365D9472D7468F"},
	} {
		if got := [2]string{sites[engine].index.String(), sites[engine].key.Fingerprint()}; got != want {
			t.Errorf("%s: got %v, want %v", engine, got, want)
		}
	}
}

func TestABadEngineFlagIsNamed(t *testing.T) {
	text := filepath.Join(t.TempDir(), "key.asc")
	if err := os.WriteFile(text, []byte("not a key"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, flags := range map[string]EngineFlags{
		"--tofu-index must be a URL":         {TofuIndex: "example.com/api.json"},
		"--tofu-releases must be a URL":      {TofuReleases: "file:///releases"},
		"--terraform-releases must be a URL": {TerraformReleases: "https://"},
		"--tofu-key: open":                   {KeyFlags: KeyFlags{TofuKey: text + ".missing"}},
		"--terraform-key: it is not an":      {KeyFlags: KeyFlags{TerraformKey: text}},
	} {
		if _, err := flags.Sites(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
