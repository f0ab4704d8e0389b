// Package client calls a server's public API for Headland's own commands and its operator.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/buildinfo"
	"github.com/headland-iac/headland/internal/platform/certs"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

const (
	// patience is how long a call is repeated for a server that is busy or away.
	patience   = 5 * time.Minute
	retryPause = time.Second
)

// Client calls one server.
type Client struct {
	address, token string
	http           *http.Client
	patient        bool
}

// New returns a Client, and checks that the server answers.
func New(ctx context.Context, connection Connection) (*Client, error) {
	address, err := ResolveAddress(connection.Address)
	if err != nil {
		return nil, err
	}
	token, err := resolveToken(connection.Token, address)
	if err != nil {
		return nil, err
	}
	c, err := Anonymous(ctx, address, connection.CAFile)
	if err != nil {
		return nil, err
	}
	return c.WithToken(token), nil
}

// Anonymous is New for someone who has no token yet.
func Anonymous(ctx context.Context, address *url.URL, caFile string) (*Client, error) {
	c, err := Lasting(address, caFile, false)
	if err != nil {
		return nil, err
	}
	_, err = c.send(ctx, http.MethodGet, "ping", nil)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("the certificate of %s is not trusted: pass the server's tls/ca.pem with --ca-file or SSL_CERT_FILE (%w)", address, errors.Unwrap(err))
	} else if err != nil {
		return nil, fmt.Errorf("no Headland server answers at %s: %w", address, err)
	}
	return c, nil
}

// Lasting is Anonymous for a process that must also start while the server is away.
func Lasting(address *url.URL, caFile string, trustAnyone bool) (*Client, error) {
	roots, err := certs.Pool(caFile)
	if err != nil {
		return nil, err
	}
	return &Client{address: address.String(), http: &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots, InsecureSkipVerify: trustAnyone},
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: 2 * time.Minute, ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
	}}}, nil
}

// Same reports whether two clients call in the same way, as the same holder.
func (c *Client) Same(other *Client) bool { return *c == *other }

// WithToken returns a Client that calls as the token's holder.
func (c *Client) WithToken(token string) *Client {
	other := *c
	other.token = token
	return &other
}

// Patient returns a Client that waits out a restart of the server, in calls that
// are safe to repeat. It is for commands that must see something through.
func (c *Client) Patient() *Client {
	other := *c
	other.patient = true
	return &other
}

// Address returns the server's URL.
func (c *Client) Address() string { return c.address }

// Host returns the server's name, as a cloud block would have it.
func (c *Client) Host() string {
	_, host, _ := strings.Cut(c.address, "://")
	return engine.HostKey(host)
}

// nearby returns a signed URL at the address that this client uses. The server's public one,
// which its links have, may be out of reach from inside a cluster.
func (c *Client) nearby(signed string) string {
	parsed, err := url.Parse(signed)
	if err != nil {
		return signed
	}
	return c.address + parsed.RequestURI()
}

// Refusal is a server's explanation of why it did not do something.
type Refusal struct {
	Status int
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

// Unreachable is a call that got no answer.
type Unreachable struct {
	Host string
	Err  error
}

func (u *Unreachable) Error() string { return fmt.Sprintf("calling %s: %v", u.Host, u.Err) }

func (u *Unreachable) Unwrap() error { return u.Err }

// Refused reports whether err is a Refusal with that status.
func Refused(err error, status int) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Status == status
}

// open makes a call, and returns the body of its answer. target is relative to
// the API, or a whole URL, which gets no token. A call that was turned away as
// one too many has had no effect, so any is repeated then.
func (c *Client) open(ctx context.Context, method, target string, body *io.SectionReader) (io.ReadCloser, error) {
	for began := time.Now(); ; {
		request, err := c.request(ctx, method, target, body)
		if err != nil {
			return nil, err
		}
		response, err := c.do(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode < http.StatusMultipleChoices {
			return response.Body, nil
		}
		refusal, wait := readRefusal(response), retryAfter(response.Header)
		if refusal.Status != http.StatusTooManyRequests || time.Since(began)+wait > patience {
			return nil, refusal
		}
		if err := sleep.For(ctx, wait); err != nil {
			return nil, err
		}
	}
}

func (c *Client) request(ctx context.Context, method, target string, body *io.SectionReader) (*http.Request, error) {
	own := !strings.HasPrefix(target, "https://") && !strings.HasPrefix(target, "http://")
	if strings.HasPrefix(target, "/") {
		target = c.address + target
	} else if own {
		target = c.address + "/api/v2/" + target
	}
	request, err := http.NewRequestWithContext(ctx, method, target, nil)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(body.Outer())), nil }
		request.Body, request.ContentLength = io.NopCloser(io.NewSectionReader(body.Outer())), body.Size()
	}
	if own && c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
		request.Header.Set("Content-Type", "application/vnd.api+json")
	}
	return request, nil
}

func (c *Client) do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "Headland/"+buildinfo.Version())
	response, err := c.http.Do(request)
	if fault, ok := errors.AsType[*url.Error](err); ok {
		return nil, &Unreachable{request.URL.Host, fault.Err} // a signed URL is a secret
	}
	return response, err
}

func readRefusal(response *http.Response) *Refusal {
	defer response.Body.Close()
	var document struct {
		Errors []struct{ Detail string }
	}
	if json.NewDecoder(response.Body).Decode(&document) != nil || len(document.Errors) == 0 {
		return &Refusal{response.StatusCode, "the server answered " + response.Status}
	}
	return &Refusal{response.StatusCode, document.Errors[0].Detail}
}

// retryAfter reads the server's header, or else that of a proxy before it.
func retryAfter(header http.Header) time.Duration {
	seconds, err := strconv.ParseFloat(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("Retry-After")), 64)
	if err != nil || seconds < 0 || seconds > time.Hour.Seconds() {
		return retryPause
	}
	return time.Duration(seconds*float64(time.Second)) + time.Millisecond
}

// send is open for an answer that fits in memory.
func (c *Client) send(ctx context.Context, method, target string, body *io.SectionReader) ([]byte, error) {
	answer, err := c.open(ctx, method, target, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// insist is send for a call that is safe to repeat.
func (c *Client) insist(ctx context.Context, method, target string, body *io.SectionReader) ([]byte, error) {
	for began := time.Now(); ; {
		answer, err := c.send(ctx, method, target, body)
		refusal, refused := errors.AsType[*Refusal](err)
		if err == nil || !c.patient || refused && refusal.Status < http.StatusInternalServerError || time.Since(began) > patience {
			return answer, err
		}
		if err := sleep.For(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}
