package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"sync"
	"testing"
	"time"
)

// A Cluster is a real kube-apiserver with its etcd. No pod ever runs in it.
type Cluster struct {
	t    testing.TB
	http *http.Client

	URL string
	// These are in PEM. The certificate is an administrator's.
	CA, Certificate, Key string
}

// StartCluster starts a cluster that can be reached only from the network, and
// waits until it is ready. The flags are for its API server.
func (n *Network) StartCluster(flags ...string) *Cluster {
	t := n.t
	t.Helper()
	// The network is new, so any port below the ephemeral ones is free.
	const etcd, peer, api = "http://127.0.0.1:2379", "http://127.0.0.1:2380", "https://127.0.0.1:6443"
	ca, serving := loopbackCertificate(t)
	admin := issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}}}, ca)
	dir := TempDir(t)
	Files{"ca.crt": ca.certificatePEM, "api.crt": serving.certificatePEM, "api.key": serving.keyPEM}.Write(t, dir)

	var apiserver *Process
	n.Do(func() {
		Command{Path: Tool(t, "kubernetes", "etcd"), Dir: dir, Args: []string{
			"--data-dir=etcd", "--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		}}.Start(t).Await("ready to serve client requests")
		apiserver = Command{Path: Tool(t, "kubernetes", "kube-apiserver"), Dir: dir, Args: append([]string{
			"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--secure-port=6443",
			// Without these it looks for a default route.
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
			"--tls-cert-file=api.crt", "--tls-private-key-file=api.key", "--client-ca-file=ca.crt", "--authorization-mode=RBAC",
			"--service-account-key-file=api.key", "--service-account-signing-key-file=api.key", "--service-account-issuer=" + api,
			"--service-cluster-ip-range=10.0.0.0/24",
		}, flags...)}.Start(t)
	})

	roots := x509.NewCertPool()
	roots.AddCert(ca.certificate)
	c := &Cluster{t: t, URL: api, CA: ca.certificatePEM, Certificate: admin.certificatePEM, Key: admin.keyPEM}
	c.http = &http.Client{Timeout: patience, Transport: &http.Transport{DialContext: n.Dial, TLSClientConfig: &tls.Config{
		RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{admin.certificate.Raw}, PrivateKey: admin.key}},
	}}}
	Check(t, apiserver.await("that it serves", func(output string) bool { return contains(output, "Serving securely") }))
	Eventually(t, "the cluster to be ready", func() bool { return c.answers("/readyz") && c.answers("/api/v1/namespaces/default") })
	return c
}

func (c *Cluster) answers(path string) bool {
	answer, err := c.http.Get(c.URL + path)
	if err != nil {
		return false
	}
	defer answer.Body.Close()
	return answer.StatusCode == http.StatusOK
}

// Get reads an object into v.
func (c *Cluster) Get(path string, v any) {
	c.t.Helper()
	answer, err := c.http.Get(c.URL + path)
	Check(c.t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		c.t.Fatalf("the cluster answered %s for %s", answer.Status, path)
	}
	Check(c.t, json.NewDecoder(answer.Body).Decode(v))
}

type identity struct {
	certificate            *x509.Certificate
	key                    *ecdsa.PrivateKey
	certificatePEM, keyPEM string
}

// issue makes a key and its certificate, which signs itself if issuer is nil.
func issue(t testing.TB, template *x509.Certificate, issuer *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	if issuer == nil {
		issuer = &identity{certificate: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	Check(t, err)
	certificate, err := x509.ParseCertificate(signed)
	Check(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	Check(t, err)
	return &identity{
		certificate: certificate, key: key,
		certificatePEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		keyPEM:         string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})),
	}
}

var suiteCluster struct {
	once sync.Once
	*Cluster
}

// SharedCluster returns the suite's one cluster. It has no controllers, and a
// test must keep to names of its own there.
func SharedCluster(t testing.TB) *Cluster {
	t.Helper()
	suiteCluster.once.Do(func() { suiteCluster.Cluster = SuiteNetwork(ForSuite(t)).StartCluster() })
	if suiteCluster.Cluster == nil {
		t.Fatal("the cluster did not start")
	}
	return suiteCluster.For(t)
}
