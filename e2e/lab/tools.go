package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// An Engine is named as in the workspace attribute, which is also the name of
// its binary and of its set in scripts/tools.sh.
type Engine string

// The engines.
const (
	Tofu      Engine = "tofu"
	Terraform Engine = "terraform"
)

// Engines returns both engines.
func Engines() []Engine { return []Engine{Tofu, Terraform} }

// Path returns the path of the engine's pinned binary.
func (e Engine) Path(t testing.TB) string {
	t.Helper()
	return Tool(t, string(e), string(e))
}

// Oldest returns the path of the oldest binary of the engine that conda-forge
// has and Headland runs.
func (e Engine) Oldest(t testing.TB) string {
	t.Helper()
	return Tool(t, "old-engines", string(e))
}

// VersionOf asks an engine's binary for its version.
func VersionOf(t testing.TB, program string) string {
	t.Helper()
	cmd := exec.Command(program, "version", "-json")
	cmd.Env = []string{"CHECKPOINT_DISABLE=1", "HOME=" + TempDir(t)}
	output, err := cmd.Output()
	var answer struct {
		Version string `json:"terraform_version"`
	}
	Check(t, errors.Join(err, json.Unmarshal(output, &answer)))
	return answer.Version
}

// NoEngines is the setting of a server or an agent that has no engine on its PATH.
func NoEngines(t testing.TB) string {
	t.Helper()
	return "PATH=" + TempDir(t)
}

// Tool returns the path of a program in one of the sets of scripts/tools.sh.
func Tool(t testing.TB, set, program string) string {
	t.Helper()
	path := filepath.Join(toolSet(set), "bin", program)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed: run `make test`, or `scripts/tools.sh %s`", program, set)
	}
	return path
}

func toolSet(name string) string { return filepath.Join(suite.root, ".tools", name) }

// Environment returns all that a child process inherits: the pinned engines
// ahead of the system's programs, and a CLI configuration in home that installs
// providers from the tool sets and from nowhere else. cliConfig is added to it.
func Environment(t testing.TB, home, cliConfig string) []string {
	t.Helper()
	Files{"cli.tfrc": providerInstallation(t) + cliConfig}.Write(t, home)
	path := []string{filepath.Dir(Tofu.Path(t)), filepath.Dir(Terraform.Path(t)), "/usr/bin", "/bin"}
	return []string{
		"PATH=" + strings.Join(path, ":"),
		"HOME=" + home,
		"TMPDIR=" + home,
		"TF_CLI_CONFIG_FILE=" + filepath.Join(home, "cli.tfrc"),
		"CHECKPOINT_DISABLE=1",
	}
}

func providerInstallation(t testing.TB) string {
	t.Helper()
	mirrors, err := filepath.Glob(filepath.Join(toolSet("*"), "plugins"))
	Check(t, err)
	if len(mirrors) == 0 {
		t.Fatal("no provider is installed: run `make test`, or `scripts/tools.sh providers`")
	}
	var config strings.Builder
	config.WriteString("disable_checkpoint = true\nprovider_installation {\n")
	for _, mirror := range mirrors {
		fmt.Fprintf(&config, "  filesystem_mirror { path = %q }\n", mirror)
	}
	config.WriteString("}\n")
	return config.String()
}

// ProviderDir returns the unpacked filesystem mirror of the tool set "providers".
func ProviderDir() string { return filepath.Join(toolSet("providers"), "plugins") }

// KubernetesProviderDir is ProviderDir for the tool set "kubernetes".
func KubernetesProviderDir() string { return filepath.Join(toolSet("kubernetes"), "plugins") }
