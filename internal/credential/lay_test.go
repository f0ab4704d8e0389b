package credential

import (
	"slices"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/must"
)

// laid is an Access by paths and names. A variable that points into HOME starts with ~/.
type laid struct {
	agentproto.Access
	files, variables map[string]string
}

func lay(t *testing.T, all ...Attached) laid {
	t.Helper()
	l := laid{must.Get(Lay(all)), map[string]string{}, map[string]string{}}
	for _, file := range l.Files {
		if _, twice := l.files[file.Path]; twice {
			t.Errorf("%s is written twice", file.Path)
		}
		l.files[file.Path] = file.Content
	}
	for _, setting := range l.Environment {
		if l.variables[setting.Key] = setting.Value; setting.InHome {
			l.variables[setting.Key] = "~/" + setting.Value
		}
	}
	return l
}

func TestLayKubernetes(t *testing.T) {
	certificate, key := newPair(t)
	first := Credential{Kubernetes: &Kubernetes{Server: "https://a", CA: certificate, ServerName: "b", Namespace: "no", ClientCertificate: certificate, ClientKey: key}}
	second := must.Get(ReadKubeconfig([]byte(sample(t, "kubeconfig.yaml")), "cloud", nil))
	l := lay(t, Attached{Name: "prod", Credential: first}, Attached{Name: "1", Credential: second}, Attached{Name: "prod", Credential: second})

	equal(t, "the variables", l.variables, map[string]string{"KUBECONFIG": "~/.kube/config", "KUBE_CONFIG_PATH": "~/.kube/config"})
	equal(t, "the sources", l.Sources, []string{`kubernetes connection "prod"`, `kubernetes connection "1"`})
	for context, want := range map[string]Credential{"": first, "1": second} {
		equal(t, "context "+context, must.Get(ReadKubeconfig([]byte(l.files[".kube/config"]), context, nil)), want)
	}
	if !slices.Contains(l.Secrets, toBase64(key)) {
		t.Error("the key is not masked as the kubeconfig has it")
	}
}

func TestLayOpenStack(t *testing.T) {
	ca, _ := newPair(t)
	horizon := must.Get(ReadOpenStack([]byte(sample(t, "horizon-openrc.sh")), "", "no", nil))
	robot := must.Get(ReadOpenStack([]byte(sample(t, "clouds.yaml")), "robot", secret, files(map[string]string{"ca.pem": ca})))
	l := lay(t, Attached{Name: "shop", Credential: horizon, Region: "west"}, Attached{Name: "robot", Credential: robot})

	equal(t, "the variables", l.variables, map[string]string{"OS_CLOUD": "shop", "OS_CLIENT_CONFIG_FILE": "~/.config/openstack/clouds.yaml"})
	equal(t, "the files", l.files, map[string]string{".config/openstack/robot.pem": ca, ".config/openstack/clouds.yaml": `clouds:
  robot:
    auth_type: v3applicationcredential
    auth:
      application_credential_id: abc
      application_credential_secret: hunter2
      auth_url: https://keystone.example.com:5000
    identity_api_version: "3"
    cacert: |-
      @HEADLAND_HOME@/.config/openstack/robot.pem
    verify: true
  shop:
    auth_type: password
    auth:
      auth_url: https://keystone.example.com:5000/v3
      password: "no"
      project_id: "0123"
      user_domain_name: Default
      username: ada
    identity_api_version: "3"
    region_name: west
    interface: public
    verify: true
`})
}

func TestLayLXD(t *testing.T) {
	first, second := must.Get(NewLXD("", "one", "")), must.Get(NewLXD("", "two", ""))
	_, err := Lay([]Attached{{Name: "lab", Credential: first}})
	refused(t, err, `connection "lab" is not enrolled`)

	first.LXD.ServerCertificate, _ = newPair(t)
	second.LXD.ServerCertificate, _ = newPair(t)
	l := lay(t, Attached{Name: "lab", Credential: first}, Attached{Name: "local", Credential: second})
	for path, want := range map[string]string{
		".config/lxc/client.key": first.LXD.ClientKey, ".config/lxc/servercerts/lab.crt": first.LXD.ServerCertificate,
		"snap/lxd/common/config/client.crt":        first.LXD.ClientCertificate,
		".config/lxc/connections/local/client.key": second.LXD.ClientKey, ".config/incus/clientcerts/local.headland.key": second.LXD.ClientKey,
	} {
		equal(t, path, l.files[path], want)
	}
	incus := must.Get(parseYAML[lxcConfig]("config.yml", l.files[".config/incus/config.yml"]))
	equal(t, "the default", incus.Default, "lab")
	equal(t, "the second remote", incus.Remotes["local.headland"], lxcRemote{Address: "https://two:8443", AuthType: "tls", Protocol: "incus"})
}

func TestLayRegistries(t *testing.T) {
	ca, _ := newPair(t)
	login := func(name, address, user, ca string) Attached {
		return Attached{Name: name, Credential: must.Get(NewRegistry(address, user, "hunter2\r\n", []byte(ca)))}
	}
	l := lay(t, login("own", "OCI://r.example.com/a/", "ada", ""), login("shared", "oci://r.example.com/b", "bob", ""),
		login("hub", "oci://registry-1.docker.io", "ada", ""), login("charts", " https://c.example.com/index.yaml", "ada", ca))

	basic := toBase64("ada:hunter2")
	equal(t, "the logins", l.files[".config/helm/registry/config.json"], `{"auths":{"https://index.docker.io/v1/":{"auth":"`+basic+`"},"r.example.com":{"auth":"`+basic+`"}}}`)
	equal(t, "the repositories", must.Get(parseYAML[helmRepositories]("", l.files[".config/helm/repositories.yaml"])).Repositories,
		[]helmRepository{{"charts", "https://c.example.com", "ada", secret}})
	equal(t, "the downloads", l.Downloads, []agentproto.HomeDownload{
		{Path: ".cache/helm/repository/charts-index.yaml", URL: "https://c.example.com/index.yaml", Username: "ada", Password: secret, CA: ca},
	})
	equal(t, "the authority", l.files[strings.TrimPrefix(l.variables["SSL_CERT_DIR"], "~/")+"/charts.pem"], ca)
}

func TestRefusals(t *testing.T) {
	for phrase, given := range map[string][4]string{
		"starts with oci:// or https://": {"r.example.com", "ada", secret}, "no user, password": {"oci://ada:hunter2@r", "ada", secret},
		"has a colon": {"oci://r", "ada:hunter2", secret}, "password is missing": {"oci://r", "ada", "\n"},
		"not a whole certificate": {"oci://r", "ada", secret, "ca.pem"},
	} {
		_, err := NewRegistry(given[0], given[1], given[2], []byte(given[3]))
		refused(t, err, phrase)
	}
	refused(t, Credential{}.Validate(), "exactly one")
	refused(t, Credential{LXD: &LXD{}, Registry: &Registry{}}.Validate(), "exactly one")
	_, err := Lay([]Attached{{Name: "../x", Credential: must.Get(NewRegistry("oci://r", "ada", secret, nil))}})
	refused(t, err, "cannot be named")
}
