package lab

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"testing"
)

// Kubeconfig writes a file for the holder of a token or, with none, for the administrator.
func (c *Cluster) Kubeconfig(t testing.TB, token string) string {
	t.Helper()
	encode := func(pem string) string { return base64.StdEncoding.EncodeToString([]byte(pem)) }
	user := fmt.Sprintf("{token: %q}", token)
	if token == "" {
		user = fmt.Sprintf("{client-certificate-data: %s, client-key-data: %s}", encode(c.Certificate), encode(c.Key))
	}
	dir := TempDir(t)
	Files{"kubeconfig": fmt.Sprintf(`apiVersion: v1
kind: Config
clusters: [{name: lab, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: lab, user: %s}]
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
current-context: lab
`, c.URL, encode(c.CA), user)}.Write(t, dir)
	return filepath.Join(dir, "kubeconfig")
}

// StartControllers starts the real kube-controller-manager, in a cluster of SuiteNetwork.
func (c *Cluster) StartControllers(t testing.TB) {
	t.Helper()
	Command{Path: Tool(t, "kubernetes", "kube-controller-manager"), Args: []string{
		"--kubeconfig=" + c.Kubeconfig(t, ""), "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=garbagecollector,namespace,serviceaccount,deployment,replicaset,statefulset,disruption",
	}}.Start(t)
	Eventually(t, "the controllers to work", func() bool { return c.answers("/api/v1/namespaces/default/serviceaccounts/default") })
}

// Helm returns a command of the real Helm, as the administrator.
func (c *Cluster) Helm(t testing.TB, args ...string) Command {
	t.Helper()
	return Command{Path: Tool(t, "helm", "helm"), Args: args, Dir: suite.root, Env: []string{"HOME=" + TempDir(t), "KUBECONFIG=" + c.Kubeconfig(t, "")}}
}

// For returns the cluster as a handle that fails t, for a test that did not start it.
func (c *Cluster) For(t testing.TB) *Cluster {
	bound := *c
	bound.t = t
	return &bound
}
