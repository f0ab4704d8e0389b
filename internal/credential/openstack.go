package credential

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/errs"
)

func (*OpenStack) kind() Kind                    { return KindOpenStack }
func (o *OpenStack) target() string              { return o.AuthURL }
func (o *OpenStack) certificates() []Certificate { return describe(RoleAuthority, o.CA) }
func (o *OpenStack) secrets() []string           { return []string{o.Password, o.ApplicationSecret} }

func (n Named) empty() bool { return n == Named{} }

func (o *OpenStack) validate() error {
	application := !o.Application.empty()
	switch err := checkURL("auth_url (OS_AUTH_URL)", o.AuthURL, "https", "http"); {
	case err != nil:
		return err
	case strings.HasSuffix(strings.TrimRight(o.AuthURL, "/"), "/v2.0"):
		return invalid("auth_url is that of Keystone's version 2, which is not supported: download the file for version 3")
	case !slices.Contains([]string{"", "public", "internal", "admin"}, o.Interface):
		return invalid("interface is %s, and must be public, internal or admin", quote(o.Interface))
	case application && o.Password != "" || !application && o.ApplicationSecret != "":
		return invalid("a login has either a password, or an application credential with its secret")
	case o.Application.ID == "" && o.User.empty():
		return invalid("there is neither a username nor an application_credential_id")
	case o.Application.ID == "" && o.User.ID == "" && o.UserDomain.empty():
		return invalid("a username needs a user_domain_name")
	case !application && o.Project.empty() && o.Domain.empty():
		return invalid("there is no project_name or project_id, and a login without a project can do nothing")
	case o.Project.ID == "" && o.Project.Name != "" && o.ProjectDomain.empty():
		return invalid("a project_name needs a project_domain_name")
	case o.Password == "" && o.ApplicationSecret == "":
		return ErrNoPassword
	}
	return errs.First(checkCertificates("cacert", o.CA), checkLine("the region", o.Region), checkLine("the password", o.Password, o.ApplicationSecret))
}

// writtenClouds is a clouds.yaml as runs get it.
type writtenClouds struct {
	Clouds map[string]writtenCloud `yaml:"clouds"`
}

type writtenCloud struct {
	AuthType  string            `yaml:"auth_type"`
	Auth      map[string]string `yaml:"auth"`
	Version   string            `yaml:"identity_api_version"`
	Region    string            `yaml:"region_name,omitempty"`
	Interface string            `yaml:"interface,omitempty"`
	CAFile    *yaml.Node        `yaml:"cacert,omitempty"`
	Verify    bool              `yaml:"verify"`
}

// layOpenStack writes one clouds.yaml, with a cloud for each connection.
func layOpenStack(h *home, all []Attached) error {
	const dir = ".config/openstack"
	file := writtenClouds{map[string]writtenCloud{}}
	for _, a := range all {
		o := a.Credential.OpenStack
		cloud := writtenCloud{Version: "3", Region: cmp.Or(a.Region, o.Region), Interface: o.Interface, Verify: !o.Insecure}
		cloud.AuthType, cloud.Auth = o.auth()
		if o.CA != "" {
			// To newer providers, ~ is the home of the agent's user. In a literal block, no path needs escapes.
			cloud.CAFile = &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.LiteralStyle, Value: path.Join(agentproto.HomeMark, dir, a.Name+".pem")}
			h.write(path.Join(dir, a.Name+".pem"), o.CA)
		}
		file.Clouds[a.Name] = cloud
	}
	h.Files = append(h.Files, agentproto.HomeFile{Path: path.Join(dir, "clouds.yaml"), Content: toYAML(file), NamesHome: true})
	// The provider would look in that same home, and not in HOME.
	h.point("OS_CLIENT_CONFIG_FILE", path.Join(dir, "clouds.yaml"))
	h.set("OS_CLOUD", all[0].Name)
	// Older providers pass over the file's interface.
	if chosen := all[0].Credential.OpenStack.Interface; chosen != "" && chosen != "public" {
		h.set("OS_ENDPOINT_TYPE", chosen)
	}
	return nil
}

// auth says each thing in one way only. The provider refuses an identifier
// together with a name or a domain, though Horizon writes them so.
func (o *OpenStack) auth() (authType string, auth map[string]string) {
	auth = map[string]string{"auth_url": o.AuthURL}
	byName := func(idKey, nameKey string, n Named) bool {
		if n.ID != "" {
			auth[idKey] = n.ID
		} else if n.Name != "" {
			auth[nameKey] = n.Name
		}
		return n.ID == ""
	}
	application := !o.Application.empty()
	if byName("application_credential_id", "application_credential_name", o.Application) && byName("user_id", "username", o.User) {
		byName("user_domain_id", "user_domain_name", o.UserDomain)
	}
	if application {
		auth["application_credential_secret"] = o.ApplicationSecret
		return "v3applicationcredential", auth
	}
	auth["password"] = o.Password
	if o.Project.empty() {
		byName("domain_id", "domain_name", o.Domain)
	} else if byName("project_id", "project_name", o.Project) {
		byName("project_domain_id", "project_domain_name", o.ProjectDomain)
	}
	return "password", auth
}
