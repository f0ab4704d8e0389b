package mirror

import (
	"context"
	"io"
	"os"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/provider"
)

func providerKey(p provider.Package) Key {
	return Key{Kind: Provider, Name: p.Source.String(), Version: p.Version, Platform: p.Platform}
}

// OpenProvider returns a package's archive, having fetched and checked all of it
// if it was not held. Whoever holds the package's signed URL may call it.
func (s *Service) OpenProvider(ctx context.Context, p provider.Package) (*Artifact, io.ReadCloser, error) {
	a, err := s.obtain(ctx, providerKey(p), s.downloadProvider(p))
	if err != nil {
		return nil, nil, err
	}
	archive, err := s.blobs.Open(ctx, a.Archive)
	return a, archive, err
}

func (s *Service) downloadProvider(p provider.Package) filler {
	return func(ctx context.Context, a *Artifact, file *os.File) error {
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
		a.SigningKeyID = offer.KeyID
		return checkProvider(p.Source)(ctx, a, file)
	}
}

func checkProvider(source provider.Source) filler {
	return func(_ context.Context, a *Artifact, file *os.File) error {
		archive, err := whole(file)
		if err == nil {
			a.ContentHash, err = provider.HashZip(source, archive, archive.Size())
		}
		return err
	}
}

// ImportProvider stores a package on an administrator's word.
func (s *Service) ImportProvider(ctx context.Context, caller *access.Caller, p provider.Package, archive io.Reader) (*Artifact, error) {
	return s.receive(ctx, caller, providerKey(p), archive, checkProvider(p.Source))
}
