// Package credential reads the credentials of private infrastructure as people
// have them, and lays them out as providers expect them. It calls nothing and
// runs nothing; package probe tries them.
package credential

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
