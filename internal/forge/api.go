package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

const (
	maxAnswer    = 32 << 20
	maxRedirects = 3
)

// api is the HTTP that the forges have in common. Their SDKs are not used: for
// some twenty calls each, they would add megabytes and slow every start.
type api struct {
	root, web   string
	client      *http.Client
	credentials credentials
	answers     *answers
	// sizeParameter names the size of a page.
	sizeParameter string
	// projects means that repositories are addressed in GitLab's way.
	projects bool
}

// stayOnHost returns a client that follows a renamed repository, but takes the
// token to no other host and never turns a write into a read.
func stayOnHost(client *http.Client) *http.Client {
	staying := *cmp.Or(client, &http.Client{Timeout: time.Minute})
	staying.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		first := via[0]
		if len(via) > maxRedirects || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &staying
}

// An endpoint is an address in the API, or the reason that there is none.
type endpoint struct {
	api *api
	url string
	err error
}

// at returns the endpoint at a path. Each argument stays within one segment of it.
func (a *api) at(format string, args ...any) endpoint {
	return endpoint{api: a, url: a.root}.at(format, args...)
}

func (e endpoint) at(format string, args ...any) endpoint {
	escaped := slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			if text == "" || text == "." || text == ".." {
				e.err = fmt.Errorf("looking for %q: %w", text, ErrNotFound)
			}
			escaped[i] = url.PathEscape(text)
		}
	}
	e.url += fmt.Sprintf(format, escaped...)
	return e
}

var repositoryName = regexp.MustCompile(`^[\w.+-]+(/[\w.+-]+)+$`)

// in returns the endpoint of a repository.
func (a *api) in(repository string) endpoint {
	parts := strings.Split(repository, "/")
	switch {
	case !repositoryName.MatchString(repository), slices.Contains(parts, "."), slices.Contains(parts, ".."), len(parts) > 2 && !a.projects:
		return endpoint{api: a, err: fmt.Errorf("%.100q is not like owner/repository, so %w", repository, ErrNotFound)}
	case a.projects:
		return a.at("/projects/%s", repository)
	default:
		return a.at("/repos/%s/%s", parts[0], parts[1])
	}
}

// with adds a parameter to the query, after which the path is final.
func (e endpoint) with(name, value string) endpoint {
	separator := "?"
	if strings.Contains(e.url, "?") {
		separator = "&"
	}
	e.url += separator + name + "=" + url.QueryEscape(value)
	return e
}

func (e endpoint) get(ctx context.Context, out any) error {
	return e.send(ctx, http.MethodGet, nil, out)
}

// send makes a call with JSON both ways. Either of in and out may be nil.
func (e endpoint) send(ctx context.Context, method string, in, out any) error {
	_, err := e.call(ctx, method, in, out)
	return err
}

func (e endpoint) call(ctx context.Context, method string, in, out any) (http.Header, error) {
	if e.err != nil {
		return nil, e.err
	}
	var payload []byte
	if in != nil {
		var err error
		if payload, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	got, err := e.exchange(ctx, method, payload)
	if got.renewed {
		got, err = e.exchange(ctx, method, payload)
	}
	if err != nil {
		return nil, err
	}
	if out != nil && json.Unmarshal(got.body, out) != nil {
		return nil, fmt.Errorf("the answer from %s is not that of a forge's API: check the connection's kind and addresses", e.api.root)
	}
	return got.header, nil
}

type answer struct {
	header http.Header
	body   []byte
	// renewed means that the token was refused, and another is to be had.
	renewed bool
}

func (e endpoint) exchange(ctx context.Context, method string, payload []byte) (answer, error) {
	token, err := e.api.credentials.token(ctx)
	if err != nil {
		return answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, method, e.url, bytes.NewReader(payload))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Accept", "application/json")
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	// GitHub does not count an unchanged answer against the rate limit.
	last, known := e.api.answers.find(e.url)
	if known && method == http.MethodGet {
		request.Header.Set("If-None-Match", last.header.Get("ETag"))
	}

	response, err := e.api.client.Do(request)
	if err != nil {
		return answer{}, unreachable(ctx, request, err)
	}
	defer response.Body.Close()
	got := answer{header: response.Header}
	if got.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); err != nil {
		return answer{}, unreachable(ctx, request, err)
	}
	switch status := response.StatusCode; {
	case status == http.StatusNotModified && known:
		// The same page may have come to have another after it.
		got.header, got.body = last.header.Clone(), last.body
		maps.Copy(got.header, response.Header)
	case status >= http.StatusMultipleChoices:
		return answer{renewed: status == http.StatusUnauthorized && e.api.credentials.discard(token)}, refuse(status, got, token)
	case method == http.MethodGet && got.header.Get("ETag") != "":
		e.api.answers.keep(e.url, got)
	}
	return got, nil
}

func unreachable(ctx context.Context, request *http.Request, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("calling %s: %w", request.URL.Host, ctx.Err())
	}
	return fmt.Errorf("the forge at %s cannot be reached: %s", request.URL.Host, outbound.Explain(err))
}

// pauses are the waits between attempts at what a forge is still busy with.
var pauses = [...]time.Duration{100 * time.Millisecond, 200 * time.Millisecond, 400 * time.Millisecond, 800 * time.Millisecond, 1500 * time.Millisecond}

// briefly repeats an attempt, for a few seconds at most, while it asks for that.
// It returns the last attempt's error.
func briefly(ctx context.Context, attempt func() (again bool, err error)) error {
	for i := 0; ; i++ {
		again, err := attempt()
		if !again || i == len(pauses) {
			return err
		}
		if err := sleep.For(ctx, pauses[i]); err != nil {
			return err
		}
	}
}
