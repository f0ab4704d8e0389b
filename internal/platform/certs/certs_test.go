package certs_test

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/certs"
)

const day = 24 * time.Hour

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	hosts = []string{"localhost", "127.0.0.1", "::1"}
)

// ensure returns the server's certificate after verifying it as a client would.
func ensure(t *testing.T, dir string, hosts []string, now time.Time) *x509.Certificate {
	t.Helper()
	cert, err := certs.Ensure(dir, hosts, now)
	must.Succeed(t, err)
	roots, err := certs.Pool(filepath.Join(dir, certs.CAFile))
	must.Succeed(t, err)
	for _, host := range hosts {
		_, err := cert.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: now})
		must.Succeed(t, err)
	}
	return cert.Leaf
}

// damage overwrites files, or removes those whose content is to be empty.
func damage(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		must.Succeed(t, os.Remove(filepath.Join(dir, name)))
		if content != "" {
			must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
	}
}

func contentOf(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name)) // a missing file counts as empty
	return string(data)
}

func TestFirstStart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tls")
	leaf := ensure(t, dir, hosts, start)
	if got := leaf.NotAfter.Sub(leaf.NotBefore); got != 397*day {
		t.Errorf("lifetime = %v, want 397 days", got)
	}
	if diff := cmp.Diff([]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, leaf.ExtKeyUsage); diff != "" {
		t.Error(diff)
	}
	for name, want := range map[string]os.FileMode{
		".": 0o700, "ca.pem": 0o644, "ca-key.pem": 0o600, "server.pem": 0o600, "server-key.pem": 0o600,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		must.Succeed(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
}

func TestLaterStarts(t *testing.T) {
	tests := []struct {
		name           string
		hosts          []string
		after          time.Duration
		damage         map[string]string
		newLeaf, newCA bool
	}{
		{name: "a year on", hosts: hosts, after: 365 * day},
		{name: "fewer hosts", hosts: []string{"LOCALHOST"}},
		{name: "new name", hosts: []string{"headland.test"}, newLeaf: true},
		{name: "new address", hosts: []string{"192.0.2.1"}, newLeaf: true},
		{name: "near expiry", hosts: hosts, after: 368 * day, newLeaf: true},
		{name: "damaged leaf", hosts: hosts, damage: map[string]string{"server.pem": "x"}, newLeaf: true},
		{name: "lost leaf key", hosts: hosts, damage: map[string]string{"server-key.pem": ""}, newLeaf: true},
		{name: "CA removed", hosts: hosts, damage: map[string]string{"ca.pem": "", "ca-key.pem": ""}, newLeaf: true, newCA: true},
		{name: "interrupted", hosts: hosts, damage: map[string]string{"ca.pem": "", "server.pem": ""}, newLeaf: true, newCA: true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			first, ca := ensure(t, dir, hosts, start), contentOf(dir, certs.CAFile)
			damage(t, dir, tt.damage)
			newLeaf := !first.Equal(ensure(t, dir, tt.hosts, start.Add(tt.after)))
			if newCA := ca != contentOf(dir, certs.CAFile); newLeaf != tt.newLeaf || newCA != tt.newCA {
				t.Errorf("new leaf, new CA = %t, %t; want %t, %t", newLeaf, newCA, tt.newLeaf, tt.newCA)
			}
		})
	}
}

func TestUnusableCAIsNeverReplaced(t *testing.T) {
	other := t.TempDir()
	ensure(t, other, hosts, start)
	for name, files := range map[string]map[string]string{
		"lost key":         {"ca-key.pem": ""},
		"lost certificate": {"ca.pem": ""},
		"damaged":          {"ca.pem": "x"},
		"wrong key":        {"ca-key.pem": contentOf(other, "ca-key.pem")},
		"not a CA":         {"ca.pem": contentOf(other, "server.pem"), "ca-key.pem": contentOf(other, "server-key.pem")},
	} {
		dir := t.TempDir()
		ensure(t, dir, hosts, start)
		damage(t, dir, files)
		before := contentOf(dir, "ca.pem") + contentOf(dir, "ca-key.pem")
		if _, err := certs.Ensure(dir, hosts, start); err == nil || !strings.Contains(err.Error(), "restore") {
			t.Errorf("%s: Ensure = %v, want advice to restore", name, err)
		}
		if contentOf(dir, "ca.pem")+contentOf(dir, "ca-key.pem") != before {
			t.Errorf("%s: the authority was changed", name)
		}
	}
	if _, err := certs.Ensure(other, hosts, start.AddDate(21, 0, 0)); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("Ensure = %v, want the expiry", err)
	}
}

func TestPool(t *testing.T) {
	dir := t.TempDir()
	leaf := ensure(t, dir, hosts, start)
	saved := filepath.Join(dir, "windows.pem")
	must.Succeed(t, os.WriteFile(saved, bytes.ReplaceAll([]byte("\ufeff"+contentOf(dir, certs.CAFile)), []byte("\n"), []byte("\r\n")), 0o600))
	for file, trusted := range map[string]bool{saved: true, "": false} {
		roots, err := certs.Pool(file)
		must.Succeed(t, err)
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: start}); (err == nil) != trusted {
			t.Errorf("Pool(%q): Verify = %v, want trusted = %t", file, err, trusted)
		}
	}
	for _, name := range []string{"ca-key.pem", "missing.pem"} {
		if _, err := certs.Pool(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("Pool(%s) = %v, want an error that names the file", name, err)
		}
	}
}
