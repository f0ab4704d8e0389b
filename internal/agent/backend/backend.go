// Package backend is what an engine takes for its server: an endpoint on
// loopback, inside the job's supervisor.
//
// It answers for the job's own workspace from the local disk, so that no outage
// can fail an apply, and passes requests for other workspaces' state on to the
// server. The job's token never reaches the engine.
package backend

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/headland-iac/headland/internal/agent/spool"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/id"
)

const (
	ownPath    = "/own/"
	serverPath = "/api/v2/"
)

// Endpoint serves one job.
type Endpoint struct {
	// Secret is the token that the engine must present.
	Secret  string
	Modules *Modules

	spec      agentproto.Spec
	spool     *spool.Spool
	baseState string
	origin    string
	server    *http.Server
}

// Start serves a job. baseState is the file that will hold the state that the
// job starts from, if it has one.
func Start(spec agentproto.Spec, s *spool.Spool, server *uplink.Client, baseState string, log *slog.Logger) (*Endpoint, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening on loopback for the engine: %w", err)
	}
	e := &Endpoint{Secret: id.NewSecret("hlr_"), spec: spec, spool: s, baseState: baseState, origin: "http://" + listener.Addr().String()}
	quiet := slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	mux := http.NewServeMux()
	mux.Handle(serverPath, &httputil.ReverseProxy{Rewrite: e.lendToken, Transport: forwarder{server}, ErrorLog: quiet})
	e.registerOwn(mux)
	e.Modules = &Modules{endpoint: e, server: forwarder{server}, direct: &http.Client{Timeout: discoveryTimeout}}
	e.Modules.register(mux, quiet)
	e.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: quiet}
	go func() {
		if err := e.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the engine's endpoint stopped", "error", err)
		}
	}()
	return e, nil
}

// OwnURL is the API's address for the job's own workspace.
func (e *Endpoint) OwnURL() string { return e.origin + ownPath }

// ServerURL is the API's address for all else.
func (e *Endpoint) ServerURL() string { return e.origin + serverPath }

// Close stops serving.
func (e *Endpoint) Close() error { return e.server.Close() }

func (e *Endpoint) isSecret(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(e.Secret)) == 1
}

func (e *Endpoint) hasSecret(r *http.Request) bool {
	var token string
	_, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer %s", &token)
	return err == nil && e.isSecret(token)
}

// lendToken swaps the secret for the job's token. A token of the user's own, for
// the tfe provider say, goes on as it is for the server to judge.
func (e *Endpoint) lendToken(r *httputil.ProxyRequest) {
	if e.hasSecret(r.In) {
		r.Out.Header.Set("Authorization", "Bearer "+e.spool.Token)
	}
}

type forwarder struct{ server *uplink.Client }

func (f forwarder) RoundTrip(r *http.Request) (*http.Response, error) { return f.server.Forward(r) }
