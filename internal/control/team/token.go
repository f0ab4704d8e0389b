package team

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// CheckSteward is an identity.Steward.
func CheckSteward(ctx context.Context, r db.Reader, caller *access.Caller, teamID string) error {
	_, err := Holder{TeamID: teamID}.authorize(ctx, r, caller)
	return err
}

// Holder is a team or, if TeamID is empty, the organization of that name. Each
// has one token with no description; a team may have described ones besides.
type Holder struct {
	TeamID, Organization string
	// AuditOnly picks an organization's second token, which can only read its audit trail.
	AuditOnly bool
}

func (h Holder) authorize(ctx context.Context, r db.Reader, caller *access.Caller) (identity.Owner, error) {
	if h.TeamID == "" {
		o, err := org.Authorize(ctx, r, caller, h.Organization, access.ManageOrganization)
		if err != nil {
			return identity.Owner{}, err
		}
		return identity.Owner{OrganizationID: o.ID, AuditOnly: h.AuditOnly}, nil
	}
	t, err := load(ctx, r, h.TeamID)
	if err != nil {
		return identity.Owner{}, err
	}
	// A team's own token is no member, or one that leaked could outlive its revocation.
	if !t.MembersManageTokens || !slices.Contains(caller.Teams, t.ID) || caller.ID == t.ID {
		err = t.Check(caller, access.ManageTeams)
	}
	return identity.Owner{TeamID: t.ID, OrganizationID: t.OrganizationID}, err
}

func findToken(ctx context.Context, r db.Reader, owner identity.Owner, description string) (*identity.Token, error) {
	if owner.TeamID == "" {
		return db.Find[identity.Token](ctx, r, `SELECT * FROM tokens WHERE organization_id = $1 AND audit_only = $2`, owner.OrganizationID, owner.AuditOnly)
	}
	return db.Find[identity.Token](ctx, r, `SELECT * FROM tokens WHERE team_id = $1 AND description = $2`, owner.TeamID, description)
}

// CreateToken makes a token. One with no description replaces the last such.
func (s *Service) CreateToken(ctx context.Context, caller *access.Caller, holder Holder, options identity.TokenOptions) (*identity.Token, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*identity.Token, error) {
		owner, err := holder.authorize(ctx, tx, caller)
		if err != nil {
			return nil, err
		}
		if err := tx.Lock(ctx, "organizations", owner.OrganizationID); err != nil {
			return nil, err
		}
		switch old, err := findToken(ctx, tx, owner, options.Description); {
		case err != nil:
			return nil, err
		case old != nil && owner.TeamID != "" && options.Description != "":
			return nil, errs.Field("description", "has already been taken by another of the team's tokens")
		case old != nil:
			if err := identity.Revoke(ctx, tx, caller, owner.OrganizationID, old); err != nil {
				return nil, err
			}
		}
		return identity.Issue(ctx, tx, caller, owner, options)
	})
}

// Token returns a holder's token with no description.
func (s *Service) Token(ctx context.Context, caller *access.Caller, holder Holder) (*identity.Token, error) {
	owner, err := holder.authorize(ctx, s.db, caller)
	if err != nil {
		return nil, err
	}
	token, err := findToken(ctx, s.db, owner, "")
	if token == nil && err == nil {
		return nil, errs.New(errs.NotFound, "%s has no such token", holder.TeamID+holder.Organization)
	}
	return token, err
}

// TeamTokens lists all of one team's tokens, newest first.
func (s *Service) TeamTokens(ctx context.Context, caller *access.Caller, teamID string) ([]identity.Token, error) {
	if err := CheckSteward(ctx, s.db, caller, teamID); err != nil {
		return nil, err
	}
	return db.Select[identity.Token](ctx, s.db, `SELECT * FROM tokens WHERE team_id = $1 ORDER BY created_at DESC`, teamID)
}

// Tokens lists the tokens of an organization's teams whose names contain search.
func (s *Service) Tokens(ctx context.Context, caller *access.Caller, organization, search string, sort db.Sort, page db.Page) (db.List[identity.Token], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.ManageTeams)
	if err != nil {
		return db.List[identity.Token]{}, err
	}
	order := sort.Order(map[string]string{
		"created-at": "k.created_at", "expired-at": "k.expires_at", "last-used-at": "k.last_used_at", "team-name": "lower(t.name)",
	}, "k.created_at")
	return db.Paged[identity.Token](ctx, s.db, `SELECT k.* FROM tokens k JOIN teams t ON t.id = k.team_id`, visible(caller, o.ID).Match("t.name", "*"+search+"*"), order, page)
}
