package migrate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

const (
	// attempts bounds the tries of a call that fails. With the pauses between
	// them, they outlast a server's restart.
	attempts      = 10
	firstAttempts = 5
	firstPause    = 100 * time.Millisecond
	maxPause      = 15 * time.Second
	// maxThrottled bounds how long one call waits for a rate limit.
	maxThrottled = 15 * time.Minute
)

// api calls an organization through HCP Terraform's API, at either end. It repeats
// every call, so its users must expect one to have taken effect twice.
type api struct {
	client       *client.Client
	organization string
	// timeout is how long a call may go without moving a byte.
	timeout time.Duration
	// quietUntil is the Unix time in nanoseconds before which a 429 has asked for no calls.
	quietUntil atomic.Int64
	// answered is set by the first answer. Until then, a failure is likely a wrong address.
	answered atomic.Bool
}

// refusal is an answer other than a success.
type refusal struct {
	client.Refusal
	// attribute is the one that the server objects to, if it says.
	attribute string
}

func (r *refusal) Error() string { return r.Detail }

func refused(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.Status == status
}

// call hands the body of a successful answer to read.
func (a *api) call(ctx context.Context, method, target string, body *io.SectionReader, read func(io.Reader) error) error {
	for began, failures := time.Now(), 0; ; {
		if err := sleep.For(ctx, time.Until(time.Unix(0, a.quietUntil.Load()))); err != nil {
			return err
		}
		err := a.attempt(ctx, method, target, body, read)
		if refused(err, http.StatusTooManyRequests) && time.Since(began) < maxThrottled {
			continue
		}
		if r, ok := errors.AsType[*refusal](err); err == nil || ok && r.Status < 500 && r.Status != http.StatusRequestTimeout {
			return err
		}
		if failures++; failures == attempts || failures == firstAttempts && !a.answered.Load() {
			return fmt.Errorf("%w (tried %d times)", err, failures)
		}
		wait := min(firstPause<<failures, maxPause)
		if err := sleep.For(ctx, wait/2+rand.N(wait/2)); err != nil {
			return err
		}
	}
}

func (a *api) attempt(ctx context.Context, method, target string, body *io.SectionReader, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(a.timeout, func() { cancel(fmt.Errorf("nothing came for %s", a.timeout)) })
	defer watchdog.Stop()
	moved := func() { watchdog.Reset(a.timeout) }
	if body != nil {
		body = io.NewSectionReader(watchedFile{body, moved}, 0, body.Size())
	}
	response, err := a.client.Attempt(ctx, method, target, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	a.answered.Store(true)
	if response.StatusCode == http.StatusTooManyRequests {
		a.quietUntil.Store(max(a.quietUntil.Load(), time.Now().Add(client.RetryAfter(response)).UnixNano()))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return readRefusal(response)
	}
	return read(watchedStream{response.Body, moved})
}

func readRefusal(response *http.Response) *refusal {
	var document struct {
		Errors []struct {
			Title, Detail string
			Source        struct{ Pointer string }
		}
	}
	r := &refusal{Refusal: client.Refusal{Status: response.StatusCode, Detail: response.Request.URL.Host + " answered " + response.Status}}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&document) == nil && len(document.Errors) > 0 {
		first := document.Errors[0]
		r.Detail, r.attribute = cmp.Or(first.Detail, first.Title, r.Detail), path.Base(first.Source.Pointer)
	}
	return r
}

type watchedFile struct {
	io.ReaderAt
	moved func()
}

func (w watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	w.moved()
	return w.ReaderAt.ReadAt(p, offset)
}

type watchedStream struct {
	io.Reader
	moved func()
}

func (w watchedStream) Read(p []byte) (int, error) {
	w.moved()
	return w.Reader.Read(p)
}

// resource is the wire form of anything.
type resource struct {
	ID            string    `json:"id,omitempty"`
	Type          string    `json:"type,omitempty"`
	Attributes    Settings  `json:"attributes,omitempty"`
	Relationships relations `json:"relationships,omitempty"`
}

type document[D any] struct {
	Data D `json:"data"`
}

type relations map[string]document[json.RawMessage]

// set points a relationship to one resource, if there is one.
func (r relations) set(name, id string) relations {
	if id != "" {
		r[name] = document[json.RawMessage]{encode(resource{ID: id})}
	}
	return r
}

// setAll is set for a relationship to many.
func (r relations) setAll(name string, all []resource) {
	if len(all) > 0 {
		r[name] = document[json.RawMessage]{encode(all)}
	}
}

func (r resource) name() string { return r.Attributes.text("name") }

func (r resource) related(name string) string {
	return convert[resource](r.Relationships[name].Data).ID
}

func (r resource) allRelated(name string) []resource {
	return convert[[]resource](r.Relationships[name].Data)
}

// within returns the path of something in the organization.
func (a *api) within(rest string) string { return "organizations/" + a.organization + "/" + rest }

func (a *api) exchange(ctx context.Context, method, target string, body *io.SectionReader) (resource, error) {
	var answer document[resource]
	err := a.call(ctx, method, target, body, func(r io.Reader) error {
		text, err := io.ReadAll(r)
		if err != nil || len(text) == 0 {
			return err
		}
		return json.Unmarshal(text, &answer)
	})
	return answer.Data, err
}

func (a *api) get(ctx context.Context, target string) (resource, error) {
	return a.exchange(ctx, http.MethodGet, target, nil)
}

func body[D any](data D) *io.SectionReader { return section(encode(document[D]{data})) }

func section(text []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text)))
}

// list reads every page. Some of the API's lists come whole, and name no next one.
func (a *api) list(ctx context.Context, target string) (all []resource, err error) {
	separator, seen := "?", map[string]bool{}
	if strings.Contains(target, "?") {
		separator = "&"
	}
	for number := 1; ; number++ {
		var page struct {
			Data []resource
			Meta struct {
				Pagination struct {
					Next int `json:"next-page"`
				}
			}
		}
		numbered := fmt.Sprintf("%s%spage%%5Bsize%%5D=100&page%%5Bnumber%%5D=%d", target, separator, number)
		if err := a.call(ctx, http.MethodGet, numbered, nil, func(r io.Reader) error { return json.NewDecoder(r).Decode(&page) }); err != nil {
			return nil, err
		}
		for _, r := range page.Data {
			// What is added meanwhile pushes the end of one page onto the next.
			if r.ID == "" || !seen[r.ID] {
				seen[r.ID], all = true, append(all, r)
			}
		}
		if page.Meta.Pagination.Next <= number {
			return all, nil
		}
	}
}

// download returns what is at a target.
func (a *api) download(target string) content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		return a.call(ctx, http.MethodGet, target, nil, read)
	}
}

// lock takes a workspace's lock, or finds it taken for the same reason.
func (a *api) lock(ctx context.Context, workspaceID, reason string) error {
	_, err := a.exchange(ctx, http.MethodPost, "workspaces/"+workspaceID+"/actions/lock", section(encode(map[string]string{"reason": reason})))
	if refused(err, http.StatusConflict) {
		if w, _ := a.get(ctx, "workspaces/"+workspaceID); lockedFor(w, reason) {
			return nil
		}
	}
	return err
}

func lockedFor(w resource, reason string) bool {
	return setting[bool](w.Attributes, "locked") && w.Attributes.text("locked-reason") == reason
}
