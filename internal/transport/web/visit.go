package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// visit is one request.
type visit struct {
	*App
	ctx         context.Context
	w           http.ResponseWriter
	r           *http.Request
	query, form url.Values
	// file is the last field of a form that has one, and has not been read.
	file *multipart.Part

	// These two are nil until resume has succeeded.
	caller  *access.Caller
	session *signin.Session

	// These two are what the path names, if it does.
	org *org.Organization
	ws  *workspace.Workspace

	status   int
	feedback ui.Feedback
	// lastPage is where to go instead, if rendering finds that a list ends before the page that was asked for.
	lastPage string
}

const (
	sessionCookie = "headland"
	detourCookie  = "headland-detour"
	noticeCookie  = "headland-notice"

	noticeLifetime = time.Minute
)

func (v *visit) resume() error {
	session, caller, err := v.SignIn.Resume(v.ctx, v.cookie(sessionCookie), !v.background())
	if err == nil {
		v.session, v.caller, caller.Address = session, caller, edge.Address(v.r)
	}
	return err
}

func (v *visit) path(name string) string { return v.r.PathValue(name) }

func (v *visit) id() string { return v.path("id") }

// site is the URL at which the browser reaches the server.
func (v *visit) site() string { return edge.Origin(v.r, v.URL) }

func (v *visit) secure() bool { return v.r.TLS != nil || strings.HasPrefix(v.URL, "https:") }

// cookieName has a prefix that keeps other hosts of the domain from setting it.
func (v *visit) cookieName(name string) string {
	if v.secure() {
		return "__Host-" + name
	}
	return name
}

// setCookie removes the cookie if lifetime is negative.
func (v *visit) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(name), Value: base64.RawURLEncoding.EncodeToString([]byte(value)), Path: "/", MaxAge: int(lifetime.Seconds()),
		Secure: v.secure(), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(v.cookieName(name))
	if err != nil {
		return ""
	}
	value, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // a damaged one matches nothing
	return string(value)
}

func (v *visit) takeCookie(name string) string {
	value := v.cookie(name)
	if value != "" {
		v.setCookie(name, "", -time.Second)
	}
	return value
}

// scripted reports whether htmx makes the request.
func (v *visit) scripted() bool { return v.r.Header.Get("HX-Request") != "" }

// background reports whether a page makes the request by itself, with nobody there.
func (v *visit) background() bool {
	return v.r.Method == http.MethodGet && (v.scripted() || v.r.Header.Get("Accept") == "text/event-stream")
}

func (v *visit) redirect(to string) error {
	if v.scripted() {
		v.w.Header().Set("HX-Redirect", to)
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	// http.Redirect would clean the path, and "/a/..//host" leads to another site.
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// returnTo is the page to come back to after signing in.
func (v *visit) returnTo() string {
	if v.r.Method == http.MethodGet && !v.scripted() {
		return v.r.URL.RequestURI()
	}
	from, err := url.Parse(v.r.Referer())
	if err != nil {
		return "/"
	}
	return local(from.RequestURI())
}

// show answers with a page, or a part of one.
func (v *visit) show(page templ.Component) error {
	if !v.scripted() {
		v.feedback.Notice = v.takeCookie(noticeCookie)
	}
	if err := v.feedback.Refusal.Label(v.ctx, page); err != nil {
		return err
	}
	var html bytes.Buffer
	if err := page.Render(ui.WithFeedback(v.ctx, v.feedback), &html); err != nil {
		return err
	}
	if v.lastPage != "" && v.r.Method == http.MethodGet {
		return v.redirect(v.lastPage)
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// A refused form is no failure of the script that sent it, and a browser logs every 4xx.
	if !v.scripted() {
		v.w.WriteHeader(cmp.Or(v.status, http.StatusOK))
	}
	_, err := v.w.Write(html.Bytes())
	return err
}

// fail answers with an error. A script's page stays as it is beneath that, with all that was typed.
func (v *visit) fail(w http.ResponseWriter, failure edge.Failure) {
	v.w, v.status, v.feedback = w, failure.Status, ui.Feedback{}
	w.Header().Del("Content-Disposition")
	page := failurePage(v.frame(http.StatusText(failure.Status)), failure)
	if v.scripted() {
		page = v.aboveThePage(ui.Refusal{Message: failure.Message})
	}
	_ = v.show(page) // the browser is gone if this fails
}

// aboveThePage returns what shows a script's refusal, and leaves the rest of its page alone.
func (v *visit) aboveThePage(refusal ui.Refusal) templ.Component {
	v.feedback.Refusal = &refusal
	v.w.Header().Set("HX-Retarget", "#feedback")
	v.w.Header().Set("HX-Reselect", "#feedback")
	v.w.Header().Set("HX-Reswap", "outerHTML")
	return ui.FeedbackPart()
}

// askToSignIn leaves a page only if nothing can have been typed on it.
func (v *visit) askToSignIn() error {
	link := ui.Link{Label: "Sign in again in a new tab", URL: signInURL(v.returnTo())}
	switch {
	case v.scripted():
		return v.show(v.aboveThePage(ui.Refusal{Message: "your sign-in has expired. What you typed is still here, to be sent once you are back", Link: &link}))
	case len(v.form) > 0:
		v.status = http.StatusForbidden
		return v.show(expiredPage(v.frame("Sign-in expired"), link))
	default:
		return v.redirect(link.URL)
	}
}

// download has the browser save the answer, and never show it.
func (v *visit) download(name, contentType string) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}
