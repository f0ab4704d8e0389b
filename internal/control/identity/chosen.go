package identity

import (
	"context"
	"strings"
	"unicode"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// ChoosePoolToken makes secret a token of a pool, for a caller who has been
// authorized. A server has one such token, so the one before it ends.
func ChoosePoolToken(ctx context.Context, tx *db.Tx, caller *access.Caller, owner Owner, secret string) error {
	if !fitsHeader(secret) {
		return errs.New(errs.Invalid, "the agents' token must be printable ASCII with no spaces")
	}
	token := &Token{
		ID: id.Derive("at", "start-up of agents"), Hash: id.Hash(secret), PoolID: db.Ref(owner.PoolID),
		Description: "Set at start-up", CreatedBy: caller.ID, CreatedAt: tx.Now,
	}
	switch same, err := findToken(ctx, tx, secret); {
	case err != nil:
		return err
	case same != nil && same.ID != token.ID:
		return errs.New(errs.Invalid, "the agents' token is already another token of this server: choose a new one")
	case same != nil && same.PoolID == token.PoolID:
		return nil
	}
	if err := errs.First(tx.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, token.ID), tokens.Insert(ctx, tx, token)); err != nil {
		return err
	}
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: owner.OrganizationID, Action: "token.create", ResourceID: token.ID, Detail: token.describe()})
}

func fitsHeader(secret string) bool {
	return !strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII })
}
