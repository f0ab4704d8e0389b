package credential

import (
	"encoding/base64"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
)

func (*Kubernetes) kind() Kind       { return KindKubernetes }
func (k *Kubernetes) target() string { return k.Server }

func (k *Kubernetes) certificates() []Certificate {
	return slices.Concat(describe(RoleClient, k.ClientCertificate), describe(RoleAuthority, k.CA))
}

// secretName picks out what a plugin is given in confidence. The rest, such as
// a region, is all over an ordinary log.
var secretName = regexp.MustCompile(`(?i)secret|token|passw|passphrase|api.?key`)

func (k *Kubernetes) secrets() []string {
	secrets := []string{k.ClientKey, toBase64(k.ClientKey), k.Token}
	if proxy, err := url.Parse(k.ProxyURL); err == nil {
		password, _ := proxy.User.Password()
		secrets = append(secrets, password)
	}
	if k.Exec == nil {
		return secrets
	}
	for _, name := range slices.Sorted(maps.Keys(k.Exec.Env)) {
		if secretName.MatchString(name) {
			secrets = append(secrets, k.Exec.Env[name])
		}
	}
	for i, arg := range k.Exec.Args {
		switch flag, value, inline := strings.Cut(arg, "="); {
		case !strings.HasPrefix(flag, "-") || !secretName.MatchString(flag):
		case inline:
			secrets = append(secrets, value)
		case i+1 < len(k.Exec.Args) && !strings.HasPrefix(k.Exec.Args[i+1], "-"):
			secrets = append(secrets, k.Exec.Args[i+1])
		}
	}
	return secrets
}

func (k *Kubernetes) validate() error {
	if err := errs.First(
		checkURL("the server's address", k.Server, "https", "http"), checkCertificates("the certificate authority", k.CA),
		checkLine("the token", k.Token), checkLine("the namespace", k.Namespace), checkLine("tls-server-name", k.ServerName),
	); err != nil {
		return err
	}
	proxy, err := url.Parse(k.ProxyURL)
	switch {
	case err != nil || k.ProxyURL != "" && (proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)):
		return invalid("proxy-url must start with http://, https:// or socks5://")
	case k.Insecure && k.CA != "":
		return invalid("the cluster has both a certificate authority and insecure-skip-tls-verify, which Kubernetes' clients refuse: remove one")
	case k.ClientCertificate != "" || k.ClientKey != "":
		return errs.First(checkPair(k.ClientCertificate, k.ClientKey), k.Exec.validate())
	case k.Token == "" && k.Exec == nil:
		return invalid("the user has no client certificate, token or exec plugin")
	}
	return k.Exec.validate()
}

func (e *Exec) validate() error {
	const group = "client.authentication.k8s.io/"
	switch {
	case e == nil:
		return nil
	case e.APIVersion != group+"v1" && e.APIVersion != group+"v1beta1":
		return invalid("the exec plugin's apiVersion is %s, which the providers do not accept: update the plugin, and use %sv1beta1 or v1", quote(e.APIVersion), group)
	case e.Command == "":
		return invalid("the exec plugin has no command")
	case strings.Contains(e.Command, `\`) || strings.Contains(e.Command, "/") && !path.IsAbs(e.Command):
		return invalid("the exec plugin's command %s is a path that no agent will have: give its bare name, and put it on the agents' PATH", quote(e.Command))
	}
	return checkLine("the exec plugin's command", e.Command)
}

// layKubernetes writes one kubeconfig, with a context for each connection.
func layKubernetes(h *home, all []Attached) error {
	file := kubeconfig{APIVersion: "v1", Kind: "Config", Current: all[0].Name}
	for _, a := range all {
		k := a.Credential.Kubernetes
		file.Contexts = append(file.Contexts, kubeEntry{Name: a.Name, Context: kubeContext{Cluster: a.Name, User: a.Name, Namespace: k.Namespace}})
		file.Clusters = append(file.Clusters, kubeEntry{Name: a.Name, Cluster: kubeCluster{
			Server: k.Server, CAData: toBase64(k.CA), ServerName: k.ServerName, Insecure: k.Insecure, ProxyURL: k.ProxyURL,
		}})
		file.Users = append(file.Users, kubeEntry{Name: a.Name, User: kubeUser{
			CertificateData: toBase64(k.ClientCertificate), KeyData: toBase64(k.ClientKey), Token: k.Token, Exec: k.Exec.written(),
		}})
	}
	const config = ".kube/config"
	h.write(config, toYAML(file))
	// The providers read no kubeconfig unless the second names one.
	h.point("KUBECONFIG", config)
	h.point("KUBE_CONFIG_PATH", config)
	return nil
}

func (e *Exec) written() *kubeExec {
	if e == nil {
		return nil
	}
	written := &kubeExec{APIVersion: e.APIVersion, Command: e.Command, Args: e.Args, Interactive: "Never", ClusterInfo: e.ClusterInfo}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		written.Env = append(written.Env, kubeVariable{name, e.Env[name]})
	}
	return written
}

func toBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
