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

	"github.com/headland-iac/headland/internal/agent/engine"
)

// Connection says which server to call. Its tags are those of the command line.
type Connection struct {
	Address string `env:"HEADLAND_ADDRESS,TFE_ADDRESS" placeholder:"URL" help:"The server's address. Default: the one host in the CLI's credentials."`
	Token   string `env:"HEADLAND_TOKEN,TFE_TOKEN" help:"An API token. Default: the one in the CLI's credentials."`
	CAFile  string `name:"ca-file" type:"path" placeholder:"FILE" help:"A certificate authority to trust, besides the system's."`
}

func (c Connection) resolve() (address, token string, err error) {
	var stored map[string]string
	if c.Address == "" || c.Token == "" {
		if stored, err = storedTokens(); err != nil {
			return "", "", err
		}
	}
	if address = c.Address; address == "" {
		// A configuration must not go to HCP Terraform because a login was left over.
		delete(stored, "app.terraform.io")
		if len(stored) != 1 {
			return "", "", errors.New("which server? Set HEADLAND_ADDRESS, such as https://127.0.0.1:8443")
		}
		address = slices.Collect(maps.Keys(stored))[0]
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return "", "", fmt.Errorf("the address %q is not a URL such as https://headland.example.com", address)
	}
	if token = cmp.Or(strings.TrimSpace(c.Token), stored[engine.HostKey(parsed.Host)]); token == "" {
		return "", "", fmt.Errorf("there is no token for %s: set HEADLAND_TOKEN, or add a credentials block for that host to the CLI's configuration", parsed.Host)
	}
	return parsed.Scheme + "://" + parsed.Host, token, nil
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
		var config struct {
			Credentials map[string]map[string]string `hcl:"credentials"`
		}
		if err := hcl1.DecodeObject(&config, parsed); err != nil {
			return nil, fmt.Errorf("the credentials in %s are not valid: %w", path, err)
		}
		for host, credentials := range config.Credentials {
			tokens[engine.HostKey(host)] = credentials["token"]
		}
	}
	return tokens, nil
}
