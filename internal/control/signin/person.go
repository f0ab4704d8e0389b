package signin

import (
	"cmp"
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// person is someone whom the provider vouches for.
type person struct {
	subject, name string
	// email is empty unless it is verified, since invitations go by address.
	email  string
	groups []string
}

// admit finds or makes a person's user, brings their teams in line with their
// groups, and signs them in.
func (s *Service) admit(ctx context.Context, p person, address string) (*Session, error) {
	provider, by := s.config.Provider, &access.Caller{ID: "system", Name: "identity provider", Address: address}
	admin := provider.AdminGroup != "" && slices.Contains(p.groups, provider.AdminGroup)
	return db.Change(ctx, s.DB, func(tx *db.Tx) (*Session, error) {
		teams, err := team.OfGroups(ctx, tx, p.groups)
		if err != nil {
			return nil, err
		}
		user, err := p.user(ctx, tx, by, provider.Issuer, admin || len(teams) > 0)
		if err != nil {
			return nil, err
		}
		if provider.AdminGroup != "" {
			if err := user.Change(ctx, tx, by, identity.UserSettings{SiteAdmin: &admin}); err != nil {
				return nil, err
			}
		}
		if err := team.Follow(ctx, tx, by, user, teams); err != nil {
			return nil, err
		}
		return s.begin(ctx, tx, user, ByProvider, address)
	})
}

// user returns the user who has signed in as this person before, else the one
// with their email, else a new one if their groups make them welcome.
func (p person) user(ctx context.Context, tx *db.Tx, by *access.Caller, issuer string, welcome bool) (*identity.User, error) {
	userID, err := db.Find[string](ctx, tx, `SELECT user_id FROM external_identities WHERE issuer = $1 AND subject = $2`, issuer, p.subject)
	if err != nil {
		return nil, err
	}
	if userID != nil {
		return identity.Load(ctx, tx, *userID)
	}
	var user *identity.User
	if identity.CheckEmail(p.email) != nil {
		p.email = ""
	} else if user, err = identity.Find(ctx, tx, p.email); err != nil {
		return nil, err
	}
	if user == nil && !welcome {
		return nil, p.unwelcome()
	}
	if user == nil {
		if user, err = identity.Enroll(ctx, tx, by, p.name, p.email); err != nil {
			return nil, err
		}
	}
	err = tx.Exec(ctx, `INSERT INTO external_identities (issuer, subject, user_id) VALUES ($1, $2, $3)`, issuer, p.subject, user.ID)
	if db.IsDuplicate(err) {
		return nil, errs.New(errs.Unauthenticated, "%s is the email of the user %s, who is another account at the provider: "+
			"a site administrator can change that user's email, or delete them", p.email, user.Username)
	}
	return user, err
}

func (p person) unwelcome() error {
	invitation := "nobody has invited " + p.email
	if p.email == "" {
		invitation = "the provider vouches for no email to find an invitation by"
	}
	return errs.New(errs.Unauthenticated, "%.80s has no access here: %s, and no team has one of their groups (%.60q) as its sso-team-id",
		cmp.Or(p.name, p.subject), invitation, p.groups[:min(len(p.groups), 20)])
}
