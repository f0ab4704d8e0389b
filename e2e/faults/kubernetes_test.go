//go:build linux

package faults_test

import (
	"encoding/json"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

const application = `
variable "host" {}
variable "ca" {}
variable "certificate" {}
variable "key" { sensitive = true }
provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = var.ca
  client_certificate     = var.certificate
  client_key             = var.key
}
resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = false
  metadata { name = "web" }
  spec {
    replicas = 2
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "web"
          image = "web:1"
        }
      }
    }
  }
}
resource "kubernetes_service_v1" "web" {
  metadata { name = "web" }
  spec {
    type     = "NodePort"
    selector = kubernetes_deployment_v1.web.spec[0].selector[0].match_labels
    port {
      port      = 80
      node_port = 30080
    }
  }
}
`

const throughPlugin = `
variable "host" {}
variable "ca" {}
provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = var.ca
  exec {
    api_version = "client.authentication.k8s.io/v1"
    command     = "cluster-login"
  }
}
resource "kubernetes_config_map_v1" "note" {
  metadata { name = "note" }
  data = { by = "plugin" }
}
`

// One test has both cases, because a cluster is slow to start. It is not
// parallel, because that start would starve the tests with short leases.
func TestAgentInAClosedNetworkDeploysToKubernetes(t *testing.T) {
	pool := newPool(t)
	network := pool.Org.Server.NewNetwork()
	cluster := network.StartCluster()

	bin := filepath.Join(lab.TempDir(t), "bin")
	lab.WriteScript(t, filepath.Join(bin, "cluster-login"), `mkdir -p ~/.kube/cache && printenv CREDENTIAL | tee ~/.kube/cache/login`)
	network.Do(func() {
		interfaces, err := net.Interfaces()
		lab.Check(t, err)
		for _, i := range interfaces {
			if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
				t.Fatalf("the network can be reached through %s", i.Name)
			}
		}
		pool.StartAgent(lab.AgentConfig{Env: []string{"PATH=" + strings.Join([]string{bin, filepath.Dir(lab.Tofu.Path(t)), "/usr/bin", "/bin"}, ":")}})
	})
	workspace := func(name string, secrets ...lab.Var) *lab.Workspace {
		ws := pool.NewWorkspace(name, nil)
		for _, v := range append(secrets, lab.Var{Key: "host", Value: cluster.URL}, lab.Var{Key: "ca", Value: cluster.CA}) {
			ws.AddVar(v)
		}
		return ws
	}

	workspace("web", lab.Var{Key: "certificate", Value: cluster.Certificate}, lab.Var{Key: "key", Value: cluster.Key, Sensitive: true}).
		Apply(lab.Config(application))
	var deployment struct{ Spec struct{ Replicas int } }
	cluster.Get("/apis/apps/v1/namespaces/default/deployments/web", &deployment)
	lab.Equal(t, "replicas", deployment.Spec.Replicas, 2)
	var service struct {
		Spec struct {
			Type  string
			Ports []struct{ NodePort int }
		}
	}
	cluster.Get("/api/v1/namespaces/default/services/web", &service)
	lab.Equal(t, "type of the service", service.Spec.Type, "NodePort")
	lab.Equal(t, "node port", service.Spec.Ports[0].NodePort, 30080)

	credential, err := json.Marshal(map[string]any{
		"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
		"status": map[string]string{"clientCertificateData": cluster.Certificate, "clientKeyData": cluster.Key},
	})
	lab.Check(t, err)
	workspace("plugin", lab.Var{Key: "CREDENTIAL", Value: string(credential), Env: true, Sensitive: true}).Apply(lab.Config(throughPlugin))
	var note struct{ Data map[string]string }
	cluster.Get("/api/v1/namespaces/default/configmaps/note", &note)
	lab.Equal(t, "what the exec credential plugin let in", note.Data["by"], "plugin")
}
