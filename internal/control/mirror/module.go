package mirror

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

func moduleKey(p module.Package) Key {
	return Key{Kind: Module, Name: p.Source.String(), Version: p.Version}
}

// ModuleHosts returns the hosts, or patterns of hosts, whose modules are held or may be fetched.
func (s *Service) ModuleHosts(ctx context.Context) ([]string, error) {
	names, err := db.Select[string](ctx, s.db, `SELECT DISTINCT name FROM mirror_artifacts WHERE kind = $1`, string(Module))
	for _, pattern := range s.config.Allow {
		if !s.config.Offline {
			names = append(names, string(pattern))
		}
	}
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, "/")
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// ModuleVersions returns the versions that are held, and those that upstream offers.
// If a constraint is given, it fails unless one of them meets it. Runs may call it.
func (s *Service) ModuleVersions(ctx context.Context, source module.Source, constraint string) ([]string, error) {
	held, err := db.Select[string](ctx, s.db, `SELECT version FROM mirror_artifacts WHERE kind = $1 AND name = $2`, string(Module), source.String())
	if err != nil {
		return nil, err
	}
	offered, cause := s.moduleLists.get(ctx, source.String(), func(ctx context.Context) ([]string, error) {
		origin, err := s.moduleOrigin(ctx, source)
		if err != nil {
			return nil, err
		}
		return origin.Versions(ctx)
	})
	versions := slices.Compact(slices.Sorted(slices.Values(slices.Concat(held, offered))))
	newest, err := module.Newest(versions, constraint)
	if err != nil || newest != "" || constraint == "" && len(versions) > 0 {
		return versions, err
	}
	if cause == nil {
		cause = errs.New(errs.NotFound, "%s lists no such version", source.Host)
	}
	return nil, s.lack(ctx, Key{Kind: Module, Name: source.String(), Version: errs.Scrub(constraint)}, cause)
}

// LocateModule returns the module's directory in the archive that OpenModule
// will give, which is "" for its root. It downloads nothing. Runs may call it.
func (s *Service) LocateModule(ctx context.Context, p module.Package) (subdir string, err error) {
	if held, err := s.find(ctx, moduleKey(p)); err != nil {
		return "", err
	} else if held != nil {
		return held.Subdir, nil
	}
	location, err := s.locate(ctx, p)
	if err != nil {
		s.moduleLists.forget(p.Source.String()) // so that the next try is offered what is held
		return "", s.lack(ctx, moduleKey(p), err)
	}
	return location.Subdir, nil
}

// OpenModule returns a version's archive, having fetched and checked all of it if it was not
// held. Whoever holds its signed URL may call it, which names the workspace if that is a run.
func (s *Service) OpenModule(ctx context.Context, p module.Package, workspaceID string) (*Artifact, io.ReadCloser, error) {
	a, err := s.obtain(ctx, moduleKey(p), func(ctx context.Context, a *Artifact, file *os.File) error {
		location, err := s.locate(ctx, p)
		if err != nil {
			return err
		}
		a.Subdir = location.Subdir
		a.ContentHash, err = location.Download(ctx, file, upstream.Means{Network: s.network, ScratchDir: s.config.ScratchDir, Limit: s.config.MaxArchive})
		return err
	})
	if err == nil && workspaceID != "" {
		err = s.noteUseBy(ctx, workspaceID, a)
	}
	if err != nil {
		return nil, nil, err
	}
	archive, err := s.blobs.Open(ctx, a.Archive)
	return a, archive, err
}

func (s *Service) locate(ctx context.Context, p module.Package) (*upstream.Location, error) {
	return s.moduleLocations.get(ctx, p.String(), func(ctx context.Context) (*upstream.Location, error) {
		origin, err := s.moduleOrigin(ctx, p.Source)
		if err != nil {
			return nil, err
		}
		return origin.Locate(ctx, p.Version)
	})
}

func (s *Service) moduleOrigin(ctx context.Context, source module.Source) (*upstream.Module, error) {
	// A pattern covers a module for all systems.
	if err := s.mayFetch(provider.Source{Host: source.Host, Namespace: source.Namespace, Type: source.Name}); err != nil {
		return nil, err
	}
	return s.upstream.Module(ctx, source)
}

// ImportModule stores a tar.gz on an administrator's word. subdir is the module's directory in it.
func (s *Service) ImportModule(ctx context.Context, caller *access.Caller, p module.Package, subdir string, archive io.Reader) (*Artifact, error) {
	subdir, err := module.CleanSubdir(subdir)
	if err != nil {
		return nil, err
	}
	held, err := s.receive(ctx, caller, moduleKey(p), archive, func(_ context.Context, a *Artifact, file *os.File) error {
		packed, err := whole(file)
		if err != nil {
			return err
		}
		a.Subdir = subdir
		a.ContentHash, err = module.Hash(packed, packed.Size(), subdir)
		return err
	})
	if err == nil && held.Subdir != subdir {
		return nil, errs.New(errs.Conflict, "the mirror holds %s with the module in %q, and overwrites nothing: first run `headland mirror remove %[1]s`", p, "/"+held.Subdir)
	}
	return held, err
}
