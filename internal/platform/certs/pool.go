package certs

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
)

// Pool returns the system's roots and, unless caFile is empty, the certificates
// in that PEM file.
func Pool(caFile string) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		if caFile == "" {
			return nil, fmt.Errorf("loading the system's certificate authorities: %w", err)
		}
		pool = x509.NewCertPool() // the file may be all that is needed
	}
	if caFile == "" {
		return pool, nil
	}
	data, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the CA file: %w", err)
	}
	// A bundle made by joining files can have a byte order mark before each.
	if !pool.AppendCertsFromPEM(bytes.ReplaceAll(data, []byte("\ufeff"), nil)) {
		return nil, fmt.Errorf("the CA file %s holds no certificate: expected PEM text with a line -----BEGIN CERTIFICATE-----", caFile)
	}
	return pool, nil
}
