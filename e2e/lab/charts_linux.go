package lab

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

// Charts is a repository with one chart, demo 0.1.0, for those who have the
// password. A release of it is a ConfigMap of the release's name.
type Charts struct {
	// URL is a helm_release's repository.
	URL                string
	Username, Password string
	// CA is the server's authority in PEM, if it has TLS.
	CA string
}

func newCharts() *Charts { return &Charts{Username: "reader", Password: "Only-for-tests-2"} }

// StartChartRepository serves the index that the real Helm makes, over HTTPS.
func StartChartRepository(t testing.TB) *Charts {
	t.Helper()
	c, dir := newCharts(), packChart(t)
	files := http.StripPrefix("/charts", http.FileServer(http.Dir(dir)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != c.Username || password != c.Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			http.Error(w, "Who are you?", http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(w, r)
	}))
	ca, serving := loopbackCertificate(t)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{serving.certificate.Raw}, PrivateKey: serving.key}}}
	// A check's step tcp hangs up without a handshake.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	c.URL, c.CA = server.URL+"/charts", ca.certificatePEM
	helm(t, dir, "repo", "index", ".", "--url="+c.URL)
	return c
}

// StartRegistry starts a real OCI registry with TLS, and pushes the chart with the real Helm.
func StartRegistry(t testing.TB) *Charts {
	t.Helper()
	return startRegistry(t, "https")
}

// StartPlainRegistry is StartRegistry without TLS.
func StartPlainRegistry(t testing.TB) *Charts {
	t.Helper()
	return startRegistry(t, "http")
}

func startRegistry(t testing.TB, scheme string) *Charts {
	t.Helper()
	c, dir, address := newCharts(), packChart(t), freeAddress(t)
	c.URL = "oci://" + address + "/charts"
	ca, serving := loopbackCertificate(t)
	security, pushFlag := "{}", "--plain-http"
	if scheme == "https" {
		c.CA, security, pushFlag = ca.certificatePEM, "{certificate: tls.crt, key: tls.key}", "--ca-file=ca.crt"
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(c.Password), bcrypt.MinCost)
	Check(t, err)
	Files{
		"htpasswd": fmt.Sprintf("%s:%s\n", c.Username, hash), "ca.crt": c.CA, "tls.crt": serving.certificatePEM, "tls.key": serving.keyPEM,
		"registry.yml": fmt.Sprintf(`version: 0.1
storage: {filesystem: {rootdirectory: %s/blobs}}
auth: {htpasswd: {realm: charts, path: htpasswd}}
http: {addr: %q, tls: %s}
`, dir, address, security),
	}.Write(t, dir)
	// Even with TLS, it answers a plain request with a refusal.
	Command{Path: systemTool(t, "registry", "docker-registry"), Args: []string{"serve", "registry.yml"}, Dir: dir}.Start(t).awaitAnswer("http://" + address)
	helm(t, dir, "push", "demo-0.1.0.tgz", c.URL, pushFlag, "--username="+c.Username, "--password="+c.Password)
	return c
}

// packChart returns a new directory with the chart's archive.
func packChart(t testing.TB) string {
	t.Helper()
	dir := TempDir(t)
	Files{"demo-0.1.0.tgz": string(Files{
		"demo/Chart.yaml":            "apiVersion: v2\nname: demo\nversion: 0.1.0\n",
		"demo/templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  chart: {{ .Chart.Name }}\n",
	}.Archive(t))}.Write(t, dir)
	return dir
}

func helm(t testing.TB, dir string, args ...string) {
	t.Helper()
	Command{Path: Tool(t, "helm", "helm"), Args: args, Dir: dir, Env: []string{"HOME=" + filepath.Join(dir, "home")}}.Run(t).Exits(0)
}

// loopbackCertificate makes an authority, and a certificate from it for 127.0.0.1.
func loopbackCertificate(t testing.TB) (ca, serving *identity) {
	t.Helper()
	ca = issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "lab"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	return ca, issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "api"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, ca)
}
