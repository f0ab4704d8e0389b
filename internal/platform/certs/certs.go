// Package certs gives a server a certificate from an authority of its own, and
// lets clients trust that authority.
//
// The CLIs speak only HTTPS, so even a first start needs a certificate. Users
// trust the authority once; it is therefore never replaced, while the server's
// certificate is reissued whenever it no longer fits.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/platform/filelock"
)

// CAFile is the name of the authority's certificate, the file for clients to trust.
const CAFile = "ca.pem"

const (
	caKeyFile   = "ca-key.pem"
	leafFile    = "server.pem"
	leafKeyFile = "server-key.pem"
)

const (
	day          = 24 * time.Hour
	caLifetime   = 20 * 365 * day
	leafLifetime = 397 * day // within what macOS and browsers accept
	renewBefore  = 30 * day
	clockSkew    = time.Hour
)

// Ensure returns a certificate for hosts, which are DNS names or IP addresses,
// making in dir whatever is missing or no longer fits.
func Ensure(dir string, hosts []string, now time.Time) (tls.Certificate, error) {
	if len(hosts) == 0 || slices.Contains(hosts, "") {
		return tls.Certificate{}, fmt.Errorf("a certificate needs host names or addresses, got %q", hosts)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return tls.Certificate{}, fmt.Errorf("making the certificate directory: %w", err)
	}
	// Servers may share the directory. Where it cannot be locked, as on NFS, one alone still works.
	if lock, err := filelock.Directory(dir); err == nil {
		defer lock.Close()
	}
	caFiles := pair{filepath.Join(dir, CAFile), filepath.Join(dir, caKeyFile), 0o644}
	leafFiles := pair{filepath.Join(dir, leafFile), filepath.Join(dir, leafKeyFile), 0o600}

	// The key is written first, so a key on its own is left from an interrupted
	// first start, and nobody can have trusted it.
	if missing(caFiles.cert) && (missing(caFiles.key) || missing(leafFiles.cert)) {
		if _, err := caFiles.issue(caTemplate(now), nil); err != nil {
			return tls.Certificate{}, fmt.Errorf("making the certificate authority: %w", err)
		}
	}
	ca, err := loadCA(caFiles, now)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the certificate authority is unusable: %w; restore %s and %s from a backup, "+
			"or remove both to get a new authority, which every client must then trust", err, caFiles.cert, caFiles.key)
	}

	leaf, err := leafFiles.load()
	if err == nil && fits(leaf.Leaf, ca.Leaf, hosts, now) {
		return leaf, nil
	}
	if leaf, err = leafFiles.issue(leafTemplate(hosts, now), &ca); err != nil {
		return tls.Certificate{}, fmt.Errorf("issuing a certificate for %q: %w", hosts, err)
	}
	return leaf, nil
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func loadCA(files pair, now time.Time) (tls.Certificate, error) {
	ca, err := files.load()
	if err != nil {
		return ca, err
	}
	if !ca.Leaf.IsCA {
		return ca, errors.New("its certificate may not sign others")
	}
	if now.After(ca.Leaf.NotAfter) {
		return ca, fmt.Errorf("it expired on %s", ca.Leaf.NotAfter.Format(time.DateOnly))
	}
	return ca, nil
}

func fits(leaf, ca *x509.Certificate, hosts []string, now time.Time) bool {
	uncovered := func(host string) bool { return leaf.VerifyHostname(host) != nil }
	return leaf.CheckSignatureFrom(ca) == nil &&
		!now.Before(leaf.NotBefore) && now.Add(renewBefore).Before(leaf.NotAfter) &&
		!slices.ContainsFunc(hosts, uncovered)
}

func caTemplate(now time.Time) *x509.Certificate {
	return &x509.Certificate{
		// The time tells the authorities of several servers apart in a trust store.
		Subject:               pkix.Name{CommonName: "Headland CA " + now.UTC().Format(time.RFC3339)},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
}

func leafTemplate(hosts []string, now time.Time) *x509.Certificate {
	leaf := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Headland server"},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(leafLifetime - clockSkew),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	return leaf
}
