// Package client calls a server's public API for Headland's own commands.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/buildinfo"
	"github.com/headland-iac/headland/internal/platform/certs"
)

const (
	// patience is how long a call is repeated for a server that has answered
	// before, so that a restart does not end a command.
	patience   = 5 * time.Minute
	retryPause = time.Second
)

// Client calls one server.
type Client struct {
	address, token string
	http           *http.Client
}

// New returns a Client, and checks that the server answers.
func New(ctx context.Context, connection Connection) (*Client, error) {
	address, token, err := connection.resolve()
	if err != nil {
		return nil, err
	}
	roots, err := certs.Pool(connection.CAFile)
	if err != nil {
		return nil, err
	}
	c := &Client{address: address, token: token, http: &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: 2 * time.Minute, ExpectContinueTimeout: time.Second,
	}}}
	_, err = c.send(ctx, http.MethodGet, "ping", nil)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("the certificate of %s is not trusted: pass the server's tls/ca.pem with --ca-file or SSL_CERT_FILE (%w)", address, errors.Unwrap(err))
	} else if err != nil {
		return nil, fmt.Errorf("no Headland server answers at %s: %w", address, err)
	}
	return c, nil
}

// Host returns the server's name, as a cloud block would have it.
func (c *Client) Host() string {
	_, host, _ := strings.Cut(c.address, "://")
	return engine.HostKey(host)
}

// Refusal is a server's explanation of why it did not do something.
type Refusal struct {
	Status int
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

// send makes one call. target is relative to the API, or a signed URL.
func (c *Client) send(ctx context.Context, method, target string, body io.Reader) ([]byte, error) {
	signed := strings.Contains(target, "://")
	if !signed {
		target = c.address + "/api/v2/" + target
	}
	request, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "Headland/"+buildinfo.Version())
	if !signed {
		request.Header.Set("Authorization", "Bearer "+c.token)
		request.Header.Set("Content-Type", "application/vnd.api+json")
	}
	response, err := c.http.Do(request)
	if fault, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("calling %s: %w", request.URL.Host, fault.Err) // a signed URL is a secret
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	var document struct {
		Errors []struct{ Detail string }
	}
	if json.Unmarshal(answer, &document) != nil || len(document.Errors) == 0 {
		return nil, &Refusal{response.StatusCode, "the server answered " + response.Status}
	}
	return nil, &Refusal{response.StatusCode, document.Errors[0].Detail}
}

// insist makes a call that is safe to repeat, and waits out a server that is away.
func (c *Client) insist(ctx context.Context, method, target string) ([]byte, error) {
	for began := time.Now(); ; {
		answer, err := c.send(ctx, method, target, nil)
		refusal, refused := errors.AsType[*Refusal](err)
		if err == nil || refused && refusal.Status < http.StatusInternalServerError || time.Since(began) > patience {
			return answer, err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Resource is a resource with attributes of type A.
type Resource[A any] struct {
	ID            string                  `json:"id,omitempty"`
	Attributes    A                       `json:"attributes"`
	Relationships map[string]relationship `json:"relationships,omitempty"`
}

type relationship struct {
	Data struct {
		ID string `json:"id"`
	} `json:"data"`
}

func relate(id string) (r relationship) {
	r.Data.ID = id
	return r
}

type document[A any] struct {
	Data Resource[A] `json:"data"`
}

func get[A any](ctx context.Context, c *Client, path string) (Resource[A], error) {
	return decode[A](c.insist(ctx, http.MethodGet, path))
}

func decode[A any](answer []byte, err error) (Resource[A], error) {
	var d document[A]
	if err == nil {
		err = json.Unmarshal(answer, &d)
	}
	return d.Data, err
}

func create[Out, In any](ctx context.Context, c *Client, path string, resource Resource[In]) (Resource[Out], error) {
	body, err := json.Marshal(document[In]{resource})
	if err != nil {
		return Resource[Out]{}, err
	}
	return decode[Out](c.send(ctx, http.MethodPost, path, bytes.NewReader(body)))
}
