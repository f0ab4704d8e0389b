package credential

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
)

// tidyPEM removes the indentation and the blank lines that a pasted block comes with.
func tidyPEM(text string) string {
	var tidy strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimFunc(line, invisible); line != "" {
			tidy.WriteString(line + "\n")
		}
	}
	return tidy.String()
}

// parseCertificates returns nothing if any of them is damaged.
func parseCertificates(text string) (all []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil
		}
		all = append(all, certificate)
	}
	return all
}

// describe tells of the certificate that matters in a PEM text. Of a chain that
// is the first. Of authorities it is the one that lasts longest, since a bundle
// keeps the old one beside the new.
func describe(role Role, text string) []Certificate {
	all := parseCertificates(text)
	if len(all) == 0 {
		return nil
	}
	c := all[0]
	if role == RoleAuthority {
		c = slices.MaxFunc(all, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	}
	return []Certificate{{Role: role, Subject: cmp.Or(c.Subject.CommonName, c.Subject.String()), NotAfter: c.NotAfter}}
}

// checkCertificates accepts an empty text.
func checkCertificates(what, text string) error {
	if text != "" && len(parseCertificates(text)) == 0 {
		return invalid("%s is not a whole certificate: expected PEM text from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----", what)
	}
	return nil
}

func checkPair(certificate, key string) error {
	switch {
	case certificate == "":
		return invalid("the client certificate is missing")
	case key == "":
		return invalid("the key of the client certificate is missing")
	case strings.Contains(key, "ENCRYPTED"):
		return invalid("the client key has a passphrase, which no run could type: remove it with `openssl pkey`")
	}
	if err := checkCertificates("the client certificate", certificate); err != nil {
		return err
	}
	if _, err := tls.X509KeyPair([]byte(certificate), []byte(key)); err != nil {
		return invalid("the client key is damaged, or is not that of the client certificate")
	}
	return nil
}
