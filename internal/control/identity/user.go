// Package identity knows users, and the tokens by which users, teams, organizations
// and agents prove who they are.
package identity

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// User is a person.
type User struct {
	ID        string  `db:"id"`
	Username  string  `db:"username" audit:"username"`
	Email     string  `db:"email" audit:"email"`
	SiteAdmin bool    `db:"site_admin" audit:"is-admin"`
	Suspended bool    `db:"suspended" audit:"is-suspended"`
	CreatedAt db.Time `db:"created_at"`
}

// Service manages users and their tokens.
type Service struct {
	db      *db.DB
	steward Steward
}

// NewService returns a Service.
func NewService(database *db.DB, steward Steward) *Service {
	return &Service{db: database, steward: steward}
}

// User returns a user to themselves, or to whoever manages users.
func (s *Service) User(ctx context.Context, caller *access.Caller, userID string) (*User, error) {
	if err := checkSelf(caller, userID); err != nil {
		return nil, err
	}
	return Load(ctx, s.db, userID)
}

func checkSelf(caller *access.Caller, userID string) error {
	if caller.ID != userID && !caller.Can(access.ManageUsers, access.Scope{}) {
		return access.Hide(access.ManageUsers, access.Scope{Noun: "user", Name: userID})
	}
	return nil
}

// Administrator is the name of the first user.
const Administrator = "admin"

// AdministratorID identifies the user whom a server makes at its first start.
func AdministratorID() string { return id.Derive("user", "administrator") }

// EnsureAdministrator makes the first user if there is none, and passes them to
// greet. A chosen secret becomes that user's start-up token, in place of the one
// before, and restores their access. Otherwise the first start generates one and
// returns it, since only its hash is kept.
func (s *Service) EnsureAdministrator(ctx context.Context, chosen string, greet func(*db.Tx, *User) error) (generated string, err error) {
	if !fitsHeader(chosen) {
		return "", errs.New(errs.Invalid, "the administrator's token must be printable ASCII with no spaces")
	}
	// Fixed identifiers let servers that start together agree on the rows.
	userID, tokenID := AdministratorID(), id.Derive("at", "start-up")
	return db.Change(ctx, s.db, func(tx *db.Tx) (string, error) {
		// An administrator who was deleted comes back only if a token is chosen for them.
		created, err := db.Find[User](ctx, tx, `INSERT INTO users (id, username, email, site_admin, created_at)
			SELECT $1, $2, '', TRUE, $3 WHERE $4 OR NOT EXISTS (SELECT 1 FROM users) ON CONFLICT DO NOTHING RETURNING *`, userID, Administrator, tx.Now, chosen != "")
		if created != nil {
			err = greet(tx, created)
		}
		if err != nil || created == nil && chosen == "" {
			return "", err
		}
		secret, generated := chosen, ""
		if chosen == "" {
			generated = id.NewSecret(Owner{UserID: userID}.prefix())
			secret = generated
		}
		if err := tx.Lock(ctx, "users", userID); err != nil {
			return "", err
		}
		if same, err := findToken(ctx, tx, secret); same != nil || err != nil {
			return "", err
		}
		if err := tx.Exec(ctx, `UPDATE users SET site_admin = TRUE, suspended = FALSE WHERE id = $1`, userID); err != nil {
			return "", err
		}
		if err := tx.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, tokenID); err != nil {
			return "", err
		}
		err = tokens.Insert(ctx, tx, &Token{
			ID: tokenID, Hash: id.Hash(secret), UserID: db.Ref(userID), Description: "Set at start-up", CreatedBy: userID, CreatedAt: tx.Now,
		})
		if err != nil {
			return "", err
		}
		return generated, audit.Record(ctx, tx, access.System(), audit.Entry{Action: "token.create", ResourceID: tokenID, Detail: audit.About("of "+userID, "start-up token")})
	})
}
