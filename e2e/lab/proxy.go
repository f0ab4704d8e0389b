package lab

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
)

// A Proxy stands between agents and their server, on loopback, and lets a test
// interfere with their calls. Routes are those of package agentproto.
type Proxy struct {
	t   testing.TB
	URL string

	upstream  string
	transport http.RoundTripper

	mu      sync.Mutex
	handles map[string]Interference // by route
	calls   []*Call
}

// A Call is a request of an agent's.
type Call struct {
	*http.Request
	Route string
	body  []byte
	proxy *Proxy
}

// An Interference takes a call in the server's place. If it returns an error,
// the agent's connection is cut.
type Interference func(*Call) (*http.Response, error)

// NewProxy returns a proxy that passes every call on.
func (s *Server) NewProxy() *Proxy {
	p := &Proxy{t: s.t, upstream: s.URL, transport: s.http.Transport, handles: map[string]Interference{}}
	listener := httptest.NewServer(http.HandlerFunc(p.serve))
	p.URL = listener.URL
	s.t.Cleanup(func() {
		_ = listener.Config.Close() // unlike the listener's Close, this waits for no held call
	})
	return p
}

// Routes returns the routes of the agent protocol that a run with nothing to install uses.
func Routes() []string {
	return []string{
		agentproto.RouteAnnounce, agentproto.RouteClaim, agentproto.RouteExit, agentproto.RouteStart, agentproto.RouteHeartbeat,
		agentproto.RouteConfiguration, agentproto.RouteDirectory, agentproto.RouteState,
		agentproto.RouteLog, agentproto.RouteLedger, agentproto.RouteSave, agentproto.RouteArtifact, agentproto.RouteFinish,
	}
}

var otherRoutes = []string{agentproto.RouteProviders, agentproto.RouteSupply, agentproto.RouteErrand, agentproto.RouteErrandReport}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func routeOf(r *http.Request) string {
	line := r.Method + " " + strings.TrimPrefix(r.URL.Path, agentproto.Prefix)
	for _, route := range append(Routes(), otherRoutes...) {
		if matched, _ := regexp.MatchString("^"+wildcard.ReplaceAllString(route, "[^/]+")+"$", line); matched {
			return route
		}
	}
	return ""
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	call := &Call{Request: r, Route: routeOf(r), body: body, proxy: p}
	if call.Route == "" && strings.HasPrefix(r.URL.Path, agentproto.Prefix) {
		p.t.Errorf("an agent called %s %s, which is missing from lab.Routes", r.Method, r.URL.Path)
	}
	p.mu.Lock()
	handle := p.handles[call.Route]
	p.calls = append(p.calls, call)
	p.mu.Unlock()
	if handle == nil {
		handle = (*Call).Forward
	}
	answer, err := handle(call)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer answer.Body.Close()
	maps.Copy(w.Header(), answer.Header)
	w.WriteHeader(answer.StatusCode)
	if _, err := io.Copy(w, answer.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// Intercept hands the route's calls to an interference, or with nil to the server again.
func (p *Proxy) Intercept(route string, handle Interference) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handles[route] = handle
}

// Calls returns the calls that have been made on the routes, oldest first.
func (p *Proxy) Calls(routes ...string) []*Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.calls), func(c *Call) bool { return !slices.Contains(routes, c.Route) })
}

// Forward sends the call to the server.
func (c *Call) Forward() (*http.Response, error) { return c.send(bytes.NewReader(c.body)) }

func (c *Call) send(body io.Reader) (*http.Response, error) {
	r, err := http.NewRequestWithContext(c.Context(), c.Method, c.proxy.upstream+c.URL.RequestURI(), body)
	if err != nil {
		return nil, err
	}
	r.Header = c.Header.Clone()
	return c.proxy.transport.RoundTrip(r)
}

// Deliver sends the call to the server, and throws the answer away.
func (c *Call) Deliver() error {
	answer, err := c.Forward()
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, err = io.Copy(io.Discard, answer.Body)
	return err
}

// Replay delivers a call again, long after its agent has stopped waiting.
func (c *Call) Replay() {
	t := c.proxy.t
	t.Helper()
	again := *c
	again.Request = c.WithContext(t.Context())
	Check(t, again.Deliver())
}

// Token returns the secret that the call carries.
func (c *Call) Token() string { return strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ") }

// FirstTries applies an interference to each call's first try, and passes its
// repeats on.
func FirstTries(handle Interference) Interference {
	var seen sync.Map
	return func(c *Call) (*http.Response, error) {
		if _, repeat := seen.LoadOrStore(fmt.Sprint(c.Token(), c.URL, sha256.Sum256(c.body)), true); repeat {
			return c.Forward()
		}
		return handle(c)
	}
}

// Stall lets the server have half of each call on the route, and the rest once
// it is released. arrived reports whether a call has stalled.
func (p *Proxy) Stall(route string) (arrived func() bool, release func()) {
	stalled, released := make(chan struct{}), make(chan struct{})
	note := sync.OnceFunc(func() { close(stalled) })
	release = sync.OnceFunc(func() { close(released) })
	p.t.Cleanup(release)
	p.Intercept(route, func(c *Call) (*http.Response, error) {
		half := len(c.body) / 2
		wait := pause(func() { note(); <-released })
		return c.send(io.MultiReader(bytes.NewReader(c.body[:half]), wait, bytes.NewReader(c.body[half:])))
	})
	return func() bool { return closed(stalled) }, release
}

// A pause is an empty reader that takes its time.
type pause func()

func (p pause) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
