package gather

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/enginezip"
	"github.com/headland-iac/headland/internal/upstream"
)

// errUnfit is wrapped by the error for a need that no release meets.
var errUnfit = errors.New("there is no release")

// chooseEngines returns a build for each of the named versions that can run a target, of which there must be one.
func (g *gatherer) chooseEngines(ctx context.Context, t *target) (packages []enginezip.Package, _ error) {
	var need agentproto.Need
	for _, c := range t.needs.Engine {
		need.Required = append(need.Required, agentproto.Requirement{Constraint: c.Text, File: t.places.Replace(c.File)})
	}
	var unfit []error
	wanted := g.wanted(t.engine)
	for _, need.Wanted = range wanted {
		switch chosen, err := g.chooseEngine(ctx, need); {
		case errors.Is(err, errUnfit):
			unfit = append(unfit, err)
		case err != nil:
			return nil, err
		default:
			packages = append(packages, chosen...)
		}
	}
	if len(unfit) == len(wanted) {
		return nil, errors.Join(unfit...)
	}
	return packages, nil
}

// chooseEngine returns for each platform what the server would choose if it could reach the release site.
func (g *gatherer) chooseEngine(ctx context.Context, need agentproto.Need) (packages []enginezip.Package, _ error) {
	engine := need.Wanted.Engine
	for _, platform := range g.Platforms {
		if strings.HasPrefix(platform, "windows_") {
			g.omit(engine.Title()+" for "+platform, "no agent runs on Windows")
			continue
		}
		offered := []string{need.Wanted.Exact()}
		if offered[0] == "" {
			platforms, err := list(ctx, g.platforms, string(engine), g.client.Engine(g.sites[engine]).Versions)
			if err != nil {
				return nil, fmt.Errorf("looking for %s: %w", engine.Title(), err)
			}
			offered = builtFor(platform, platforms)
		}
		version := need.Newest(offered)
		if version == "" {
			return nil, fmt.Errorf("%w for %s of %s", errUnfit, platform, need)
		}
		packages = append(packages, enginezip.Package{Build: agentproto.Build{Engine: engine, Version: version}, Platform: platform})
	}
	return packages, nil
}

func (g *gatherer) addEngines(ctx context.Context, packages []enginezip.Package) error {
	for _, p := range packages {
		key := bundle.Key{Kind: bundle.Engine, Name: string(p.Engine), Version: p.Version, Platform: p.Platform}
		if _, err := g.addSigned(ctx, key, func(ctx context.Context) (*upstream.Offer, error) {
			return g.client.Engine(g.sites[p.Engine]).Offer(ctx, p.Version, p.Platform)
		}); err != nil {
			return err
		}
	}
	return nil
}
