// Package credential reads the credentials of private infrastructure as people
// have them, and lays them out as providers expect them. It calls nothing and
// runs nothing; package probe tries them.
package credential

import (
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Kind is the sort of system that a credential opens.
type Kind string

// The kinds.
const (
	KindLXD        Kind = "lxd" // and Incus
	KindKubernetes Kind = "kubernetes"
	KindOpenStack  Kind = "openstack"
	KindRegistry   Kind = "registry" // of Helm charts, by HTTP or OCI
)

// Credential has exactly one of its fields. Its JSON is stored, and sent to
// agents, so it only grows. Certificates and keys are PEM.
type Credential struct {
	LXD        *LXD        `json:"lxd,omitempty"`
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	OpenStack  *OpenStack  `json:"openstack,omitempty"`
	Registry   *Registry   `json:"registry,omitempty"`
}

// variant is what every kind of credential can say of itself.
type variant interface {
	kind() Kind
	validate() error
	target() string
	certificates() []Certificate
	secrets() []string
}

// variant returns nil unless exactly one field is set.
func (c Credential) variant() variant {
	var set []variant
	if c.LXD != nil {
		set = append(set, c.LXD)
	}
	if c.Kubernetes != nil {
		set = append(set, c.Kubernetes)
	}
	if c.OpenStack != nil {
		set = append(set, c.OpenStack)
	}
	if c.Registry != nil {
		set = append(set, c.Registry)
	}
	if len(set) != 1 {
		return nil
	}
	return set[0]
}

func ask[T any](c Credential, question func(variant) T) (answer T) {
	if v := c.variant(); v != nil {
		return question(v)
	}
	return answer
}

// Kind is empty unless exactly one field is set.
func (c Credential) Kind() Kind { return ask(c, variant.kind) }

// Target returns the address that the credential is for, which is safe to show.
func (c Credential) Target() string { return ask(c, variant.target) }

// Certificates returns those whose expiry would stop the credential from working.
func (c Credential) Certificates() []Certificate { return ask(c, variant.certificates) }

// Secrets returns the texts that would give the credential away.
func (c Credential) Secrets() []string { return present(ask(c, variant.secrets)...) }

// Validate refuses a credential that cannot work, whatever its target says. Like
// every error of this package, its own are fit for users and quote no secret.
func (c Credential) Validate() error {
	if c.variant() == nil {
		return invalid("a credential must have exactly one of lxd, kubernetes, openstack and registry")
	}
	return ask(c, variant.validate)
}

func checked(c Credential) (Credential, error) {
	if err := c.Validate(); err != nil {
		return Credential{}, err
	}
	return c, nil
}

func invalid(format string, args ...any) error { return errs.New(errs.Invalid, format, args...) }

// Certificate is what may be shown of one.
type Certificate struct {
	Role     Role      `json:"role"`
	Subject  string    `json:"subject"`
	NotAfter time.Time `json:"not_after"`
}

// Role is what a certificate stands for.
type Role = string

// The roles.
const (
	RoleClient    Role = "client"
	RoleServer    Role = "server"
	RoleAuthority Role = "authority"
)

// LXD is a client of an LXD or Incus server.
type LXD struct {
	// Addresses are HOST:PORT. Once the client is enrolled there is one, which answered.
	Addresses []string `json:"addresses"`
	// Fingerprint is the SHA-256 of the server's certificate, in hex. If it is
	// empty, enrolment pins the certificate that it meets.
	Fingerprint string `json:"fingerprint,omitempty"`
	// ServerCertificate is empty until an agent has met the server.
	ServerCertificate string `json:"server_certificate,omitempty"`
	ClientCertificate string `json:"client_certificate"`
	ClientKey         string `json:"client_key"`
	// Token is a trust token that is not yet redeemed.
	Token   string `json:"token,omitempty"`
	Project string `json:"project,omitempty"`
}

// Kubernetes is one context of a kubeconfig, with its files inlined.
type Kubernetes struct {
	Server            string `json:"server"`
	CA                string `json:"ca,omitempty"`
	ServerName        string `json:"server_name,omitempty"`
	Insecure          bool   `json:"insecure,omitempty"`
	ProxyURL          string `json:"proxy_url,omitempty"`
	Namespace         string `json:"namespace,omitempty"`
	ClientCertificate string `json:"client_certificate,omitempty"`
	ClientKey         string `json:"client_key,omitempty"`
	Token             string `json:"token,omitempty"`
	Exec              *Exec  `json:"exec,omitempty"`
}

// Exec is a kubeconfig's credential plugin. Only providers run it, inside a run's sandbox.
type Exec struct {
	APIVersion string            `json:"api_version"`
	Command    string            `json:"command"`
	Args       []string          `json:"args,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	// ClusterInfo means that the plugin is told which cluster it is run for.
	ClusterInfo bool `json:"cluster_info,omitempty"`
}

// OpenStack is a login to Keystone: a password, or an application credential.
type OpenStack struct {
	AuthURL string `json:"auth_url"`
	// Region is for the workspaces that name none.
	Region    string `json:"region,omitempty"`
	Interface string `json:"interface,omitempty"`
	CA        string `json:"ca,omitempty"`
	Insecure  bool   `json:"insecure,omitempty"`

	User          Named  `json:"user,omitzero"`
	UserDomain    Named  `json:"user_domain,omitzero"`
	Password      string `json:"password,omitempty"`
	Project       Named  `json:"project,omitzero"`
	ProjectDomain Named  `json:"project_domain,omitzero"`
	// Domain is the scope of a login that names no project.
	Domain Named `json:"domain,omitzero"`

	Application       Named  `json:"application,omitzero"`
	ApplicationSecret string `json:"application_secret,omitempty"`
}

// Named is something that Keystone knows by identifier or by name.
type Named struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

// Registry is a login to a chart repository.
type Registry struct {
	// URL starts with oci://, https:// or http://.
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	CA       string `json:"ca,omitempty"`
}
