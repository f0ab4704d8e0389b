package credential

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// NewRegistry makes a login. ca is the content of a PEM file, and may be empty.
func NewRegistry(address, username, password string, ca []byte) (Credential, error) {
	authority, err := decode("the certificate authority", ca)
	if err != nil {
		return Credential{}, err
	}
	if password, err = typed("the password", password); err != nil {
		return Credential{}, err
	}
	address = strings.TrimRight(strings.TrimSuffix(strings.TrimFunc(address, invisible), "/index.yaml"), "/")
	if scheme, rest, ok := strings.Cut(address, "://"); ok {
		address = strings.ToLower(scheme) + "://" + rest
	}
	return checked(Credential{Registry: &Registry{URL: address, Username: strings.TrimFunc(username, invisible), Password: password, CA: tidyPEM(authority)}})
}

// typed returns a password without what a file or a pipe adds. Spaces may be a part of it.
func typed(what, password string) (string, error) {
	text, err := decode(what, []byte(password))
	return strings.Trim(text, "\r\n"), err
}

func (*Registry) kind() Kind                    { return KindRegistry }
func (r *Registry) target() string              { return r.URL }
func (r *Registry) certificates() []Certificate { return describe(RoleAuthority, r.CA) }
func (r *Registry) secrets() []string           { return []string{r.Password, r.basic()} }
func (r *Registry) basic() string               { return toBase64(r.Username + ":" + r.Password) }

// validate lets a password have several lines, as Google's keys do.
func (r *Registry) validate() error {
	switch err := checkURL("the registry's address", r.URL, "oci", "https", "http"); {
	case err != nil:
		return err
	case r.Username == "":
		return invalid("the user name is missing")
	case strings.Contains(r.Username, ":"):
		return invalid("the user name has a colon, which a login cannot carry: give the password apart")
	case r.Password == "":
		return invalid("the password is missing")
	}
	return errs.First(checkLine("the user name", r.Username), checkCertificates("the certificate authority", r.CA))
}

// ociLogins is the config.json of Helm and of Docker.
type ociLogins struct {
	Hosts map[string]ociLogin `json:"auths"`
}

type ociLogin struct {
	Basic string `json:"auth"`
}

// helmRepositories is Helm's repositories.yaml.
type helmRepositories struct {
	Repositories []helmRepository `yaml:"repositories"`
}

type helmRepository struct {
	Name     string `yaml:"name"`
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

const (
	helmConfigDir = ".config/helm"
	helmCacheDir  = ".cache/helm"
	// authoritiesDir adds to the system's bundle. The provider has no other way
	// to trust an OCI registry.
	authoritiesDir = ".config/headland/authorities"
	// systemAuthorities are where a provider looks until SSL_CERT_DIR is set.
	systemAuthorities = "/etc/ssl/certs:/etc/pki/tls/certs"
)

// layRegistries does what `helm registry login` and `helm repo add` would.
func layRegistries(h *home, all []Attached) error {
	logins, repositories, private := ociLogins{map[string]ociLogin{}}, helmRepositories{}, false
	for _, a := range all {
		r := a.Credential.Registry
		if r.CA != "" {
			h.write(path.Join(authoritiesDir, a.Name+".pem"), r.CA)
			private = true
		}
		if address, ok := strings.CutPrefix(r.URL, "oci://"); ok {
			if host := loginHost(address); logins.Hosts[host] == (ociLogin{}) {
				logins.Hosts[host] = ociLogin{r.basic()}
			}
			continue
		}
		repositories.Repositories = append(repositories.Repositories, helmRepository{a.Name, r.URL, r.Username, r.Password})
		// While any repository has no index, Helm downloads from none, so an
		// empty one stands in until the real one is fetched.
		index := path.Join(helmCacheDir, "repository", a.Name+"-index.yaml")
		h.write(index, "apiVersion: v1\nentries: {}\n")
		h.Downloads = append(h.Downloads, agentproto.HomeDownload{Path: index, URL: r.URL + "/index.yaml", Username: r.Username, Password: r.Password, CA: r.CA})
	}
	if len(logins.Hosts) > 0 {
		text, _ := json.Marshal(logins) // strings cannot fail
		h.write(path.Join(helmConfigDir, "registry/config.json"), string(text))
		h.write(".docker/config.json", string(text))
	}
	if len(repositories.Repositories) > 0 {
		h.write(path.Join(helmConfigDir, "repositories.yaml"), toYAML(repositories))
	}
	if private {
		h.Environment = append(h.Environment, agentproto.Setting{Key: "SSL_CERT_DIR", Value: authoritiesDir, InHome: true, AddsTo: systemAuthorities})
	}
	h.point("HELM_CONFIG_HOME", helmConfigDir)
	h.point("HELM_CACHE_HOME", helmCacheDir)
	return nil
}

// loginHost returns the key under which clients look for a registry's login.
func loginHost(address string) string {
	switch host, _, _ := strings.Cut(address, "/"); host {
	case "docker.io", "index.docker.io", "registry-1.docker.io":
		return "https://index.docker.io/v1/"
	default:
		return host
	}
}
