package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// Attempt makes a call once, for a caller with its own documents and its own
// rules for repeating. target is relative to the API, a path on the server, or a
// whole URL, which gets no token. Nor does a redirect to any other address.
func (c *Client) Attempt(ctx context.Context, method, target string, body *io.SectionReader) (*http.Response, error) {
	request, err := c.request(ctx, method, target, body)
	if err != nil {
		return nil, err
	}
	strict := Client{http: &http.Client{Transport: c.http.Transport, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if next.URL.Host != request.URL.Host || next.URL.Scheme != request.URL.Scheme {
			next.Header.Del("Authorization")
		}
		if len(before) >= 10 {
			return errors.New("too many redirects")
		}
		return nil
	}}}
	return strict.do(request)
}

// RetryAfter returns how long an answer of 429 asks its caller to wait.
func RetryAfter(response *http.Response) time.Duration { return retryAfter(response.Header) }
