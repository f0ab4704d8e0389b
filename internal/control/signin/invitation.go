package signin

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
)

// MailInvitation is a team.Greeter. Someone with no way to sign in gets a link.
// It goes only to their address, since its holder would also get their other organizations.
func (s *Service) MailInvitation(ctx context.Context, tx *db.Tx, inviter *access.Caller, invitee *identity.User, organization string) error {
	if !s.Mailer.Configured() {
		return nil
	}
	password, err := storedDigest(ctx, tx, invitee.ID)
	if err != nil {
		return err
	}
	advice, path := "Sign in to accept.", "/account"
	if password == nil && !s.HasProvider() {
		membershipID, err := db.Get[db.Ref](ctx, tx, `SELECT m.id FROM memberships m JOIN organizations o ON o.id = m.organization_id
			WHERE m.user_id = $1 AND o.name = $2`, invitee.ID, organization)
		if err != nil {
			return err
		}
		link, err := newLink(ctx, tx, inviter, invitee, Sent, membershipID)
		if err != nil {
			return err
		}
		advice, path = "To accept and choose a password, follow this link. It works once, within a week.", link.Path
	}
	return s.Mailer.Enqueue(ctx, tx, invitee.Email, "Join "+organization+" on Headland",
		fmt.Sprintf("%s invites you to the organization %s.\n\n%s\n\n%s\n", inviter.Name, organization, advice, s.siteURL+path))
}
