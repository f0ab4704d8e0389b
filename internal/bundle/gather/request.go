package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// Request is what a bundle is to serve.
type Request struct {
	// Dirs are root modules.
	Dirs      []string
	Platforms []string
	// Engines, if there are none, are chosen for each directory by its lock file.
	Engines []Named
	// Providers and Modules are wanted besides those of Dirs.
	Providers, Modules []Named
	// Skip has providers and modules to do without.
	Skip []provider.Pattern
}

// Named is NAME or NAME@VERSION, where the version may be a constraint.
type Named struct{ Name, Version string }

// UnmarshalText reads a flag.
func (n *Named) UnmarshalText(text []byte) error {
	name, version, _ := strings.Cut(string(text), "@")
	n.Name, n.Version = strings.TrimSpace(name), strings.TrimPrefix(strings.TrimSpace(version), "v")
	if n.Version == agentproto.Latest {
		n.Version = ""
	}
	return nil
}

func (n Named) build() agentproto.Build {
	return agentproto.Build{Engine: agentproto.Engine(strings.ToLower(n.Name)), Version: cmp.Or(n.Version, agentproto.Latest)}
}

func (r Request) check() error {
	if len(r.Dirs)+len(r.Engines)+len(r.Providers)+len(r.Modules) == 0 {
		return errors.New("say what to bundle: the directory of a configuration, or an --engine, a --provider or a --module")
	}
	for _, platform := range r.Platforms {
		if err := provider.CheckPlatform(platform); err != nil {
			return fmt.Errorf("--platform: %w", err)
		}
	}
	for _, named := range r.Engines {
		build := named.build()
		if !build.Engine.Known() {
			return fmt.Errorf("--engine must be tofu or terraform, with @VERSION if you like, and not %.60q", named.Name)
		}
		if err := agentproto.CheckVersion(build.Version); err != nil {
			return fmt.Errorf("the version of an --engine %w", err)
		}
		if err := build.CheckFloor(); err != nil {
			return err
		}
	}
	for _, named := range r.Providers {
		if _, builtIn, err := tfconfig.ProviderSource(agentproto.OpenTofu, named.Name); builtIn || err != nil {
			return fmt.Errorf("--provider must be [HOST/]NAMESPACE/TYPE, such as hashicorp/random@3.9.0, and not %.200q", named.Name)
		}
	}
	for _, named := range r.Modules {
		if _, _, ok := module.ParseAddress(named.Name, tfconfig.RegistryHost(agentproto.OpenTofu)); !ok {
			return fmt.Errorf("--module must be [HOST/]NAMESPACE/NAME/SYSTEM, such as cloudposse/label/null@0.25.0, and not %.200q", named.Name)
		}
	}
	return nil
}

// engines returns those that are named, each once.
func (r Request) engines() (engines []agentproto.Engine) {
	for _, named := range r.Engines {
		engines = append(engines, named.build().Engine)
	}
	slices.Sort(engines)
	return slices.Compact(engines)
}

// wanted returns the builds that are named of an engine, or else its latest.
func (r Request) wanted(engine agentproto.Engine) (builds []agentproto.Build) {
	for _, named := range r.Engines {
		if build := named.build(); build.Engine == engine {
			builds = append(builds, build)
		}
	}
	if len(builds) == 0 {
		return []agentproto.Build{{Engine: engine, Version: agentproto.Latest}}
	}
	return builds
}

// addNamed brings what was asked for by name.
func (g *gatherer) addNamed(ctx context.Context) error {
	for _, named := range g.Engines {
		// A version that is not exact only narrows what the configurations get.
		if named.build().Exact() == "" && len(g.Dirs) > 0 {
			continue
		}
		packages, err := g.chooseEngine(ctx, agentproto.Need{Wanted: named.build()})
		if err != nil {
			return err
		}
		if err := g.addEngines(ctx, packages); err != nil {
			return err
		}
	}
	for _, named := range g.Providers {
		for _, engine := range g.enginesOf(named) {
			source, _, _ := tfconfig.ProviderSource(engine, named.Name) // it was checked
			want := provider.Want{Source: source}
			if named.Version != "" {
				want.Constraints = []string{named.Version}
			}
			if err := g.addProvider(ctx, newTarget(engine), want); err != nil {
				return err
			}
		}
	}
	for _, named := range g.Modules {
		for _, engine := range g.enginesOf(named) {
			t := newTarget(engine)
			t.needs.Calls = []tfconfig.Call{{Name: named.Name, Source: named.Name, Version: named.Version, File: "--module"}}
			if err := g.addModules(ctx, t); err != nil {
				return err
			}
			if err := g.addProviders(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// enginesOf returns the engines for which an address is meant.
func (g *gatherer) enginesOf(named Named) []agentproto.Engine {
	for _, engine := range []agentproto.Engine{agentproto.OpenTofu, agentproto.Terraform} {
		if strings.HasPrefix(strings.ToLower(named.Name), tfconfig.RegistryHost(engine)+"/") {
			return []agentproto.Engine{engine}
		}
	}
	if engines := g.engines(); len(engines) > 0 {
		return engines
	}
	return []agentproto.Engine{agentproto.OpenTofu}
}
