// Package upstream is a client of other registries. It finds their services by
// discovery, and believes no checksum that the publisher has not signed.
package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
)

const maxDocument = 16 * size.MB

// ErrNotFound is wrapped by the error for something that a registry does not have.
var ErrNotFound = errors.New("404 Not Found")

// ErrCutShort is wrapped by the error for an answer that broke off.
var ErrCutShort = errors.New("it was cut short")

// Client calls registries. Its errors are fit for users.
type Client struct {
	http      *http.Client
	addresses map[string]string
}

// New returns a Client. addresses has the URLs of the hosts that are not to be
// asked under their own names.
func New(client *http.Client, addresses map[string]string) *Client {
	c := &Client{http: client, addresses: map[string]string{}}
	for host, address := range addresses {
		c.addresses[strings.ToLower(host)] = strings.TrimRight(address, "/")
	}
	return c
}

// discover returns the base URL of one of a host's services.
func (c *Client) discover(ctx context.Context, host, service string) (*url.URL, error) {
	location, err := url.Parse(cmp.Or(c.addresses[host], "https://"+host) + "/.well-known/terraform.json")
	if err != nil {
		return nil, fmt.Errorf("%s has no valid address", host)
	}
	services, location, err := decode[map[string]json.RawMessage](ctx, c, "the list of services", location)
	if err != nil {
		return nil, err
	}
	var base string
	if json.Unmarshal(services[service], &base) != nil {
		return nil, fmt.Errorf("%s does not offer the service %s", host, service)
	}
	return resolve(location, base)
}

// resolve follows a link in a document, but not from HTTPS to HTTP.
func resolve(document *url.URL, link string) (*url.URL, error) {
	target, err := document.Parse(link)
	if err != nil || link == "" || target.Scheme != "https" && target.Scheme != document.Scheme {
		return nil, fmt.Errorf("%s gave a link that is not an HTTPS URL", document.Host)
	}
	return target, nil
}

func unanswered(target *url.URL, what string, err error) error {
	return fmt.Errorf("asking %s for %s: %s", target.Host, what, outbound.Explain(err))
}

// get returns an answer whose status is 200, or one of others.
func (c *Client) get(ctx context.Context, what string, target *url.URL, others ...int) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, unanswered(target, what, err)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, unanswered(target, what, err)
	}
	status := response.StatusCode
	if status == http.StatusOK || slices.Contains(others, status) {
		return response, nil
	}
	response.Body.Close()
	if status == http.StatusNotFound {
		return nil, fmt.Errorf("asking %s for %s: it answered %w", target.Host, what, ErrNotFound)
	}
	return nil, fmt.Errorf("asking %s for %s: it answered %d %s", target.Host, what, status, http.StatusText(status))
}

// copy writes what is at a URL to w, and returns the URL at which redirects ended.
func (c *Client) copy(ctx context.Context, w io.Writer, what string, target *url.URL, limit size.Bytes) (*url.URL, error) {
	response, err := c.get(ctx, what, target)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	n, err := io.Copy(w, limit.Limit(response.Body, "it"))
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("writing %s to disk: %w", what, fault.Err)
	} else if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil, fmt.Errorf("asking %s for %s: %w after %s", target.Host, what, ErrCutShort, size.Rough(n))
	} else if err != nil {
		return nil, unanswered(target, what, err)
	}
	return response.Request.URL, nil
}

// read returns a small file that a document links to.
func (c *Client) read(ctx context.Context, what string, document *url.URL, link string) ([]byte, error) {
	target, err := resolve(document, link)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	_, err = c.copy(ctx, &content, what, target, maxDocument)
	return content.Bytes(), err
}

// decode returns a document, and the URL against which its links resolve.
func decode[T any](ctx context.Context, c *Client, what string, target *url.URL) (document T, location *url.URL, err error) {
	var content bytes.Buffer
	if location, err = c.copy(ctx, &content, what, target, maxDocument); err != nil {
		return document, nil, err
	}
	if json.Unmarshal(content.Bytes(), &document) != nil {
		return document, nil, fmt.Errorf("asking %s for %s: its answer is not what a registry gives", target.Host, what)
	}
	return document, location, nil
}
