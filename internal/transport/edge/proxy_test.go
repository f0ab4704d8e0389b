package edge_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/headland-iac/headland/internal/transport/edge"
)

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	for name, c := range map[string]struct {
		peer      string
		forwarded []string
		want      string
	}{
		"a stranger":      {"192.0.2.1:5", []string{"198.51.100.1"}, "192.0.2.1"},
		"one proxy":       {"10.0.0.1:5", []string{"198.51.100.1"}, "198.51.100.1"},
		"a client's own":  {"10.0.0.1:5", []string{"203.0.113.9, 198.51.100.1"}, "198.51.100.1"},
		"two proxies":     {"10.0.0.1:5", []string{"[2001:db8::1]:77", "10.0.0.2"}, "2001:db8::1"},
		"no header":       {"10.0.0.1:5", nil, "10.0.0.1"},
		"not an address":  {"10.0.0.1:5", []string{"203.0.113.9, unknown"}, "10.0.0.1"},
		"the unix socket": {"@", []string{"198.51.100.1"}, ""},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.RemoteAddr, r.Header["X-Forwarded-For"] = c.peer, c.forwarded
		var got string
		note := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = edge.Address(r) })
		edge.BehindProxies([]netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, note).ServeHTTP(httptest.NewRecorder(), r)
		if got != c.want {
			t.Errorf("%s: the client is %q, want %q", name, got, c.want)
		}
	}
}
