package agentapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/transport/edge"
)

func (a *API) supplyEngine(r *http.Request, request agentproto.EngineRequest) (agentproto.EngineSupply, error) {
	caller, err := a.Runs.AuthenticateJob(r.Context(), edge.Bearer(r))
	if err != nil {
		return agentproto.EngineSupply{}, err
	}
	return a.Mirror.SupplyEngine(r.Context(), caller, request)
}
