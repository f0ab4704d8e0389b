package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderPool(p *fleet.Pool) jsonapi.Resource {
	return jsonapi.New("agent-pools", p.ID, struct {
		Name               string  `json:"name"`
		OrganizationScoped bool    `json:"organization-scoped"`
		ManagedBy          string  `json:"managed-by"`
		AgentCount         int     `json:"agent-count"`
		CreatedAt          db.Time `json:"created-at"`
	}{p.Name, p.OrganizationScoped, p.ManagedBy, p.AgentCount, p.CreatedAt}, jsonapi.Relationships{
		"organization":        jsonapi.ToOne("organizations", p.Organization),
		"workspaces":          jsonapi.ToMany("workspaces", p.Workspaces),
		"allowed-workspaces":  jsonapi.ToMany("workspaces", p.Rules.AllowedWorkspaces),
		"allowed-projects":    jsonapi.ToMany("projects", p.Rules.AllowedProjects),
		"excluded-workspaces": jsonapi.ToMany("workspaces", p.Rules.ExcludedWorkspaces),
	})
}

func (c *call) poolSettings() (fleet.PoolSettings, error) {
	settings, relations, err := jsonapi.Read[fleet.PoolSettings](c.body(), "allowed-workspaces", "allowed-projects", "excluded-workspaces")
	settings.AllowedWorkspaces = relations.IDs("allowed-workspaces")
	settings.AllowedProjects = relations.IDs("allowed-projects")
	settings.ExcludedWorkspaces = relations.IDs("excluded-workspaces")
	return settings, err
}

func (a *API) listPools(c *call) error {
	filter := fleet.PoolFilter{
		Search:           c.query.Get("q"),
		AllowedWorkspace: c.query.Get("filter[allowed_workspaces][name]"),
		AllowedProject:   c.query.Get("filter[allowed_projects][name]"),
		Sort:             c.sort(),
	}
	return answerPage(c, renderPool, func(page db.Page) (db.List[fleet.Pool], error) {
		return c.aroundPools().page(a.Fleet.Pools(c.ctx, c.caller, c.organization(), filter, page))
	})
}

func (a *API) createPool(c *call) error {
	settings, err := c.poolSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderPool)(a.Fleet.CreatePool(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getPool(c *call) error {
	return answer(c, http.StatusOK, renderPool)(c.aroundPools().one(a.Fleet.Pool(c.ctx, c.caller, c.id())))
}

func (a *API) updatePool(c *call) error {
	settings, err := c.poolSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderPool)(a.Fleet.UpdatePool(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deletePool(c *call) error {
	return c.done(http.StatusNoContent, a.Fleet.DeletePool(c.ctx, c.caller, c.id()))
}

func (a *API) listPoolTokens(c *call) error {
	return answerPage(c, renderToken, func(page db.Page) (db.List[identity.Token], error) {
		return a.Fleet.Tokens(c.ctx, c.caller, c.id(), page)
	})
}

func (a *API) createPoolToken(c *call) error {
	options, err := c.tokenOptions()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderToken)(a.Fleet.CreateToken(c.ctx, c.caller, c.id(), options))
}

func renderAgent(agent *fleet.Agent) jsonapi.Resource {
	profile, currentRun := agent.Profile.V, ""
	if len(agent.Jobs) > 0 {
		currentRun = agent.Jobs[0].RunID
	}
	return jsonapi.New("agents", agent.ID, struct {
		Name       string             `json:"name"`
		Status     fleet.Status       `json:"status"`
		Address    string             `json:"ip-address"`
		LastPingAt db.Time            `json:"last-ping-at"`
		Version    string             `json:"version"`
		Platform   string             `json:"platform"`
		Engines    []agentproto.Build `json:"engines"`
		Sandbox    string             `json:"sandbox"`
		Slots      int                `json:"slots"`
		Jobs       []fleet.Work       `json:"current-jobs"`
	}{
		Name: agent.Name, Status: agent.Status, Address: agent.Address, LastPingAt: agent.LastSeenAt,
		Version: profile.Version, Platform: profile.Platform, Sandbox: profile.Sandbox(), Slots: profile.Slots,
		Engines: append([]agentproto.Build{}, profile.Engines...), Jobs: append([]fleet.Work{}, agent.Jobs...),
	}, jsonapi.Relationships{"agent-pool": jsonapi.ToOne("agent-pools", agent.PoolID), "current-run": jsonapi.ToOne("runs", currentRun)})
}

func (a *API) listAgents(c *call) error {
	since, err := c.time("filter[last-ping-since]")
	if err != nil {
		return err
	}
	return answerPage(c, renderAgent, func(page db.Page) (db.List[fleet.Agent], error) {
		return a.Fleet.Agents(c.ctx, c.caller, c.id(), since, page)
	})
}

func (a *API) getAgent(c *call) error {
	return answer(c, http.StatusOK, renderAgent)(a.Fleet.Agent(c.ctx, c.caller, c.id()))
}

func (a *API) deleteAgent(c *call) error {
	return c.done(http.StatusNoContent, a.Fleet.DeleteAgent(c.ctx, c.caller, c.id()))
}
