package lab

import (
	"crypto/rand"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/headland-iac/headland/internal/testpg"
)

// A ReplicaSet is several servers on a PostgreSQL and a MinIO of their own, behind
// a balancer that ends TLS and gives each request to the next that is up.
type ReplicaSet struct {
	// Server is the balancer. It takes requests, and cannot be stopped or started.
	*Server
	Replicas []*Replica
	Postgres *testpg.Own
	Store    *ObjectStore
	KeyFile  string

	turn      atomic.Int64
	transport *http.Transport
}

// A Replica is one server of a set. Its methods reach it past the balancer.
type Replica struct{ *Server }

// StartReplicaSet starts the replicas at the same moment, on an empty database and
// with no master key yet. They have no built-in agents.
func StartReplicaSet(t testing.TB, replicas int, args ...string) *ReplicaSet {
	t.Helper()
	c := &ReplicaSet{
		Postgres: testpg.Start(t), Store: StartObjectStore(t), KeyFile: filepath.Join(TempDir(t), "master.key"),
		transport: &http.Transport{DisableKeepAlives: true},
	}
	balancer := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetXForwarded() },
		Transport: c, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	})
	t.Cleanup(balancer.Close)
	host := balancer.Listener.Addr().String()
	c.Server = &Server{t: t, instance: &instance{URL: "https://" + host, Host: host, Token: rand.Text(), DataDir: TempDir(t), exchange: TempDir(t)}}

	for range replicas {
		r := &Replica{newServer(t, ServerConfig{
			Scheme: "http", Env: append(slices.Clone(c.Store.Env), "HEADLAND_ADMIN_TOKEN="+c.Token),
			Args: slices.Concat(c.Storage(), []string{"--url", c.URL, "--slots", "0", "--trusted-proxy", "127.0.0.1/32"}, args),
		})}
		r.URL, r.Token, r.http = "http://"+r.Host, c.Token, &http.Client{Timeout: patience, Transport: c.transport}
		r.launch()
		t.Cleanup(func() { Check(t, r.shutDown()) })
		r.showLogOnFailure()
		c.Replicas = append(c.Replicas, r)
	}
	for _, r := range c.Replicas {
		Check(t, r.child.await("its address", listening.MatchString))
	}

	balancer.StartTLS()
	c.http = balancer.Client()
	c.http.Timeout = patience
	Files{"tls/ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: balancer.Certificate().Raw}))}.Write(t, c.DataDir)
	return c
}

// Storage returns the flags that name the set's data. They need Store.Env.
func (c *ReplicaSet) Storage() []string {
	return []string{"--database-url", c.Postgres.URL, "--blob-url", c.Store.URL, "--master-key-file", c.KeyFile}
}

// Admin runs a `headland admin` command that must succeed, on a host that can reach the bucket.
func (c *ReplicaSet) Admin(storage []string, args ...string) Result {
	c.t.Helper()
	return HeadlandAlone(c.t, nil, c.Store.Env...).OK(slices.Concat([]string{"admin"}, args, storage)...)
}

// RoundTrip is the balancer's choice of a replica. A request that has been sent is never
// repeated, so one that a dying replica drops is its client's to deal with.
func (c *ReplicaSet) RoundTrip(request *http.Request) (*http.Response, error) {
	var dialer net.Dialer
	first, err := int(c.turn.Add(1)), error(nil)
	for i := range c.Replicas {
		r := c.Replicas[(first+i)%len(c.Replicas)]
		probe, refusal := dialer.DialContext(request.Context(), "tcp", r.Host)
		if refusal != nil {
			err = errors.Join(err, refusal)
			continue
		}
		_ = probe.Close()
		request = request.Clone(request.Context())
		request.URL.Scheme, request.URL.Host = "http", r.Host
		return c.transport.RoundTrip(request)
	}
	return nil, err
}

// Start starts a replica that was stopped or killed, and waits until it listens.
func (r *Replica) Start() {
	r.t.Helper()
	r.launch()
	Check(r.t, r.child.await("its address", listening.MatchString))
}
