// Package tfeapi serves the API of HCP Terraform. A handler decodes its
// request, calls one control method and encodes the result; it decides nothing.
package tfeapi

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/platform/throttle"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

const basePath = "/api/v2/"

// API is the handlers, and what they call.
type API struct {
	control.Services
	Keys *seal.Keys
	Log  *slog.Logger
	// URL starts the links in answers. If it is empty, they lead to the host
	// that the request named.
	URL string

	MaxRequest, MaxState, MaxArchive size.Bytes
	// Requests limits each token, and Failures each address that sends bad ones.
	Requests, Failures *throttle.Throttle
}

// call is one request.
type call struct {
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	query  url.Values
	caller *access.Caller
	api    *API
	// included collects the resources that go with the answer.
	included []jsonapi.Resource
}

type handler func(*call) error

// open adapts a handler that needs no token.
func (a *API) open(h handler) http.Handler {
	return edge.Handle(a.Log, jsonapi.WriteFailure, func(w http.ResponseWriter, r *http.Request) error {
		// The clients read these to decide which features to use. They want the
		// name and the dated version of Terraform Enterprise.
		w.Header().Set("TFP-API-Version", "2.6")
		w.Header().Set("TFP-AppName", "Terraform Enterprise")
		w.Header().Set("X-TFE-Version", "v202507-1")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		return h(&call{ctx: r.Context(), w: w, r: r, query: r.URL.Query(), api: a})
	})
}

func (c *call) id() string { return c.r.PathValue("id") }

func (c *call) organization() string { return c.r.PathValue("org") }

func (c *call) body() io.Reader { return edge.LimitedBody(c.r, c.api.MaxRequest, "the request's body") }

// list splits a query parameter at its commas.
func (c *call) list(name string) []string {
	items := strings.FieldsFunc(c.query.Get(name), func(r rune) bool { return r == ',' })
	return items[:min(len(items), 100)]
}

// sort reads the order that a list is asked for in.
func (c *call) sort() db.Sort {
	key, descending := strings.CutPrefix(c.query.Get("sort"), "-")
	return db.Sort{Key: key, Descending: descending}
}

// includes ignores what it does not know, since newer CLIs ask for more. Clients
// join words with hyphens or underscores, and to ask for a.b is to ask for a.
func (c *call) includes(name string) bool {
	return slices.ContainsFunc(c.list("include"), func(asked string) bool {
		return strings.HasPrefix(strings.ReplaceAll(asked, "-", "_")+".", strings.ReplaceAll(name, "-", "_")+".")
	})
}

func (c *call) include(resources ...jsonapi.Resource) {
	for _, resource := range resources {
		if !slices.ContainsFunc(c.included, func(r jsonapi.Resource) bool { return r.Identifier == resource.Identifier }) {
			c.included = append(c.included, resource)
		}
	}
}

// time reads a query parameter that is a time, or returns zero if there is none.
func (c *call) time(name string) (db.Time, error) {
	text := c.query.Get(name)
	if text == "" {
		return 0, nil
	}
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, errs.New(errs.Malformed, "%s must be a time such as 2030-01-31T12:00:00Z, not %.40q", name, text)
	}
	return db.At(parsed), nil
}

// link makes a path absolute. A run reaches the server through its supervisor,
// so for it the path stays as it is.
func (c *call) link(path string) string {
	if c.caller != nil && c.caller.Run != nil {
		return path
	}
	return edge.Origin(c.r, c.api.URL) + path
}

// cli returns the engine whose CLI makes the request, or "".
func (c *call) cli() agentproto.Engine {
	switch agent := c.r.UserAgent(); {
	case strings.Contains(agent, "OpenTofu"):
		return agentproto.OpenTofu
	case c.r.Header.Get("Terraform-Version") != "":
		return agentproto.Terraform
	default:
		return ""
	}
}

// source says by what means something was made, in HCP Terraform's words.
func (c *call) source() string {
	switch {
	case c.r.Header.Get("X-Terraform-Integration") == "cloud":
		return "terraform+cloud"
	case c.cli() != "":
		return "terraform"
	default:
		return "tfe-api"
	}
}

// answer returns a function that answers with the result of a control method,
// so that a handler can end in answer(c, status, render)(method(...)).
func answer[T any](c *call, status int, render func(*T) jsonapi.Resource) func(*T, error) error {
	return func(result *T, err error) error {
		if err != nil {
			return err
		}
		resource := render(result)
		return jsonapi.WriteOne(c.w, status, resource, c.included...)
	}
}

// answerAll is answer for a list that is read whole.
func answerAll[T any](c *call, render func(*T) jsonapi.Resource) func([]T, error) error {
	return func(items []T, err error) error {
		if err != nil {
			return err
		}
		resources := jsonapi.Map(items, render)
		return jsonapi.WriteAll(c.w, c.query, resources, c.included...)
	}
}

// answerPage answers with the page of a list that the request asks for.
func answerPage[T any](c *call, render func(*T) jsonapi.Resource, fetch func(db.Page) (db.List[T], error)) error {
	page, err := jsonapi.ReadPage(c.query)
	if err != nil {
		return err
	}
	list, err := fetch(page)
	if err != nil {
		return err
	}
	resources := jsonapi.Map(list.Items, render)
	return jsonapi.WritePage(c.w, page, list.Total, resources, c.included...)
}

// done answers with a bare status, unless err says otherwise.
func (c *call) done(status int, err error) error {
	if err == nil {
		c.w.WriteHeader(status)
	}
	return err
}

func (c *call) stream(contentType string) func(io.ReadCloser, error) error {
	return func(content io.ReadCloser, err error) error {
		if err != nil {
			return err
		}
		return edge.Stream(c.w, contentType, content)
	}
}

// orNull sends an empty string or a zero as null.
func orNull[T ~string | ~int](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
