//go:build linux

// Package connections_test gives runs their credentials for real private
// infrastructure, and makes real providers fail, in a network with nothing but loopback.
package connections_test

import (
	"os"
	"sync"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.IsolatedMain(m)) }

var shared struct {
	once    sync.Once
	cluster *lab.Cluster
}

// sharedCluster returns the suite's one cluster. It has no controllers, and a
// test must keep to names of its own there.
func sharedCluster(t testing.TB) *lab.Cluster {
	t.Helper()
	shared.once.Do(func() { shared.cluster = lab.SuiteNetwork(lab.ForSuite(t)).StartCluster() })
	if shared.cluster == nil {
		t.Fatal("the cluster did not start")
	}
	return shared.cluster.For(t)
}
