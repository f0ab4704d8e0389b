// Package supply gives runs their providers, from the mirror and from their organization's registry.
package supply

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
)

// Service answers running jobs.
type Service struct {
	mirror   *mirror.Service
	registry *registry.Service
}

// NewService returns a Service.
func NewService(public *mirror.Service, private *registry.Service) *Service {
	return &Service{mirror: public, registry: private}
}

// Providers answers each want of an order. What must be fetched is fetched side by side.
func (s *Service) Providers(ctx context.Context, caller *access.Caller, order agentproto.ProviderOrder) ([]agentproto.ProviderAnswer, error) {
	if len(order.Wants) > agentproto.MaxProviders {
		return nil, errs.New(errs.Invalid, "the run needs %d providers, and the limit is %d", len(order.Wants), agentproto.MaxProviders)
	}
	answers := make([]agentproto.ProviderAnswer, len(order.Wants))
	var all errgroup.Group
	for i, want := range order.Wants {
		all.Go(func() (err error) {
			answers[i].Supply, err = s.provider(ctx, caller, want, order.Platform)
			// These two make the agent ask again.
			if code := errs.CodeOf(err); err == nil || code == errs.Internal || code == errs.TooOften {
				return err
			}
			answers[i].Lack = err.Error()
			return nil
		})
	}
	return answers, all.Wait()
}

func (s *Service) provider(ctx context.Context, caller *access.Caller, want agentproto.ProviderWant, platform string) (agentproto.Supply, error) {
	source, err := provider.ParseSource(want.Source)
	wanted := provider.Want{Source: source, Version: want.Version, Constraints: want.Constraints, Platform: platform}
	if err := errs.First(err, wanted.Check()); err != nil {
		return agentproto.Supply{}, err
	}
	if want.Private {
		return s.registry.SupplyProvider(ctx, caller, wanted)
	}
	return s.mirror.SupplyProvider(ctx, caller, wanted)
}

// Open streams the archive of any Supply.
func (s *Service) Open(ctx context.Context, caller *access.Caller, supplyID string) (io.ReadCloser, error) {
	if registry.Supplies(supplyID) {
		return s.registry.OpenSupply(ctx, caller, supplyID)
	}
	return s.mirror.OpenSupply(ctx, caller, supplyID)
}
