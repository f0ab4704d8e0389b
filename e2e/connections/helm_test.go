//go:build linux

package connections_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

const releasesConfig = `
terraform {
  required_providers {
    helm = { source = "hashicorp/helm", version = %[1]q }
  }
}

provider "helm" {}

resource "helm_release" "http" {
  name       = "%[2]s-http"
  repository = "repository" # the connection: Helm sends a stored login only to a repository that is named
  chart      = "demo"
  version    = "0.1.0"
  wait       = false
}

resource "helm_release" "oci" {
  name       = "%[2]s-oci"
  repository = %[3]q
  chart      = "demo"
  version    = "0.1.0"
  wait       = false
}
`

const clientsConfig = `
provider "kubernetes" {}

resource "kubernetes_config_map_v1" "this" {
  metadata { name = "%[1]s-provider" }
  provisioner "local-exec" { command = "%[2]s create configmap %[1]s-kubectl" }
}
`

func TestHelmWithEmptyProviderBlocks(t *testing.T) {
	t.Parallel()
	cluster, repository, registry := lab.SharedCluster(t), lab.StartChartRepository(t), lab.StartRegistry(t)
	// To a registry on loopback, version 2 of the provider speaks only plain HTTP.
	plain := lab.StartPlainRegistry(t)
	org := lab.SharedServer(t).NewOrg()
	// The kubeconfig is as minikube writes it and Notepad saves it.
	headland := org.Server.Headland(lab.Files{
		"repository.crt": repository.CA, "registry.crt": registry.CA,
		"kube/ca.crt": cluster.CA, "kube/admin.crt": cluster.Certificate, "kube/admin.key": cluster.Key,
		"kube/config": "\ufeff" + strings.ReplaceAll(fmt.Sprintf(`apiVersion: v1
kind: Config
clusters:
- {name: lab, cluster: {server: %[1]q, certificate-authority: ca.crt}}
- {name: no-ca, cluster: {server: %[1]q}}
users:
- {name: admin, user: {client-certificate: admin.crt, client-key: admin.key}}
- {name: gone, user: {token: a-token-that-was-revoked}}
contexts:
- {name: lab, context: {cluster: lab, user: admin}}
- {name: no-ca, context: {cluster: no-ca, user: admin}}
- {name: revoked, context: {cluster: lab, user: gone}}
current-context: revoked
`, cluster.URL), "\n", "\r\n"),
	})
	addCluster := func(context string) lab.Result {
		return headland.Run("connection", "add", "kubernetes", org.Name+"/cluster", "--replace", "--kubeconfig=kube/config", "--context="+context)
	}
	addCluster("no-ca").Exits(1).Has("issued by CN=lab, which the connection does not trust")
	addCluster("revoked").Exits(1).Has("does not accept the token")
	addCluster("lab").Exits(0).Has("knows the credential as admin", "may do anything", "Warning:") // its certificates last an hour

	addCharts := func(name, url, password string) lab.Result {
		return headland.Start("connection", "add", "registry", org.Name+"/"+name, "--replace", "--url="+url, "--username=reader", "--registry-ca="+name+".crt").Feed(password + "\n").Wait()
	}
	addCharts("registry", strings.Replace(registry.URL, "oci", "https", 1), registry.Password).Exits(1).Has("Use the address " + registry.URL)
	addCharts("repository", repository.URL+"/stable", repository.Password).Exits(1).Has("There is no chart index")
	for name, charts := range map[string]*lab.Charts{"repository": repository, "registry": registry} {
		addCharts(name, charts.URL, "not-the-password").Exits(1).Has("refused the login of reader")
		addCharts(name, charts.URL, charts.Password).Exits(0).Has("accepts the login of reader")
	}
	headland.Start("connection", "add", "registry", org.Name+"/plain", "--url="+plain.URL, "--username=reader").Feed(plain.Password).Wait().Exits(0).Has("unencrypted")
	for _, name := range []string{"cluster", "repository", "registry", "plain"} {
		headland.OK("connection", "attach", org.Name+"/"+name, "--project=Default Project")
	}

	// The names are new, since the cluster outlasts the test.
	prefix := "r" + strings.ToLower(rand.Text()[:6])
	current, old := prefix+"3", prefix+"2"
	runs := []*lab.Run{
		org.NewWorkspace("current", nil).StartApply(lab.Files{
			"main.tf":    fmt.Sprintf(releasesConfig, "3.1.2", current, registry.URL),
			"clients.tf": fmt.Sprintf(clientsConfig, current, kubectlFor(t, org.Server)),
		}),
		org.NewWorkspace("old", lab.Attrs{"engine": lab.Terraform}).StartApply(lab.Config(fmt.Sprintf(releasesConfig, "2.17.0", old, plain.URL))),
	}
	for _, run := range runs {
		run.Await(tfe.RunApplied).Apply.Log().Has(`kubernetes connection "cluster"`).Lacks(registry.Password)
	}
	for _, name := range []string{current + "-http", current + "-oci", current + "-provider", current + "-kubectl", old + "-http", old + "-oci"} {
		cluster.Get("/api/v1/namespaces/default/configmaps/"+name, new(struct{}))
	}
}

// kubectlFor returns the path of a kubectl that the sandbox of the server's runs lets them execute.
func kubectlFor(t *testing.T, server *lab.Server) string {
	t.Helper()
	path := filepath.Join(server.ExchangeDir(), "kubectl")
	lab.Command{Path: "/bin/cp", Args: []string{lab.Tool(t, "kubectl", "kubectl"), path}}.Run(t).Exits(0)
	return path
}
