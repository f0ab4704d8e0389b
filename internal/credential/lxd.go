package credential

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	lxdPort = "8443"
	// clientYears is what lxc gives its own certificate.
	clientYears = 10
)

// NewLXD makes a client with a new certificate. With a trust token, address
// replaces the token's addresses. Without one, address is required, someone must
// add the certificate to the server, and fingerprint may say which server to expect.
func NewLXD(token, address, fingerprint string) (Credential, error) {
	l := &LXD{Fingerprint: strings.ToLower(strings.ReplaceAll(unbroken(fingerprint), ":", ""))}
	if unbroken(token) != "" {
		if err := l.takeToken(token); err != nil {
			return Credential{}, err
		}
	}
	if address = strings.TrimFunc(address, invisible); address != "" {
		l.Addresses = []string{lxdAddress(address)}
	}
	var err error
	if l.ClientCertificate, l.ClientKey, err = newClientPair(); err != nil {
		return Credential{}, fmt.Errorf("making a client certificate: %w", err)
	}
	return checked(Credential{LXD: l})
}

// trustToken is what `lxc config trust add` prints, as base64 of JSON.
type trustToken struct {
	// ServerName is only in the tokens with which servers join a cluster.
	ServerName  string    `json:"server_name"`
	Fingerprint string    `json:"fingerprint"`
	Addresses   []string  `json:"addresses"`
	Secret      string    `json:"secret"`
	ExpiresAt   time.Time `json:"expires_at"`
}

// minToken is less than the length of any token, which holds a fingerprint and more.
const minToken = 100

// tokenText passes over quotes, the sentence that lxc prints first, and the table of
// `lxc config trust list-tokens`. The base64 of a JSON object starts with these letters.
var tokenText = regexp.MustCompile(`eyJ[A-Za-z0-9+/]*`)

func (l *LXD) takeToken(saved string) error {
	text, err := decode("the trust token", []byte(saved))
	if err != nil {
		return err
	}
	// The longest first, since a client's name may have those letters too.
	found := tokenText.FindAllString(unbroken(text), -1)
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	if len(found) == 0 {
		return invalid("that is not a trust token, which starts with eyJ: make one with `lxc config trust add --name headland`, or `incus config trust add headland`")
	} else if len(found) > 1 && len(found[1]) > minToken {
		return invalid("there are several trust tokens: give only the one that was made for this connection")
	}
	var token trustToken
	content, err := base64.RawStdEncoding.DecodeString(found[0])
	switch {
	case err != nil || json.Unmarshal(content, &token) != nil || token.Secret == "" || token.Fingerprint == "":
		return invalid("the trust token is cut short or damaged: copy all of it from `lxc config trust list-tokens`")
	case token.ServerName != "":
		return invalid("that token is for a server to join a cluster: make one for a client with `lxc config trust add --name headland`")
	case !token.ExpiresAt.IsZero() && token.ExpiresAt.Before(time.Now()):
		return invalid("the trust token expired at %s: make another", token.ExpiresAt.UTC().Format("2006-01-02 15:04 MST"))
	case l.Fingerprint != "" && l.Fingerprint != strings.ToLower(token.Fingerprint):
		return invalid("the trust token is from a server with the fingerprint %.64q, not the one that was given", token.Fingerprint)
	}
	l.Token, l.Fingerprint = base64.StdEncoding.EncodeToString(content), strings.ToLower(token.Fingerprint)
	for _, address := range token.Addresses {
		l.Addresses = append(l.Addresses, lxdAddress(address))
	}
	return nil
}

// lxdAddress turns a URL, a host or an IP address into HOST:PORT.
func lxdAddress(address string) string {
	address = strings.TrimRight(strings.TrimPrefix(address, "https://"), "/")
	bare := strings.Trim(address, "[]")
	if _, err := netip.ParseAddr(bare); err == nil || !strings.Contains(address, ":") {
		return net.JoinHostPort(bare, lxdPort)
	}
	return address
}

func newClientPair() (certificate, key string, _ error) {
	private, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Headland"}, CommonName: "headland"},
		// LXD refuses a certificate from its future, and a host's clock may be behind.
		NotBefore: now.Add(-24 * time.Hour), NotAfter: now.AddDate(clientYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return "", "", err
	}
	marshaled, err := x509.MarshalECPrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: marshaled})), err
}

func (*LXD) kind() Kind          { return KindLXD }
func (l *LXD) target() string    { return strings.Join(l.Addresses, ", ") }
func (l *LXD) secrets() []string { return []string{l.ClientKey, l.Token} }

func (l *LXD) certificates() []Certificate {
	return slices.Concat(describe(RoleClient, l.ClientCertificate), describe(RoleServer, l.ServerCertificate))
}

// maxAddresses is well above the interfaces of a host with many bridges.
const maxAddresses = 256

func (l *LXD) validate() error {
	switch digest, err := hex.DecodeString(l.Fingerprint); {
	case len(l.Addresses) == 0 && l.Token != "":
		return invalid("the trust token has no address: give the server's, as HOST:PORT")
	case len(l.Addresses) == 0:
		return invalid("an LXD connection needs a trust token, or the server's address")
	case len(l.Addresses) > maxAddresses:
		return invalid("there are more addresses than the limit of %d: give the one that agents reach", maxAddresses)
	case l.Fingerprint != "" && (err != nil || len(digest) != sha256.Size):
		return invalid("the fingerprint must be all 64 hexadecimal digits of certificate_fingerprint in `lxc info`")
	}
	for _, address := range l.Addresses {
		// An address on a link has a zone, whose % a URL would take for an escape.
		_, port, err := net.SplitHostPort(address)
		if err != nil || port == "" || strings.Contains(address, "/") || checkURL("", "https://"+strings.Replace(address, "%", "%25", 1), "https") != nil {
			return invalid("the server's address must be HOST, HOST:PORT or https://HOST:PORT")
		}
	}
	if server := parseCertificates(l.ServerCertificate); len(server) > 0 {
		if actual := fmt.Sprintf("%x", sha256.Sum256(server[0].Raw)); actual != cmp.Or(strings.ToLower(l.Fingerprint), actual) {
			return invalid("the server's certificate has the fingerprint %s, and not %s", actual, l.Fingerprint)
		}
	}
	return errs.First(checkCertificates("the server's certificate", l.ServerCertificate), checkPair(l.ClientCertificate, l.ClientKey),
		checkLine("the trust token", l.Token), checkLine("the project", l.Project))
}
