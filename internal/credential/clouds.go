package credential

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrNoPassword means that a file is complete but for its secret, as Horizon's are.
var ErrNoPassword = invalid("the file has no password or application credential secret that can be read from it: give that apart")

// ReadOpenStack reads a clouds.yaml, with the secure.yaml beside it, or an openrc
// file, which is never run. cloud may be empty if there is only one. password, if
// set, replaces the file's password or application credential secret.
func ReadOpenStack(content []byte, cloud, password string, read ReadFile) (Credential, error) {
	text, err := decode("the file", content)
	if err != nil {
		return Credential{}, err
	}
	if password, err = typed("the password", password); err != nil {
		return Credential{}, err
	}
	var settings cloudSettings
	switch {
	case strings.TrimSpace(text) == "":
		err = invalid("the file is empty: give a clouds.yaml or an openrc file")
	case !openrcLine.MatchString(text):
		settings, err = readClouds(text, cloud, read)
	case cloud != "":
		err = invalid("this is an openrc file, which has no clouds to choose from: name none")
	default:
		settings, err = readOpenRC(text)
	}
	if err != nil {
		return Credential{}, err
	}
	o, err := settings.login(password, read)
	if err != nil {
		return Credential{}, err
	}
	return checked(Credential{OpenStack: o})
}

// cloudSettings are by their names in clouds.yaml. Those in an openrc file are
// the same, in capitals and after OS_.
type cloudSettings map[string]string

// cloudsFile leaves a cloud's settings open, since every service has its own.
type cloudsFile struct {
	Clouds map[string]map[string]yaml.Node `yaml:"clouds"`
}

func readClouds(text, cloud string, read ReadFile) (cloudSettings, error) {
	const name, secureName = "clouds.yaml", "secure.yaml"
	file, err := parseYAML[cloudsFile](name, text)
	if err != nil {
		return nil, err
	}
	if cloud, err = choose("cloud", name, cloud, slices.Sorted(maps.Keys(file.Clouds))); err != nil {
		return nil, err
	}
	settings := cloudSettings{}
	if err := settings.take(name, file.Clouds[cloud]); err != nil || read == nil {
		return settings, err
	}
	content, err := read(secureName)
	if errors.Is(err, fs.ErrNotExist) {
		return settings, nil
	} else if err != nil {
		return nil, invalid("%s cannot be read: %v", secureName, err)
	}
	if text, err = decode(secureName, content); err != nil || strings.TrimSpace(text) == "" {
		return settings, err
	}
	if file, err = parseYAML[cloudsFile](secureName, text); err != nil {
		return nil, err
	}
	return settings, settings.take(secureName, file.Clouds[cloud])
}

// take adds a cloud's plain settings, and then those under auth.
func (s cloudSettings) take(file string, cloud map[string]yaml.Node) error {
	var auth map[string]yaml.Node
	if node, ok := cloud["auth"]; ok {
		if err := node.Decode(&auth); err != nil {
			return yamlFault(file, err)
		}
	}
	for _, level := range []map[string]yaml.Node{cloud, auth} {
		for key, node := range level {
			var value string
			if node.Decode(&value) == nil && value != "" {
				s[strings.ReplaceAll(key, "-", "_")] = value
			}
		}
	}
	// Of several regions, none is the default: each workspace names its own.
	if regions := cloud["regions"].Content; len(regions) == 1 {
		var region struct{ Name string }
		_ = regions[0].Decode(&region) // it is a mapping, or else only a name
		s["region_name"] = cmp.Or(s["region_name"], region.Name, regions[0].Value)
	}
	return nil
}

func (s cloudSettings) named(prefix string) Named {
	return Named{ID: s[prefix+"_id"], Name: s[prefix+"_name"]}
}

func (s cloudSettings) is(key string, values ...string) bool {
	return slices.Contains(values, strings.ToLower(s[key]))
}

func (s cloudSettings) login(password string, read ReadFile) (_ *OpenStack, err error) {
	for _, key := range []string{"cert", "key", "system_scope", "trust_id", "passcode"} {
		if s[key] != "" {
			return nil, invalid("%s (OS_%s) is not supported: use an application credential, or a password with a project", key, strings.ToUpper(key))
		}
	}
	if !s.is("auth_type", "", "password", "v3password", "v3applicationcredential") {
		return nil, invalid("auth_type %s is not supported: make an application credential with `openstack application credential create headland`", quote(s["auth_type"]))
	}
	if profile := cmp.Or(s["profile"], s["cloud"]); profile != "" && s["auth_url"] == "" {
		return nil, invalid("the cloud takes its address from the profile %s, which is not read: add its auth_url", quote(profile))
	}
	o := &OpenStack{
		AuthURL: strings.TrimSpace(s["auth_url"]), Region: s["region_name"],
		Interface: strings.TrimSuffix(strings.ToLower(cmp.Or(s["interface"], s["endpoint_type"])), "url"),
		Insecure:  s.is("verify", "false", "no", "off", "0") || s.is("insecure", "true", "yes", "on", "1"),
		User:      Named{ID: s["user_id"], Name: cmp.Or(s["username"], s["user_name"])},
	}
	if o.CA = s["cacert"]; o.CA != "" && !strings.Contains(o.CA, "-----BEGIN") {
		if o.CA, err = read.text("cacert (OS_CACERT)", o.CA, "put the certificate itself in place of the path"); err != nil {
			return nil, err
		}
	}
	o.CA = tidyPEM(o.CA)
	// As in OpenStack's own clients, domain stands in for those of the user and the project.
	usual := cmp.Or(s.named("domain"), Named{ID: cmp.Or(s["default_domain"], s["default_domain_id"])}, Named{Name: s["default_domain_name"]}, Named{ID: "default"})
	if o.User.ID == "" && o.User.Name != "" {
		o.UserDomain = cmp.Or(s.named("user_domain"), usual)
	}
	if application := s.named("application_credential"); !application.empty() && !s.is("auth_type", "password", "v3password") {
		// It carries its own project, and Keystone refuses another beside it.
		o.Application, o.ApplicationSecret = application, cmp.Or(password, s["application_credential_secret"])
		return o, nil
	}
	o.Password, o.Project = cmp.Or(password, s["password"]), cmp.Or(s.named("project"), s.named("tenant"))
	if o.Project.empty() {
		o.Domain = s.named("domain")
	} else if o.Project.ID == "" {
		o.ProjectDomain = cmp.Or(s.named("project_domain"), s.named("domain"), o.UserDomain, usual)
	}
	return o, nil
}
