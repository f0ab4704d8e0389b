// Package bundle writes and reads the one file in which engines, providers and
// modules cross an air gap.
package bundle

import (
	"cmp"
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/enginezip"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

const (
	format       = 1
	manifestName = "headland-bundle.json"
	maxManifest  = 64 * size.MB
)

// manifest says what is in a bundle, which is an uncompressed tar archive and one line after it:
//
//	headland-bundle.json   the manifest
//	sha256/HEX             each archive that the items name, once, in the order of its first mention
//	(the two empty blocks that end a tar archive)
//	sha256:HEX\n           the checksum of every byte before this line
//
// Later releases must read this. Whatever else changes, the first entry stays a JSON
// object of that name with a "format", so that an older release can say to upgrade.
// Readers ignore unknown fields: the number rises when that would be wrong.
//
// Nothing in the file depends on the time or the machine, so the same items give the same bytes.
type manifest struct {
	Format int `json:"format"`
	// MadeBy is the release that wrote it.
	MadeBy string `json:"made-by"`
	Items  []Item `json:"items"`
}

func entryName(sum string) string { return "sha256/" + sum }

func lastLine(sum []byte) string { return fmt.Sprintf("sha256:%x\n", sum) }

// Kind is what an item is, in the mirror's words.
type Kind string

// The kinds.
const (
	Engine   Kind = "engine"
	Provider Kind = "provider"
	Module   Kind = "module"
)

// Key is an item's place in the mirror. A module has no platform.
type Key struct {
	Kind     Kind   `json:"kind"`
	Name     string `json:"name"`
	Version  string `json:"version"`
	Platform string `json:"platform,omitempty"`
}

func (k Key) String() string {
	if k.Platform == "" {
		return k.Name + " " + k.Version
	}
	return k.Name + " " + k.Version + " for " + k.Platform
}

// Compare orders keys.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.String(), other.String()))
}

// Engine returns the package of a key of that kind.
func (k Key) Engine() (enginezip.Package, error) {
	return enginezip.ParsePackage(k.Name, k.Version, k.Platform)
}

// Provider returns the package of a key of that kind.
func (k Key) Provider() (provider.Package, error) {
	return provider.ParsePackage(k.Name, k.Version, k.Platform)
}

// Module returns the package of a key of that kind.
func (k Key) Module() (module.Package, error) { return module.ParsePackage(k.Name, k.Version) }

// Item names an archive: the publisher's zip of an engine or a provider, or a
// module's tar.gz. Several items may name the same one.
type Item struct {
	Key
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Subdir is a module's directory in its archive, if that is not the root.
	Subdir string `json:"subdirectory,omitempty"`
	// SigningKeyID is the key that the maker of the bundle saw. It is a record, and proves nothing.
	SigningKeyID string `json:"signing-key-id,omitempty"`
	// Proof is required of an engine. A provider's would prove nothing: its key comes
	// from a registry, and so could only travel in the file that it is to vouch for.
	Proof upstream.Proof `json:"proof,omitzero"`
}

var sumForm = lazyre.New(`^[0-9a-f]{64}$`)

// IsSum reports whether text is a SHA-256 as a bundle spells it.
func IsSum(text string) bool { return sumForm.MatchString(text) }

func (i Item) check() (err error) {
	switch i.Kind {
	case Engine:
		_, err = i.Engine()
	case Provider:
		_, err = i.Provider()
	case Module:
		_, badName := i.Module()
		_, badSubdir := module.CleanSubdir(i.Subdir)
		err = errs.First(badName, badSubdir)
	default:
		err = fmt.Errorf("%.40q is no kind of item", i.Kind)
	}
	if err == nil && !IsSum(i.SHA256) {
		return fmt.Errorf("%s has no SHA-256", i)
	}
	return err
}

// ContentHash reads all of the item's archive as the mirror will, and returns the h1: hash of its files.
func (i Item) ContentHash(archive *io.SectionReader) (string, error) {
	switch i.Kind {
	case Engine:
		p, err := i.Engine()
		if err != nil {
			return "", err
		}
		hashes, err := p.Hash(archive)
		return hashes.Content, err
	case Provider:
		p, err := i.Provider()
		if err != nil {
			return "", err
		}
		return provider.HashZip(p.Source, archive, archive.Size())
	default:
		return module.Hash(archive, archive.Size(), i.Subdir)
	}
}

// distinct returns the first item to name each archive.
func distinct(items []Item) (first []Item) {
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item.SHA256] {
			seen[item.SHA256], first = true, append(first, item)
		}
	}
	return first
}

// Size returns the length of the items' archives, of which none counts twice.
func Size(items []Item) (total int64) {
	for _, item := range distinct(items) {
		total += item.Size
	}
	return total
}
