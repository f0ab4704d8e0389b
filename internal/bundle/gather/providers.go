package gather

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
	"github.com/headland-iac/headland/internal/upstream"
)

// addProviders chooses as a run does.
func (g *gatherer) addProviders(ctx context.Context, t *target) error {
	// A lock file also has the providers of the state, and of modules that could not be read.
	install.RequireOfState(t.needs, t.engine, t.lockedSources())
	for _, want := range install.Wants(t.needs, t.lock) {
		if want.Doubtful {
			return t.objection(want.Want)
		}
		if err := g.addProvider(ctx, t, want.Want); err != nil {
			return err
		}
	}
	return nil
}

// objection says why init would refuse a want.
func (t *target) objection(want provider.Want) error {
	if err := want.Check(); err != nil {
		return fmt.Errorf("provider %s%s: %w", want.Source, t.demands(want.Source), err)
	}
	return fmt.Errorf("%s keeps provider %s at %s, against the configuration%s: run `%s init -upgrade`",
		tfconfig.LockFile, want.Source, want.Version, t.demands(want.Source), t.engine)
}

// demands lists in brackets who constrains a provider's version, if anybody does.
func (t *target) demands(source provider.Source) string {
	var texts []string
	for _, c := range t.needs.Providers[source] {
		texts = append(texts, fmt.Sprintf("%q in %s", c.Text, c.File))
	}
	if len(texts) == 0 {
		return ""
	}
	return " (" + strings.Join(texts, ", ") + ")"
}

func (g *gatherer) addProvider(ctx context.Context, t *target, want provider.Want) error {
	for _, want.Platform = range g.Platforms {
		if len(install.Search(want, t.vendored...)) > 0 {
			continue // it travels with the configuration
		}
		if why := g.barred(want.Source); why != "" {
			g.omit("provider "+want.Source.String(), why)
			return nil
		}
		err := g.addPackage(ctx, t, want)
		if errors.Is(err, upstream.ErrNotFound) {
			return fmt.Errorf("%w. If runs get it in another way, pass --skip %s", err, want.Source)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) addPackage(ctx context.Context, t *target, want provider.Want) error {
	version, err := g.chooseProvider(ctx, t, want)
	if err != nil {
		return err
	}
	p := want.At(version)
	key := bundle.Key{Kind: bundle.Provider, Name: p.Source.String(), Version: p.Version, Platform: p.Platform}
	item, err := g.addSigned(ctx, key, func(ctx context.Context) (*upstream.Offer, error) {
		origin, err := g.client.Provider(ctx, p.Source)
		if err != nil {
			return nil, err
		}
		return origin.Offer(ctx, p.Version, p.Platform)
	})
	// Most lock files have the archive's own hash, which spares unpacking it.
	zh := "zh:" + item.SHA256
	if err != nil || !install.Checks(t.lock, p) || t.lock[p.Source].Admits(zh) {
		return err
	}
	h1, err := g.Cache.contentHash(item)
	if err != nil {
		return err
	}
	return install.Choice{Local: provider.Local{Package: p}, Origin: "its registry", Hashes: []string{h1, zh}}.Check(t.lock, t.engine)
}

func (g *gatherer) chooseProvider(ctx context.Context, t *target, want provider.Want) (string, error) {
	if err := want.Check(); err != nil || want.Version != "" {
		return want.Version, err
	}
	platforms, err := list(ctx, g.platforms, want.Source.String(), func(ctx context.Context) (map[string][]string, error) {
		origin, err := g.client.Provider(ctx, want.Source)
		if err != nil {
			return nil, err
		}
		return origin.Versions(ctx)
	})
	if err != nil {
		return "", fmt.Errorf("looking for provider %s: %w", want.Source, err)
	}
	version := want.Choose(builtFor(want.Platform, platforms))
	if version == "" {
		return "", fmt.Errorf("there is no release of provider %s%s", want, t.demands(want.Source))
	}
	return version, nil
}
