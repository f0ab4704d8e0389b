package edge

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// BehindProxies gives each request the address of its client, if it came through
// trusted proxies. X-Forwarded-For is read from its end, since a client can write the start.
func BehindProxies(trusted []netip.Prefix, next http.Handler) http.Handler {
	if len(trusted) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sender, _ := netip.ParseAddrPort(r.RemoteAddr) // a Unix socket has none, and is no proxy
		for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
			if !slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Contains(sender.Addr().Unmap()) }) {
				break
			}
			if sender = parseHop(strings.TrimSpace(hop)); sender.IsValid() {
				r.RemoteAddr = sender.String()
			}
		}
		next.ServeHTTP(w, r)
	})
}

// parseHop reads an address, to which some proxies add the port.
func parseHop(text string) netip.AddrPort {
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return netip.AddrPortFrom(address.Unmap().WithZone(""), 0)
}
