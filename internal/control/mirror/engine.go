package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/enginezip"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
)

// offerTimeout bounds the fetching of checksums, so that a silent site does not hold a run for as long as a download may.
const offerTimeout = 20 * time.Second

func engineKey(b agentproto.Build, platform string) Key {
	return Key{Kind: Engine, Name: string(b.Engine), Version: b.Version, Platform: platform}
}

// Build returns the engine and the version of an artifact that is an engine.
func (a *Artifact) Build() agentproto.Build {
	return agentproto.Build{Engine: agentproto.Engine(a.Name), Version: a.Version}
}

// HeldEngines returns all builds of both engines.
func HeldEngines(ctx context.Context, r db.Reader) ([]Artifact, error) {
	return db.Select[Artifact](ctx, r, `SELECT * FROM mirror_artifacts WHERE kind = $1`, string(Engine))
}

// SupplyEngine gives a run the newest build that meets its need.
func (s *Service) SupplyEngine(ctx context.Context, caller *access.Caller, request agentproto.EngineRequest) (agentproto.EngineSupply, error) {
	if err := checkEngineRequest(caller, request); err != nil {
		return agentproto.EngineSupply{}, err
	}
	held, err := s.newestHeld(ctx, request)
	if err != nil {
		return agentproto.EngineSupply{}, err
	}
	var supply agentproto.EngineSupply
	a, site := held, string(request.Wanted.Engine)+" "+request.Platform
	switch setback := s.setbacks.recall(site).value; {
	case held != nil && (s.config.Offline || request.Wanted.Exact() != ""):
	case held != nil && setback != "":
		supply.Warning = setback
	default:
		if a, supply.Version, err = s.fetchNewest(ctx, request, held); err != nil && (held == nil || ctx.Err() != nil) {
			return agentproto.EngineSupply{}, err
		} else if err != nil {
			a, supply.Warning = held, fmt.Sprintf("this is the newest build that the server holds, since %v", err)
			s.setbacks.remember(site, listed[string]{value: supply.Warning}, listLife)
		}
	}
	if a == nil {
		return supply, nil
	}
	supply.Supply, supply.Program = a.Supply(), a.Program
	if request.Program != "" && request.Program != a.Program {
		return agentproto.EngineSupply{}, errs.New(errs.Conflict, "the server has another build of %s, whose SHA-256 is %s", a.Key, a.Program)
	}
	return supply, s.noteUse(ctx, caller, a)
}

func checkEngineRequest(caller *access.Caller, request agentproto.EngineRequest) error {
	switch {
	case caller.Run == nil:
		return errs.New(errs.Forbidden, "only a run is supplied")
	case !request.Wanted.Engine.Known():
		return errs.New(errs.Invalid, "%.40q is not an engine", request.Wanted.Engine)
	}
	if err := errs.First(agentproto.CheckVersion(request.Wanted.Version), request.Wanted.CheckFloor()); err != nil {
		return errs.New(errs.Invalid, "%v", err)
	}
	return provider.CheckPlatform(request.Platform)
}

// newestHeld returns nil if nothing that is held will do.
func (s *Service) newestHeld(ctx context.Context, request agentproto.EngineRequest) (*Artifact, error) {
	all, err := s.held(ctx, Engine, string(request.Wanted.Engine))
	byVersion, versions := map[string]*Artifact{}, []string{}
	for _, a := range all {
		if a.Platform == request.Platform {
			byVersion[a.Version], versions = &a, append(versions, a.Version)
		}
	}
	return byVersion[request.Newest(versions)], err
}

// fetchNewest returns the better of held and what the release site has. While
// that is being downloaded, it returns only its version.
func (s *Service) fetchNewest(ctx context.Context, request agentproto.EngineRequest, held *Artifact) (*Artifact, string, error) {
	offered, err := s.offeredEngines(ctx, request)
	if held != nil {
		if err != nil {
			return nil, "", fmt.Errorf("it could not look for a newer one: %w", err)
		}
		offered = append(offered, held.Version)
	}
	build := agentproto.Build{Engine: request.Wanted.Engine, Version: request.Newest(offered)}
	if build.Version == "" {
		build.Version = request.Constraint()
		return nil, "", s.lack(ctx, engineKey(build, request.Platform), cmp.Or(err, errs.New(errs.NotFound, "its release site lists no such version")))
	}
	p := enginezip.Package{Build: build, Platform: request.Platform}
	a, err := s.obtainSoon(ctx, engineKey(build, request.Platform), s.downloadEngine(p))
	return a, build.Version, err
}

// offeredEngines returns the versions that may be had for a platform. For an exact one it needs no list.
func (s *Service) offeredEngines(ctx context.Context, request agentproto.EngineRequest) (offered []string, err error) {
	switch engine := request.Wanted.Engine; {
	case s.config.Offline:
		return nil, errOffline
	case request.Wanted.Exact() != "":
		return []string{request.Wanted.Exact()}, nil
	default:
		versions, err := s.engineLists.get(ctx, string(engine), s.upstream.Engine(s.config.Engines[engine]).Versions)
		for version, platforms := range versions {
			if slices.Contains(platforms, request.Platform) {
				offered = append(offered, version)
			}
		}
		return offered, err
	}
}

func (s *Service) downloadEngine(p enginezip.Package) filler {
	return func(ctx context.Context, a *Artifact, file *os.File) error {
		brief, cancel := context.WithTimeout(ctx, offerTimeout)
		defer cancel()
		offer, err := s.upstream.Engine(s.config.Engines[p.Engine]).Offer(brief, p.Version, p.Platform)
		if err != nil {
			return err
		}
		if err := offer.Download(ctx, file, s.config.MaxArchive); err != nil {
			return err
		}
		a.SigningKeyID = offer.KeyID
		return checkEngine(p)(ctx, a, file)
	}
}

func checkEngine(p enginezip.Package) filler {
	return func(_ context.Context, a *Artifact, file *os.File) error {
		archive, err := whole(file)
		if err != nil {
			return err
		}
		hashes, err := p.Hash(archive)
		a.ContentHash, a.Program = hashes.Content, hashes.Program
		return err
	}
}

// ImportEngine stores a build on an administrator's word. It takes a zip or the bare program.
func (s *Service) ImportEngine(ctx context.Context, caller *access.Caller, p enginezip.Package, content io.Reader) (*Artifact, error) {
	return s.receive(ctx, caller, engineKey(p.Build, p.Platform), content, func(ctx context.Context, a *Artifact, file *os.File) error {
		if !enginezip.IsZip(file) {
			if err := s.packInPlace(p, file); err != nil {
				return err
			}
		}
		return checkEngine(p)(ctx, a, file)
	})
}

// packInPlace turns a file that holds a bare program into its archive.
func (s *Service) packInPlace(p enginezip.Package, file *os.File) error {
	program, err := whole(file)
	if err != nil {
		return err
	}
	packed, err := s.scratch()
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := p.Pack(packed, program); err != nil {
		return err
	}
	archive, err := whole(packed)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, 0), archive)
	return errors.Join(err, file.Truncate(archive.Size()))
}
