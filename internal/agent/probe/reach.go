package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"syscall"

	"github.com/headland-iac/headland/internal/agentproto"
)

// A target is a server, and how a provider would talk to it.
type target struct {
	url   *url.URL
	proxy *url.URL // nil for that of the agent's environment, if any
	tls   *tls.Config
	// caSetting is where the user names the server's authority.
	caSetting string
	// closedFix is what usually opens a closed port of this kind of server.
	closedFix string
}

// reach takes the steps name, tcp and tls. It returns nil if one fails.
func (k *check) reach(ctx context.Context, to target) *session {
	if to.proxy == nil {
		proxy, err := k.proxy(&http.Request{URL: to.url})
		if err != nil {
			// The error would quote the proxy's password.
			k.record(failed("The proxy variables of %s cannot be used.", k.Agent).fix("Correct HTTPS_PROXY and HTTP_PROXY in the agent's environment."))
			return nil
		}
		to.proxy = proxy
	}
	hop := cmp.Or(to.proxy, to.url)
	addresses, named := k.lookUp(ctx, hop.Hostname())
	if to.proxy != nil {
		named.Detail = "The way is through a proxy. " + named.Detail
		to.closedFix = "Start the proxy, or correct its address."
	}
	if !k.record(named) || !k.record(k.connect(ctx, addresses, port(hop), to.closedFix)) {
		return nil
	}
	s := k.newSession(to)
	if !k.record(k.secure(ctx, s)) {
		return nil
	}
	k.report.Address = net.JoinHostPort(to.url.Hostname(), port(to.url))
	return s
}

func port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "socks5": "1080"}[u.Scheme], "443")
}

func (k *check) lookUp(ctx context.Context, host string) ([]netip.Addr, result) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, passed("%s is an address.", host)
	}
	ctx, cancel := context.WithTimeout(ctx, k.Timeout)
	defer cancel()
	addresses, err := k.resolve(ctx, "ip", host)
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound || err == nil && len(addresses) == 0 {
		return nil, failed("The name %s is not known on %s.", host, k.Agent).
			fix("Check its spelling. If only a private network knows it, use an agent pool in that network, or give the address instead.")
	}
	if err != nil {
		return nil, failed("%s got no answer from its name servers about %s: %v.", k.Agent, host, err).
			fix("Check /etc/resolv.conf on %s, and that port 53 of its name servers is open to it.", k.Agent)
	}
	texts := make([]string, len(addresses))
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
		texts[i] = addresses[i].String()
	}
	return addresses, passed("%s is %s.", host, strings.Join(texts, ", "))
}

// connect tries all of a host's addresses at once. One that answers is enough, as it is for a provider.
func (k *check) connect(ctx context.Context, addresses []netip.Addr, port, closedFix string) result {
	ctx, cancel := context.WithTimeout(ctx, k.Timeout)
	defer cancel()
	results := make([]result, len(addresses))
	errs := make([]error, len(addresses))
	var attempts sync.WaitGroup
	for i, address := range addresses {
		attempts.Go(func() {
			conn, err := k.dial(ctx, "tcp", net.JoinHostPort(address.String(), port))
			if err != nil {
				results[i], errs[i] = k.unreached(address, port, closedFix, err), err
				return
			}
			cancel()
			conn.Close()
			results[i] = passed("%s reached port %s of %s.", k.Agent, port, address)
		})
	}
	attempts.Wait()
	// Having no route for IPv6 is seldom what is wrong.
	telling := results[0]
	for i, r := range results {
		if r.Status == agentproto.StepPassed {
			return r
		}
		if errors.Is(errs[0], syscall.ENETUNREACH) && !errors.Is(errs[i], syscall.ENETUNREACH) {
			telling = r
		}
	}
	return telling
}

func (k *check) unreached(address netip.Addr, port, closedFix string, err error) result {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED) && address.IsLoopback():
		return failed("Nothing listens on port %s of %s, which is %s itself.", port, address, k.Agent).
			fix("If the server is on another machine, give an address by which the agent can reach it. %s", closedFix)
	case errors.Is(err, syscall.ECONNREFUSED):
		return failed("%s refused the connection: the host is there, but nothing listens on port %s, or its firewall rejects %s.", address, port, k.source(address)).
			fix("Check the port. %s", closedFix)
	case timedOut(err):
		return failed("Port %s of %s did not answer in %s: a firewall filters it, or the host is down.", port, address, k.Timeout).
			fix("%s must open TCP port %s to %s: see its firewall and security groups. Or use an agent pool in its network.", address, port, k.source(address))
	case errors.Is(err, syscall.EHOSTUNREACH):
		return failed("%s is unreachable from %s: it is down, or a firewall rejects the connection.", address, k.Agent).
			fix("%s must be up, and open TCP port %s to %s.", address, port, k.source(address))
	case errors.Is(err, syscall.ENETUNREACH):
		return failed("%s has no route to %s.", k.Agent, address).fix("Use an agent pool in that network, or give another address of the server.")
	case errors.Is(err, syscall.EPERM), errors.Is(err, syscall.EACCES):
		return failed("%s does not let the agent connect to %s.", k.Agent, address).
			fix("%s must allow outgoing TCP to port %s of %s.", k.Agent, port, address)
	}
	return failed("%s could not connect: %v.", k.Agent, err)
}

// source names this machine as a firewall on the way to the address knows it, unless there is NAT.
func (k *check) source(to netip.Addr) string {
	// Connecting a UDP socket picks a route, and sends nothing.
	conn, err := k.dial(context.Background(), "udp", netip.AddrPortFrom(to, 9).String())
	if err != nil {
		return k.Agent
	}
	defer conn.Close()
	host, _, err := net.SplitHostPort(conn.LocalAddr().String())
	if err != nil {
		return k.Agent
	}
	return k.Agent + " (" + host + ")"
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}
