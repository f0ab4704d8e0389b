package outbound

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/platform/size"
)

var (
	loopback = Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
	limits   = Limits{Timeout: time.Minute, MaxAnswer: size.KB}
)

func TestGuard(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1": "", "::ffff:127.0.0.1": "", "10.1.2.3": "", "192.0.2.1": "", "fd12::1": "", "2001:db8::1": "", "64:ff9b::192.0.2.1": "",

		"127.0.0.2":                "loopback address, which Headland calls only if it is started with --outbound-allow 127.0.0.2/32",
		"::1":                      "--outbound-allow ::1/128",
		"169.254.169.254":          "link-local",
		"::ffff:169.254.169.254":   "link-local",
		"64:ff9b::169.254.169.254": "link-local",
		"fe80::1%eth0":             "link-local",
		"fd00:ec2::254":            "metadata",
		"100.100.100.200":          "metadata",
		"0.0.0.0":                  "reserved",
		"0.1.2.3":                  "reserved",
		"::":                       "reserved",
		"224.0.0.1":                "reserved",
	} {
		if err := loopback.Check(netip.MustParseAddr(address)); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", address, err, want)
		}
	}
}

func TestAddressesInDisguise(t *testing.T) {
	for host, want := range map[string]bool{
		"2130706433": true, "0x7F000001": true, "127.1.": true, "app.LOCALHOST": true, "1.example.com": false, "forge1": false,
	} {
		if disguisesAddress(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

// listen returns a server of the test's own, and the count of its requests.
func listen(t *testing.T, handler http.HandlerFunc) (string, *atomic.Int32) {
	calls := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, calls
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

// expect checks the status and body of a call, or the explanation of its failure.
func expect(t *testing.T, client *http.Client, address, want string) {
	t.Helper()
	got, err := func() (string, error) {
		response, err := client.Get(address)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(body)), err
	}()
	if err != nil {
		got = Explain(err)
	}
	if !strings.Contains(got, want) || strings.Contains(got, "secret") {
		t.Errorf("%s gave %q, want %q", address, got, want)
	}
}

func TestGuardActsOnWhatIsDialed(t *testing.T) {
	address, calls := listen(t, say("hello"))
	expect(t, New(Guard{}).Client(limits), address+"/secret", "--outbound-allow")
	expect(t, New(Guard{}).Client(limits), strings.Replace(address, "127.0.0.1", "localhost", 1), "--outbound-allow")
	if calls.Load() != 0 {
		t.Error("a refused call arrived")
	}
	expect(t, New(loopback).Client(limits), address, "200 hello")
}

func TestProxyIsNoWayRoundTheGuard(t *testing.T) {
	target, direct := listen(t, say("direct"))
	proxy, proxied := listen(t, say("by proxy"))
	for want, guard := range map[string]Guard{"200 by proxy": loopback, "--outbound-allow": {}} {
		network := New(guard)
		network.proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy) }
		expect(t, network.Client(limits), target, want)
	}
	if direct.Load() != 0 || proxied.Load() != 1 {
		t.Errorf("the target had %d calls and the proxy %d", direct.Load(), proxied.Load())
	}
}

func TestLimits(t *testing.T) {
	network := New(loopback)
	large, _ := listen(t, say(strings.Repeat("x", 1025)))
	expect(t, network.Client(limits), large, "larger than the limit of 1 KB")

	silent, _ := listen(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	expect(t, network.Client(Limits{Timeout: 50 * time.Millisecond}), silent, "did not answer in time")

	target, _ := listen(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "moved here", r.Referer()) })
	moved, _ := listen(t, http.RedirectHandler(target, http.StatusFound).ServeHTTP)
	expect(t, network.Client(limits), moved, "302")
	expect(t, network.Client(Limits{MaxAnswer: size.KB, Redirects: 1}), moved+"/secret", "200 moved here")
}

func TestExplanationsRepeatNothingThatThePeerSaid(t *testing.T) {
	client := New(loopback).Client(limits)
	notHTTP, _ := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, "secret-banner\r\n\r\n")
		conn.Close()
	})
	expect(t, client, notHTTP, "without a valid answer")
	expect(t, client, strings.Replace(notHTTP, "http", "https", 1), "does not speak TLS")

	untrusted := httptest.NewUnstartedServer(say("hello"))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	expect(t, client, untrusted.URL+"/secret", "its certificate")
}
