// Package uplink is the agent's side of the protocol in package agentproto.
// Every call is repeated until it is answered, refused for good, or canceled.
package uplink

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/certs"
	"github.com/headland-iac/headland/internal/platform/localsock"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// callTimeout is longer than a server holds any call, and shorter than a lease.
	callTimeout = 30 * time.Second
)

// Address says how to reach a server.
type Address struct {
	URL    string `json:"url"`
	CAFile string `json:"ca_file,omitempty"`
	// Socket, if set, is the Unix socket at which the server of a built-in agent
	// listens. Unlike a port, it is the same after every restart.
	Socket string `json:"socket,omitempty"`
}

// Client calls one server with one token.
type Client struct {
	base      *url.URL
	transport *http.Transport
	token     string
	log       *slog.Logger
	// timeout and backoff bound one try and the pause after it.
	timeout, backoff time.Duration
	// down keeps an outage to one line in the log.
	down *atomic.Bool
}

// New returns a Client. It makes no call yet.
func New(address Address, token string, log *slog.Logger) (*Client, error) {
	base, err := url.Parse(strings.TrimRight(address.URL, "/"))
	if err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" {
		return nil, fmt.Errorf("the address %q is not a URL such as https://headland.example.com", address.URL)
	}
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           dial,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: 2 * callTimeout,
		IdleConnTimeout:       time.Minute,
		MaxIdleConnsPerHost:   8,
	}
	if address.Socket != "" {
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return localsock.Dial(ctx, address.Socket) }
	}
	if address.CAFile != "" {
		roots, err := certs.Pool(address.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &Client{base: base, transport: transport, token: token, log: log, timeout: callTimeout, backoff: maxBackoff, down: new(atomic.Bool)}, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatient{conn}, nil
}

// impatient gives up on a peer that has stopped reading, so that an upload is
// tried again and does not hang for good.
type impatient struct{ net.Conn }

func (c impatient) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(2 * callTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// ForJob returns a client for a job's token, which tries often enough to keep
// the job's lease.
func (c *Client) ForJob(job agentproto.Job, token string) *Client {
	forJob := *c
	forJob.token, forJob.timeout, forJob.backoff = token, min(callTimeout, job.Lease/2), min(maxBackoff, job.Lease/8)
	return &forJob
}

// Forward sends a request for the public API to the server, once.
func (c *Client) Forward(r *http.Request) (*http.Response, error) {
	r.URL.Scheme, r.URL.Host, r.Host = c.base.Scheme, c.base.Host, ""
	r.URL.Path, r.URL.RawPath = c.base.Path+r.URL.Path, ""
	return c.transport.RoundTrip(r)
}

// request is one call, in a form that can be sent again.
type request struct {
	route string
	// values fill the route's wildcards.
	values      []string
	contentType string
	body        func() io.Reader
	read        func(io.Reader) error
	// streams marks a call whose length no time-out can foresee.
	streams bool
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func (c *Client) try(ctx context.Context, q request) error {
	if !q.streams {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	method, path, _ := strings.Cut(q.route, " ")
	for _, value := range q.values {
		path = strings.Replace(path, wildcard.FindString(path), url.PathEscape(value), 1)
	}
	var body io.Reader
	if q.body != nil {
		body = q.body()
	}
	r, err := http.NewRequestWithContext(ctx, method, c.base.String()+agentproto.Prefix+path, body)
	if err != nil {
		return &Refusal{Message: err.Error()}
	}
	r.Header.Set("Authorization", "Bearer "+c.token)
	r.Header.Set("Content-Type", q.contentType)
	r.Header.Set(agentproto.VersionHeader, strconv.Itoa(agentproto.Version))
	response, err := c.transport.RoundTrip(r)
	if err != nil {
		return c.explain(err)
	}
	defer response.Body.Close()
	if err := c.check(response); err != nil || q.read == nil {
		return err
	}
	return q.read(response.Body)
}

func (c *Client) check(response *http.Response) error {
	status := response.StatusCode
	transient := status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	version, err := strconv.Atoi(response.Header.Get(agentproto.VersionHeader))
	switch {
	case err != nil && transient:
		return fmt.Errorf("%s answered %s", c.base, response.Status)
	case err != nil && status == http.StatusRequestEntityTooLarge:
		return &Refusal{Status: status, Message: fmt.Sprintf("a proxy in front of %s refused the upload as too large", c.base)}
	case err != nil:
		return &SetupError{fmt.Sprintf("%s is not a Headland server: it answered %s without the agent protocol; check the address and its scheme", c.base, response.Status)}
	}
	if err := agentproto.CheckProtocol(agentproto.Version, version); err != nil {
		return &SetupError{err.Error()}
	}
	if status < http.StatusMultipleChoices {
		return nil
	}
	problem := agentproto.Problem{Message: response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&problem) // the status will do
	if transient {
		return errors.New(problem.Message)
	}
	return &Refusal{Status: status, Message: problem.Message}
}

// do repeats a request until it succeeds or fails with an error that is final.
func (c *Client) do(ctx context.Context, q request, final func(error) bool) error {
	for pause := firstBackoff; ; pause = min(2*pause, c.backoff) {
		err := c.try(ctx, q)
		switch {
		case err == nil:
			if c.down.CompareAndSwap(true, false) {
				c.log.InfoContext(ctx, "the server answers again")
			}
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case final(err):
			return err
		case c.down.CompareAndSwap(false, true):
			c.log.WarnContext(ctx, "a call to the server failed, and will be repeated until it works", "error", err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
