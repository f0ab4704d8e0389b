package agentapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/transport/edge"
)

func (a *API) openSupply(w http.ResponseWriter, r *http.Request) error {
	caller, err := a.Runs.AuthenticateJob(r.Context(), edge.Bearer(r))
	if err != nil {
		return err
	}
	archive, err := a.Mirror.OpenSupply(r.Context(), caller, r.PathValue("id"))
	if err != nil {
		return err
	}
	return edge.Stream(w, "application/zip", archive)
}
