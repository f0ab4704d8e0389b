package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/provider"
)

// A parcel is one package to import.
type parcel interface {
	key() bundle.Key
	// deliver returns what the mirror holds at the key afterwards. It sends nothing
	// if held, which is what it holds now or else zero, has the same files.
	deliver(ctx context.Context, server *client.Client, meter *console.Meter, held client.Artifact) (client.Artifact, error)
}

// unreadableParcel is the error of one that was found faulty before it was sent.
type unreadableParcel struct{ error }

func isParcelFault(err error) bool {
	refusal, refused := errors.AsType[*client.Refusal](err)
	_, unreadable := errors.AsType[unreadableParcel](err)
	return unreadable || refused && refusal.Status < http.StatusInternalServerError
}

type bundledParcel struct {
	bundle.Item
	archive *io.SectionReader
}

func (p bundledParcel) key() bundle.Key { return p.Key }

func (p bundledParcel) deliver(ctx context.Context, server *client.Client, meter *console.Meter, held client.Artifact) (client.Artifact, error) {
	if slices.Contains(held.Hashes, "zh:"+p.SHA256) {
		return held, nil
	}
	if held.ID != "" {
		// The same files may have been packed in another way.
		if h1, err := p.ContentHash(p.archive); err == nil && slices.Contains(held.Hashes, h1) {
			return held, nil
		}
	}
	// Reading the bundle has checked the key.
	switch archive := meter.Watch(p.archive); p.Kind {
	case bundle.Engine:
		build, _ := p.Engine()
		return server.ImportEngine(ctx, build, archive)
	case bundle.Module:
		version, _ := p.Module()
		return server.ImportModule(ctx, version, p.Subdir, archive)
	default:
		build, _ := p.Provider()
		return server.ImportProvider(ctx, build, archive)
	}
}

type localParcel struct{ provider.Local }

func (p localParcel) key() bundle.Key {
	return bundle.Key{Kind: bundle.Provider, Name: p.Source.String(), Version: p.Version, Platform: p.Platform}
}

func (p localParcel) deliver(ctx context.Context, server *client.Client, meter *console.Meter, held client.Artifact) (client.Artifact, error) {
	h1, err := p.Hash()
	if err != nil {
		return held, unreadableParcel{fmt.Errorf("%s: %w", p.Path, err)}
	} else if slices.Contains(held.Hashes, h1) {
		return held, nil
	}
	archive, err := openPacked(p.Local)
	if err != nil {
		return held, err
	}
	defer archive.Close()
	length, err := archive.Seek(0, io.SeekEnd)
	if err != nil {
		return held, err
	}
	return server.ImportProvider(ctx, p.Package, meter.Watch(io.NewSectionReader(archive, 0, length)))
}

// openPacked returns a package's archive, or makes one in a file that has no name.
func openPacked(p provider.Local) (*os.File, error) {
	if p.Packed {
		return os.Open(p.Path)
	}
	file, err := os.CreateTemp("", "headland-provider-*.zip")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(file.Name()), p.Pack(file)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
