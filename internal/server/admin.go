package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// What `headland admin` does. Whoever can open the database needs no other
// permission, and the server may be running or not.

func hostAdministrator() *access.Caller { return &access.Caller{ID: "system", Name: "headland admin"} }

func (s Storage) openExisting(ctx context.Context, options ...db.Option) (*db.DB, error) {
	if s.DatabaseURL == "" && !exists(s.sqlitePath()) && !exists(filepath.Join(s.DataDir, postgresMark)) {
		return nil, fmt.Errorf("%s holds no Headland database: pass the server's --data-dir, and its --database-url if it has one", s.DataDir)
	}
	return s.openDatabase(ctx, options...)
}

// RotateKey replaces the master key with the one in the file at newKey or, if
// that is empty, with a generated one. It returns the file that now counts.
func (s Storage) RotateKey(ctx context.Context, newKey string) (keyFile string, err error) {
	database, err := s.openExisting(ctx)
	if err != nil {
		return "", err
	}
	defer database.Close()
	if err := seal.Rotate(ctx, database, s.masterKey(), newKey); err != nil {
		return "", err
	}
	if newKey == "" {
		newKey = s.masterKey()
	}
	return newKey, audit.Note(ctx, database, hostAdministrator(), audit.Entry{Action: "master-key.rotate"})
}

func (s Storage) urlFile() string { return filepath.Join(s.DataDir, "url") }

// noteURL leaves the server's address where SignInLink finds it.
func (s Storage) noteURL(site site) {
	_ = os.WriteFile(s.urlFile(), []byte(site.url.String()), 0o600) // a server must start on a full disk too
}

// SignInLink returns a link that signs a user in. An empty siteURL is that of
// the server's last start.
func (s Storage) SignInLink(ctx context.Context, login, siteURL string) (link string, err error) {
	err = s.forUser(ctx, login, false, func(tx *db.Tx, user *identity.User) error {
		if siteURL == "" {
			noted, _ := os.ReadFile(s.urlFile())
			if len(noted) == 0 {
				return fmt.Errorf("%s does not say at which address the server is: pass that as --url", s.DataDir)
			}
			siteURL = string(noted)
		}
		made, err := signin.NewLink(ctx, tx, hostAdministrator(), user, signin.Printed)
		link = strings.TrimRight(siteURL, "/") + made.Path
		return err
	})
	return link, err
}

// IssueToken gives a user a new token.
func (s Storage) IssueToken(ctx context.Context, login string) (token *identity.Token, err error) {
	err = s.forUser(ctx, login, false, func(tx *db.Tx, user *identity.User) error {
		token, err = identity.Issue(ctx, tx, hostAdministrator(), identity.Owner{UserID: user.ID}, identity.TokenOptions{Description: "Made by headland admin"})
		return err
	})
	return token, err
}

// Promote makes a user a site administrator who is not suspended, creating them
// if need be, and returns their name.
func (s Storage) Promote(ctx context.Context, login string) (username string, err error) {
	err = s.forUser(ctx, login, true, func(tx *db.Tx, user *identity.User) (err error) {
		if user == nil {
			var email string
			if strings.Contains(login, "@") {
				email = login
			}
			if user, err = identity.Enroll(ctx, tx, hostAdministrator(), login, email); err != nil {
				return err
			}
		}
		username = user.Username
		return user.Change(ctx, tx, hostAdministrator(), identity.UserSettings{SiteAdmin: new(true), Suspended: new(false)})
	})
	return username, err
}

// forUser does work for the user who has a name or an email. Unless restoring, they
// must exist and not be suspended.
func (s Storage) forUser(ctx context.Context, login string, restoring bool, work func(*db.Tx, *identity.User) error) error {
	database, err := s.openExisting(ctx)
	if err != nil {
		return err
	}
	defer database.Close()
	return database.Write(ctx, func(tx *db.Tx) error {
		switch user, err := identity.Find(ctx, tx, login); {
		case err != nil:
			return err
		case !restoring && user == nil:
			return fmt.Errorf("no user has the name or email %q: `headland admin promote` makes an administrator", login)
		case !restoring && user.Suspended:
			return fmt.Errorf("the user %s is suspended: `headland admin promote` lifts that, and makes them an administrator", user.Username)
		default:
			return work(tx, user)
		}
	})
}
