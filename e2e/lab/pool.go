package lab

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/hashicorp/go-tfe"
)

// A Pool is an agent pool that every workspace of its organization may use.
type Pool struct {
	t testing.TB

	Org   *Org
	ID    string
	Name  string
	Token *tfe.AgentToken
}

// NewPool creates a pool with one token.
func (o *Org) NewPool(name string) *Pool {
	t := o.Server.t
	t.Helper()
	created, err := o.API.AgentPools.Create(t.Context(), o.Name, tfe.AgentPoolCreateOptions{Name: &name, OrganizationScoped: new(true)})
	Check(t, err)
	p := &Pool{t: t, Org: o, ID: created.ID, Name: name}
	p.Token = p.NewToken()
	return p
}

// NewToken creates another token.
func (p *Pool) NewToken() *tfe.AgentToken {
	p.t.Helper()
	token, err := p.Org.API.AgentTokens.Create(p.t.Context(), p.ID, tfe.AgentTokenCreateOptions{Description: new("for a test")})
	Check(p.t, err)
	return token
}

// NewWorkspace creates a workspace that is assigned to the pool. attrs may be nil.
func (p *Pool) NewWorkspace(name string, attrs Attrs) *Workspace {
	p.t.Helper()
	all := Attrs{"execution-mode": "agent", "agent-pool-id": p.ID}
	maps.Copy(all, attrs)
	return p.Org.NewWorkspace(name, all)
}

// A Listing is what the server says of an agent.
type Listing struct {
	ID                                       string
	Name, Status, Version, Platform, Sandbox string
	Slots                                    int
	Engines                                  []ListedEngine
	Jobs                                     []ListedJob `json:"current-jobs"`
}

// A ListedEngine is an engine that an agent has.
type ListedEngine struct {
	Engine  Engine
	Version string
}

// A ListedJob is a job that an agent holds.
type ListedJob struct {
	RunID string `json:"run-id"`
	Phase string
}

// Agents lists the first page of the pool's agents.
func (p *Pool) Agents() []Listing {
	p.t.Helper()
	var document struct {
		Data []struct {
			ID         string
			Attributes Listing
		}
	}
	p.Org.Server.Request(http.MethodGet, "agent-pools/"+p.ID+"/agents", nil).OK().Decode(&document)
	var agents []Listing
	for _, agent := range document.Data {
		agent.Attributes.ID = agent.ID
		agents = append(agents, agent.Attributes)
	}
	return agents
}

// AwaitAgent waits until an agent is listed with the name and the status.
func (p *Pool) AwaitAgent(name, status string) (found Listing) {
	p.t.Helper()
	Eventually(p.t, "agent "+name+" to be "+status, func() bool {
		agents := p.Agents()
		i := slices.IndexFunc(agents, func(a Listing) bool { return a.Name == name && a.Status == status })
		if i >= 0 {
			found = agents[i]
		}
		return i >= 0
	})
	return found
}
