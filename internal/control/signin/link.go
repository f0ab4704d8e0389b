package signin

import (
	"context"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// LinkPath is where a link's secret is presented.
const LinkPath = "/sign-in/link/"

const (
	linkPurpose = "link"
	// maxLinks bounds a user's unused links. Past it, those nearest to expiry go.
	maxLinks = 50
)

// LinkKind is how a link reaches its user.
type LinkKind struct {
	prefix   string
	lifetime time.Duration
}

var (
	// Printed links appear in a terminal on the server's host.
	Printed = LinkKind{"p", time.Hour}
	// Sent links travel by mail or chat, whose scanners open them.
	Sent = LinkKind{"s", 7 * 24 * time.Hour}
)

// Made reports whether a link's secret is of this kind.
func (k LinkKind) Made(secret string) bool { return strings.HasPrefix(secret, k.prefix) }

// Link signs in whoever opens it first.
type Link struct {
	// Path follows the server's URL.
	Path      string
	ExpiresAt db.Time
}

// NewLink makes a link for a user. It checks no permission.
func NewLink(ctx context.Context, tx *db.Tx, caller *access.Caller, user *identity.User, kind LinkKind) (*Link, error) {
	return newLink(ctx, tx, caller, user, kind, "")
}

func newLink(ctx context.Context, tx *db.Tx, caller *access.Caller, user *identity.User, kind LinkKind, membershipID db.Ref) (*Link, error) {
	secret := id.NewSecret(kind.prefix)
	return &Link{Path: LinkPath + secret, ExpiresAt: tx.Now.Add(kind.lifetime)}, errs.First(
		tx.Exec(ctx, `DELETE FROM tickets WHERE user_id = $1 AND purpose = $2 AND hash NOT IN (
			SELECT hash FROM tickets WHERE user_id = $1 AND purpose = $2 ORDER BY expires_at DESC LIMIT $3)`, user.ID, linkPurpose, maxLinks-1),
		ticket{Purpose: linkPurpose, UserID: user.ID, MembershipID: membershipID}.issue(ctx, tx, secret, kind.lifetime),
		audit.Record(ctx, tx, caller, audit.Entry{Action: "sign-in.link", ResourceID: user.ID, Detail: user.Username}),
	)
}

// CreateLink makes a link for a site administrator to send to a user.
func (s *Service) CreateLink(ctx context.Context, caller *access.Caller, userID string) (*Link, error) {
	if err := caller.Check(access.ManageUsers, access.Scope{}); err != nil {
		return nil, err
	}
	return db.Change(ctx, s.DB, func(tx *db.Tx) (*Link, error) {
		user, err := identity.Load(ctx, tx, userID)
		if err != nil {
			return nil, err
		}
		return NewLink(ctx, tx, caller, user, Sent)
	})
}

// WithLink signs in the user of a link, and uses it up.
func (s *Service) WithLink(ctx context.Context, secret, address string) (session *Session, err error) {
	void := errs.New(errs.Unauthenticated, "the link has expired, was withdrawn or was used already: ask an administrator for another, or run `headland admin link` on the server's host")
	err = s.try(ctx, attempt{method: ByLink, address: address}, func() error {
		return s.DB.Write(ctx, func(tx *db.Tx) error {
			user, err := redeem(ctx, tx, linkPurpose, secret, "", void)
			if err == nil {
				session, err = s.begin(ctx, tx, user, ByLink, address)
			}
			return err
		})
	})
	return session, err
}
