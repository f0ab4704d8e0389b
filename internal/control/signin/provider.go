package signin

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// CallbackPath is where the provider sends a browser back to.
const CallbackPath = "/sign-in/callback"

// DetourLifetime is how long a person may take at the provider.
const DetourLifetime = 15 * time.Minute

// Provider is an OpenID Connect provider, and Headland's registration with it.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for besides the usual ones.
	Scopes      []string
	GroupsClaim string
	// AdminGroup, if it is set, decides who of the provider's users administers the site.
	AdminGroup string
	// TrustEmail takes an email as verified though the provider does not say so.
	TrustEmail bool
	Client     *http.Client
}

// HasProvider reports whether people sign in through a provider, and not by password.
func (s *Service) HasProvider() bool { return s.config.Provider.Issuer != "" }

// upstream is the provider's description of itself. It is read at the first
// sign-in, so that the server starts while the provider is down.
type upstream = atomic.Pointer[oidc.Provider]

func (s *Service) discover(ctx context.Context) (*oidc.Provider, error) {
	if known := s.upstream.Load(); known != nil {
		return known, nil
	}
	if !s.HasProvider() {
		return nil, errs.New(errs.NotFound, "this site has no identity provider")
	}
	found, err := oidc.NewProvider(ctx, s.config.Provider.Issuer)
	if err != nil {
		return nil, errs.New(errs.Conflict, "the identity provider at %s cannot be used: %.300s", s.config.Provider.Issuer, err)
	}
	s.upstream.Store(found)
	return found, nil
}

func (p Provider) oauth(found *oidc.Provider, redirectURL string) *oauth2.Config {
	scopes := []string{oidc.ScopeOpenID, "profile", "email"}
	var offer struct {
		Scopes []string `json:"scopes_supported"`
	}
	// Some providers send groups only if asked, and others refuse to be asked.
	if found.Claims(&offer) == nil && slices.Contains(offer.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(), RedirectURL: redirectURL, Scopes: append(scopes, p.Scopes...)}
}

// detour is what must be remembered while a browser is at the provider. The
// browser keeps it, sealed, so that it can come back to any server.
type detour struct {
	State, Nonce, Verifier string
	RedirectURL, Next      string
	ExpiresAt              db.Time
}

const detourOwner = "sign-in detour"

// Depart returns where to send a browser to sign in, and a memo for it to bring
// back. next is returned by Return.
func (s *Service) Depart(ctx context.Context, siteURL, next string) (to, memo string, err error) {
	found, err := s.discover(oidc.ClientContext(ctx, s.config.Provider.Client))
	if err != nil {
		return "", "", err
	}
	d := detour{id.NewSecret(""), id.NewSecret(""), oauth2.GenerateVerifier(), siteURL + CallbackPath, next, s.DB.Now().Add(DetourLifetime)}
	sealed, err := seal.Value(s.Keys, detourOwner, d)
	to = s.config.Provider.oauth(found, d.RedirectURL).AuthCodeURL(d.State, oidc.Nonce(d.Nonce), oauth2.S256ChallengeOption(d.Verifier))
	return to, base64.RawURLEncoding.EncodeToString(sealed), err
}

// Callback is what a browser brings back from the provider.
type Callback struct {
	Memo, State, Code string
	// Problem is the provider's reason for giving no code.
	Problem string
	Address string
}

// Return signs in whoever the provider vouches for.
func (s *Service) Return(ctx context.Context, c Callback) (session *Session, next string, err error) {
	sealed, _ := base64.RawURLEncoding.DecodeString(c.Memo) // a damaged memo fails to open
	d, unreadable := seal.Open[detour](s.Keys, detourOwner, sealed)
	err = s.try(ctx, attempt{method: ByProvider, address: c.Address}, func() error {
		switch {
		case unreadable != nil || d.State != c.State || d.ExpiresAt < s.DB.Now():
			return errs.New(errs.Unauthenticated, "the sign-in took too long, or began in another browser or tab: start again")
		case c.Code == "":
			return errs.New(errs.Unauthenticated, "the identity provider refused: %.300s", c.Problem)
		}
		person, err := s.identify(oidc.ClientContext(ctx, s.config.Provider.Client), d, c.Code)
		if err != nil {
			return errs.New(errs.Unauthenticated, "the identity provider's answer cannot be used: %.300s", err)
		}
		session, err = s.admit(ctx, person, c.Address)
		return err
	})
	return session, d.Next, err
}

func (s *Service) identify(ctx context.Context, d detour, code string) (person, error) {
	found, err := s.discover(ctx)
	if err != nil {
		return person{}, err
	}
	p := s.config.Provider
	granted, err := p.oauth(found, d.RedirectURL).Exchange(ctx, code, oauth2.VerifierOption(d.Verifier))
	if err != nil {
		return person{}, err
	}
	raw, _ := granted.Extra("id_token").(string)
	token, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return person{}, err
	}
	if token.Nonce != d.Nonce {
		return person{}, errs.New(errs.Unauthenticated, "its nonce is that of another sign-in")
	}
	var signed claims
	if err := token.Claims(&signed); err != nil {
		return person{}, err
	}
	all := claims{}
	// Some providers keep the ID token small. A failure here must not pass for
	// "no groups", which would take the user out of their teams.
	if (signed["email"] == nil || signed[p.GroupsClaim] == nil) && found.UserInfoEndpoint() != "" {
		info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(granted))
		if err == nil && info.Subject == token.Subject {
			err = info.Claims(&all)
		}
		if err != nil {
			return person{}, err
		}
	}
	if signed["email"] != nil {
		delete(all, "email_verified") // it may speak of another address
	}
	maps.Copy(all, signed)
	return p.person(token.Subject, all), nil
}

// claims are what a provider says of someone, by name.
type claims map[string]json.RawMessage

// claim is the zero value for one that is absent or of another type.
func claim[T any](all claims, name string) (value T) {
	_ = json.Unmarshal(all[name], &value)
	return value
}

func (p Provider) person(subject string, all claims) person {
	email := claim[string](all, "email")
	found := person{subject: subject, name: cmp.Or(claim[string](all, "preferred_username"), email), groups: claim[[]string](all, p.GroupsClaim)}
	if only := claim[string](all, p.GroupsClaim); only != "" {
		found.groups = []string{only}
	}
	if claim[bool](all, "email_verified") || claim[string](all, "email_verified") == "true" || p.TrustEmail && all["email_verified"] == nil {
		found.email = email
	}
	return found
}
