package credential

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// kubeconfig is the file's format, for reading and for writing.
type kubeconfig struct {
	APIVersion string      `yaml:"apiVersion"`
	Kind       string      `yaml:"kind"`
	Current    string      `yaml:"current-context"`
	Contexts   []kubeEntry `yaml:"contexts"`
	Clusters   []kubeEntry `yaml:"clusters"`
	Users      []kubeEntry `yaml:"users"`
}

// kubeEntry has a name and one of the other fields, according to its list.
type kubeEntry struct {
	Name    string      `yaml:"name"`
	Context kubeContext `yaml:"context,omitempty"`
	Cluster kubeCluster `yaml:"cluster,omitempty"`
	User    kubeUser    `yaml:"user,omitempty"`
}

type kubeContext struct {
	Cluster   string `yaml:"cluster"`
	User      string `yaml:"user"`
	Namespace string `yaml:"namespace,omitempty"`
}

type kubeCluster struct {
	Server     string `yaml:"server"`
	CAFile     string `yaml:"certificate-authority,omitempty"`
	CAData     string `yaml:"certificate-authority-data,omitempty"`
	ServerName string `yaml:"tls-server-name,omitempty"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify,omitempty"`
	ProxyURL   string `yaml:"proxy-url,omitempty"`
}

type kubeUser struct {
	CertificateFile string    `yaml:"client-certificate,omitempty"`
	CertificateData string    `yaml:"client-certificate-data,omitempty"`
	KeyFile         string    `yaml:"client-key,omitempty"`
	KeyData         string    `yaml:"client-key-data,omitempty"`
	TokenFile       string    `yaml:"tokenFile,omitempty"`
	Token           string    `yaml:"token,omitempty"`
	Exec            *kubeExec `yaml:"exec,omitempty"`

	// These are read only to be refused.
	Password     string    `yaml:"password,omitempty"`
	As           string    `yaml:"as,omitempty"`
	AsGroups     []string  `yaml:"as-groups,omitempty"`
	AuthProvider *struct{} `yaml:"auth-provider,omitempty"`
}

type kubeExec struct {
	APIVersion  string         `yaml:"apiVersion"`
	Command     string         `yaml:"command"`
	Args        []string       `yaml:"args,omitempty"`
	Env         []kubeVariable `yaml:"env,omitempty"`
	Interactive string         `yaml:"interactiveMode,omitempty"`
	ClusterInfo bool           `yaml:"provideClusterInfo,omitempty"`
}

type kubeVariable struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

const theKubeconfig = "the kubeconfig"

// ReadKubeconfig takes one context out of a kubeconfig: the one named, else the
// current one, else the only one. An exec command is copied, and never run.
func ReadKubeconfig(content []byte, context string, read ReadFile) (Credential, error) {
	text, err := decode(theKubeconfig, content)
	if err != nil {
		return Credential{}, err
	}
	file, err := parseYAML[kubeconfig](theKubeconfig, text)
	if err != nil {
		return Credential{}, err
	}
	var names []string
	for _, entry := range file.Contexts {
		names = append(names, entry.Name)
	}
	if context, err = choose("context", theKubeconfig, cmp.Or(context, file.Current), names); err != nil {
		return Credential{}, err
	}
	chosen, err := entryNamed(file.Contexts, "context", context)
	if err != nil {
		return Credential{}, err
	}
	cluster, noCluster := entryNamed(file.Clusters, "cluster", chosen.Context.Cluster)
	user, noUser := entryNamed(file.Users, "user", chosen.Context.User)
	k := &Kubernetes{Namespace: chosen.Context.Namespace}
	err = errs.First(noCluster, noUser)
	if err == nil {
		err = errs.First(cluster.Cluster.fill(k, read), user.User.fill(k, read), k.validate())
	}
	if err != nil {
		return Credential{}, invalid("context %s: %v", quote(context), err)
	}
	return Credential{Kubernetes: k}, nil
}

func entryNamed(entries []kubeEntry, noun, name string) (kubeEntry, error) {
	matches := func(e kubeEntry) bool { return e.Name == name }
	i := slices.IndexFunc(entries, matches)
	switch {
	case i < 0:
		return kubeEntry{}, invalid("the kubeconfig has no %s %s: if KUBECONFIG lists several files, join them with `kubectl config view --flatten`", noun, quote(name))
	case slices.ContainsFunc(entries[i+1:], matches):
		return kubeEntry{}, invalid("the kubeconfig has two %ss named %s: remove one", noun, quote(name))
	}
	return entries[i], nil
}

func (c kubeCluster) fill(k *Kubernetes, read ReadFile) (err error) {
	k.Server, k.ServerName, k.Insecure, k.ProxyURL = strings.TrimSpace(c.Server), c.ServerName, c.Insecure, c.ProxyURL
	if k.Server != "" && !strings.Contains(k.Server, "://") {
		k.Server = "https://" + k.Server
	}
	k.CA, err = inlinePEM("certificate-authority", c.CAFile, c.CAData, read)
	return err
}

const flatten = "paste the output of `kubectl config view --minify --flatten`"

func (u kubeUser) fill(k *Kubernetes, read ReadFile) (err error) {
	switch {
	case u.AuthProvider != nil:
		return invalid("auth-provider is not supported: use a service account's token, a client certificate or an exec plugin")
	case u.As != "" || len(u.AsGroups) > 0:
		return invalid("impersonation (as, as-groups) is not supported: use the credentials of that user")
	case u.Password != "":
		return invalid("username and password are not supported, nor by Kubernetes since 1.19: use a token or a client certificate")
	case u.Token == "REDACTED":
		return invalid("the token was left out by `kubectl config view`: add --flatten")
	}
	if k.ClientCertificate, err = inlinePEM("client-certificate", u.CertificateFile, u.CertificateData, read); err != nil {
		return err
	}
	if k.ClientKey, err = inlinePEM("client-key", u.KeyFile, u.KeyData, read); err != nil {
		return err
	}
	if u.TokenFile != "" {
		if u.Token, err = read.text("tokenFile", u.TokenFile, "put its content in token"); err != nil {
			return err
		}
	}
	k.Token = unbroken(strings.TrimPrefix(u.Token, "Bearer "))
	if u.Exec == nil {
		return nil
	} else if u.Exec.Interactive == "Always" {
		return invalid("the exec plugin needs a terminal (interactiveMode: Always), and a run has none: use a service account's token")
	}
	k.Exec = &Exec{APIVersion: u.Exec.APIVersion, Command: u.Exec.Command, Args: u.Exec.Args, ClusterInfo: u.Exec.ClusterInfo}
	if len(u.Exec.Env) > 0 {
		k.Exec.Env = map[string]string{}
	}
	for _, variable := range u.Exec.Env {
		k.Exec.Env[variable.Name] = variable.Value
	}
	return nil
}

// inlinePEM returns a setting that is given as SETTING-data, or else as a file.
func inlinePEM(setting, path, data string, read ReadFile) (string, error) {
	switch {
	case data == "DATA+OMITTED" || data == "REDACTED":
		return "", invalid("%s-data was left out by `kubectl config view`: add --flatten", setting)
	case strings.Contains(data, "-----BEGIN"):
		return tidyPEM(data), nil
	case data != "":
		content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(unbroken(data), "="))
		if err != nil {
			return "", invalid("%s-data is not base64: it may have been cut or changed in copying", setting)
		}
		text, err := decode(setting+"-data", content)
		return tidyPEM(text), err
	case path != "":
		text, err := read.text(setting, path, flatten)
		return tidyPEM(text), err
	}
	return "", nil
}
