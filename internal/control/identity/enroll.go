package identity

import (
	"context"
	"regexp"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// The functions here check no permission. They serve packages that have
// established by their own means who someone is.

// Find returns the user who has a username or an email, or nil. No username has an @.
func Find(ctx context.Context, r db.Reader, login string) (*User, error) {
	switch {
	case !errs.Storable(login):
		return nil, nil
	case strings.Contains(login, "@"):
		return db.Find[User](ctx, r, `SELECT * FROM users WHERE email <> '' AND lower(email) = lower($1)`, login)
	default:
		return db.Find[User](ctx, r, `SELECT * FROM users WHERE lower(username) = lower($1)`, login)
	}
}

// Load returns a user.
func Load(ctx context.Context, r db.Reader, userID string) (*User, error) {
	return db.Need[User](ctx, r, "user", `SELECT * FROM users WHERE id = $1`, userID)
}

// Invitee returns the user who has an email, making one if there is none.
func Invitee(ctx context.Context, tx *db.Tx, caller *access.Caller, email string) (*User, error) {
	if err := CheckEmail(email); err != nil {
		return nil, err
	}
	if u, err := Find(ctx, tx, email); u != nil || err != nil {
		return u, err
	}
	return Enroll(ctx, tx, caller, email, email)
}

var notInUsername = regexp.MustCompile(`^[^A-Za-z0-9]+|@.*|[^\w.-]`)

// Enroll makes a user, whose name is as close to the wanted one as is free and allowed.
func Enroll(ctx context.Context, tx *db.Tx, caller *access.Caller, wanted, email string) (*User, error) {
	name := notInUsername.ReplaceAllString(wanted, "")
	u := &User{ID: id.New("user"), Username: name[:min(len(name), maxUsername/2)], Email: email, CreatedAt: tx.Now}
	namesake, err := Find(ctx, tx, u.Username)
	if err != nil {
		return nil, err
	}
	if namesake != nil || u.Username == "" || reserved(u.Username) {
		// With all of the identifier's characters, "user" would become an identifier.
		u.Username = strings.TrimLeft(u.Username+"-"+u.ID[len(u.ID)-8:], "-")
	}
	return u, errs.First(UserSettings{}.applyTo(u), u.save(ctx, tx, caller, "user.create", "", users.Insert))
}

// Change applies settings to a user, and records that if it changes anything.
func (u *User) Change(ctx context.Context, tx *db.Tx, caller *access.Caller, settings UserSettings) error {
	before := *u
	if err := settings.applyTo(u); err != nil || *u == before {
		return err
	}
	return u.update(ctx, tx, caller, &before)
}

// Actor returns the user as the author of audit entries, with no grants.
func (u *User) Actor(address string) *access.Caller {
	return &access.Caller{ID: u.ID, Name: u.Username, Address: address}
}
