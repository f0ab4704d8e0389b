package mirror

import (
	"context"
	"io"
	"os"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
)

func artifactOf(p provider.Package, origin Origin) *Artifact {
	return &Artifact{Kind: Provider, Name: p.Source.String(), Version: p.Version, Platform: p.Platform, Origin: origin}
}

// OpenProvider returns a package's archive, having fetched and checked all of it
// if it was not held. Whoever holds the package's signed URL may call it.
func (s *Service) OpenProvider(ctx context.Context, p provider.Package) (*Artifact, io.ReadCloser, error) {
	a, err := s.find(ctx, artifactOf(p, Fetched))
	if a == nil && err == nil {
		a, err = s.awaitFetch(ctx, p)
	}
	if err != nil {
		return nil, nil, err
	}
	archive, err := s.blobs.Open(ctx, a.Archive)
	return a, archive, err
}

// awaitFetch shares one download among all who ask. It goes on when they leave,
// so that a client that gave up finds the package at its next try.
func (s *Service) awaitFetch(ctx context.Context, p provider.Package) (*Artifact, error) {
	done := s.fetches.DoChan(p.String(), func() (any, error) {
		s.downloading <- struct{}{}
		defer func() { <-s.downloading }()
		return s.fetch(context.WithoutCancel(ctx), p)
	})
	select {
	case result := <-done:
		a, _ := result.Val.(*Artifact)
		return a, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Service) fetch(ctx context.Context, p provider.Package) (*Artifact, error) {
	a := artifactOf(p, Fetched)
	// Another download may have ended since the caller looked.
	if held, err := s.find(ctx, a); held != nil || err != nil {
		return held, err
	}
	file, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := s.download(ctx, p, a, file); err != nil {
		return nil, s.lack(ctx, p.Source, p.String(), err)
	}
	return s.keep(ctx, access.System(), "mirror.fetch", a, file)
}

// download fills file with the package, and a with what is known of it then.
func (s *Service) download(ctx context.Context, p provider.Package, a *Artifact, file *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	origin, err := s.origin(ctx, p.Source)
	if err != nil {
		return err
	}
	offer, err := origin.Offer(ctx, p.Version, p.Platform)
	if err != nil {
		return err
	}
	if err := offer.Download(ctx, file, s.config.MaxArchive); err != nil {
		return err
	}
	if a.Size, err = file.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	a.SigningKeyID = offer.KeyID
	a.ContentHash, err = provider.HashZip(p.Source, file, a.Size)
	return err
}

// ImportProvider stores a package on an administrator's word. The same files
// again change nothing, and other files are refused.
func (s *Service) ImportProvider(ctx context.Context, caller *access.Caller, p provider.Package, archive io.Reader) (*Artifact, error) {
	if err := caller.Check(access.ManageMirror, access.Scope{}); err != nil {
		return nil, err
	}
	file, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	a := artifactOf(p, Imported)
	if a.Size, err = io.Copy(file, s.config.MaxArchive.Limit(archive, "the provider's archive")); err != nil {
		return nil, err
	}
	if a.ContentHash, err = provider.HashZip(p.Source, file, a.Size); err != nil {
		return nil, errs.New(errs.Invalid, "the archive was refused: %v", err)
	}
	held, err := s.keep(ctx, caller, "mirror.import", a, file)
	if err == nil && held.ContentHash != a.ContentHash {
		return nil, errs.New(errs.Conflict, "the mirror holds %s with other content (%s), and overwrites nothing: "+
			"give this build a new version, or first run `headland mirror remove %s %s --platform %s`", p, held.ContentHash, p.Source, p.Version, p.Platform)
	}
	return held, err
}
