package signin

import (
	"context"
	"time"

	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// ticket is a secret that stands for a user, once.
type ticket struct {
	Hash    string `db:"hash"`
	Purpose string `db:"purpose"`
	UserID  string `db:"user_id"`
	// Binding is what its bearer must present with it.
	Binding   string  `db:"binding"`
	ExpiresAt db.Time `db:"expires_at"`
	// MembershipID is that of an invitation, with which the ticket is deleted.
	MembershipID db.Ref `db:"membership_id"`
}

var tickets = db.NewTable[ticket]("tickets", `hash purpose user_id binding expires_at membership_id`)

func (t ticket) issue(ctx context.Context, tx *db.Tx, secret string, lifetime time.Duration) error {
	t.Hash, t.ExpiresAt = id.Hash(secret), tx.Now.Add(lifetime)
	return tickets.Insert(ctx, tx, &t)
}

// redeem uses up a ticket and returns its user. If there is no such ticket, the error is void.
func redeem(ctx context.Context, tx *db.Tx, purpose, secret, binding string, void error) (*identity.User, error) {
	userID, err := db.Find[string](ctx, tx, `DELETE FROM tickets WHERE hash = $1 AND purpose = $2 AND binding = $3 AND expires_at > $4 RETURNING user_id`,
		id.Hash(secret), purpose, binding, tx.Now)
	if userID == nil {
		return nil, errs.First(err, void)
	}
	return identity.Load(ctx, tx, *userID)
}
