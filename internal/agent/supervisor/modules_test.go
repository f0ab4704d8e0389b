package supervisor

import (
	"os"
	"slices"
	"testing"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
)

func TestWhichHostsModulesComeFromTheMirror(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	calls := `module "a" { source = "a.corp.test/n/m/s" }` + "\n" + `module "b" { source = "b.other.test/n/m/s" }`
	if err := root.WriteFile("main.tf", []byte(calls), 0o600); err != nil {
		t.Fatal(err)
	}
	j := &job{
		workdir: engine.Workdir{Root: root, Dir: "."},
		env:     environment{"TF_TOKEN_signed__in_test": "made-up", "TF_TOKEN_registry_terraform_io": "made-up"},
		spec: agentproto.Spec{
			ServerHosts: []string{"headland.test"},
			ModuleHosts: []string{"*.corp.test", "held.test:443", "signed-in.test", "headland.test", "dotless", agentproto.GenericHost},
		},
	}
	j.Server.Socket = "built-in"
	if got, want := j.moduleHosts(), []string{"a.corp.test", "held.test", "registry.opentofu.org", "registry.terraform.io"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
