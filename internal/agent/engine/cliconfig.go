package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/printer"
	"github.com/hashicorp/hcl/hcl/token"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Installation is the part of an agent's own CLI configuration that runs share:
// where providers come from.
type Installation struct {
	// Text is the provider_installation block, and the credentials of its
	// network mirrors.
	Text string `json:"text"`
	// Paths are the directories that it names.
	Paths []string `json:"paths"`
}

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

// ReadInstallation reads the CLI configuration at path.
func ReadInstallation(path string) (Installation, error) {
	config, err := ParseConfig(path)
	if err != nil {
		return Installation{}, err
	}
	block := installationBlock(config)
	if block == nil {
		return Installation{}, nil
	}
	var installation Installation
	var mirrorHosts []string
	ast.Walk(block, func(node ast.Node) (ast.Node, bool) {
		if setting, ok := node.(*ast.ObjectItem); ok {
			mirrorHosts = append(mirrorHosts, installation.visit(setting)...)
		}
		return node, true
	})
	shared := &ast.ObjectList{Items: []*ast.ObjectItem{block}}
	for _, item := range config.Items {
		if key(item, 0) == "credentials" && slices.Contains(mirrorHosts, key(item, 1)) {
			shared.Add(item)
		}
	}
	var text strings.Builder
	err = printer.Fprint(&text, shared)
	installation.Text = text.String()
	return installation, err
}

// installationBlock returns provider_installation as one block, or nil. Read
// from JSON, it comes as one item for each method.
func installationBlock(config *ast.ObjectList) *ast.ObjectItem {
	const name = "provider_installation"
	items, methods := config.Filter(name).Items, new(ast.ObjectList)
	if len(items) == 0 {
		return nil
	}
	for _, item := range items {
		if body, ok := item.Val.(*ast.ObjectType); ok && len(item.Keys) == 0 {
			methods.Items = append(methods.Items, body.List.Items...)
		} else {
			methods.Add(item)
		}
	}
	return &ast.ObjectItem{Keys: []*ast.ObjectKey{{Token: token.Token{Type: token.IDENT, Text: name}}}, Val: &ast.ObjectType{List: methods}}
}

// visit makes a setting's path absolute, since a run works in another
// directory, and notes it. It returns the host of a URL.
func (i *Installation) visit(setting *ast.ObjectItem) (hosts []string) {
	literal, ok := setting.Val.(*ast.LiteralType)
	if !ok || literal.Token.Type != token.STRING {
		return nil
	}
	value := fmt.Sprint(literal.Token.Value())
	if key(setting, len(setting.Keys)-1) == "url" {
		if address, err := url.Parse(value); err == nil {
			return []string{address.Host}
		}
		return nil
	}
	// The other strings are a mirror's path, and the paths of dev_overrides.
	if path, err := filepath.Abs(value); err == nil {
		i.Paths = append(i.Paths, path)
		literal.Token.Text, literal.Token.JSON = strconv.Quote(path), false
	}
	return nil
}

func key(item *ast.ObjectItem, index int) string {
	if index >= len(item.Keys) {
		return ""
	}
	return fmt.Sprint(item.Keys[index].Token.Value())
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
		fmt.Fprintf(&config, "  }\n}\ncredentials %q {\n  token = %q\n}\n", h.Name, h.Token)
	}
	for _, h := range mirrored {
		fmt.Fprintf(&config, "host %q {\n  services = {\n    \"modules.v1\" = %q\n    \"providers.v1\" = %q\n  }\n}\n", h.Name, h.Modules, h.Providers)
	}
	config.WriteString(installation.Text + "\n")
	return config.Bytes()
}
