// Package web serves the pages. Like the API, a handler decodes its request,
// calls the control layer and shows the result; it decides nothing.
//
// A page answers a GET. An action answers a form's POST, and leads to a page: the
// next one if it worked, else the one that the form is on, with the reason.
package web

//go:generate go tool -modfile=../../../tools/go.mod templ generate -log-level=error

import (
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/platform/throttle"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// App is the pages, and what they call.
type App struct {
	control.Services
	Log *slog.Logger
	// URL is the site's. If it is empty, it is the host that a request names.
	URL string
	// CAFile holds the server's own certificate authority, if it uses that. The
	// commands on a page then need it.
	CAFile string

	MaxRequest size.Bytes
	// Requests limits each browser.
	Requests *throttle.Throttle
}

type handler func(*visit) error

// Register adds the pages to mux.
func (a *App) Register(mux *http.ServeMux) {
	pages := http.NewServeMux()
	pages.HandleFunc(ui.AssetPattern, ui.Assets)
	pages.Handle("/", a.open(showUnknown))
	for route, h := range openRoutes() {
		pages.Handle(route, a.open(h))
	}
	for route, h := range routes() {
		pages.Handle(route, a.open(signedIn(h)))
	}
	// The CLIs print a run's URL with the workspace where other pages have a fixed
	// word. Only the run's identifier tells them apart, which no pattern can say.
	runs := http.NewServeMux()
	runs.Handle("/", pages)
	for route, h := range runRoutes() {
		runs.Handle(route, a.open(signedIn(h)))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/runs/run-") {
			runs.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

// shortened matches what is left of a run's URL when someone trims it by hand.
var shortened = regexp.MustCompile(`^(/app/[\w-]+)/([\w-]+(?:/runs)?)$`)

func showUnknown(v *visit) error {
	switch path := v.r.URL.EscapedPath(); {
	case v.r.Method != http.MethodGet:
	case strings.HasSuffix(path, "/"):
		return v.redirect(local(strings.TrimRight(path, "/")))
	case shortened.MatchString(path):
		return v.redirect(shortened.ReplaceAllString(path, "$1/workspaces/$2"))
	}
	_ = v.resume() // it only decides the header
	return errs.New(errs.NotFound, "there is no page at this address")
}

// contentPolicy lets a page use nothing but the site's own files.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; frame-ancestors 'none'; form-action 'self'"

// open adapts a handler for which nobody need be signed in.
func (a *App) open(h handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	if a.URL != "" {
		_ = origins.AddTrustedOrigin(a.URL) // the server has checked its form
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		v := &visit{App: a, ctx: r.Context(), w: w, r: r, query: r.URL.Query()}
		edge.Handle(a.Log, v.fail, func(w http.ResponseWriter, r *http.Request) error {
			v.w = w
			if origins.Check(r) != nil {
				return errs.New(errs.Forbidden, "the form was sent from another site, and was not acted on")
			}
			if err := v.readForm(); err != nil {
				return err
			}
			return h(v)
		}).ServeHTTP(w, r)
	})
}

// signedIn adapts a handler that needs a caller, and records refusals.
func signedIn(h handler) handler {
	return func(v *visit) error {
		if err := v.resume(); errs.Is(err, errs.Unauthenticated) {
			return v.askToSignIn()
		} else if err != nil {
			return err
		}
		if v.Requests.Take(v.session.Hash) > 0 {
			return errs.New(errs.TooOften, "this browser has made too many requests: wait a moment")
		}
		if err := v.locate(); err != nil {
			return v.refuse(err)
		}
		return v.refuse(h(v))
	}
}

// refuse returns err, having put it in the audit trail if it belongs there.
func (v *visit) refuse(err error) error {
	if v.caller == nil {
		return err
	}
	if auditErr := v.Audit.Refused(v.ctx, v.caller, edge.Request(v.r), err); auditErr != nil && v.ctx.Err() == nil {
		v.Log.ErrorContext(v.ctx, "a refusal is missing from the audit trail", "route", v.r.Pattern, "error", auditErr)
	}
	return err
}

// result is where an action that worked leads.
type result struct {
	to, notice string
	// secret is shown on the form's own page, since a redirect could not carry it.
	secret *ui.Secret
}

// action adapts what a form does. page is the one that the form is on.
func action(page handler, do deed) handler {
	return func(v *visit) error {
		if question := v.query.Get("ask"); question != "" && v.r.Method == http.MethodPost && !v.scripted() {
			return v.show(questionPage(v, question))
		}
		done, err := do(v)
		refusal, refused := errors.AsType[*errs.Error](err)
		switch {
		case refused:
			_ = v.refuse(err)
			v.status = edge.Explain(v.Log, v.r, err).Status
			v.feedback.Refusal = &ui.Refusal{Action: v.r.URL.Path, Values: v.form, Field: refusal.Field, Message: refusal.Error()}
			if err := page(v); !errs.IsRefusal(err) {
				return err
			}
			// They may not see the page either. This copy is no denial, to be recorded twice.
			return refusal
		case err != nil:
			return err
		case done.secret != nil:
			v.feedback.Secret = done.secret
			return page(v)
		}
		if done.notice != "" {
			v.setCookie(noticeCookie, done.notice, noticeLifetime)
		}
		return v.redirect(done.to)
	}
}

// local returns a path on this site as it is, and anything else as the home page.
// Browsers read a backslash as a slash, and drop tabs and newlines.
func local(target string) string {
	if !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.ContainsFunc(target, func(r rune) bool { return r == '\\' || r <= ' ' || r > '~' }) {
		return "/"
	}
	return target
}
