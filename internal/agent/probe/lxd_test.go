package probe

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/credential"
)

// A fakeLXD stands in for the servers that the suite connections cannot have.
type fakeLXD struct {
	extension string
	// path and field are where it takes its token.
	path, field, token string
	trusted            atomic.Bool
	requests           atomic.Int32
}

func (f *fakeLXD) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.requests.Add(1)
	var body map[string]string
	_ = json.NewDecoder(r.Body).Decode(&body)
	switch {
	case r.URL.Path == "/1.0":
		auth := map[bool]string{true: "trusted", false: "untrusted"}[f.trusted.Load()]
		fmt.Fprintf(w, `{"metadata": {"auth": %q, "api_extensions": [%q]}}`, auth, f.extension)
	case r.URL.Path == f.path && body[f.field] == f.token && len(r.TLS.PeerCertificates) == 1 && !f.trusted.Swap(true):
		w.WriteHeader(http.StatusCreated)
	case r.URL.Path == "/1.0/projects/default" && f.trusted.Load():
	default:
		http.Error(w, `{"error": "not authorized"}`, http.StatusForbidden)
	}
}

func (f *fakeLXD) start(t *testing.T) *credential.LXD {
	server, client := newKeyPair(t, time.Hour), newKeyPair(t, time.Hour)
	return &credential.LXD{
		Addresses:   []string{"192.0.2.1:8443", server.serve(t, f.ServeHTTP).Listener.Addr().String()},
		Fingerprint: fingerprint(server.tls.Leaf), ClientCertificate: client.certificate, ClientKey: client.key, Token: f.token,
	}
}

func encodeToken(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestEnrolment(t *testing.T) {
	token := encodeToken(`{"secret": "1"}`)
	for name, f := range map[string]*fakeLXD{
		"LXD 5.0":     {path: "/1.0/certificates", field: "password", token: token},
		"LXD 6":       {path: "/1.0/certificates", field: "trust_token", token: token, extension: "explicit_trust_token"},
		"Incus":       {path: "/1.0/certificates", field: "trust_token", token: token},
		"an identity": {path: "/1.0/auth/identities/tls", field: "trust_token", token: encodeToken(`{"type": "Client certificate"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			c := f.start(t)
			// The second time is as after a report that was lost.
			for _, phrase := range []string{"token was redeemed", "trusts the client"} {
				report := Check(t.Context(), credential.Credential{LXD: c}, onLoopback())
				expect(t, report, "+++++", phrase)
				if !report.Enrolled || report.Address != c.Addresses[1] || report.Fingerprint != c.Fingerprint || report.ServerCertificate == "" {
					t.Errorf("the report is %+v, want the server that answered", report)
				}
			}
		})
	}
}

func TestAnotherFingerprintStopsEnrolment(t *testing.T) {
	f := &fakeLXD{token: "token"}
	c := f.start(t)
	c.Fingerprint = strings.Repeat("0", 64)
	report := Check(t.Context(), credential.Credential{LXD: c}, onLoopback())
	expect(t, report, "++x--", "not "+c.Fingerprint, "None of these addresses works")
	if f.requests.Load() != 0 || report.ServerCertificate != "" || report.Address != "" {
		t.Errorf("the server got %d requests, and the report is %+v", f.requests.Load(), report)
	}
}

func TestEnrolmentFails(t *testing.T) {
	for _, test := range []struct {
		picture, phrase string
		change          func(*credential.LXD)
	}{
		{"+x---", "give it with --address", func(c *credential.LXD) { c.Addresses = c.Addresses[:1] }},
		{"+++x-", "refused the token with 403 Forbidden (not authorized)", func(c *credential.LXD) { c.Token = "another-one" }},
		{"+++x-", "expired at 2020-01-02", func(c *credential.LXD) { c.Token = encodeToken(`{"expires_at": "2020-01-02T00:00:00Z"}`) }},
		{"+++x-", "lxc config trust add client.crt", func(c *credential.LXD) { c.Token, c.Fingerprint = "", "" }},
		{"++++x", `not for the project "web"`, func(c *credential.LXD) { c.Project = "web" }},
		{"x----", "cannot be used", func(c *credential.LXD) { c.ClientKey = "" }},
	} {
		c := (&fakeLXD{path: "/1.0/certificates", field: "password", token: "the-right-one"}).start(t)
		test.change(c)
		expect(t, Check(t.Context(), credential.Credential{LXD: c}, onLoopback()), test.picture, test.phrase)
	}
}
