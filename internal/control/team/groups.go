package team

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// OfGroups returns the teams that stand for any of an identity provider's groups.
// Only a team's SSOTeamID counts: by name, a group "owners" would own everything.
func OfGroups(ctx context.Context, r db.Reader, groups []string) ([]*Team, error) {
	mapped, err := db.Select[*Team](ctx, r, `SELECT * FROM teams WHERE sso_team_id <> '' ORDER BY id`)
	return slices.DeleteFunc(mapped, func(t *Team) bool { return !slices.Contains(groups, t.SSOTeamID) }), err
}

// Follow puts a user in the given teams, and takes them out of every other that
// stands for a group. Teams that stand for none are left alone.
func Follow(ctx context.Context, tx *db.Tx, caller *access.Caller, user *identity.User, wanted []*Team) error {
	held, err := db.Select[*Team](ctx, tx, `SELECT t.* FROM teams t JOIN team_members tm ON tm.team_id = t.id
		JOIN memberships m ON m.id = tm.membership_id WHERE m.user_id = $1 AND m.status = 'active' AND t.sso_team_id <> '' ORDER BY t.id`, user.ID)
	if err != nil {
		return err
	}
	for _, t := range without(wanted, held) {
		if err := t.admit(ctx, tx, caller, user); err != nil {
			return err
		}
	}
	for _, t := range without(held, wanted) {
		if err := t.dismiss(ctx, tx, caller, user); err != nil {
			return err
		}
	}
	return nil
}

func without(list, others []*Team) []*Team {
	byID, _ := db.Index(others, func(t *Team) string { return t.ID })
	return slices.DeleteFunc(slices.Clone(list), func(t *Team) bool { return byID[t.ID] != nil })
}

func (t *Team) membershipOf(ctx context.Context, r db.Reader, user *identity.User) (Membership, error) {
	return db.Get[Membership](ctx, r, selectMemberships+` WHERE m.organization_id = $1 AND m.user_id = $2`, t.OrganizationID, user.ID)
}

func (t *Team) admit(ctx context.Context, tx *db.Tx, caller *access.Caller, user *identity.User) error {
	err := tx.Exec(ctx, `INSERT INTO memberships (id, organization_id, user_id, status, created_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (user_id, organization_id) DO UPDATE SET status = $4`, id.New("ou"), t.OrganizationID, user.ID, Active, tx.Now)
	if err != nil {
		return err
	}
	m, err := t.membershipOf(ctx, tx, user)
	if err != nil {
		return err
	}
	return t.changeMember(ctx, tx, caller, true, &m)
}

// dismiss also ends a membership that is left with no team. It spares no last
// owner: the provider has the last word, and a site administrator can name another.
func (t *Team) dismiss(ctx context.Context, tx *db.Tx, caller *access.Caller, user *identity.User) error {
	m, err := t.membershipOf(ctx, tx, user)
	if err != nil {
		return err
	}
	err = errs.First(tx.Exec(ctx, `DELETE FROM team_members WHERE team_id = $1 AND membership_id = $2`, t.ID, m.ID),
		t.record(ctx, tx, caller, "team.member.remove", m.Username))
	if err != nil {
		return err
	}
	ended, err := db.Select[string](ctx, tx, `DELETE FROM memberships WHERE id = $1
		AND NOT EXISTS (SELECT 1 FROM team_members WHERE membership_id = $1) RETURNING id`, m.ID)
	if len(ended) == 0 {
		return err
	}
	return m.record(ctx, tx, caller, "membership.remove")
}
