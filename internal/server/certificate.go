package server

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/platform/certs"
)

// certificate is what the server presents. It is renewed without a restart.
type certificate struct {
	load    func() (tls.Certificate, error)
	current atomic.Pointer[tls.Certificate]
}

func (c *Config) tlsDir() string { return filepath.Join(c.DataDir, "tls") }

// caFile is empty unless the server's certificate is from its own authority.
func (c *Config) caFile() string {
	if c.PlainHTTP || c.TLSCert != "" {
		return ""
	}
	return filepath.Join(c.tlsDir(), certs.CAFile)
}

// newCertificate returns nil for a server that speaks plain HTTP.
func (c *Config) newCertificate(s site) (*certificate, error) {
	if c.PlainHTTP {
		return nil, nil
	}
	served := &certificate{load: func() (tls.Certificate, error) {
		if c.TLSCert != "" {
			return tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		}
		return certs.Ensure(c.tlsDir(), append([]string{s.url.Hostname(), "localhost", "127.0.0.1"}, c.TLSSAN...), time.Now())
	}}
	return served, served.refresh()
}

func (c *certificate) refresh() error {
	loaded, err := c.load()
	if err != nil {
		return fmt.Errorf("loading the server's certificate: %w", err)
	}
	c.current.Store(&loaded)
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return c.current.Load(), nil
}

func (c *certificate) expiry() time.Time { return c.current.Load().Leaf.NotAfter }
