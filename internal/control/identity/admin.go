package identity

import (
	"context"
	"net/mail"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

var users = db.NewTable[User]("users", `id username email site_admin suspended created_at`)

// UserSettings change a user. A nil field is left alone.
type UserSettings struct {
	Username *string `json:"username"`
	// Only a site administrator may change these. Invitations go by address, so
	// nobody chooses their own.
	Email     *string `json:"email"`
	SiteAdmin *bool   `json:"is-admin"`
	Suspended *bool   `json:"is-suspended"`
}

var usernamePattern = lazyre.New(`^[A-Za-z0-9][\w.-]*$`)

const maxUsername = 64

var identifierPattern = lazyre.New(`(?i)^(ou|user|team|org|run)-[a-z0-9]{16}$`)

// IsIdentifier reports whether text has the shape of the identifier of a membership,
// or of anyone who can act. Where either is accepted, such text is never a name.
func IsIdentifier(text string) bool { return identifierPattern.MatchString(text) }

// reserved reports whether a user of this name could pass for someone else, or for the server.
func reserved(name string) bool {
	return IsIdentifier(name) || slices.Contains([]string{"headland", "system", "anonymous"}, strings.ToLower(name))
}

func (s UserSettings) applyTo(u *User) error {
	// Whoever has such a name already can still be changed, and suspended.
	if s.Username != nil && *s.Username != u.Username && reserved(*s.Username) {
		return errs.Field("username", "cannot be %q, which reads as an identifier or as the server itself: choose another", *s.Username)
	}
	db.Set(&u.Username, s.Username)
	db.Set(&u.Email, s.Email)
	db.Set(&u.SiteAdmin, s.SiteAdmin)
	db.Set(&u.Suspended, s.Suspended)
	if len(u.Username) > maxUsername || !usernamePattern.MatchString(u.Username) {
		return errs.Field("username", "must be 1 to %d letters, digits, dots, hyphens or underscores, not %.80q", maxUsername, u.Username)
	}
	if u.Email == "" {
		return nil
	}
	return CheckEmail(u.Email)
}

// CheckEmail refuses what is not a bare address.
func CheckEmail(email string) error {
	if address, err := mail.ParseAddress(email); err != nil || address.Address != email || len(email) > 254 {
		return errs.Field("email", "must be an address such as platform@example.com, not %.60q", email)
	}
	return nil
}

func (u *User) save(ctx context.Context, tx *db.Tx, caller *access.Caller, action, changes string, write func(context.Context, *db.Tx, *User) error) error {
	if err := write(ctx, tx, u); db.IsDuplicate(err) {
		return errs.New(errs.Invalid, "the username %q or the email %q has already been taken", u.Username, u.Email)
	} else if err != nil {
		return err
	}
	return audit.Record(ctx, tx, caller, audit.Entry{Action: action, ResourceID: u.ID, Detail: audit.About(u.describe(), changes)})
}

// update writes a user who has changed. Links went to the old address, which may
// have been someone else's, so they end with it, as do the sessions that they began.
func (u *User) update(ctx context.Context, tx *db.Tx, caller *access.Caller, before *User) error {
	err := u.save(ctx, tx, caller, "user.update", audit.Changes(before, u), users.Update)
	if err != nil || before.Email == "" || before.Email == u.Email {
		return err
	}
	return errs.First(tx.Exec(ctx, `DELETE FROM tickets WHERE user_id = $1`, u.ID),
		tx.Exec(ctx, `DELETE FROM browser_sessions WHERE user_id = $1 AND user_id <> $2`, u.ID, caller.ID))
}

func (u *User) describe() string {
	description := strings.TrimSpace(u.Username + " " + u.Email)
	if u.SiteAdmin {
		description += ", administrator"
	}
	if u.Suspended {
		description += ", suspended"
	}
	return description
}

// Users lists the site's users whose name or email contains search.
func (s *Service) Users(ctx context.Context, caller *access.Caller, search string, page db.Page) (db.List[User], error) {
	if err := caller.Check(access.ManageUsers, access.Scope{}); err != nil {
		return db.List[User]{}, err
	}
	return db.Paged[User](ctx, s.db, `SELECT * FROM users`, new(db.Filter).Match("username || ' ' || email", "*"+search+"*"), "lower(username)", page)
}

// CreateUser adds a user, who is in no organization yet.
func (s *Service) CreateUser(ctx context.Context, caller *access.Caller, settings UserSettings) (*User, error) {
	u := &User{ID: id.New("user")}
	if err := errs.First(caller.Check(access.ManageUsers, access.Scope{}), settings.applyTo(u)); err != nil {
		return nil, err
	}
	return u, s.db.Write(ctx, func(tx *db.Tx) error {
		u.CreatedAt = tx.Now
		return u.save(ctx, tx, caller, "user.create", "", users.Insert)
	})
}

// UpdateUser changes a user.
func (s *Service) UpdateUser(ctx context.Context, caller *access.Caller, userID string, settings UserSettings) (*User, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*User, error) {
		u, err := editUser(ctx, tx, caller, userID)
		if err != nil {
			return nil, err
		}
		before := *u
		if err := settings.applyTo(u); err != nil {
			return nil, err
		}
		if u.Email != before.Email || u.SiteAdmin != before.SiteAdmin || u.Suspended != before.Suspended {
			if err := caller.Check(access.ManageUsers, access.Scope{}); err != nil {
				return nil, err
			}
		}
		if caller.ID == u.ID && (u.Suspended || before.SiteAdmin && !u.SiteAdmin) {
			return nil, errLockOut
		}
		return u, u.update(ctx, tx, caller, &before)
	})
}

var errLockOut = errs.New(errs.Invalid, "administrators cannot suspend, demote or delete themselves, or the site could be left with none")

// DeleteUser removes a user, with their tokens and memberships.
func (s *Service) DeleteUser(ctx context.Context, caller *access.Caller, userID string) error {
	if err := caller.Check(access.ManageUsers, access.Scope{}); err != nil {
		return err
	}
	if caller.ID == userID {
		return errLockOut
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		u, err := editUser(ctx, tx, caller, userID)
		if err != nil {
			return err
		}
		return u.save(ctx, tx, caller, "user.delete", "", func(ctx context.Context, tx *db.Tx, u *User) error {
			return tx.Exec(ctx, `DELETE FROM users WHERE id = $1`, u.ID)
		})
	})
}

func editUser(ctx context.Context, tx *db.Tx, caller *access.Caller, userID string) (*User, error) {
	if err := errs.First(checkSelf(caller, userID), tx.Lock(ctx, "users", userID)); err != nil {
		return nil, err
	}
	return Load(ctx, tx, userID)
}
