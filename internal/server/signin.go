package server

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"time"

	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
)

// SignIn is how people prove who they are. Its tags are those of the command line.
type SignIn struct {
	SignInLifetime   time.Duration `group:"Sign-in" default:"12h" help:"How long a browser stays signed in."`
	OIDCIssuer       string        `group:"Sign-in" name:"oidc-issuer" placeholder:"URL" help:"An OpenID Connect provider to sign in through, in place of passwords. Register URL/sign-in/callback with it."`
	OIDCClientID     string        `group:"Sign-in" name:"oidc-client-id" placeholder:"ID" help:"Headland's identifier at the provider."`
	OIDCClientSecret string        `group:"Sign-in" name:"oidc-client-secret" placeholder:"SECRET" help:"Its secret, unless it is a public client."`
	OIDCScopes       []string      `group:"Sign-in" name:"oidc-scopes" placeholder:"SCOPE" help:"Scopes to ask for besides openid, profile, email and, if the provider offers it, groups."`
	OIDCGroupsClaim  string        `group:"Sign-in" name:"oidc-groups-claim" default:"groups" help:"The claim that lists a user's groups. A team's sso-team-id names its group."`
	OIDCAdminGroup   string        `group:"Sign-in" name:"oidc-admin-group" placeholder:"GROUP" help:"The group whose members, and no others of the provider's users, administer the site."`
	OIDCTrustEmail   bool          `group:"Sign-in" name:"oidc-trust-email" help:"Take emails as verified if the provider does not say. Only for one whose users cannot choose theirs."`
}

func (s SignIn) check() error {
	issuer, err := url.Parse(s.OIDCIssuer)
	switch {
	case s.SignInLifetime < time.Minute:
		return errors.New("--sign-in-lifetime must be at least 1m")
	case s.OIDCIssuer == "" && s.OIDCClientID+s.OIDCClientSecret+s.OIDCAdminGroup == "":
		return nil
	case s.OIDCIssuer == "" || s.OIDCClientID == "":
		return errors.New("signing in through a provider needs both --oidc-issuer and --oidc-client-id")
	case err != nil || issuer.Host == "" || issuer.Scheme != "https" && issuer.Scheme != "http":
		return fmt.Errorf("--oidc-issuer must be a URL such as https://login.example.com, not %q", s.OIDCIssuer)
	}
	return nil
}

func (s SignIn) signInConfig(allowed []netip.Prefix) signin.Config {
	// A provider may be on this host without loopback being opened to users' URLs.
	guard := outbound.Guard{Allow: append([]netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}, allowed...)}
	client := outbound.New(guard).Client(outbound.Limits{Timeout: 15 * time.Second, MaxAnswer: size.MB, Redirects: 3})
	return signin.Config{Lifetime: s.SignInLifetime, Provider: signin.Provider{
		Issuer: s.OIDCIssuer, ClientID: s.OIDCClientID, ClientSecret: s.OIDCClientSecret, Scopes: s.OIDCScopes,
		GroupsClaim: s.OIDCGroupsClaim, AdminGroup: s.OIDCAdminGroup, TrustEmail: s.OIDCTrustEmail, Client: client,
	}}
}
