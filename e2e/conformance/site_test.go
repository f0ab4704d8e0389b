//go:build linux

package conformance_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/platform/mailer/smtptest"
)

// receiver is the path at which the proxy accepts notifications.
const receiver = "/receiver"

// site is a server in a network of its own, behind a proxy that plays HCP
// Terraform's billing service.
type site struct {
	network        *lab.Network
	address, token string
	// env is added to what each test inherits.
	env []string
}

func newSite(t *testing.T, env []string) *site {
	t.Helper()
	network := lab.NewNetwork(t)
	var server *lab.Server
	var listener net.Listener
	network.Do(func() {
		mail := smtptest.Start(t, smtptest.Config{})
		server = lab.StartServer(t, lab.ServerConfig{Scheme: "http", Args: []string{
			"--slots", "16", "--outbound-allow", "127.0.0.1/32",
			"--smtp-url", "smtp://" + mail.Address + "?starttls=off", "--smtp-from", "headland@example.com",
			"--rate-limit", "0", // every test uses the one token
		}})
		listener = lab.Listen(t)
	})
	target, err := url.Parse(server.URL)
	lab.Check(t, err)
	product := httputil.NewSingleHostReverseProxy(target)
	product.Transport = &http.Transport{DialContext: network.Dial, MaxIdleConnsPerHost: 32}

	// Many tests first buy their organization a plan. Headland has nothing to sell.
	mux := http.NewServeMux()
	mux.Handle("/", product)
	mux.HandleFunc("GET /api/v2/admin/feature-sets", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data": [{"type": "feature-sets", "id": "fs-everything"}]}`)
	})
	mux.HandleFunc("POST /api/v2/admin/organizations/{org}/subscription", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("POST "+receiver, func(http.ResponseWriter, *http.Request) {})
	proxy := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	proxy.Start()
	t.Cleanup(proxy.Close)
	return &site{network: network, address: proxy.URL, token: server.Token, env: env}
}

// environment is all that a test inherits. Without TFE_ADDRESS it would call
// the public service.
func (s *site) environment(t *testing.T) []string {
	t.Helper()
	home := lab.TempDir(t)
	return append([]string{
		"HOME=" + home, "TMPDIR=" + home,
		"TFE_ADDRESS=" + s.address, "TFE_TOKEN=" + s.token, "TFE_ADMIN_PROVISION_LICENSES_TOKEN=" + s.token,
		"TFC_RUN_TASK_URL=" + s.address + receiver,
	}, s.env...)
}
