package supervisor

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/agent/cache"
	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/agentproto"
)

// delivery is what came of asking the server for a provider.
type delivery struct {
	install.Want
	agentproto.ProviderAnswer
	// entry is nil if the server lacks the provider.
	entry *cache.Entry
}

func (d *delivery) String() string { return "provider " + d.Source.String() + " " + d.Supply.Version }

// order asks the server for providers and holds them in the cache. Each is downloaded as soon as
// the server has it, while the server goes on fetching the others.
func (s *selection) order(ctx context.Context, wants []install.Want) ([]*delivery, error) {
	all := make([]*delivery, len(wants))
	for i, want := range wants {
		all[i] = &delivery{Want: want}
	}
	downloads, ctx := errgroup.WithContext(ctx)
	downloads.Go(func() (err error) {
		for open := all; len(open) > 0 && err == nil; {
			var ready []*delivery
			ready, open, err = s.ask(ctx, open)
			for _, d := range ready {
				downloads.Go(func() (err error) {
					d.entry, err = s.hold(ctx, d.String(), d.Supply)
					return err
				})
			}
		}
		return err
	})
	return all, downloads.Wait()
}

// ask makes one call, which the server holds for a while if it is fetching.
func (s *selection) ask(ctx context.Context, open []*delivery) (ready, fetching []*delivery, _ error) {
	order := agentproto.ProviderOrder{Platform: install.Platform}
	for _, d := range open {
		order.Wants = append(order.Wants, agentproto.ProviderWant{
			Source: d.Source.String(), Version: d.Version, Constraints: d.Constraints, Private: s.isServer(d.Source.Host),
		})
	}
	answers, err := s.server.Providers(ctx, order)
	if err != nil {
		return nil, nil, fmt.Errorf("asking the server for providers: %w", err)
	}
	var refusals []error
	for i, d := range open {
		before := d.Supply
		switch d.ProviderAnswer = answers[i]; {
		case d.Lack != "":
			refusals = append(refusals, s.refusal(d.Want, d.Lack))
		case d.Supply.Ready():
			ready = append(ready, d)
		default:
			if fetching = append(fetching, d); d.Supply != before {
				s.say("The server is fetching %s from its registry...", d)
			}
		}
	}
	if err := s.firstOf(refusals); err != nil {
		return nil, nil, err
	}
	return ready, fetching, nil
}
