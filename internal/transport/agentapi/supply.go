package agentapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/transport/edge"
)

func (a *API) supplyProviders(r *http.Request, order agentproto.ProviderOrder) ([]agentproto.ProviderAnswer, error) {
	caller, err := a.Runs.AuthenticateJob(r.Context(), edge.Bearer(r))
	if err != nil {
		return nil, err
	}
	return a.Supply.Providers(r.Context(), caller, order)
}

func (a *API) openSupply(w http.ResponseWriter, r *http.Request) error {
	caller, err := a.Runs.AuthenticateJob(r.Context(), edge.Bearer(r))
	if err != nil {
		return err
	}
	archive, err := a.Supply.Open(r.Context(), caller, r.PathValue("id"))
	if err != nil {
		return err
	}
	return edge.Stream(w, "application/zip", archive)
}
