package mirror

import (
	"context"
	"errors"
	"fmt"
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
	offered, err := s.offeredVersions(ctx, source)
	if err != nil && len(held) == 0 {
		return nil, s.lack(ctx, source, source.String(), err)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(held, offered...)))), nil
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
		return nil, s.lack(ctx, source, source.String()+" "+version, err)
	}
	for _, a := range held {
		platforms[a.Platform] = a.Hashes()
	}
	return platforms, nil
}

func (s *Service) offeredVersions(ctx context.Context, source provider.Source) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	origin, err := s.origin(ctx, source)
	if err != nil {
		return nil, err
	}
	versions, err := origin.Versions(ctx)
	return slices.Collect(maps.Keys(versions)), err
}

func (s *Service) addOfferedPlatforms(ctx context.Context, platforms map[string][]string, source provider.Source, version string) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	origin, err := s.origin(ctx, source)
	if err != nil {
		return err
	}
	versions, err := origin.Versions(ctx)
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

// origin is the only way upstream, so that the settings hold for every call.
func (s *Service) origin(ctx context.Context, source provider.Source) (*upstream.Provider, error) {
	switch {
	case s.config.Offline:
		return nil, errs.New(errs.NotFound, "the server is offline")
	case !slices.ContainsFunc(s.config.Allow, func(p provider.Pattern) bool { return p.Matches(source) }):
		return nil, errs.New(errs.Forbidden, "the server's --mirror-allow does not cover it")
	}
	return s.upstream.Provider(ctx, source)
}

// lack reports something that is neither held nor to be had from upstream.
func (s *Service) lack(ctx context.Context, source provider.Source, what string, cause error) error {
	code := errs.CodeOf(cause)
	if errors.Is(cause, upstream.ErrNotFound) {
		code = errs.NotFound
	} else if code == errs.Internal {
		code = errs.Conflict // the fault is upstream's, and no secret
	}
	cli := "tofu"
	if source.Host == "registry.terraform.io" {
		cli = "terraform"
	}
	remedy := fmt.Sprintf("run `%s providers mirror DIR` beside the configuration on a connected machine, then `headland mirror import DIR`", cli)
	return s.report(ctx, Provider, source.String(), errs.New(code, "the mirror does not hold %s, and cannot fetch it: %v. To bring it in, %s", what, cause, remedy))
}
