package upstream

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/release"
)

// Provider is a provider at its origin registry.
type Provider struct {
	client *Client
	base   *url.URL
}

// Provider finds the registry of a provider.
func (c *Client) Provider(ctx context.Context, source provider.Source) (*Provider, error) {
	base, err := c.ProvidersURL(ctx, source.Host)
	if err != nil {
		return nil, err
	}
	return &Provider{c, base.JoinPath(source.Namespace, source.Type)}, nil
}

// ProvidersURL returns where a host serves the provider registry protocol.
func (c *Client) ProvidersURL(ctx context.Context, host string) (*url.URL, error) {
	return c.discover(ctx, host, "providers.v1")
}

// Versions returns the platforms of each version.
func (p *Provider) Versions(ctx context.Context) (map[string][]string, error) {
	list, _, err := decode[struct {
		Versions []struct {
			Version   string
			Platforms []struct{ OS, Arch string }
		}
	}](ctx, p.client, "the list of versions", p.base.JoinPath("versions"))
	versions := map[string][]string{}
	for _, v := range list.Versions {
		for _, platform := range v.Platforms {
			if provider.CheckVersion(v.Version) == nil {
				versions[v.Version] = append(versions[v.Version], platform.OS+"_"+platform.Arch)
			}
		}
	}
	return versions, err
}

// Offer is an archive whose checksum its publisher has signed.
type Offer struct {
	// KeyID is that of the key that signed.
	KeyID string
	// Proof is set for an engine, whose key is known beforehand.
	Proof Proof

	client *Client
	url    *url.URL
	sum    string
	sums   release.Sums
}

// Offer finds the archive of a version for a platform, and checks the signature
// of its checksum against the keys that the registry has for the publisher.
func (p *Provider) Offer(ctx context.Context, version, platform string) (*Offer, error) {
	system, architecture, _ := strings.Cut(platform, "_")
	listed, location, err := decode[struct {
		Filename    string `json:"filename"`
		Sum         string `json:"shasum"`
		Archive     string `json:"download_url"`
		Sums        string `json:"shasums_url"`
		Signature   string `json:"shasums_signature_url"`
		SigningKeys struct {
			Public []struct {
				Armor string `json:"ascii_armor"`
			} `json:"gpg_public_keys"`
		} `json:"signing_keys"`
	}](ctx, p.client, "the package", p.base.JoinPath(version, "download", system, architecture))
	if err != nil {
		return nil, err
	}
	var keys []release.Key
	for _, public := range listed.SigningKeys.Public {
		// A key that cannot be read need not be the one that signed.
		if key, err := release.ParseKey(public.Armor); err == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no usable key of its publisher, so the package cannot be verified", location.Host)
	}
	sums, err := p.client.read(ctx, "the checksums", location, listed.Sums)
	if err != nil {
		return nil, err
	}
	signature, err := p.client.read(ctx, "the signature", location, listed.Signature)
	if err != nil {
		return nil, err
	}
	signer, err := release.Verify(sums, signature, keys...)
	if err != nil {
		return nil, err
	}
	offer := &Offer{KeyID: signer.ID(), client: p.client, sum: strings.ToLower(listed.Sum)}
	if offer.sums, err = release.ParseSums(sums); err != nil {
		return nil, fmt.Errorf("reading the checksums: %w", err)
	}
	if signed, ok := offer.sums[listed.Filename]; !ok || signed != offer.sum {
		return nil, fmt.Errorf("the registry's checksum of %.100q is not the one that its publisher signed", listed.Filename)
	}
	offer.url, err = resolve(location, listed.Archive)
	return offer, err
}

// Sum returns the archive's signed SHA-256.
func (o *Offer) Sum() string { return o.sum }

// SumFor returns the signed checksum of the same version's archive for a
// platform, or "" if the names of the files do not tell which that is.
func (o *Offer) SumFor(platform string) (found string) {
	for name, sum := range o.sums {
		if strings.HasSuffix(name, "_"+platform+".zip") {
			if found != "" {
				return ""
			}
			found = sum
		}
	}
	return found
}

// Download writes the archive to w. If it fails, what was written must not be used.
func (o *Offer) Download(ctx context.Context, w io.Writer, limit size.Bytes) error {
	hash := sha256.New()
	if _, err := o.client.copy(ctx, io.MultiWriter(w, hash), "the archive", o.url, limit); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != o.sum {
		return fmt.Errorf("the archive was altered: its checksum is %s, but its publisher signed %s", sum, o.sum)
	}
	return nil
}
