// Package outbound makes the server's own calls to other systems, with
// time-outs, size limits, the environment's proxy and a guard on addresses.
package outbound

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/platform/size"
)

const connectTimeout = 10 * time.Second

// Network is the way out. It holds the connections that its clients share.
type Network struct {
	guard Guard
	proxy func(*http.Request) (*url.URL, error)
	// proxied connects to nothing but the proxy.
	direct, proxied *http.Transport
}

// New returns a Network that follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func New(guard Guard) *Network {
	n := &Network{guard: guard, proxy: http.ProxyFromEnvironment}
	n.direct, n.proxied = newTransport(n.Dial), newTransport(DialTrusted)
	n.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return n.proxy(r) }
	return n
}

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: dial, ForceAttemptHTTP2: true, TLSHandshakeTimeout: connectTimeout,
		MaxIdleConns: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: int64(64 * size.KB),
	}
}

// Dial connects to an address that a user chose. The guard sees each address
// that is tried, so a name cannot resolve one way for it and another for the call.
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return n.guard.Check(target.Addr())
	}}
	return dialer.DialContext(ctx, network, address)
}

// DialTrusted connects to an address from the server's own settings. It has no
// guard, or a relay on localhost would mean opening loopback to every user.
func DialTrusted(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
}

// Limits bound one call.
type Limits struct {
	// Timeout covers all of it, up to the last byte of the answer.
	Timeout time.Duration
	// MaxAnswer is the size, once decompressed, past which reading a body fails.
	MaxAnswer size.Bytes
	// Redirects is how many are followed. The next one is the answer.
	Redirects int
}

// Client returns an HTTP client that keeps to the limits.
func (n *Network) Client(limits Limits) *http.Client {
	return &http.Client{
		Transport: transport{n, limits.MaxAnswer}, Timeout: limits.Timeout,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > limits.Redirects || via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
				return http.ErrUseLastResponse
			}
			next.Header.Del("Referer") // the first URL may be a secret
			return nil
		},
	}
}

type transport struct {
	network   *Network
	maxAnswer size.Bytes
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	route, err := t.network.route(request)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	if request.UserAgent() == "" {
		request = request.Clone(request.Context())
		request.Header.Set("User-Agent", "Headland")
	}
	response, err := route.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{t.maxAnswer.Limit(response.Body, "the answer"), response.Body}
	return response, nil
}

func (n *Network) route(request *http.Request) (*http.Transport, error) {
	proxy, err := n.proxy(request)
	if proxy == nil || err != nil {
		return n.direct, err
	}
	return n.proxied, n.checkProxied(request.Context(), request.URL.Hostname())
}

// checkProxied does what can be done for a host that the proxy will dial. A name
// that does not resolve here passes, since often only the proxy sees outside.
func (n *Network) checkProxied(ctx context.Context, host string) error {
	if address, err := netip.ParseAddr(host); err == nil {
		return n.guard.Check(address)
	}
	if disguisesAddress(host) {
		return &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, address := range addresses {
		if err := n.guard.Check(address); err != nil {
			return err
		}
	}
	return nil
}

// disguisesAddress reports whether a host that is no address to Go may be one to
// a proxy, as 2130706433, 0x7f.1 and app.localhost are.
func disguisesAddress(host string) bool {
	host = strings.ToLower(strings.TrimRight(host, "."))
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last == "localhost" || strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
}
