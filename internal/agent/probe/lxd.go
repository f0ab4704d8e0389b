package probe

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/credential"
)

func (k *check) lxd(ctx context.Context, c *credential.LXD) {
	s := k.reachLXD(ctx, c)
	if s == nil {
		return
	}
	k.report.Fingerprint = fingerprint(s.leaf)
	k.report.ServerCertificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.leaf.Raw}))
	if k.report.Enrolled = k.record(lxdTrust(ctx, s, c)); k.report.Enrolled {
		k.record(lxdPermission(ctx, s, cmp.Or(c.Project, "default")))
	}
}

// reachLXD tries all addresses at once: a token lists every one that the server
// has, and most lead nowhere. It takes the first that works, or reports the
// one that got furthest.
func (k *check) reachLXD(ctx context.Context, c *credential.LXD) *session {
	if len(c.Addresses) == 0 {
		k.record(unusable(errors.New("it has no address")))
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts, sessions := make([]check, len(c.Addresses)), make([]*session, len(c.Addresses))
	var all sync.WaitGroup
	for i, address := range c.Addresses {
		attempts[i].Options = k.Options
		all.Go(func() {
			settings := tlsSettings{certificate: c.ClientCertificate, key: c.ClientKey, verify: pinned(c)}
			to := target{closedFix: "LXD listens only after `lxc config set core.https_address :8443` on the server."}
			if sessions[i] = attempts[i].open(ctx, "https://"+address, settings, to); sessions[i] != nil {
				cancel()
			}
		})
	}
	all.Wait()
	if i := slices.IndexFunc(sessions, func(s *session) bool { return s != nil }); i >= 0 {
		k.report = attempts[i].report
		return sessions[i]
	}
	k.report = slices.MaxFunc(attempts, func(a, b check) int { return len(a.report.Steps) - len(b.report.Steps) }).report
	last := &k.report.Steps[len(k.report.Steps)-1]
	if len(c.Addresses) > 1 {
		last.Detail += " None of these addresses works: " + strings.Join(c.Addresses, ", ") + "."
	}
	if c.Token != "" && last.Name != agentproto.StepTLS {
		last.Fix += " If the agent knows the server by another address than the token does, give it with --address."
	}
	return nil
}

type wrongFingerprint struct{ got, want string }

func (wrongFingerprint) Error() string { return "the server's certificate has another fingerprint" }

// pinned accepts the one certificate that the credential names or, if it names none, any.
func pinned(c *credential.LXD) func(tls.ConnectionState) error {
	want := strings.ToLower(c.Fingerprint)
	if block, _ := pem.Decode([]byte(c.ServerCertificate)); block != nil && want == "" {
		want = fingerprint(&x509.Certificate{Raw: block.Bytes})
	}
	return func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		if got := fingerprint(leaf); want != "" && got != want {
			return wrongFingerprint{got: got, want: want}
		}
		// lxc would refuse it too.
		if now := time.Now(); now.After(leaf.NotAfter) || now.Before(leaf.NotBefore) {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: x509.CertificateInvalidError{Cert: leaf, Reason: x509.Expired}}
		}
		// Without a fingerprint, the first certificate is the only one for the rest of the check.
		if want == "" {
			want = fingerprint(leaf)
		}
		return nil
	}
}

func fingerprint(c *x509.Certificate) string {
	sum := sha256.Sum256(c.Raw)
	return hex.EncodeToString(sum[:])
}

// lxdServer is the answer to GET /1.0, which is 200 for strangers too.
type lxdServer struct {
	Metadata struct {
		Auth        string
		Extensions  []string `json:"api_extensions"`
		Environment struct {
			Server  string
			Version string `json:"server_version"`
		}
	}
}

func (l lxdServer) trusts() bool { return l.Metadata.Auth == "trusted" }

func (l lxdServer) String() string {
	return strings.TrimSpace(cmp.Or(l.Metadata.Environment.Server, "LXD") + " " + l.Metadata.Environment.Version)
}

func lxdTrust(ctx context.Context, s *session, c *credential.LXD) result {
	var server lxdServer
	if a, err := s.get(ctx, "/1.0", ""); !a.holds(&server) || server.Metadata.Auth == "" {
		return unexpected("LXD or Incus", a, err)
	}
	switch {
	case server.trusts():
		return passed("The server, %s, trusts the client certificate.", server)
	case c.Token == "":
		return failed("The server does not trust the client certificate.").
			fix("Save the connection's client certificate as client.crt, run `lxc config trust add client.crt` on the server (`incus config trust add-certificate client.crt`), and check again.")
	}
	token := readToken(c.Token)
	redeemed, err := redeem(ctx, s, token, server)
	// Whatever the answer, this decides: another check may have redeemed the token meanwhile.
	if a, _ := s.get(ctx, "/1.0", ""); a.holds(&server) && server.trusts() {
		return passed("The token was redeemed: the server, %s, now trusts the client certificate.", server)
	}
	const newToken = "Make a new token with `lxc config trust add --name headland` (`incus config trust add headland`), and give the credential again."
	switch {
	case err != nil:
		return unexpected("LXD or Incus", redeemed, err)
	case redeemed.ok():
		return failed("The server took the token, but does not trust the client certificate.").fix("Check again. A proxy before the server must pass TLS through.")
	case token.Expires.Year() > 1 && token.Expires.Before(time.Now()):
		return failed("The token expired at %s.", token.Expires.UTC().Format(time.RFC3339)).fix(newToken)
	}
	return failed("The server refused the token with %s. A token works once, and can be revoked, or lost when the server restarts.", redeemed).fix(newToken)
}

type trustToken struct {
	text    string
	Expires time.Time `json:"expires_at"`
	// Type is set in a token from `lxc auth identity create`.
	Type string
}

func readToken(text string) trustToken {
	token := trustToken{text: text}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		_ = json.Unmarshal(decoded, &token) // the server is the judge of a token
	}
	return token
}

func redeem(ctx context.Context, s *session, token trustToken, server lxdServer) (answer, error) {
	body := struct {
		Type     string `json:"type,omitempty"`
		Token    string `json:"trust_token"`
		Password string `json:"password,omitempty"`
	}{Token: token.text}
	if token.Type != "" {
		return s.post(ctx, "/1.0/auth/identities/tls", "", body)
	}
	body.Type = "client"
	// Without the extension it is an older LXD, which reads only password, or Incus, which reads only trust_token.
	if !slices.Contains(server.Metadata.Extensions, "explicit_trust_token") {
		body.Password = token.text
	}
	return s.post(ctx, "/1.0/certificates", "", body)
}

func lxdPermission(ctx context.Context, s *session, project string) result {
	a, err := s.send(ctx, request{method: http.MethodGet, url: s.url.String() + "/1.0/projects/" + url.PathEscape(project)})
	switch {
	case a.ok():
		return passed("The client may use the project %q.", project)
	case a.status == http.StatusNotFound:
		return failed("The server has no project %q that the client may see.", project).fix("Create it with `lxc project create`, or give the connection another.")
	case a.status == http.StatusForbidden:
		return failed("The client is trusted, but not for the project %q.", project).
			fix("Add the project with `lxc config trust edit` on the server, or give the connection one that it may use.")
	}
	return unexpected("LXD or Incus", a, err)
}
