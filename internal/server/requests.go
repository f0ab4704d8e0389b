package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/logs"
	"github.com/headland-iac/headland/internal/transport/edge"
)

const requestIDHeader = "X-Request-Id"

// plainID matches the identifiers that proxies make. Anything else is replaced, since it goes into logs and answers.
var plainID = regexp.MustCompile(`^[A-Za-z0-9._=-]{8,64}$`)

// observe names each request, and counts and logs it by its route. Paths can hold signatures.
func (m *metrics) observe(next http.Handler, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestID := r.Header.Get(requestIDHeader)
		if !plainID.MatchString(requestID) {
			requestID = id.New("req")
		}
		w.Header().Set(requestIDHeader, requestID)
		r = r.WithContext(logs.WithRequestID(r.Context(), requestID))

		began, answer := time.Now(), &edge.Recorder{ResponseWriter: w}
		next.ServeHTTP(answer, r)
		status, took := cmp.Or(answer.Status, http.StatusOK), time.Since(began)
		m.requests.WithLabelValues(r.Pattern, strconv.Itoa(status)).Observe(took.Seconds())
		log.DebugContext(r.Context(), "request", "route", r.Pattern, "status", status, "duration", took, "client", r.UserAgent())
	})
}
