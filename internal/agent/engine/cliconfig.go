package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"github.com/headland-iac/headland/internal/agentproto"
)

// ConfigFile returns the path of this process's CLI configuration, or "".
func ConfigFile() string {
	if named := cmp.Or(os.Getenv("TF_CLI_CONFIG_FILE"), os.Getenv("TERRAFORM_CONFIG")); named != "" {
		return named
	}
	home, _ := os.UserHomeDir()
	for _, path := range []string{".tofurc", ".config/opentofu/tofurc", ".terraformrc"} {
		if _, err := os.Stat(filepath.Join(home, path)); home != "" && err == nil {
			return filepath.Join(home, path)
		}
	}
	return ""
}

// ParseConfig reads a CLI configuration, which is in the first version of HCL or
// in JSON. As for the CLIs, a file that does not exist is an empty one.
func ParseConfig(path string) (*ast.ObjectList, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the CLI configuration: %w", err)
	}
	file, err := hcl1.ParseBytes(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("the CLI configuration %s is not valid: %w", path, err)
	}
	items, ok := file.Node.(*ast.ObjectList)
	if !ok {
		return nil, fmt.Errorf("the CLI configuration %s is not a list of blocks", path)
	}
	return items, nil
}

// HostKey returns a host as the engines compare it in their configuration.
func HostKey(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

// Host sends what an engine would ask of a hostname to another address.
type Host struct {
	Name, URL, Token string
}

// MirroredHost sends an engine elsewhere for a hostname's modules. Modules and Providers are the services' URLs.
type MirroredHost struct {
	Name, Modules, Providers string
}

// CLIConfig returns the CLI configuration of a run.
func CLIConfig(installation Installation, hosts []Host, mirrored ...MirroredHost) []byte {
	var config bytes.Buffer
	config.WriteString("disable_checkpoint = true\n")
	for _, h := range hosts {
		fmt.Fprintf(&config, "host %q {\n  services = {\n", h.Name)
		// Under TF_FORCE_LOCAL_BACKEND, terraform_remote_state asks for state.v2.
		for _, service := range []string{"tfe.v2", "tfe.v2.1", "tfe.v2.2", "state.v2"} {
			fmt.Fprintf(&config, "    %q = %q\n", service, h.URL)
		}
		fmt.Fprintf(&config, "    \"modules.v1\" = %q\n", h.URL+agentproto.ModulesPath)
		fmt.Fprintf(&config, "    \"providers.v1\" = %q\n", h.URL+agentproto.ProvidersPath)
		config.WriteString("  }\n}\n" + credentials(h.Name, h.Token))
	}
	for _, h := range mirrored {
		fmt.Fprintf(&config, "host %q {\n  services = {\n    \"modules.v1\" = %q\n    \"providers.v1\" = %q\n  }\n}\n", h.Name, h.Modules, h.Providers)
	}
	config.WriteString(installation.String())
	return config.Bytes()
}

func credentials(host, token string) string {
	return fmt.Sprintf("credentials %q {\n  token = %q\n}\n", host, token)
}
