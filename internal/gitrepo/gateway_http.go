package gitrepo

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	secretHeader = "Headland-Gateway"
	// discovery is what Git asks for first, and the only request that may be redirected.
	discovery    = "/info/refs"
	maxRedirects = 5
	maxRequest   = 16 * size.MB
	// patience is how long a remote may take to begin its first answer.
	patience = 30 * time.Second
)

// A relay passes Git's HTTP requests on.
type relay struct {
	*gateway
	client *http.Client
	base   atomic.Pointer[url.URL] // the repository, after any redirect
}

func (g *gateway) serveHTTP(ctx context.Context, listener net.Listener) {
	// The gateway's own count passes the limit first, and has the better message.
	r := &relay{gateway: g, client: g.repo.store.network.Client(outbound.Limits{MaxAnswer: g.repo.store.limits.Fetch + size.MB})}
	r.base.Store(g.target.url())
	server := &http.Server{Handler: r, ReadHeaderTimeout: patience, BaseContext: func(net.Listener) context.Context { return ctx }}
	_ = server.Serve(listener) // until it is closed
	server.Close()
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if !r.admits(request.Header.Get(secretHeader)) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	// Git hangs up once it has read enough, which is no failure of the remote.
	if err := r.pass(w, request); err != nil && request.Context().Err() == nil {
		r.fail(err)
	}
}

func (r *relay) pass(w http.ResponseWriter, request *http.Request) error {
	ask := r.forward
	if request.URL.Path == discovery {
		ask = r.discover
	}
	response, err := ask(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// From a server of plain files, Git asks for objects that may not be there.
	probe := request.Method == http.MethodGet && request.URL.Path != discovery
	if response.StatusCode == http.StatusNotFound && probe {
		w.WriteHeader(http.StatusNotFound)
		return nil
	}
	if err := r.judge(response); err != nil {
		return err
	}
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	if _, err := io.Copy(io.MultiWriter(r.gateway, w), response.Body); err != nil {
		// Git must not take a part for the whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (r *relay) forward(request *http.Request) (*http.Response, error) {
	// With its length known, since some servers take no chunked request.
	body, err := io.ReadAll(maxRequest.Limit(request.Body, "Git's request"))
	if err != nil {
		return nil, err
	}
	return r.send(request, r.base.Load().JoinPath(request.URL.Path), string(body))
}

// discover follows redirects, as for a repository that was renamed.
func (r *relay) discover(request *http.Request) (*http.Response, error) {
	silence := time.AfterFunc(patience, func() { r.fail(r.unreachable(context.DeadlineExceeded)) })
	defer silence.Stop()
	at := r.base.Load().JoinPath(discovery)
	at.RawQuery = request.URL.RawQuery
	for range maxRedirects + 1 {
		response, err := r.send(request, at, "")
		if err != nil {
			return nil, err
		}
		next, err := response.Location()
		if response.StatusCode/100 != 3 || errors.Is(err, http.ErrNoLocation) {
			return response, nil
		}
		response.Body.Close()
		switch {
		case err != nil, !strings.HasSuffix(next.Path, discovery):
			return nil, unreadable(r.target, "it redirects to something that is not a Git repository, such as a sign-in page")
		case next.Scheme != "https" && next.Scheme != at.Scheme:
			return nil, unreadable(r.target, "it redirects to a URL that is not HTTPS")
		}
		at, next.User = next, nil
		r.base.Store(&url.URL{Scheme: at.Scheme, Host: at.Host, Path: strings.TrimSuffix(at.Path, discovery)})
	}
	return nil, unreadable(r.target, "it redirects more than %d times", maxRedirects)
}

func (r *relay) send(original *http.Request, to *url.URL, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(original.Context(), original.Method, to.String(), strings.NewReader(body))
	if err != nil {
		return nil, r.unreachable(err)
	}
	for _, name := range []string{"Accept", "Content-Encoding", "Content-Type", "Git-Protocol", "Pragma", "User-Agent"} {
		if value := original.Header.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	if credentials := r.basicCredentials(); credentials != "" && r.own.sharesPasswordWith(to) {
		request.Header.Set("Authorization", "Basic "+credentials)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, r.unreachable(err)
	}
	return response, nil
}

func (g *gateway) basicCredentials() string {
	remote := g.repo.remote
	if remote.Username == "" && remote.Password == "" {
		return ""
	}
	return base64.StdEncoding.EncodeToString([]byte(cmp.Or(remote.Username, "git") + ":" + remote.Password))
}

// judge words an answer that is not Git's. Its body is never shown, or users
// could read pages on the server's network.
func (r *relay) judge(response *http.Response) error {
	status, signedIn := response.StatusCode, response.Request.Header.Get("Authorization") != ""
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case denied && signedIn:
		return denial{unreadable(r.target, "it refused the connection's credentials (HTTP %d); they may have expired, or lack the right to read it", status)}
	case denied && r.basicCredentials() != "":
		return unreadable(r.target, "%s asks for credentials (HTTP %d), and the connection's go only to %s over %s",
			response.Request.URL.Host, status, r.own.url().Host, strings.ToUpper(r.own.scheme))
	case denied:
		return unreadable(r.target, "it asks for credentials (HTTP %d), and the connection has none for HTTP", status)
	case status == http.StatusNotFound:
		return unreadable(r.target, "it does not exist, or the connection may not see it (HTTP 404)")
	case status != http.StatusOK:
		return unreadable(r.target, "it answered HTTP %d %s", status, http.StatusText(status))
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return unreadable(r.target, "it answered with a web page, not as a Git repository")
	}
	return nil
}
