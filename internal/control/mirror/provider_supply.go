package mirror

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
)

// SupplyProvider chooses a package for a run, and fetches it if need be. One that is
// named exactly and held involves no upstream.
func (s *Service) SupplyProvider(ctx context.Context, caller *access.Caller, want provider.Want) (agentproto.Supply, error) {
	if caller.Run == nil {
		return agentproto.Supply{}, errs.New(errs.Forbidden, "only a run is supplied")
	}
	held, err := db.Select[string](ctx, s.db, `SELECT version FROM mirror_artifacts WHERE kind = $1 AND name = $2 AND platform = $3`,
		string(Provider), want.Source.String(), want.Platform)
	if err != nil {
		return agentproto.Supply{}, err
	}
	version, err := s.chooseProvider(ctx, want, held)
	if err != nil {
		return agentproto.Supply{}, s.lack(ctx, providerKey(want.At(want.Versions())), err)
	}
	p, fallback := want.At(version), want.At(want.Choose(held))
	if fallback.Version != "" && s.failedProviders.has(p.String()) {
		p = fallback
	}
	a, err := s.obtainSoon(ctx, providerKey(p), s.downloadProvider(p))
	if errs.IsRefusal(err) && fallback.Version != "" {
		s.failedProviders.remember(p.String(), listed[struct{}]{}, listLife)
		p = fallback
		a, err = s.obtainSoon(ctx, providerKey(p), s.downloadProvider(p))
	}
	if a == nil {
		return agentproto.Supply{Version: p.Version}, err
	}
	return a.Supply(), s.noteUse(ctx, caller, a)
}

// chooseProvider picks among the versions that are held and those that upstream has for the platform.
func (s *Service) chooseProvider(ctx context.Context, want provider.Want, held []string) (string, error) {
	if slices.Contains(held, want.Version) {
		return want.Version, nil
	}
	offered, err := s.offeredProviders(ctx, want.Source)
	if want.Version != "" && err == nil {
		return want.Version, nil // which may be newer than the list
	}
	versions := slices.Clone(held)
	for version, platforms := range offered {
		if slices.Contains(platforms, want.Platform) {
			versions = append(versions, version)
		}
	}
	switch version := want.Choose(versions); {
	case version != "":
		return version, nil
	case err == nil:
		return "", errs.New(errs.NotFound, "%s lists no such version for that platform", want.Source.Host)
	case len(held) > 0:
		slices.Sort(held)
		return "", fmt.Errorf("%w, and it holds only %.200s", err, strings.Join(held, ", "))
	default:
		return "", err
	}
}
