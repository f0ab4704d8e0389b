package probe

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/must"
)

// A keyPair signs itself, for 127.0.0.1.
type keyPair struct {
	certificate, key string
	tls              tls.Certificate
}

func newKeyPair(t *testing.T, validFor time.Duration) keyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.Succeed(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(validFor),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must.Succeed(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must.Succeed(t, err)
	p := keyPair{
		certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	p.tls, err = tls.X509KeyPair([]byte(p.certificate), []byte(p.key))
	must.Succeed(t, err)
	return p
}

func (p keyPair) serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{p.tls}, ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// onLoopback is a network in which every name is 127.0.0.1, and nothing else is dialed.
func onLoopback() Options {
	return Options{
		Agent: "runner", Timeout: time.Minute,
		resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(address)
			if ip, err := netip.ParseAddr(host); err == nil && !ip.IsLoopback() {
				return nil, syscall.ENETUNREACH
			}
			return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
		},
		proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
	}
}

// expect compares the steps with a picture of them (+ passed, ! warned, x failed, - skipped), and looks for phrases.
func expect(t *testing.T, report agentproto.CheckReport, picture string, phrases ...string) {
	t.Helper()
	marks := map[agentproto.StepStatus]string{agentproto.StepPassed: "+", agentproto.StepWarned: "!", agentproto.StepFailed: "x", agentproto.StepSkipped: "-"}
	var got, text string
	for _, step := range report.Steps {
		got += marks[step.Status]
		text += fmt.Sprintln(step.Name, step.Detail, step.Fix)
	}
	if got != picture {
		t.Errorf("the steps are %s, want %s:\n%s", got, picture, text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, text)
		}
	}
}

func cluster(c credential.Kubernetes) credential.Credential {
	return credential.Credential{Kubernetes: &c}
}

func TestTheNameIsUnknownOrUnanswered(t *testing.T) {
	for phrase, err := range map[string]error{
		"db.test is not known on runner":  &net.DNSError{IsNotFound: true},
		"no answer from its name servers": &net.DNSError{IsTimeout: true},
	} {
		options := onLoopback()
		options.resolve = func(context.Context, string, string) ([]netip.Addr, error) { return nil, err }
		expect(t, Check(t.Context(), cluster(credential.Kubernetes{Server: "https://db.test"}), options), "x----", phrase)
	}
}

func TestWhyAPortIsNotReached(t *testing.T) {
	for phrase, err := range map[string]error{
		"192.0.2.1 refused the connection":              syscall.ECONNREFUSED,
		"192.0.2.1 must open TCP port 6443 to runner":   os.ErrDeadlineExceeded,
		"192.0.2.1 is unreachable from runner":          syscall.EHOSTUNREACH,
		"runner has no route to 2001:db8::1":            syscall.ENETUNREACH,
		"runner must allow outgoing TCP to port 6443 o": syscall.EPERM,
	} {
		options := onLoopback()
		options.resolve = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("192.0.2.1")}, nil
		}
		options.dial = func(_ context.Context, _, address string) (net.Conn, error) {
			if strings.HasPrefix(address, "[") {
				return nil, syscall.ENETUNREACH
			}
			return nil, &net.OpError{Op: "dial", Err: err}
		}
		expect(t, Check(t.Context(), cluster(credential.Kubernetes{Server: "https://api.test:6443"}), options), "+x---", phrase)
	}
}

func TestWhyAHandshakeFails(t *testing.T) {
	good, other, old := newKeyPair(t, time.Hour), newKeyPair(t, time.Hour), newKeyPair(t, -time.Hour)
	server := good.serve(t, http.NotFound)
	unencrypted := httptest.NewServer(http.NotFoundHandler())
	defer unencrypted.Close()
	for phrase, c := range map[string]credential.Kubernetes{
		"issued by CN=test, which the connection does not trust": {Server: server.URL, CA: other.certificate},
		"is for 127.0.0.1, not for api.test":                     {Server: server.URL, CA: good.certificate, ServerName: "api.test"},
		"Renew the server's certificate":                         {Server: old.serve(t, http.NotFound).URL, CA: old.certificate},
		"does not speak TLS":                                     {Server: "https://" + unencrypted.Listener.Addr().String()},
	} {
		expect(t, Check(t.Context(), cluster(c), onLoopback()), "++x--", phrase)
	}

	report := Check(t.Context(), cluster(credential.Kubernetes{Server: server.URL, Insecure: true}), onLoopback())
	expect(t, report, "++!x-", "set not to verify", "not as a Kubernetes API server would")
	if len(report.Certificates) != 1 || !report.Certificates[0].NotAfter.Equal(good.tls.Leaf.NotAfter) {
		t.Errorf("the certificates are %v, want the server's", report.Certificates)
	}
}

func TestAProxyIsTheFirstHop(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer proxy.Close()
	report := Check(t.Context(), cluster(credential.Kubernetes{Server: "https://api.test:6443", ProxyURL: proxy.URL}), onLoopback())
	expect(t, report, "++x--", "through a proxy", "did not get through to api.test:6443: Forbidden")
}

func TestATargetsWordsAreMadeHarmless(t *testing.T) {
	pair := newKeyPair(t, time.Hour)
	server := pair.serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprintf(w, `{"message": "got\n\u001b[2J%s %s"}`, r.Header.Get("Authorization"), strings.Repeat("é", maxText))
	})
	report := Check(t.Context(), cluster(credential.Kubernetes{Server: server.URL, CA: pair.certificate, Token: "a-secret-token"}), onLoopback())
	expect(t, report, "+++x-", "502 Bad Gateway (got [2JBearer *** éé", "é…")
}

func TestAnUnknownKind(t *testing.T) {
	expect(t, Check(t.Context(), credential.Credential{}, onLoopback()), "x----", "Upgrade the agent")
}
