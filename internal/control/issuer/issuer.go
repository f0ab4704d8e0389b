// Package issuer makes Headland an OpenID Connect issuer. It gives each phase of
// a run tokens that say who it is, and sets up providers to use them, so that a
// workspace needs no stored cloud keys.
package issuer

import (
	"context"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Where those who trust the issuer look, beneath its URL.
const (
	DiscoveryPath = "/.well-known/openid-configuration"
	KeySetPath    = "/.well-known/jwks"
)

// algorithm is the one that every cloud accepts.
const algorithm = jose.RS256

// Service signs tokens, and looks after the keys.
type Service struct {
	db   *db.DB
	keys *seal.Keys
	url  string
	// rotation is how long a key signs, or 0 for as long as no administrator replaces it.
	rotation time.Duration
	// beginning keeps a crowd of requests from each generating a first key.
	beginning sync.Mutex
}

// NewService returns a Service. It has no key until one is needed.
func NewService(database *db.DB, keys *seal.Keys, url string, rotation time.Duration) *Service {
	return &Service{db: database, keys: keys, url: url, rotation: rotation}
}

// Discovery is the issuer's OpenID configuration.
type Discovery struct {
	Issuer        string   `json:"issuer"`
	KeySetURL     string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
	Scopes        []string `json:"scopes_supported"`
	Claims        []string `json:"claims_supported"`
}

// Discovery is public.
func (s *Service) Discovery() Discovery {
	return Discovery{
		Issuer: s.url, KeySetURL: s.url + KeySetPath, ResponseTypes: []string{"id_token"}, SubjectTypes: []string{"public"},
		Algorithms: []string{string(algorithm)}, Scopes: []string{"openid"}, Claims: claimNames(),
	}
}

// KeySet returns the public keys, to anyone. It is never empty: whoever asks
// before the first run would otherwise remember that there are none.
func (s *Service) KeySet(ctx context.Context) (set jose.JSONWebKeySet, _ error) {
	if err := s.Begin(ctx); err != nil {
		return set, err
	}
	ring, err := loadRing(ctx, s.db, s.db.Now())
	if err != nil {
		return set, err
	}
	for _, k := range ring {
		public, err := x509.ParsePKCS1PublicKey(k.Public)
		if err != nil {
			return set, fmt.Errorf("reading identity key %s: %w", k.ID, err)
		}
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: public, KeyID: k.ID, Algorithm: string(algorithm), Use: "sig"})
	}
	return set, nil
}
