// Package signin lets people prove who they are in a browser: through an OpenID
// Connect provider, by password, or with a link that works once. It also gives a
// token to the CLI of someone who has.
package signin

import (
	"context"
	"errors"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/mailer"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Config is what an administrator can set about signing in.
type Config struct {
	// Lifetime is how long a browser stays signed in.
	Lifetime time.Duration
	// Provider takes the place of passwords, if it names an issuer.
	Provider Provider
}

// Service signs people in and out.
type Service struct {
	Dependencies
	siteURL  string
	config   Config
	guard    *guard
	upstream upstream
}

// Dependencies are what Service works with.
type Dependencies struct {
	DB       *db.DB
	Keys     *seal.Keys
	Identity *identity.Service
	Mailer   *mailer.Mailer
}

// NewService returns a Service. siteURL starts the links in its mail.
func NewService(dependencies Dependencies, siteURL string, config Config) *Service {
	return &Service{Dependencies: dependencies, siteURL: siteURL, config: config, guard: newGuard()}
}

// Method is a way of signing in.
type Method string

// The methods.
const (
	ByPassword Method = "password"
	ByProvider Method = "provider"
	ByLink     Method = "link"
)

// Session is a browser that is signed in.
type Session struct {
	Hash      string  `db:"hash"`
	UserID    string  `db:"user_id"`
	Method    Method  `db:"method"`
	CreatedAt db.Time `db:"created_at"`
	ExpiresAt db.Time `db:"expires_at"`
	// LastSeenAt may be a minute behind.
	LastSeenAt db.Time `db:"last_seen_at"`

	// Secret is known only to the call that began the session.
	Secret string `db:"-"`
}

var sessions = db.NewTable[Session]("browser_sessions", `hash user_id method created_at expires_at last_seen_at`)

func (s *Service) begin(ctx context.Context, tx *db.Tx, user *identity.User, method Method, address string) (*Session, error) {
	if user.Suspended {
		return nil, errs.New(errs.Unauthenticated, "the user %s is suspended", user.Username)
	}
	secret := id.NewSecret("hls_")
	session := &Session{
		Hash: id.Hash(secret), Secret: secret, UserID: user.ID, Method: method, CreatedAt: tx.Now, LastSeenAt: tx.Now, ExpiresAt: tx.Now.Add(s.config.Lifetime),
	}
	return session, errs.First(sessions.Insert(ctx, tx, session),
		audit.Record(ctx, tx, user.Actor(address), audit.Entry{Action: "sign-in", ResourceID: user.ID, Detail: "by " + string(method)}))
}

// Resume returns the session that has a secret, and its user with their grants as they are now.
// Only a request that is attended, by a person, keeps the session from being idle.
func (s *Service) Resume(ctx context.Context, secret string, attended bool) (*Session, *access.Caller, error) {
	session, err := db.Find[Session](ctx, s.DB, `SELECT * FROM browser_sessions WHERE hash = $1 AND expires_at > $2`, id.Hash(secret), s.DB.Now())
	if session == nil {
		return nil, nil, errs.First(err, errs.New(errs.Unauthenticated, "you are not signed in"))
	}
	if err := s.keepAlive(ctx, session, attended); err != nil {
		return nil, nil, err
	}
	caller, err := s.Identity.UserCaller(ctx, session.UserID)
	return session, caller, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, caller *access.Caller, session *Session) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return errs.First(tx.Exec(ctx, `DELETE FROM browser_sessions WHERE hash = $1`, session.Hash),
			audit.Record(ctx, tx, caller, audit.Entry{Action: "sign-out", ResourceID: caller.ID}))
	})
}

// Forget removes the sessions and tickets that have expired.
func (s *Service) Forget(ctx context.Context) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return errors.Join(
			tx.Exec(ctx, `DELETE FROM browser_sessions WHERE expires_at < $1`, tx.Now),
			tx.Exec(ctx, `DELETE FROM tickets WHERE expires_at < $1`, tx.Now),
			tx.Exec(ctx, `DELETE FROM sign_in_failures WHERE forgiven_at < $1`, tx.Now),
		)
	})
}
