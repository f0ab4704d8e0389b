package backend

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/upstream"
)

const (
	// modulesPath is followed by the secret. As a host's token, that would also go to the host itself, for its providers.
	modulesPath = "/modules/"
	directPath  = "/direct/"

	discoveryTimeout = 8 * time.Second
	maxRefusal       = 64 << 10
)

// Modules stands in for the hosts whose modules come from the server's mirror.
type Modules struct {
	endpoint *Endpoint
	server   http.RoundTripper
	// direct is how the hosts themselves are reached.
	direct *http.Client

	mu       sync.Mutex
	hosts    []string
	refusals []string
}

func (m *Modules) register(mux *http.ServeMux, quiet *log.Logger) {
	proxy := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: roundTripper(m.forward), ErrorLog: quiet}
	mux.Handle("GET "+serverPath+agentproto.MirroredModuleArchives, proxy)
	mux.HandleFunc("GET "+modulesPath+"{secret}/{rest...}", func(w http.ResponseWriter, r *http.Request) {
		if !m.endpoint.isSecret(r.PathValue("secret")) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.URL.Path = serverPath + agentproto.MirroredModulesPath + r.PathValue("rest")
		r.Header.Set("Authorization", "Bearer "+m.endpoint.spool.Token)
		proxy.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET "+directPath+"{host}/{rest...}", m.redirect)
}

// StandIn returns the services that an engine is to use for a host. To name one
// is to hide all the others, so that of providers leads back to the host.
func (m *Modules) StandIn(host string) (modulesURL, providersURL string) {
	modulesURL = m.endpoint.origin + modulesPath + m.endpoint.Secret + "/" + host + "/"
	if slices.Contains(agentproto.PublicRegistries(), host) {
		return modulesURL, "https://" + host + "/v1/providers/"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hosts = append(m.hosts, host)
	return modulesURL, m.endpoint.origin + directPath + host + "/"
}

// redirect asks a host where its providers are only once an engine wants one.
func (m *Modules) redirect(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	known := slices.Contains(m.hosts, r.PathValue("host"))
	m.mu.Unlock()
	if !known {
		http.NotFound(w, r)
		return
	}
	base, err := upstream.New(m.direct, nil).ProvidersURL(r.Context(), r.PathValue("host"))
	if err != nil {
		m.note(err.Error())
		http.Error(w, err.Error(), http.StatusFailedDependency)
		return
	}
	http.Redirect(w, r, base.JoinPath(r.PathValue("rest")).String(), http.StatusTemporaryRedirect)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// forward keeps the text of a refusal, of which the engines show only the status.
func (m *Modules) forward(r *http.Request) (*http.Response, error) {
	response, err := m.server.RoundTrip(r.Clone(r.Context()))
	for awaitedAnswer(err) && r.Context().Err() == nil { // the server's download goes on
		response, err = m.server.RoundTrip(r.Clone(r.Context()))
	}
	if err != nil || response.StatusCode/100 != 4 {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	var refusal struct{ Errors []struct{ Detail string } }
	if json.Unmarshal(body, &refusal) == nil && len(refusal.Errors) > 0 {
		m.note(refusal.Errors[0].Detail)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

// awaitedAnswer reports whether a request was made, and given up for its answer's lateness.
func awaitedAnswer(err error) bool {
	_, inConnection := errors.AsType[*net.OpError](err)
	return errors.Is(err, context.DeadlineExceeded) && !inConnection
}

func (m *Modules) note(refusal string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if refusal = strings.TrimSuffix(refusal, "."); refusal != "" && !slices.Contains(m.refusals, refusal) {
		m.refusals = append(m.refusals, refusal)
	}
}

// Require asks for a version that meets a constraint, which an engine never tells
// a registry. If there is none, Refusals says why.
func (m *Modules) Require(ctx context.Context, source module.Source, constraint string) {
	target := serverPath + agentproto.MirroredModulesPath + source.String() + "/versions?" + url.Values{"constraint": {constraint}}.Encode()
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return
	}
	r.Header.Set("Authorization", "Bearer "+m.endpoint.spool.Token)
	if response, err := m.forward(r); err == nil {
		response.Body.Close()
	}
}

// Refusals returns the reasons for all that was refused so far.
func (m *Modules) Refusals() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.refusals)
}
