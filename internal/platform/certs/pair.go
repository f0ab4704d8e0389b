package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"

	"github.com/headland-iac/headland/internal/platform/durable"
)

// pair names the files of a certificate and its key.
type pair struct {
	cert, key string
	certPerm  os.FileMode
}

func (p pair) load() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(p.cert, p.key)
}

// issue stores a new key and a certificate for it, self-signed if ca is nil.
func (p pair) issue(template *x509.Certificate, ca *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	issuer, signer := template, crypto.PrivateKey(key)
	if ca != nil {
		issuer, signer = ca.Leaf, ca.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), signer)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	if err := writePEM(p.key, "PRIVATE KEY", keyDER, 0o600); err != nil {
		return tls.Certificate{}, err
	}
	if err := writePEM(p.cert, "CERTIFICATE", certDER, p.certPerm); err != nil {
		return tls.Certificate{}, err
	}
	return p.load()
}

func writePEM(path, kind string, der []byte, perm os.FileMode) error {
	return durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), perm)
}
