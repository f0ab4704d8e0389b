// Package webhook takes the events that forges send. It parses none of them.
package webhook

import (
	"log/slog"
	"net/http"

	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// maxBody is the most that GitHub sends.
const maxBody = 25 * size.MB

// Register adds the route of every repository's webhook to mux.
func Register(mux edge.Mux, repositories *vcs.Service, log *slog.Logger) {
	mux.Handle("POST "+vcs.HookPath+"{id}", edge.Handle(log, fail, func(w http.ResponseWriter, r *http.Request) error {
		err := repositories.Receive(r.Context(), r.PathValue("id"), r.Header, edge.LimitedBody(r, maxBody, "the delivery"))
		if err == nil {
			w.WriteHeader(http.StatusAccepted)
		}
		return err
	}))
}

// fail answers in plain text, which a forge shows in its list of deliveries.
func fail(w http.ResponseWriter, failure edge.Failure) {
	http.Error(w, failure.Message, failure.Status)
}
