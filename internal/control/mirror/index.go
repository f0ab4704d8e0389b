package mirror

import (
	"context"
	"maps"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

// ProviderVersions returns the versions that are held, and those that upstream offers.
func (s *Service) ProviderVersions(ctx context.Context, caller *access.Caller, source provider.Source) ([]string, error) {
	if err := admit(caller); err != nil {
		return nil, err
	}
	held, err := db.Select[string](ctx, s.db, `SELECT DISTINCT version FROM mirror_artifacts WHERE kind = $1 AND name = $2`, string(Provider), source.String())
	if err != nil {
		return nil, err
	}
	offered, err := s.offeredProviders(ctx, source)
	if err != nil && len(held) == 0 {
		return nil, s.lack(ctx, Key{Kind: Provider, Name: source.String()}, err)
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(held, maps.Keys(offered))))), nil
}

// ProviderPlatforms returns the known hashes of a version, for each platform
// that is held or that upstream offers. It downloads no archive.
func (s *Service) ProviderPlatforms(ctx context.Context, caller *access.Caller, source provider.Source, version string) (map[string][]string, error) {
	if err := errs.First(admit(caller), provider.CheckVersion(version)); err != nil {
		return nil, err
	}
	held, err := db.Select[Artifact](ctx, s.db, `SELECT * FROM mirror_artifacts WHERE kind = $1 AND name = $2 AND version = $3`,
		string(Provider), source.String(), version)
	if err != nil {
		return nil, err
	}
	platforms := map[string][]string{}
	if err := s.addOfferedPlatforms(ctx, platforms, source, version); err != nil && len(held) == 0 {
		return nil, s.lack(ctx, Key{Kind: Provider, Name: source.String(), Version: version}, err)
	}
	for _, a := range held {
		platforms[a.Platform] = a.Hashes()
	}
	return platforms, nil
}

// offeredProviders returns the platforms of each version that upstream has.
func (s *Service) offeredProviders(ctx context.Context, source provider.Source) (map[string][]string, error) {
	return s.providerLists.get(ctx, source.String(), func(ctx context.Context) (map[string][]string, error) {
		origin, err := s.origin(ctx, source)
		if err != nil {
			return nil, err
		}
		return origin.Versions(ctx)
	})
}

func (s *Service) addOfferedPlatforms(ctx context.Context, platforms map[string][]string, source provider.Source, version string) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	versions, err := s.offeredProviders(ctx, source)
	if err != nil {
		return err
	}
	origin, err := s.origin(ctx, source)
	if err != nil {
		return err
	}
	offered := versions[version]
	if len(offered) == 0 {
		return errs.New(errs.NotFound, "%s does not list that version", source.Host)
	}
	// One signed file has the checksums of all platforms.
	offer, err := origin.Offer(ctx, version, offered[0])
	if err != nil {
		return err
	}
	for _, platform := range offered {
		platforms[platform] = []string{}
		if sum := offer.SumFor(platform); sum != "" {
			platforms[platform] = []string{"zh:" + sum}
		}
	}
	return nil
}

func (s *Service) origin(ctx context.Context, source provider.Source) (*upstream.Provider, error) {
	if err := s.mayFetch(source); err != nil {
		return nil, err
	}
	return s.upstream.Provider(ctx, source)
}
