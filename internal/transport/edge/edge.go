// Package edge holds what every HTTP transport does alike: reading credentials
// and bodies, and turning errors into statuses.
package edge

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/logs"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Mux is what routes are added to: an http.ServeMux, or a test that lists them.
type Mux interface {
	Handle(pattern string, handler http.Handler)
}

// Bearer returns the token of a request, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Address returns the IP address that a request came from.
func Address(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// Request names a request for the audit trail. It leaves out the query, which may hold a signature.
func Request(r *http.Request) string { return fmt.Sprintf("%s %.300s", r.Method, r.URL.EscapedPath()) }

// Origin returns the site's URL: the configured one, else that which the request names.
func Origin(r *http.Request, configured string) string {
	switch {
	case configured != "":
		return configured
	case r.TLS != nil:
		return "https://" + r.Host
	default:
		return "http://" + r.Host
	}
}

var errBrokenBody = errors.New("the request's body did not arrive whole")

// Body returns a request's body. A broken connection then reads as the sender's
// trouble, to be tried again, and not as bad content or a fault of the server.
func Body(r *http.Request) io.Reader { return body{r.Body} }

// LimitedBody is Body that fails past limit, at once if the length is declared.
func LimitedBody(r *http.Request, limit size.Bytes, what string) io.Reader {
	if size.Bytes(r.ContentLength) > limit {
		return refusal{limit.Exceeded(what)}
	}
	return limit.Limit(Body(r), what)
}

type body struct{ io.Reader }

func (b body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w (%s)", errBrokenBody, err.Error())
	}
	return n, err
}

type refusal struct{ err error }

func (r refusal) Read([]byte) (int, error) { return 0, r.err }

// Failure is an error as a client may see it.
type Failure struct {
	Status         int
	Field, Message string
}

// Explain turns err into a Failure. An internal error is logged, and the client
// gets a reference to the log line in place of its text.
func Explain(log *slog.Logger, r *http.Request, err error) Failure {
	if e, ok := errors.AsType[*errs.Error](err); ok {
		return Failure{Status: status(e.Code), Field: e.Field, Message: e.Error()}
	}
	if errors.Is(err, errBrokenBody) || r.Context().Err() != nil {
		return Failure{Status: http.StatusRequestTimeout, Message: errBrokenBody.Error()}
	}
	if errors.Is(err, db.ErrDeadlock) {
		log.WarnContext(r.Context(), "request gave way to another", "route", r.Pattern, "error", err)
		return Failure{Status: http.StatusServiceUnavailable, Message: db.ErrDeadlock.Error()}
	}
	reference := logs.RequestID(r.Context())
	log.ErrorContext(r.Context(), "request failed", "route", r.Pattern, "error", err)
	status, cause := blame(err)
	return Failure{Status: status, Message: fmt.Sprintf("%s; its log has the cause under %s", cause, reference)}
}

// blame says as much of an internal error as a client may know.
func blame(err error) (status int, cause string) {
	switch outage, ok := errors.AsType[*errs.Outage](err); {
	case ok && outage.Full:
		return http.StatusInsufficientStorage, outage.Message + ": try again once the server has room"
	case ok:
		return http.StatusServiceUnavailable, outage.Message + ": try again once the server has recovered"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return http.StatusInsufficientStorage, "the server's disk is full: try again once it has room"
	default:
		return http.StatusInternalServerError, "the server failed"
	}
}

func status(code errs.Code) int {
	switch code {
	case errs.Malformed:
		return http.StatusBadRequest
	case errs.Invalid:
		return http.StatusUnprocessableEntity
	case errs.Unauthenticated:
		return http.StatusUnauthorized
	case errs.Forbidden:
		return http.StatusForbidden
	case errs.NotFound:
		return http.StatusNotFound
	case errs.Conflict:
		return http.StatusConflict
	case errs.TooLarge:
		return http.StatusRequestEntityTooLarge
	case errs.TooOften:
		return http.StatusTooManyRequests
	default:
		return http.StatusInternalServerError
	}
}

// Handle adapts a handler that returns its error, which fail then writes. If the
// answer has begun, the connection is broken instead, so that no client takes
// half a file for a whole one.
func Handle(log *slog.Logger, fail func(http.ResponseWriter, Failure), handler func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &Recorder{ResponseWriter: w}
		err := handler(answer, r.WithContext(audit.From(r.Context(), Address(r))))
		if err == nil {
			return
		}
		failure := Explain(log, r, err)
		if answer.Status != 0 {
			panic(http.ErrAbortHandler)
		}
		fail(w, failure)
	})
}

// Recorder notes the status of an answer, which is zero until it begins.
type Recorder struct {
	http.ResponseWriter
	Status int
}

// WriteHeader implements http.ResponseWriter.
func (r *Recorder) WriteHeader(status int) {
	r.Status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *Recorder) Write(p []byte) (int, error) {
	if r.Status == 0 {
		r.Status = http.StatusOK
	}
	return r.ResponseWriter.Write(p)
}

// Unwrap serves http.ResponseController.
func (r *Recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// Stream answers with content, and closes it.
func Stream(w http.ResponseWriter, contentType string, content io.ReadCloser) error {
	defer content.Close()
	w.Header().Set("Content-Type", contentType)
	_, err := io.Copy(w, content)
	return err
}
