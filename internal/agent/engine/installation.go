package engine

import (
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/token"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// Installation is a provider_installation block: where providers come from. Its paths are
// absolute, since a run works in another directory.
type Installation struct {
	// Overrides has the directories of dev_overrides, by the providers' addresses as written.
	Overrides map[string]string
	Methods   []Method
}

// The kinds of Method that are told apart. OpenTofu also has oci_mirror.
const (
	FilesystemMirror = "filesystem_mirror"
	Direct           = "direct"
)

// Method is one way to get providers.
type Method struct {
	Kind string
	// Path is that of a filesystem mirror.
	Path string
	// Host and Token are those of a network mirror.
	Host, Token      string
	Include, Exclude []string
	// Settings has the others, as lines of HCL.
	Settings []string
}

// ReadInstallation reads the CLI configuration at path.
func ReadInstallation(path string) (Installation, error) {
	config, err := ParseConfig(path)
	if err != nil {
		return Installation{}, err
	}
	tokens := map[string]string{}
	for _, credentials := range within(config, "credentials") {
		for _, setting := range settings(credentials) {
			if key(setting) == "token" {
				tokens[HostKey(key(credentials))] = text(setting.Val)
			}
		}
	}
	installation := Installation{Overrides: map[string]string{}}
	for _, block := range within(config, "provider_installation") {
		if key(block) != "dev_overrides" {
			installation.Methods = append(installation.Methods, readMethod(block, tokens))
			continue
		}
		for _, override := range settings(block) {
			installation.Overrides[key(override)] = absolute(text(override.Val))
		}
	}
	return installation, nil
}

func readMethod(block *ast.ObjectItem, tokens map[string]string) Method {
	m := Method{Kind: key(block)}
	for _, setting := range settings(block) {
		name, value := key(setting), text(setting.Val)
		switch literal, _ := setting.Val.(*ast.LiteralType); {
		case name == "include":
			m.Include = texts(setting.Val)
		case name == "exclude":
			m.Exclude = texts(setting.Val)
		case name == "path":
			m.Path = absolute(value)
		case literal != nil && literal.Token.Type == token.STRING:
			m.Settings = append(m.Settings, name+" = "+strconv.Quote(value))
		case literal != nil:
			m.Settings = append(m.Settings, name+" = "+value)
		}
		if address, err := url.Parse(value); err == nil && name == "url" {
			m.Host = HostKey(address.Host)
			m.Token = tokens[m.Host]
		}
	}
	return m
}

// within returns what is in or follows a name. Read from JSON, a block comes as one item for each of its members.
func within(config *ast.ObjectList, name string) (found []*ast.ObjectItem) {
	for _, item := range config.Filter(name).Items {
		if len(item.Keys) == 0 {
			found = append(found, settings(item)...)
		} else {
			found = append(found, item)
		}
	}
	return found
}

func settings(block *ast.ObjectItem) []*ast.ObjectItem {
	if body, ok := block.Val.(*ast.ObjectType); ok {
		return body.List.Items
	}
	return nil
}

func key(item *ast.ObjectItem) string { return fmt.Sprint(item.Keys[0].Token.Value()) }

func text(node ast.Node) string {
	if literal, ok := node.(*ast.LiteralType); ok {
		return fmt.Sprint(literal.Token.Value())
	}
	return ""
}

func texts(node ast.Node) (all []string) {
	if list, ok := node.(*ast.ListType); ok {
		for _, element := range list.List {
			all = append(all, text(element))
		}
	}
	return all
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return ""
}

// Paths returns the directories that the installation names.
func (i Installation) Paths() []string {
	paths := slices.Sorted(maps.Values(i.Overrides))
	for _, m := range i.Methods {
		if m.Path != "" {
			paths = append(paths, m.Path)
		}
	}
	return paths
}

// Override returns the directory that stands in for a provider, or "".
func (i Installation) Override(engine agentproto.Engine, source provider.Source) string {
	for written, dir := range i.Overrides {
		if overridden, _, _ := tfconfig.ProviderSource(engine, written); overridden == source {
			return dir
		}
	}
	return ""
}

// Covers reports whether an engine would ask the method for a provider.
func (m Method) Covers(engine agentproto.Engine, source provider.Source) bool {
	matches := func(pattern string) bool {
		if strings.Count(pattern, "/") == 1 {
			pattern = tfconfig.RegistryHost(engine) + "/" + pattern
		}
		host, rest, _ := strings.Cut(pattern, "/")
		return provider.Pattern(HostKey(host) + "/" + strings.ToLower(rest)).Matches(source)
	}
	return (len(m.Include) == 0 || slices.ContainsFunc(m.Include, matches)) && !slices.ContainsFunc(m.Exclude, matches)
}

// String returns the block, and the credentials of its network mirrors.
func (i Installation) String() string {
	var config strings.Builder
	// The engines want the overrides first.
	config.WriteString("provider_installation {\n  dev_overrides {\n")
	for _, written := range slices.Sorted(maps.Keys(i.Overrides)) {
		fmt.Fprintf(&config, "    %q = %q\n", written, i.Overrides[written])
	}
	config.WriteString("  }\n")
	tokens := map[string]string{}
	for _, m := range i.Methods {
		fmt.Fprintf(&config, "  %s {\n    include = %s\n    exclude = %s\n", m.Kind, list(m.Include), list(m.Exclude))
		if m.Path != "" {
			fmt.Fprintf(&config, "    path = %q\n", m.Path)
		}
		for _, setting := range m.Settings {
			fmt.Fprintf(&config, "    %s\n", setting)
		}
		if config.WriteString("  }\n"); m.Token != "" {
			tokens[m.Host] = m.Token
		}
	}
	config.WriteString("}\n")
	for _, host := range slices.Sorted(maps.Keys(tokens)) {
		config.WriteString(credentials(host, tokens[host]))
	}
	return config.String()
}

func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
