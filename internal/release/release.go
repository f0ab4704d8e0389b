// Package release reads what publishers put beside their builds: a SHA256SUMS
// file, its detached OpenPGP signature, and the public key that made it.
package release

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"github.com/headland-iac/headland/internal/platform/bom"
)

// Sums are SHA-256 checksums in lower-case hexadecimal, by file name.
type Sums map[string]string

// ParseSums reads the output of sha256sum.
func ParseSums(file []byte) (Sums, error) {
	sums := Sums{}
	for i, line := range strings.Split(bom.Trim(string(file)), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		sum, name, _ := strings.Cut(line, " ")
		sum, name = strings.ToLower(sum), strings.TrimLeft(name, " *")
		if raw, err := hex.DecodeString(sum); err != nil || len(raw) != sha256.Size || name == "" {
			return nil, fmt.Errorf("line %d is not a SHA-256 checksum followed by a file name", i+1)
		}
		if earlier, listed := sums[name]; listed && earlier != sum {
			return nil, fmt.Errorf("line %d gives %q a second checksum", i+1, name)
		}
		sums[name] = sum
	}
	if len(sums) == 0 {
		return nil, errors.New("it lists no checksum")
	}
	return sums, nil
}

// Key is a publisher's public key.
type Key struct{ entity *openpgp.Entity }

// ParseKey reads one key as `gpg --armor --export` writes it.
func ParseKey(armor string) (Key, error) {
	ring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(bom.Trim(armor)))
	switch {
	case err != nil:
		return Key{}, fmt.Errorf("it is not an ASCII-armoured OpenPGP public key: %w", err)
	case len(ring) != 1:
		return Key{}, fmt.Errorf("it holds %d keys, not one", len(ring))
	case ring[0].PrivateKey != nil:
		return Key{}, errors.New("it is a private key, not a public one")
	}
	return Key{ring[0]}, nil
}

// ID is the key's long ID: 16 upper-case hexadecimal digits.
func (k Key) ID() string { return k.entity.PrimaryKey.KeyIdString() }

// Fingerprint is the key's fingerprint in upper-case hexadecimal.
func (k Key) Fingerprint() string { return fmt.Sprintf("%X", k.entity.PrimaryKey.Fingerprint) }

// Verify returns the one of keys that made the detached, binary signature of
// signed. A key that has since expired is accepted, because a release outlives
// its key and is not signed again. A revoked one is not.
func Verify(signed, signature []byte, keys ...Key) (Key, error) {
	if bytes.HasPrefix(bytes.TrimSpace(signature), []byte("-----BEGIN")) {
		return Key{}, errors.New("the signature is ASCII-armoured, and the CLIs read only binary ones: sign without --armor")
	}
	ring := make(openpgp.EntityList, len(keys))
	for i, key := range keys {
		ring[i] = key.entity
	}
	signer, err := openpgp.CheckDetachedSignature(ring, bytes.NewReader(signed), bytes.NewReader(signature), nil)
	switch {
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return Key{}, errors.New("the signature was not made by the publisher's key")
	case err != nil && (signer == nil || !errors.Is(err, pgperrors.ErrKeyExpired)):
		return Key{}, fmt.Errorf("the signature does not hold: %w", err)
	}
	return Key{signer}, nil
}
