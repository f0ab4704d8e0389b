package team

import (
	"context"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Status says whether a user has accepted a membership. Until then it grants nothing.
type Status string

// The statuses.
const (
	Invited Status = "invited"
	Active  Status = "active"
)

// Membership is a user's place in an organization.
type Membership struct {
	ID             string  `db:"id"`
	OrganizationID string  `db:"organization_id"`
	UserID         string  `db:"user_id"`
	Status         Status  `db:"status"`
	CreatedAt      db.Time `db:"created_at"`

	Organization string `db:"organization"`
	Username     string `db:"username"`
	Email        string `db:"email"`
	// TeamIDs lists the member's teams that the caller can see.
	TeamIDs []string `db:"-"`
}

var memberships = db.NewTable[Membership]("memberships", `id organization_id user_id status created_at`)

const (
	membershipColumns = `SELECT m.*, o.name AS organization, u.username, u.email`
	membershipTables  = ` FROM memberships m JOIN organizations o ON o.id = m.organization_id JOIN users u ON u.id = m.user_id`
	selectMemberships = membershipColumns + membershipTables
)

// Invite asks whoever has an email to join an organization, in the given teams.
func (s *Service) Invite(ctx context.Context, caller *access.Caller, organization, email string, teamIDs []string) (*Membership, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Membership, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.ManageMembership)
		if err != nil {
			return nil, err
		}
		user, err := identity.Invitee(ctx, tx, caller, strings.TrimSpace(email))
		if err != nil {
			return nil, err
		}
		m := &Membership{
			ID: id.New("ou"), OrganizationID: o.ID, UserID: user.ID, Status: Invited, CreatedAt: tx.Now,
			Organization: o.Name, Username: user.Username, Email: user.Email,
		}
		if err := memberships.Insert(ctx, tx, m); err != nil {
			return nil, db.Taken(err, "email", user.Email)
		}
		if err := org.CheckMembers(ctx, tx, o.ID, "teams", "teams", teamIDs...); err != nil {
			return nil, err
		}
		for _, teamID := range teamIDs {
			if _, err := authorize(ctx, tx, caller, teamID, access.ManageMembership); err != nil {
				return nil, err
			}
			if err := join(ctx, tx, teamID, m.ID); err != nil {
				return nil, err
			}
		}
		return m, errs.First(loadTeamIDs(ctx, tx, caller, o.ID, m), m.record(ctx, tx, caller, "membership.invite"), s.greet(ctx, tx, caller, user, o.Name))
	})
}

// Accept makes a membership active. The invited user does it, or a site administrator.
func (s *Service) Accept(ctx context.Context, caller *access.Caller, membershipID string) (*Membership, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Membership, error) {
		m, err := authorizeMembership(ctx, tx, caller, membershipID, access.ManageUsers)
		if err != nil || m.Status == Active {
			return m, err
		}
		m.Status = Active
		return m, errs.First(memberships.Update(ctx, tx, m), m.record(ctx, tx, caller, "membership.accept"))
	})
}

// Membership returns a membership.
func (s *Service) Membership(ctx context.Context, caller *access.Caller, membershipID string) (*Membership, error) {
	return authorizeMembership(ctx, s.db, caller, membershipID, access.BrowseOrganization)
}

// MembershipFilter narrows a list of memberships. Zero fields match all.
type MembershipFilter struct {
	Emails []string
	Status Status
	Search string
}

// Memberships lists an organization's members by name.
func (s *Service) Memberships(ctx context.Context, caller *access.Caller, organization string, f MembershipFilter, page db.Page) (db.List[Membership], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Membership]{}, err
	}
	filter := new(db.Filter).Where("m.organization_id = ? AND ? IN (m.status, '')", o.ID, string(f.Status)).Match("u.username || ' ' || u.email", "*"+f.Search+"*")
	if len(f.Emails) > 0 {
		db.In(filter, "lower(u.email)", strings.Split(strings.ToLower(strings.Join(f.Emails, ",")), ","))
	}
	list, err := db.Paged[Membership](ctx, s.db, selectMemberships, filter, "lower(u.username)", page)
	if err != nil {
		return list, err
	}
	return list, loadTeamIDs(ctx, s.db, caller, o.ID, list.Pointers()...)
}

// OwnMemberships lists the caller's, invitations included.
func (s *Service) OwnMemberships(ctx context.Context, caller *access.Caller, page db.Page) (db.List[Membership], error) {
	return db.Paged[Membership](ctx, s.db, selectMemberships, new(db.Filter).Where("m.user_id = ?", caller.ID), "lower(o.name)", page)
}

// Remove takes a member out of an organization. Anyone may remove themselves.
func (s *Service) Remove(ctx context.Context, caller *access.Caller, membershipID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		m, err := authorizeMembership(ctx, tx, caller, membershipID, access.ManageMembership)
		if err != nil {
			return err
		}
		owners, err := db.Find[string](ctx, tx, `SELECT t.id FROM teams t JOIN team_members tm ON tm.team_id = t.id
			WHERE tm.membership_id = $1 AND t.name = $2`, m.ID, identity.OwnersTeam)
		if err != nil {
			return err
		}
		if owners != nil && m.UserID != caller.ID {
			if err := caller.Check(access.ManageOrganization, m.scope()); err != nil {
				return err
			}
		}
		if owners != nil {
			if err := leaveOwners(ctx, tx, *owners, m); err != nil {
				return err
			}
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM memberships WHERE id = $1`, m.ID), m.record(ctx, tx, caller, "membership.remove"))
	})
}

// ChangeMembers adds members to a team, or removes them. Each is named by a
// membership's or a user's identifier, or by a username.
func (s *Service) ChangeMembers(ctx context.Context, caller *access.Caller, teamID string, add bool, members []string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		t, err := edit(ctx, tx, caller, teamID, access.ManageMembership)
		if err != nil {
			return err
		}
		for _, member := range members {
			named := `lower(u.username) = lower($2)`
			if identity.IsIdentifier(member) {
				named = `$2 IN (m.id, u.id)`
			}
			m, err := db.Find[Membership](ctx, tx, selectMemberships+` WHERE m.organization_id = $1 AND `+named, t.OrganizationID, member)
			if err != nil {
				return err
			}
			if m == nil {
				return errs.New(errs.Invalid, "%.80q is not a member of the organization: invite them first", member)
			}
			if err := t.changeMember(ctx, tx, caller, add, m); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Team) changeMember(ctx context.Context, tx *db.Tx, caller *access.Caller, add bool, m *Membership) error {
	if add {
		return errs.First(join(ctx, tx, t.ID, m.ID), t.record(ctx, tx, caller, "team.member.add", m.Username))
	}
	if t.Owners() {
		if err := leaveOwners(ctx, tx, t.ID, m); err != nil {
			return err
		}
	}
	return errs.First(tx.Exec(ctx, `DELETE FROM team_members WHERE team_id = $1 AND membership_id = $2`, t.ID, m.ID),
		t.record(ctx, tx, caller, "team.member.remove", m.Username))
}

func join(ctx context.Context, tx *db.Tx, teamID, membershipID string) error {
	return tx.Exec(ctx, `INSERT INTO team_members (team_id, membership_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, teamID, membershipID)
}

// leaveOwners refuses to let the last owner go.
func leaveOwners(ctx context.Context, tx *db.Tx, ownersID string, m *Membership) error {
	if err := tx.Lock(ctx, "teams", ownersID); err != nil {
		return err
	}
	active, err := db.Select[string](ctx, tx, `SELECT m.id FROM team_members tm JOIN memberships m ON m.id = tm.membership_id
		WHERE tm.team_id = $1 AND m.status = 'active' LIMIT 2`, ownersID)
	if len(active) == 1 && active[0] == m.ID {
		return errs.New(errs.Invalid, "%s is the organization's last owner: add another first", m.Username)
	}
	return err
}

func (m *Membership) scope() access.Scope {
	return access.Scope{OrganizationID: m.OrganizationID, Noun: "membership", Name: m.ID}
}

// authorizeMembership asks no permission of the member themselves.
func authorizeMembership(ctx context.Context, r db.Reader, caller *access.Caller, membershipID string, p access.Permission) (*Membership, error) {
	m, err := db.Need[Membership](ctx, r, "membership", selectMemberships+` WHERE m.id = $1`, membershipID)
	if err != nil {
		return nil, err
	}
	if err := caller.Check(p, m.scope()); err != nil && m.UserID != caller.ID {
		return nil, err
	}
	return m, loadTeamIDs(ctx, r, caller, m.OrganizationID, m)
}

func loadTeamIDs(ctx context.Context, r db.Reader, caller *access.Caller, organizationID string, list ...*Membership) error {
	type row struct {
		TeamID       string `db:"team_id"`
		MembershipID string `db:"membership_id"`
	}
	byID, ids := db.Index(list, func(m *Membership) string { return m.ID })
	rows, err := db.All[row](ctx, r, `SELECT tm.* FROM team_members tm JOIN teams t ON t.id = tm.team_id`,
		db.In(visible(caller, organizationID), "tm.membership_id", ids), "t.created_at")
	for _, row := range rows {
		byID[row.MembershipID].TeamIDs = append(byID[row.MembershipID].TeamIDs, row.TeamID)
	}
	return err
}

func loadMembers(ctx context.Context, r db.Reader, list ...*Team) error {
	type row struct {
		Membership
		TeamID string `db:"team_id"`
	}
	byID, ids := db.Index(list, func(t *Team) string { return t.ID })
	rows, err := db.All[row](ctx, r, membershipColumns+`, tm.team_id`+membershipTables+` JOIN team_members tm ON tm.membership_id = m.id`,
		db.In(new(db.Filter), "tm.team_id", ids), "lower(u.username)")
	for _, row := range rows {
		row.TeamIDs = []string{row.TeamID}
		byID[row.TeamID].Members = append(byID[row.TeamID].Members, row.Membership)
	}
	return err
}

func (m *Membership) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: m.OrganizationID, Action: action, ResourceID: m.ID, Detail: strings.TrimSpace(m.Username + " " + m.Email)})
}
