package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
)

// maxChain is how many of a target's certificates are reported.
const maxChain = 5

// tlsSettings are a credential's. The texts are PEM, and may be empty.
type tlsSettings struct {
	ca, certificate, key string
	// alsoSystem adds ca to the machine's authorities, which it otherwise replaces.
	alsoSystem bool
	insecure   bool
	serverName string
	// verify takes the place of all authorities.
	verify func(tls.ConnectionState) error
}

func (s tlsSettings) config() (*tls.Config, error) {
	config := &tls.Config{ServerName: s.serverName, InsecureSkipVerify: s.insecure || s.verify != nil, VerifyConnection: s.verify}
	if s.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if system, err := x509.SystemCertPool(); s.alsoSystem && err == nil {
			config.RootCAs = system
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(s.ca)) {
			return nil, errors.New("its certificate authority is not a certificate in PEM")
		}
	}
	if s.certificate != "" {
		pair, err := tls.X509KeyPair([]byte(s.certificate), []byte(s.key))
		if err != nil {
			return nil, err
		}
		// Go would withhold one from an authority that the server does not list. Providers do not.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}

// secure takes the step tls. It makes a request, since that knows the way through a proxy.
func (k *check) secure(ctx context.Context, s *session) result {
	if s.url.Scheme == "http" {
		return warned("The address is http://, so the credential travels unencrypted.").fix("Use https:// if the server has it.")
	}
	var handshake atomic.Pointer[tls.ConnectionState]
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if conn, ok := info.Conn.(*tls.Conn); ok {
			handshake.CompareAndSwap(nil, new(conn.ConnectionState()))
		}
	}}
	_, err := s.send(httptrace.WithClientTrace(ctx, trace), request{method: http.MethodHead, url: s.url.String()})
	state := handshake.Load()
	if state == nil {
		return k.insecure(s, err)
	}
	// What goes wrong after the handshake is for the next step to meet.
	s.leaf = state.PeerCertificates[0]
	k.note(state.PeerCertificates)
	switch until := day(s.leaf.NotAfter); {
	case s.tls.VerifyConnection != nil:
		return passed("The server's certificate has the fingerprint %s, and is valid until %s.", fingerprint(s.leaf), until)
	case s.tls.InsecureSkipVerify:
		return warned("The connection is set not to verify the server, so anyone on the way could pose as it.").fix("Name its authority in %s instead.", s.caSetting)
	default:
		return passed("The server's certificate was issued by %s, and is valid until %s.", s.leaf.Issuer, until)
	}
}

func (k *check) note(chain []*x509.Certificate) {
	for _, c := range chain[:min(len(chain), maxChain)] {
		k.report.Certificates = append(k.report.Certificates, agentproto.PresentedCertificate{Subject: plain(c.Subject.String(), nil), NotAfter: c.NotAfter})
	}
}

// insecure explains a handshake that failed.
func (k *check) insecure(s *session, err error) result {
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		k.note(refusal.UnverifiedCertificates)
	}
	if other, ok := errors.AsType[wrongFingerprint](err); ok {
		return failed("The server's certificate has the fingerprint %s, not %s. Nothing was sent to it.", other.got, other.want).
			fix("Compare with `lxc info` on the server. If this address leads to another machine or to a proxy that ends TLS, give the server's own; if its certificate was replaced, add the connection anew with a new token.")
	}
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return failed("The server's certificate was issued by %s, which the connection does not trust.", unknown.Cert.Issuer).
			fix("Name that authority in %s, and give the credential again.", s.caSetting)
	}
	if other, ok := errors.AsType[x509.HostnameError](err); ok {
		return failed("The server's certificate is for %s, not for %s.", names(other.Certificate), other.Host).
			fix("Use a name that it has, or have it issued anew with this one.")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return failed("The certificate of %s is valid from %s to %s, and on %s it is %s.",
			invalid.Cert.Subject, day(invalid.Cert.NotBefore), day(invalid.Cert.NotAfter), k.Agent, day(time.Now())).
			fix("Renew the server's certificate, or correct the agent's clock.")
	}
	if _, garbled := errors.AsType[tls.RecordHeaderError](err); garbled || errors.Is(err, http.ErrSchemeMismatch) {
		return failed("Port %s does not speak TLS.", port(s.url)).fix("Check the port, and whether the address should start with http://.")
	}
	if s.proxy != nil {
		return failed("The proxy %s did not get through to %s: %v.", s.proxy.Host, s.url.Host, cause(err)).
			fix("Let the proxy connect to port %s there, or add %s to the agent's NO_PROXY.", port(s.url), s.url.Hostname())
	}
	if timedOut(err) {
		return failed("The port took the connection, but did not finish the handshake in %s.", k.Timeout).
			fix("Check that the server behind the port is up, and that no tunnel on the way drops large packets (MTU).")
	}
	return failed("The handshake failed: %v.", cause(err))
}

func names(c *x509.Certificate) string {
	all := append([]string{}, c.DNSNames...)
	for _, address := range c.IPAddresses {
		all = append(all, address.String())
	}
	if len(all) == 0 {
		return "no name"
	}
	return strings.Join(all, ", ")
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
