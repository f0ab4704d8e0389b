package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/platform/bom"
)

// Connection says which server to call. Its tags are those of the command line.
type Connection struct {
	Address string `env:"HEADLAND_ADDRESS,TFE_ADDRESS" placeholder:"URL" help:"The server's address. Default: the one host in the CLI's credentials."`
	Token   string `env:"HEADLAND_TOKEN,TFE_TOKEN" help:"An API token. Default: the one in the CLI's credentials."`
	CAFile  string `name:"ca-file" env:"HEADLAND_CA_FILE" type:"path" placeholder:"FILE" help:"A certificate authority to trust, besides the system's."`
}

// ResolveAddress returns the URL of the server that address names. If it is
// empty, that is the one for which the CLIs have a token.
func ResolveAddress(address string) (*url.URL, error) {
	if address = strings.TrimSpace(address); address == "" {
		stored, err := storedTokens()
		if err != nil {
			return nil, err
		}
		// A configuration must not go to HCP Terraform because a login was left over.
		delete(stored, "app.terraform.io")
		if len(stored) != 1 {
			return nil, errors.New("which server? Set HEADLAND_ADDRESS, such as https://127.0.0.1:8443, or sign in to one with `headland login HOST`")
		}
		address = slices.Collect(maps.Keys(stored))[0]
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, fmt.Errorf("the address %q is not a URL such as https://headland.example.com", address)
	}
	return &url.URL{Scheme: parsed.Scheme, Host: parsed.Host}, nil
}

func resolveToken(given string, address *url.URL) (string, error) {
	if token := strings.TrimSpace(given); token != "" {
		return token, nil
	}
	token, err := StoredToken(address.Host)
	if err == nil && token == "" {
		err = fmt.Errorf("there is no token for %s: run `headland login %s`, or set HEADLAND_TOKEN", address.Host, strings.TrimPrefix(address.String(), "https://"))
	}
	return token, err
}

// StoredToken returns the token that the CLIs' files have for a host, or "".
func StoredToken(host string) (string, error) {
	stored, err := storedTokens()
	return stored[engine.HostKey(host)], err
}

// storedTokens returns the tokens that OpenTofu and Terraform know, by host.
func storedTokens() (map[string]string, error) {
	home, _ := os.UserHomeDir()
	tokens := map[string]string{}
	for _, path := range []string{
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opentofu", "credentials.tfrc.json"),
		filepath.Join(home, ".terraform.d", "credentials.tfrc.json"),
		engine.ConfigFile(),
	} {
		parsed, err := engine.ParseConfig(path)
		if err != nil {
			return nil, err
		}
		found, err := tokensIn(parsed)
		if err != nil {
			return nil, fmt.Errorf("the credentials in %s are not valid: %w", path, err)
		}
		maps.Copy(tokens, found)
	}
	return tokens, nil
}

// ParseTokens returns the tokens in a CLI configuration, by host.
func ParseTokens(config []byte) (map[string]string, error) {
	parsed, err := hcl1.ParseBytes(bom.Trim(config))
	if err != nil {
		return nil, err
	}
	return tokensIn(parsed)
}

func tokensIn(parsed ast.Node) (map[string]string, error) {
	var config struct {
		Credentials map[string]struct{ Token string } `hcl:"credentials"`
	}
	err := hcl1.DecodeObject(&config, parsed)
	tokens := map[string]string{}
	for host, credentials := range config.Credentials {
		tokens[engine.HostKey(host)] = credentials.Token
	}
	return tokens, err
}
