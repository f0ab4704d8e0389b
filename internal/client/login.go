package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// User is the holder of a token.
type User struct {
	Identity
	Name string `json:"username"`
}

// Account returns whose token the Client has.
func (c *Client) Account(ctx context.Context) (User, error) {
	return get[User](ctx, c, "account/details")
}

// loginService is login.v1 in a server's discovery document.
type loginService struct {
	Client string
	Authz  string
	Token  string
	Ports  [2]int
}

// Login gets a token as the CLIs do: by OAuth's authorization code with PKCE,
// and a redirect to loopback. visit must bring the user to the URL.
func (c *Client) Login(ctx context.Context, visit func(url string)) (string, error) {
	service, err := c.discoverLogin(ctx)
	if err != nil {
		return "", err
	}
	authorize, err := c.loginURL(service.Authz)
	if err != nil {
		return "", err
	}
	listener, err := listenWithin(service.Ports)
	if err != nil {
		return "", err
	}
	state, verifier := rand.Text(), rand.Text()+rand.Text()
	redirect := fmt.Sprintf("http://localhost:%d/login", listener.Addr().(*net.TCPAddr).Port)
	challenge := sha256.Sum256([]byte(verifier))
	authorize.RawQuery = url.Values{
		"response_type": {"code"}, "client_id": {service.Client}, "redirect_uri": {redirect}, "state": {state},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}.Encode()
	visit(authorize.String())
	code, err := awaitCode(ctx, listener, state)
	if err != nil {
		return "", err
	}
	return c.redeem(ctx, service, url.Values{
		"grant_type": {"authorization_code"}, "client_id": {service.Client}, "redirect_uri": {redirect}, "code": {code}, "code_verifier": {verifier},
	})
}

const discoveryPath = "/.well-known/terraform.json"

func (c *Client) discoverLogin(ctx context.Context) (loginService, error) {
	services, err := parse[struct {
		Login loginService `json:"login.v1"`
	}](c.send(ctx, http.MethodGet, c.address+discoveryPath, nil))
	if err == nil && services.Login.Authz == "" {
		err = fmt.Errorf("%s offers no sign-in through a browser: pass a token with --with-token", c.Host())
	}
	return services.Login, err
}

// loginURL resolves a URL of the discovery document. One goes to a browser, so
// it may have no scheme that would start another program.
func (c *Client) loginURL(reference string) (*url.URL, error) {
	resolved, err := url.Parse(c.address + discoveryPath)
	if err == nil {
		resolved, err = resolved.Parse(reference)
	}
	if err != nil || resolved.Scheme != "https" && !strings.HasPrefix(c.address, resolved.Scheme+"://") {
		return nil, fmt.Errorf("the server's login.v1 names %q, which is not an HTTPS URL", reference)
	}
	return resolved, nil
}

func listenWithin(ports [2]int) (listener net.Listener, err error) {
	for port := ports[0]; port <= ports[1]; port++ {
		if listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free for the browser's answer: end other logins, or use --with-token", ports[0], ports[1])
}

// awaitCode serves the browser's return, and closes the listener.
func awaitCode(ctx context.Context, listener net.Listener, state string) (string, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Any page can make a browser call here, and must not end the wait.
		if r.URL.Path != "/login" || r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that headland login is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page, and go back to the terminal.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }() // it ends with the Shutdown below
	defer func() {
		// The page must get out, but a browser's spare connection is not waited for.
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		_ = server.Shutdown(brief)
	}()
	select {
	case answer := <-answers:
		if answer.Get("code") == "" {
			return "", fmt.Errorf("the sign-in was not approved: %s", cmp.Or(answer.Get("error_description"), answer.Get("error")))
		}
		return answer.Get("code"), nil
	case <-ctx.Done():
		return "", errors.New("no browser came back from the sign-in: try again, or use --with-token")
	}
}

func (c *Client) redeem(ctx context.Context, service loginService, form url.Values) (string, error) {
	endpoint, err := c.loginURL(service.Token)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Token       string `json:"access_token"`
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}
	if json.NewDecoder(response.Body).Decode(&answer) != nil || answer.Token == "" {
		return "", fmt.Errorf("the server gave no token (%s): sign in again", cmp.Or(answer.Description, answer.Error, response.Status))
	}
	return answer.Token, nil
}
