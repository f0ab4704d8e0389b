package agentapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
)

func (a *API) takeErrand(r *http.Request, ask agentproto.ErrandRequest) (agentproto.ErrandOffer, error) {
	errand, err := a.Connections.TakeErrand(r.Context(), credentials(r), ask)
	return agentproto.ErrandOffer{Errand: errand}, err
}

func (a *API) reportErrand(r *http.Request, report agentproto.CheckReport) (nothing, error) {
	return nothing{}, a.Connections.ReportErrand(r.Context(), credentials(r), r.PathValue("errand"), report)
}
