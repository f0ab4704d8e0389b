package explain

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

const (
	// noCluster is what the providers say when they are left with no address. The kubernetes provider falls back to localhost.
	noCluster = `no configuration has been provided|default cluster has no server defined|cannot create REST client: no client config|` +
		`"http://localhost(?::80)?/(?:apis?/|version)\S* dial tcp \S+:80: `
	noKubeconfig = `cluster unreachable: .*?stat (.+?): no such file or directory`

	removedExecVersion = "client.authentication.k8s.io/v1alpha1"

	attachCluster = "attach a Kubernetes connection to the workspace (`headland connection add kubernetes`)"
)

func execVersion() finding {
	return finding{
		Cause:   "The exec plugin is set to " + removedExecVersion + ", which Kubernetes 1.24 removed. Providers built since then refuse it.",
		Fix:     "Change the API version to v1beta1, in the provider's exec settings or in the kubeconfig. The command must answer in that version too, so update it if it is old.",
		Example: `api_version = "client.authentication.k8s.io/v1beta1"`,
	}
}

func execVersionRefused(e *failure, _ []string) finding {
	return e.atProvider(execVersion(), "api_version", "config_path", "config_paths")
}

// removedExecVersions warns, since a first plan passes and its apply does not.
func removedExecVersions(s survey) (findings []finding) {
	for _, p := range s.all("provider") {
		if version := p.search(named("exec")).search(named("api_version")); p.module.text(version) == removedExecVersion {
			findings = append(findings, s.at(execVersion(), p, version))
		}
	}
	return findings
}

func execCommandMissing(e *failure, groups []string) finding {
	return e.atProvider(finding{
		Cause: fmt.Sprintf("The cluster's credentials come from running %q, which is not installed on the agent.", cmp.Or(groups...)),
		Fix:   "Install it on the PATH of every agent in the pool. Or do without it: give the provider a token, or " + attachCluster + " that has a token or a client certificate.",
	}, "command", "config_path", "config_paths")
}

// kubeconfigWriter returns a provider's path to a kubeconfig, and the resource that writes the file, if one does.
func (c *Configuration) kubeconfigWriter(provider object) (location *setting, writer object) {
	if location = provider.search(named("config_path", "config_paths")); location == nil {
		return nil, object{}
	}
	writes := func(o object) bool { return o.kind() == "local_file" || o.kind() == "local_sensitive_file" }
	for _, from := range provider.module.trace(location).resources {
		if writes(from.object) {
			return location, from.object
		}
	}
	for _, o := range provider.module.all() {
		if !writes(o) {
			continue
		}
		written := fileName(o.module, o.get("filename"))
		if written != "" && (fileName(o.module, location) == written || location.search(func(s *setting) bool { return fileName(o.module, s) == written }) != nil) {
			return location, o
		}
	}
	return location, object{}
}

// fileName returns a path, or "" if a part of it is unknown.
func fileName(m *module, s *setting) string {
	if name := m.text(s); name != "" && !strings.Contains(name, unknown) {
		return path.Clean(name)
	}
	return ""
}

func kubeconfigFromFile(writer object) finding {
	return finding{
		Cause: fmt.Sprintf("The provider reads a kubeconfig that %s writes during an apply. Every run starts in a fresh directory, so later plans find no such file.", writer.address()),
		Fix:   "Give the provider the cluster's host, cluster_ca_certificate and credentials as values. Or remove the path, and " + attachCluster + ".",
	}
}

func kubeconfigNotWritten(e *failure, _ []string) finding {
	location, writer := e.kubeconfigWriter(e.provider)
	if writer.setting == nil {
		return finding{}
	}
	return e.at(kubeconfigFromFile(writer), e.provider, location)
}

func kubeconfigsFromFiles(s survey) (findings []finding) {
	for _, p := range s.all("provider") {
		if location, writer := s.kubeconfigWriter(p); writer.setting != nil {
			findings = append(findings, s.at(kubeconfigFromFile(writer), p, location))
		}
	}
	return findings
}

func kubeconfigMissing(e *failure, groups []string) finding {
	location := e.provider.search(named("config_path", "config_paths"))
	name := groups[0]
	// The kubernetes provider does not say so, and fails for want of an address.
	if written := fileName(e.provider.module, location); name == "" && written != "" && e.provider.module.parent == nil {
		if _, err := fs.Stat(e.files, path.Join(e.dir, written)); err != nil {
			name = written
		}
	}
	if name == "" {
		return finding{}
	}
	return e.at(finding{
		Cause: fmt.Sprintf("The kubeconfig %q is not on the agent. A run has only the files that were uploaded, and a home directory of its own.", name),
		Fix:   "Remove the path, and " + attachCluster + ".",
	}, e.provider, location)
}

func clusterNotConfigured(e *failure, _ []string) finding {
	if !e.isOf("kubernetes_", "helm_", "kubectl_") && e.subject.kind() != "provider" {
		return finding{}
	}
	return e.atProvider(finding{
		Cause: "The provider has no cluster to call: neither its settings nor a kubeconfig gave it an address.",
		Fix:   "See that its host has a value when the plan is made, or " + attachCluster + ".",
	}, "host", "config_path", "config_paths")
}
