package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderDemand(d *fleet.Demand) jsonapi.Resource {
	return jsonapi.New("agent-pool-demands", d.PoolID, d, nil)
}

func (a *API) awaitDemand(c *call) error {
	return answer(c, http.StatusOK, renderDemand)(a.Fleet.Demand(c.ctx, c.caller, c.id(), c.query.Get("wait-while")))
}

func (a *API) retireAgent(c *call) error {
	agent, _, err := jsonapi.Read[struct {
		Name string `json:"name"`
	}](c.body())
	if err != nil {
		return err
	}
	return c.done(http.StatusNoContent, a.Fleet.Retire(c.ctx, c.caller, c.id(), agent.Name))
}
