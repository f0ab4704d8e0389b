package gather

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
	"github.com/headland-iac/headland/internal/upstream"
)

// addModules follows calls to any depth: each module that is read adds its own to the needs.
func (g *gatherer) addModules(ctx context.Context, t *target) error {
	read := map[string]bool{}
	for i := 0; i < len(t.needs.Calls); i++ {
		call := t.needs.Calls[i]
		source, subdir, why := g.classify(t, call)
		if why != "" {
			if err := g.passOver(t, call, why); err != nil {
				return err
			}
			continue
		}
		dir, err := g.addModule(ctx, source, call.Version)
		if dir = path.Join(dir, subdir); err == nil && !read[dir] {
			read[dir], err = true, t.needs.Add(os.DirFS(g.scratch), dir)
		}
		if errors.Is(err, upstream.ErrNotFound) {
			err = fmt.Errorf("%w. If runs get it in another way, pass --skip %s", err, patterned(source))
		}
		if err != nil {
			return fmt.Errorf("module %q in %s: %w", call.Name, call.File, err)
		}
	}
	return nil
}

// patterned is as much of a module's address as a pattern covers.
func patterned(source module.Source) provider.Source {
	return provider.Source{Host: source.Host, Namespace: source.Namespace, Type: source.Name}
}

// classify returns the registry's module that a call names, or why that is not one to fetch.
func (g *gatherer) classify(t *target, call tfconfig.Call) (source module.Source, subdir, why string) {
	source, subdir, inRegistry := module.ParseAddress(call.Source, tfconfig.RegistryHost(t.engine))
	switch {
	case call.Computed:
		why = "its source or its version is an expression"
	case !inRegistry:
		why = "it is in no registry, so agents must be able to reach its source"
	default:
		why = g.barred(patterned(source))
	}
	return source, subdir, why
}

// passOver learns what it can of a module that is not fetched, from what init has installed under the call's name.
// It does not quote the source, which may hold a password.
func (g *gatherer) passOver(t *target, call tfconfig.Call, why string) error {
	what := fmt.Sprintf("module %q in %s", call.Name, t.places.Replace(call.File))
	known, omitted := false, false
	for _, m := range t.installed {
		if _, err := fs.Stat(disk(), m.Dir); err != nil || !strings.HasSuffix("."+m.Key, "."+call.Name) {
			continue
		}
		evaluated := tfconfig.Call{Name: call.Name, Source: m.Source, Version: m.Version, File: call.File}
		_, _, obstacle := g.classify(t, evaluated)
		switch {
		case !call.Computed && (obstacle == "" || evaluated.IsLocal()):
			continue // another module's call of the same name
		case obstacle == "":
			t.needs.Calls = append(t.needs.Calls, evaluated)
		case !t.taken[m.Dir]:
			t.taken[m.Dir] = true
			if err := t.needs.Add(disk(), m.Dir); err != nil {
				return fmt.Errorf("%s: %w", what, err)
			}
		}
		if known = true; obstacle != "" && !evaluated.IsLocal() {
			why, omitted = obstacle, true
		}
	}
	if !known {
		g.omit(what, fmt.Sprintf("%s. To bundle what it needs in turn, run `%s get` first", why, t.engine))
	} else if omitted {
		g.omit(what, why+". What it needs in turn was read from .terraform/modules")
	}
	return nil
}

// addModule brings the newest version that meets a constraint, and returns the module's directory in scratch.
func (g *gatherer) addModule(ctx context.Context, source module.Source, constraint string) (string, error) {
	versions, err := list(ctx, g.moduleVersions, source.String(), func(ctx context.Context) ([]string, error) {
		origin, err := g.client.Module(ctx, source)
		if err != nil {
			return nil, err
		}
		return origin.Versions(ctx)
	})
	if err != nil {
		return "", fmt.Errorf("looking for %s: %w", source, err)
	}
	version, err := module.Newest(versions, constraint)
	if err != nil {
		return "", err
	} else if version == "" {
		return "", fmt.Errorf("there is no release of %s", strings.TrimSpace(source.String()+" "+constraint))
	}
	dir := source.String() + "@" + version
	item, err := g.add(bundle.Key{Kind: bundle.Module, Name: source.String(), Version: version}, func(item *bundle.Item) (bool, error) {
		downloaded, err := g.obtainModule(ctx, source, item)
		if err != nil {
			return false, err
		}
		return downloaded, g.unpack(*item, filepath.Join(g.scratch, dir))
	})
	return path.Join(dir, item.Subdir), err
}

// obtainModule trusts the cache for as long as the registry gives the same address, since no checksum is published.
func (g *gatherer) obtainModule(ctx context.Context, source module.Source, item *bundle.Item) (downloaded bool, _ error) {
	location, err := ask(ctx, func(ctx context.Context) (*upstream.Location, error) {
		origin, err := g.client.Module(ctx, source)
		if err != nil {
			return nil, err
		}
		return origin.Locate(ctx, item.Version)
	})
	if err != nil {
		return false, err
	}
	origin := item.Version + " " + location.ID()
	if item.Subdir, item.SHA256 = location.Subdir, g.Cache.recall(origin); g.Cache.find(item) {
		return false, nil
	}
	if err := g.download(item, func(w io.Writer) error {
		_, err := location.Download(ctx, w, upstream.Means{Network: g.Network, ScratchDir: g.scratch, Limit: g.MaxMirrorSize})
		return err
	}); err != nil {
		return false, err
	}
	return true, g.Cache.remember(origin, item.SHA256)
}

func (g *gatherer) unpack(item bundle.Item, dir string) error {
	packed, err := g.Cache.Open(item.SHA256)
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return archive.Unpack(packed, root, module.Limits())
}
