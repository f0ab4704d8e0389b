package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"
)

// TFE returns a go-tfe client that acts as the administrator.
func (s *Server) TFE() *tfe.Client {
	s.t.Helper()
	client, err := tfe.NewClient(&tfe.Config{Address: s.URL, Token: s.Token, HTTPClient: s.http})
	Check(s.t, err)
	return client
}

// Attrs are the attributes of a JSON:API resource.
type Attrs map[string]any

// Document returns the body of a request about one resource.
func Document(kind string, attrs Attrs) any {
	return map[string]any{"data": map[string]any{"type": kind, "attributes": attrs}}
}

// Request calls the server as the administrator. See [Server.RequestAs].
func (s *Server) Request(method, target string, body any) Response {
	s.t.Helper()
	return s.RequestAs(s.Token, method, target, body)
}

// RequestAs calls the server with a token, or with none if that is empty.
// The target is a URL on loopback, an absolute path, or a path beneath /api/v2/. A body of
// type []byte is sent as it is, and any other but nil as JSON.
func (s *Server) RequestAs(token, method, target string, body any) Response {
	s.t.Helper()
	payload, raw := body.([]byte)
	if !raw && body != nil {
		var err error
		payload, err = json.Marshal(body)
		Check(s.t, err)
	}
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.resolve(target), bytes.NewReader(payload))
	Check(s.t, err)
	if method == http.MethodPut {
		req.Header.Set("Content-Type", "application/octet-stream")
	} else {
		req.Header.Set("Content-Type", "application/vnd.api+json")
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}

	return s.send(req, target)
}

// Fetch is a GET with no headers but those given.
func (s *Server) Fetch(target string, header http.Header) Response {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.resolve(target), nil)
	Check(s.t, err)
	req.Header = header
	return s.send(req, target)
}

func (s *Server) send(req *http.Request, target string) Response {
	s.t.Helper()
	resp, err := s.http.Do(req)
	Check(s.t, err)
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	Check(s.t, err)
	return Response{t: s.t, request: req.Method + " " + target, Status: resp.StatusCode, Header: resp.Header, Body: content}
}

func (s *Server) resolve(target string) string {
	switch {
	case strings.HasPrefix(target, s.URL), strings.HasPrefix(target, "http://127.0.0.1:"):
		return target
	case strings.HasPrefix(target, "/"):
		return s.URL + target
	default:
		return s.URL + "/api/v2/" + target
	}
}

// Get reads one resource.
func (s *Server) Get(target string) Resource {
	s.t.Helper()
	return s.Request(http.MethodGet, target, nil).Resource()
}

// A Response is the server's whole answer.
type Response struct {
	t       testing.TB
	request string

	Status int
	Header http.Header
	Body   []byte
}

// Succeeded reports whether the status is 2xx.
func (r Response) Succeeded() bool { return r.Status/100 == 2 }

// OK checks that the status is 2xx.
func (r Response) OK() Response {
	r.t.Helper()
	if !r.Succeeded() {
		r.t.Fatalf("%s answered %d:\n%s", r.request, r.Status, excerpt(string(r.Body)))
	}
	return r
}

// Text returns the body for checking.
func (r Response) Text() Text { return NewText(r.t, "the answer to "+r.request, string(r.Body)) }

// Decode reads the body into v.
func (r Response) Decode(v any) {
	r.t.Helper()
	if err := json.Unmarshal(r.Body, v); err != nil {
		r.t.Fatalf("decoding the answer (%d) to %s: %v\n%s", r.Status, r.request, err, excerpt(string(r.Body)))
	}
}

// Refused checks that the answer is a JSON:API error with one of the statuses,
// and returns what it tells the user: details, and the fields they point to.
func (r Response) Refused(statuses ...int) Text {
	r.t.Helper()
	if !slices.Contains(statuses, r.Status) {
		r.t.Fatalf("%s answered %d, want one of %d:\n%s", r.request, r.Status, statuses, excerpt(string(r.Body)))
	}
	var document struct {
		Errors []struct {
			Status, Title, Detail string
			Source                struct{ Pointer, Parameter string }
		}
	}
	r.Decode(&document)
	if len(document.Errors) == 0 {
		r.t.Fatalf("%s answered %d with no error: %s", r.request, r.Status, r.Body)
	}
	var message strings.Builder
	for _, e := range document.Errors {
		if e.Status != strconv.Itoa(r.Status) || e.Detail == "" {
			r.t.Fatalf("%s answered %d with an error that lacks that status or a detail: %s", r.request, r.Status, r.Body)
		}
		fmt.Fprintln(&message, e.Title, e.Detail, e.Source.Pointer, e.Source.Parameter)
	}
	return NewText(r.t, "the refusal of "+r.request, message.String())
}

// Resource checks that the request succeeded, and returns its primary data.
func (r Response) Resource() Resource {
	r.t.Helper()
	var document struct{ Data Resource }
	r.OK().Decode(&document)
	return document.Data
}

// A Resource is a JSON:API resource. It shows the attributes that are
// Headland's own, which go-tfe drops.
type Resource struct {
	ID         string
	Attributes Attrs
}

// Attr returns a string attribute, or "" if there is none.
func (r Resource) Attr(name string) string {
	value, _ := r.Attributes[name].(string)
	return value
}
