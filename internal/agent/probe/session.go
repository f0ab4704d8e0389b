package probe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// maxAnswer is how much of an answer is read. Keystone's catalogues are the largest that are needed whole.
const maxAnswer = 4 << 20

// A session makes requests of a target that was reached.
type session struct {
	target
	client *http.Client
	leaf   *x509.Certificate // nil without TLS
}

func (k *check) newSession(to target) *session {
	return &session{target: to, client: &http.Client{
		Timeout:   k.Timeout,
		Transport: &http.Transport{Proxy: http.ProxyURL(to.proxy), DialContext: k.dial, TLSClientConfig: to.tls, DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			// A body has a password in it, and a header must not leave TLS or its server.
			if via[0].Method != http.MethodGet || len(via) > 5 {
				return http.ErrUseLastResponse
			}
			if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme {
				next.Header.Del("Authorization")
			}
			return nil
		},
	}}
}

type request struct {
	method, url   string
	authorization string
	body          any // for JSON
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (s *session) get(ctx context.Context, path, authorization string) (answer, error) {
	return s.send(ctx, request{method: http.MethodGet, url: s.url.JoinPath(path).String(), authorization: authorization})
}

func (s *session) post(ctx context.Context, path, authorization string, body any) (answer, error) {
	return s.send(ctx, request{method: http.MethodPost, url: s.url.JoinPath(path).String(), authorization: authorization, body: body})
}

func (s *session) send(ctx context.Context, r request) (answer, error) {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return answer{}, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("User-Agent", "headland-check")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.authorization != "" {
		req.Header.Set("Authorization", r.authorization)
	}
	response, err := s.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return answer{status: response.StatusCode, header: response.Header, body: content}, err
}

// holds reports whether the answer is a success in JSON, which it reads into v.
func (a answer) holds(v any) bool { return a.ok() && json.Unmarshal(a.body, v) == nil }

func (a answer) ok() bool { return a.status/100 == 2 }

// String gives the status, with the reason if it is where one of the four kinds
// of server puts it. No other part of a body is ever shown.
func (a answer) String() string {
	type message struct{ Message string }
	var (
		lxd      struct{ Error string }
		keystone struct{ Error message }
		other    struct {
			Message string
			Errors  [1]message
		}
	)
	for _, form := range []any{&lxd, &keystone, &other} {
		_ = json.Unmarshal(a.body, form) // at most one fits
	}
	status := fmt.Sprintf("%d %s", a.status, http.StatusText(a.status))
	if reason := cmp.Or(lxd.Error, keystone.Error.Message, other.Message, other.Errors[0].Message); reason != "" {
		return fmt.Sprintf("%s (%s)", status, reason)
	}
	return status
}

// unexpected is the result of a request that failed, or was answered as no such server would.
func unexpected(kind string, a answer, err error) result {
	switch {
	case err != nil:
		return failed("The request failed: %v.", cause(err))
	case a.status >= http.StatusInternalServerError, a.status == http.StatusTooManyRequests:
		return failed("The server answered %s.", a).fix("See its log, and check again.")
	}
	return failed("The server answered %s, and not as %s would.", a, kind).fix("Check the address, with its port and path.")
}

// cause leaves out the URL with which net/http begins an error.
func cause(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// open reaches the server at an address in a credential.
func (k *check) open(ctx context.Context, address string, settings tlsSettings, to target) *session {
	var badAddress, badSettings error
	to.url, badAddress = url.Parse(address)
	to.tls, badSettings = settings.config()
	if err := cmp.Or(badAddress, badSettings); err != nil {
		k.record(unusable(err))
		return nil
	}
	return k.reach(ctx, to)
}

func unusable(err error) result {
	return failed("The credential cannot be used: %v.", cause(err)).fix("Give it again.")
}
