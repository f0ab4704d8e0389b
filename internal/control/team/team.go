// Package team keeps who is in an organization, the teams that they form, and
// what each team may reach. Package identity turns that into a caller's grants.
package team

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Visibility is who can see a team.
type Visibility string

// The visibilities.
const (
	Secret Visibility = "secret" // its members, and those who may see secret teams
	Open   Visibility = "organization"
)

// Team is a group of an organization's members.
type Team struct {
	ID             string     `db:"id"`
	OrganizationID string     `db:"organization_id"`
	Name           string     `db:"name" audit:"name"`
	Visibility     Visibility `db:"visibility" audit:"visibility"`
	// SSOTeamID is the group at the identity provider whose members are the team's.
	SSOTeamID           string                             `db:"sso_team_id" audit:"sso-team-id"`
	Rights              db.JSON[access.OrganizationRights] `db:"organization_access" audit:"organization-access"`
	MembersManageTokens bool                               `db:"members_manage_tokens" audit:"allow-member-token-management"`
	CreatedAt           db.Time                            `db:"created_at"`

	Members []Membership `db:"-"`
}

var teams = db.NewTable[Team]("teams", `id organization_id name visibility sso_team_id organization_access members_manage_tokens created_at`)

// Owners reports whether this is the team that may do everything.
func (t *Team) Owners() bool { return t.Name == identity.OwnersTeam }

func (t *Team) scope() access.Scope {
	return access.Scope{OrganizationID: t.OrganizationID, Noun: "team", Name: t.ID}
}

// Check refuses a caller who may not see the team, or lacks the permission. Only
// owners may do anything to the owners.
func (t *Team) Check(caller *access.Caller, p access.Permission) error {
	if err := caller.Check(access.BrowseOrganization, t.scope()); err != nil {
		return err
	}
	if t.Visibility == Secret && !slices.Contains(caller.Teams, t.ID) && !caller.Can(access.SeeSecretTeams, t.scope()) {
		return access.Hide(access.SeeSecretTeams, t.scope())
	}
	if t.Owners() && p != access.BrowseOrganization {
		p = access.ManageOrganization
	}
	return caller.Check(p, t.scope())
}

// Settings change a team. A nil field is left alone.
type Settings struct {
	Name                *string     `json:"name"`
	Visibility          *Visibility `json:"visibility"`
	SSOTeamID           *string     `json:"sso-team-id"`
	MembersManageTokens *bool       `json:"allow-member-token-management"`
	// Rights names only those that change.
	Rights json.RawMessage `json:"organization-access"`
}

var namePattern = lazyre.New(`^[\w-]([\w -]*[\w-])?$`)

func (s Settings) applyTo(t *Team, caller *access.Caller) error {
	before := *t
	db.Set(&t.Name, s.Name)
	db.Set(&t.Visibility, s.Visibility)
	db.Set(&t.SSOTeamID, s.SSOTeamID)
	db.Set(&t.MembersManageTokens, s.MembersManageTokens)
	if err := overlay(&t.Rights.V, "organization-access", s.Rights); err != nil {
		return err
	}
	switch {
	case len(t.Name) > 255 || !namePattern.MatchString(t.Name):
		return errs.Field("name", "must be 1 to 255 letters, digits, hyphens, underscores or inner spaces, not %.60q", t.Name)
	case t.Visibility != Secret && t.Visibility != Open:
		return errs.Field("visibility", `must be "secret" or "organization", not %.60q`, t.Visibility)
	case before.Owners() && (!t.Owners() || t.Rights != before.Rights):
		return errs.New(errs.Invalid, "the name and the organization-access of the owners team cannot be changed")
	case t.Rights != before.Rights:
		// Nobody hands out more than they have.
		for _, p := range append(t.Rights.V.Permissions(), access.ManageTeamRights) {
			if err := caller.Check(p, t.scope()); err != nil {
				return err
			}
		}
	}
	return errs.CheckText("sso-team-id", t.SSOTeamID, 255)
}

// Service manages teams, memberships and teams' access.
type Service struct {
	db    *db.DB
	greet Greeter
}

// Greeter tells a user that they were invited to an organization.
type Greeter func(ctx context.Context, tx *db.Tx, inviter *access.Caller, invitee *identity.User, organization string) error

// NewService returns a Service.
func NewService(database *db.DB, greet Greeter) *Service {
	return &Service{db: database, greet: greet}
}

// Found is an org.Founder.
func Found(ctx context.Context, tx *db.Tx, caller *access.Caller, organizationID string) error {
	owners := &Team{ID: id.New("team"), OrganizationID: organizationID, Name: identity.OwnersTeam, Visibility: Secret, MembersManageTokens: true, CreatedAt: tx.Now}
	founder := &Membership{ID: id.New("ou"), OrganizationID: organizationID, UserID: caller.ID, Status: Active, CreatedAt: tx.Now}
	return errs.First(teams.Insert(ctx, tx, owners), memberships.Insert(ctx, tx, founder), join(ctx, tx, owners.ID, founder.ID))
}

// Create makes a team.
func (s *Service) Create(ctx context.Context, caller *access.Caller, organization string, settings Settings) (*Team, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Team, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.ManageTeams)
		if err != nil {
			return nil, err
		}
		t := &Team{ID: id.New("team"), OrganizationID: o.ID, Visibility: Secret, MembersManageTokens: true, CreatedAt: tx.Now}
		if !caller.Can(access.SeeSecretTeams, o.Scope()) {
			t.Visibility = Open // or it would vanish from its maker's sight
		}
		before := *t
		if err := settings.applyTo(t, caller); err != nil {
			return nil, err
		}
		if err := teams.Insert(ctx, tx, t); err != nil {
			return nil, db.Taken(err, "name", t.Name)
		}
		return t, t.record(ctx, tx, caller, "team.create", audit.Changes(&before, t))
	})
}

// Get returns a team.
func (s *Service) Get(ctx context.Context, caller *access.Caller, teamID string) (*Team, error) {
	t, err := authorize(ctx, s.db, caller, teamID, access.BrowseOrganization)
	if err != nil {
		return nil, err
	}
	return t, loadMembers(ctx, s.db, t)
}

// Filter narrows a list of teams. Zero fields match all.
type Filter struct {
	Names  []string
	Search string
}

// List returns the teams of an organization that the caller can see, by name.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization string, f Filter, page db.Page) (db.List[Team], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Team]{}, err
	}
	filter := visible(caller, o.ID).Match("t.name", "*"+f.Search+"*")
	if len(f.Names) > 0 {
		db.In(filter, "t.name", f.Names)
	}
	list, err := db.Paged[Team](ctx, s.db, `SELECT t.* FROM teams t`, filter, "lower(t.name)", page)
	if err != nil {
		return list, err
	}
	for _, t := range list.Pointers() {
		t.complete()
	}
	return list, loadMembers(ctx, s.db, list.Pointers()...)
}

// Among returns those of some teams that the caller may see.
func (s *Service) Among(ctx context.Context, caller *access.Caller, teamIDs []string) ([]Team, error) {
	found, err := db.All[Team](ctx, s.db, `SELECT * FROM teams`, db.In(new(db.Filter), "id", teamIDs), "id")
	if err != nil {
		return nil, err
	}
	list := db.List[Team]{Items: slices.DeleteFunc(found, func(t Team) bool { return t.Check(caller, access.BrowseOrganization) != nil })}
	for _, t := range list.Pointers() {
		t.complete()
	}
	return list.Items, loadMembers(ctx, s.db, list.Pointers()...)
}

// visible is a filter on teams t: those of an organization that the caller can see.
func visible(caller *access.Caller, organizationID string) *db.Filter {
	filter := new(db.Filter).Where("t.organization_id = ?", organizationID)
	if caller.Can(access.SeeSecretTeams, access.Scope{OrganizationID: organizationID}) {
		return filter
	}
	return filter.Either(new(db.Filter).Where("t.visibility = ?", Open), db.In(new(db.Filter), "t.id", caller.Teams))
}

// Update changes a team.
func (s *Service) Update(ctx context.Context, caller *access.Caller, teamID string, settings Settings) (*Team, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Team, error) {
		t, err := edit(ctx, tx, caller, teamID, access.ManageTeams)
		if err != nil {
			return nil, err
		}
		before := *t
		if err := settings.applyTo(t, caller); err != nil {
			return nil, err
		}
		if err := teams.Update(ctx, tx, t); err != nil {
			return nil, db.Taken(err, "name", t.Name)
		}
		return t, errs.First(loadMembers(ctx, tx, t), t.record(ctx, tx, caller, "team.update", audit.Changes(&before, t)))
	})
}

// Delete removes a team, with its access and its tokens.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, teamID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		t, err := edit(ctx, tx, caller, teamID, access.ManageTeams)
		if err != nil {
			return err
		}
		if t.Owners() {
			return errs.New(errs.Invalid, "the owners team cannot be deleted")
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM teams WHERE id = $1`, t.ID), t.record(ctx, tx, caller, "team.delete", ""))
	})
}

func load(ctx context.Context, r db.Reader, teamID string) (*Team, error) {
	t, err := db.Need[Team](ctx, r, "team", `SELECT * FROM teams WHERE id = $1`, teamID)
	if err == nil {
		t.complete()
	}
	return t, err
}

// complete gives the owners every right, also those that are newer than their row.
func (t *Team) complete() {
	if t.Owners() {
		t.Rights.V = access.OwnersRights()
	}
}

func authorize(ctx context.Context, r db.Reader, caller *access.Caller, teamID string, p access.Permission) (*Team, error) {
	t, err := load(ctx, r, teamID)
	if err != nil {
		return nil, err
	}
	return t, t.Check(caller, p)
}

func edit(ctx context.Context, tx *db.Tx, caller *access.Caller, teamID string, p access.Permission) (*Team, error) {
	if err := tx.Lock(ctx, "teams", teamID); err != nil {
		return nil, err
	}
	return authorize(ctx, tx, caller, teamID, p)
}

func (t *Team) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, detail string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: t.OrganizationID, Action: action, ResourceID: t.ID, Detail: audit.About(t.Name, detail)})
}
