package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
)

// StartupPool is a pool that the server makes for itself, so that agents which
// are deployed with it can join with no step between.
type StartupPool struct {
	AgentPool  string `group:"Runs" placeholder:"ORG/NAME" help:"A pool to make at start, with its organization, if it does not exist."`
	AgentToken string `group:"Runs" placeholder:"TOKEN" help:"The token with which agents join --agent-pool."`
}

func (p StartupPool) check() error {
	organization, name, _ := strings.Cut(p.AgentPool, "/")
	switch {
	case p == StartupPool{}:
		return nil
	case p.AgentPool == "" || p.AgentToken == "":
		return errors.New("--agent-pool and --agent-token go together")
	case org.CheckName(organization) != nil || name == "":
		return fmt.Errorf("--agent-pool must be ORG/NAME, such as main/kubernetes, not %q", p.AgentPool)
	case len(p.AgentToken) < minAdminToken:
		return errors.New("--agent-token is short enough to guess: make one with `openssl rand -hex 24`")
	}
	return nil
}

// ensurePool makes what is missing. If runs would have no other agent, the pool
// becomes its organization's default, once.
func (p StartupPool) ensurePool(ctx context.Context, services control.Services, onlyAgents bool) error {
	if p.AgentPool == "" {
		return nil
	}
	caller := &access.Caller{ID: identity.AdministratorID(), Name: identity.Administrator, SiteAdmin: true}
	organization, name, _ := strings.Cut(p.AgentPool, "/")

	// Creating fails if it exists, as it may since another server started just now.
	_, refusal := services.Organizations.Create(ctx, caller, org.Settings{Name: &organization})
	o, err := services.Organizations.Get(ctx, caller, organization)
	if err != nil {
		return errors.Join(refusal, err)
	}
	pool, created, err := services.Fleet.EnsurePool(ctx, caller, organization, name, p.AgentToken)
	if err == nil && created && onlyAgents && o.Mode == org.Remote {
		_, err = services.Organizations.Update(ctx, caller, organization, org.Settings{Mode: new(org.Agent), PoolID: &pool.ID})
	}
	return err
}
