//go:build linux

// Package operator_test runs the built operator and the chart against a real
// Kubernetes control plane, in a network with nothing but loopback.
package operator_test

import (
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	pools "github.com/headland-iac/headland/api/agentpool/v1alpha1"
	workspaces "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/e2e/lab"
)

const chart = "deploy/helm/headland"

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	os.Exit(lab.IsolatedMain(m))
}

var shared struct {
	once    sync.Once
	cluster *lab.Cluster
	admin   kube.WithWatch
}

// furnishedCluster returns the suite's cluster, with the chart's resources and Kubernetes'
// controllers, and its administrator's client.
func furnishedCluster(t testing.TB) (*lab.Cluster, kube.WithWatch) {
	t.Helper()
	shared.once.Do(func() {
		t := lab.ForSuite(t)
		cluster := lab.SharedCluster(t)
		// Before the garbage collector starts, which would be slow to learn of the resources.
		cluster.Helm(t, append([]string{"install", "resources", chart}, operatorOnly("https://headland.test")...)...).Run(t).Exits(0)
		cluster.StartControllers(t)

		config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig(t, ""))
		lab.Check(t, err)
		config.QPS = -1
		scheme := runtime.NewScheme()
		for _, add := range []func(*runtime.Scheme) error{builtin.AddToScheme, workspaces.AddToScheme, pools.AddToScheme} {
			lab.Check(t, add(scheme))
		}
		shared.admin, err = kube.NewWithWatch(config, kube.Options{Scheme: scheme})
		lab.Check(t, err)
		shared.cluster = cluster
	})
	if shared.cluster == nil {
		t.Fatal("the cluster could not be furnished")
	}
	return shared.cluster, shared.admin
}

func operatorOnly(address string) []string {
	return []string{"--set", "server.enabled=false,agents.enabled=false,operator.enabled=true,operator.address=" + address}
}
