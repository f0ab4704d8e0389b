package signin

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// MinPassword is the fewest characters that a password may have.
const MinPassword = 12

const (
	maxPassword = 1024
	// resetWindow is how long after following a link one may choose a password
	// without knowing the old one.
	resetWindow = time.Hour
)

// Passwords would go on working for someone whom the provider has shut out.
var errNoPasswords = errs.New(errs.Invalid, "this site signs people in through its identity provider, and takes no passwords")

// WithPassword signs in whoever has a username or email, and its password.
func (s *Service) WithPassword(ctx context.Context, login, password, address string) (session *Session, err error) {
	if s.HasProvider() {
		return nil, errNoPasswords
	}
	login = strings.ToLower(strings.TrimSpace(login))
	user, err := identity.Find(ctx, s.DB, login)
	if err != nil {
		return nil, err
	}
	a := attempt{method: ByPassword, account: login, address: address}
	if user != nil {
		a.userID = user.ID
	}
	err = s.verify(ctx, a, password, func() (err error) {
		session, err = db.Change(ctx, s.DB, func(tx *db.Tx) (*Session, error) { return s.begin(ctx, tx, user, ByPassword, address) })
		return err
	})
	return session, err
}

// verify calls then if the password is right. It takes as long for an account
// that does not exist, or has no password.
func (s *Service) verify(ctx context.Context, a attempt, password string, then func() error) error {
	stored, err := storedDigest(ctx, s.DB, a.userID)
	if err != nil {
		return err
	}
	if stored == nil {
		stored = new(blankDigest())
	}
	return s.guard.hash(ctx, func() error {
		return s.try(ctx, a, func() error {
			if !stored.matches(password) {
				return errs.New(errs.Unauthenticated, "the name or the password is wrong")
			}
			return then()
		})
	})
}

func storedDigest(ctx context.Context, r db.Reader, userID string) (*digest, error) {
	text, err := db.Find[string](ctx, r, `SELECT hash FROM passwords WHERE user_id = $1`, userID)
	if text == nil {
		return nil, err
	}
	d, err := parseDigest(*text)
	return &d, err
}

// PasswordChange is a new password, in the words of HCP Terraform's API.
type PasswordChange struct {
	Current      string `json:"current_password"`
	New          string `json:"password"`
	Confirmation string `json:"password_confirmation"`
}

func (c PasswordChange) check() error {
	switch {
	case utf8.RuneCountInString(c.New) < MinPassword:
		return errs.Field("password", "must have at least %d characters", MinPassword)
	case c.New != c.Confirmation:
		return errs.Field("password_confirmation", "differs from the password")
	}
	return errs.CheckText("password", c.New, maxPassword)
}

// PasswordStatus says what a change of password takes.
type PasswordStatus struct {
	Set, NeedsCurrent bool
}

// PasswordStatus returns that of the caller. session is nil for a caller with a token.
func (s *Service) PasswordStatus(ctx context.Context, caller *access.Caller, session *Session) (PasswordStatus, error) {
	stored, err := storedDigest(ctx, s.DB, caller.ID)
	reset := session != nil && session.Method == ByLink && s.DB.Now() < session.CreatedAt.Add(resetWindow)
	return PasswordStatus{Set: stored != nil, NeedsCurrent: stored != nil && !reset}, err
}

// ChangePassword sets the caller's password. It signs out their other browsers,
// and voids their links. session is nil for a caller with a token.
func (s *Service) ChangePassword(ctx context.Context, caller *access.Caller, session *Session, change PasswordChange) error {
	user, err := s.Identity.User(ctx, caller, caller.ID)
	if err != nil {
		return err
	}
	if s.HasProvider() {
		return errNoPasswords
	}
	status, err := s.PasswordStatus(ctx, caller, session)
	if err := errs.First(err, change.check()); err != nil {
		return err
	}
	store := func() error { return s.store(ctx, caller, session, newDigest(change.New)) }
	if !status.NeedsCurrent {
		return s.guard.hash(ctx, store)
	}
	err = s.verify(ctx, attempt{method: ByPassword, account: strings.ToLower(user.Username), address: caller.Address, userID: user.ID}, change.Current, store)
	if errs.Is(err, errs.Unauthenticated) {
		return errs.Field("current_password", "is wrong")
	}
	return err
}

func (s *Service) store(ctx context.Context, caller *access.Caller, session *Session, d digest) error {
	var kept string
	if session != nil {
		kept = session.Hash
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return errs.First(
			tx.Exec(ctx, `INSERT INTO passwords (user_id, hash) VALUES ($1, $2) ON CONFLICT (user_id) DO UPDATE SET hash = $2`, caller.ID, d.String()),
			tx.Exec(ctx, `DELETE FROM browser_sessions WHERE user_id = $1 AND hash <> $2`, caller.ID, kept),
			tx.Exec(ctx, `UPDATE browser_sessions SET method = $1 WHERE hash = $2`, ByPassword, kept),
			tx.Exec(ctx, `DELETE FROM tickets WHERE user_id = $1`, caller.ID),
			audit.Record(ctx, tx, caller, audit.Entry{Action: "user.password", ResourceID: caller.ID}),
		)
	})
}
