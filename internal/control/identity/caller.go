package identity

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// OwnersTeam is the name of the team that may do everything in its organization.
const OwnersTeam = "owners"

// Authenticate returns whoever has the token secret, with all their grants as
// they are now. Nothing is cached, so a removal counts from the next request.
func (s *Service) Authenticate(ctx context.Context, secret string) (*access.Caller, error) {
	token, err := Verify(ctx, s.db, secret)
	switch {
	case err != nil:
		return nil, err
	case token.UserID != "":
		return s.userTokenCaller(ctx, &token.User)
	case token.TeamID != "":
		return s.teamCaller(ctx, string(token.TeamID))
	case token.OrganizationID != "":
		return s.organizationCaller(ctx, &token.Token)
	default:
		return nil, errs.New(errs.Unauthenticated, "this is an agent's token, which cannot use the API")
	}
}

// standing is a caller's place in an organization, through one team or none.
type standing struct {
	OrganizationID   string `db:"organization_id"`
	DefaultProjectID string `db:"default_project_id"`
	AllowForceDelete bool   `db:"allow_force_delete"`
	UserTokens       bool   `db:"user_tokens"`

	TeamID db.Ref                             `db:"team_id"`
	Team   db.Ref                             `db:"team"`
	Rights db.JSON[access.OrganizationRights] `db:"rights"`
}

const selectStandings = `SELECT o.id AS organization_id, o.default_project_id, o.allow_force_delete, o.user_tokens,
	t.id AS team_id, t.name AS team, coalesce(t.organization_access, '{}') AS rights FROM organizations o`

// UserCaller is Authenticate for a user who has proved who they are by other means.
func (s *Service) UserCaller(ctx context.Context, userID string) (*access.Caller, error) {
	user, err := Load(ctx, s.db, userID)
	if err != nil {
		return nil, err
	}
	caller, standings, err := s.userStandings(ctx, user)
	if err != nil || caller.SiteAdmin {
		return caller, err
	}
	return caller, s.grant(ctx, caller, standings)
}

// userTokenCaller is UserCaller, less the organizations that admit no user's token.
func (s *Service) userTokenCaller(ctx context.Context, user *User) (*access.Caller, error) {
	caller, standings, err := s.userStandings(ctx, user)
	if err != nil {
		return nil, err
	}
	if caller.SiteAdmin {
		caller.Barred, err = db.Select[string](ctx, s.db, `SELECT id FROM organizations WHERE NOT user_tokens`)
		return caller, err
	}
	var admitted []standing
	for _, in := range standings {
		if in.UserTokens {
			admitted = append(admitted, in)
		} else {
			caller.Barred = append(caller.Barred, in.OrganizationID)
		}
	}
	return caller, s.grant(ctx, caller, admitted)
}

// userStandings returns a user with no grants yet. A site administrator needs no standings.
func (s *Service) userStandings(ctx context.Context, user *User) (*access.Caller, []standing, error) {
	if user.Suspended {
		return nil, nil, errs.New(errs.Unauthenticated, "the user %s is suspended", user.Username)
	}
	caller := &access.Caller{ID: user.ID, Name: user.Username, SiteAdmin: user.SiteAdmin}
	if user.SiteAdmin {
		return caller, nil, nil
	}
	standings, err := db.Select[standing](ctx, s.db, selectStandings+` JOIN memberships m ON m.organization_id = o.id
		LEFT JOIN team_members tm ON tm.membership_id = m.id LEFT JOIN teams t ON t.id = tm.team_id
		WHERE m.user_id = $1 AND m.status = 'active'`, user.ID)
	return caller, standings, err
}

func (s *Service) teamCaller(ctx context.Context, teamID string) (*access.Caller, error) {
	team, err := db.Need[standing](ctx, s.db, "team", selectStandings+` JOIN teams t ON t.organization_id = o.id WHERE t.id = $1`, teamID)
	if err != nil {
		return nil, err
	}
	caller := &access.Caller{ID: teamID, Name: "team " + string(team.Team)}
	return caller, s.grant(ctx, caller, []standing{*team})
}

func (s *Service) organizationCaller(ctx context.Context, token *Token) (*access.Caller, error) {
	organizationID, permissions := string(token.OrganizationID), access.OrganizationToken()
	if token.AuditOnly {
		permissions = []access.Permission{access.ReadAudit}
	}
	name, err := db.Get[string](ctx, s.db, `SELECT name FROM organizations WHERE id = $1`, organizationID)
	return &access.Caller{ID: organizationID, Name: "organization " + name, Grants: access.Grants{organizationID: permissions}}, err
}

func (s *Service) grant(ctx context.Context, caller *access.Caller, standings []standing) error {
	caller.Grants = access.Grants{}
	byTeam := map[string]standing{}
	add := func(in standing, on string, permissions []access.Permission) {
		caller.Grants.Add(on, permissions...)
		if in.AllowForceDelete && slices.Contains(permissions, access.DeleteWorkspace) {
			caller.Grants.Add(on, access.ForceDelete)
		}
	}
	for _, in := range standings {
		add(in, in.OrganizationID, in.Rights.V.Permissions())
		if in.Team == OwnersTeam {
			add(in, in.OrganizationID, access.Owner())
		}
		if in.Rights.V.ManageWorkspaces {
			add(in, in.DefaultProjectID, []access.Permission{access.SeeProject, access.CreateWorkspace})
		}
		if in.TeamID != "" {
			caller.Teams, byTeam[string(in.TeamID)] = append(caller.Teams, string(in.TeamID)), in
		}
	}
	type row struct {
		TeamID string                 `db:"team_id"`
		On     string                 `db:"target_id"`
		Rights db.JSON[access.Rights] `db:"rights"`
		// ProjectID is that of a workspace, whose team may know where it lies.
		ProjectID db.Ref `db:"project_id"`
	}
	rows, err := db.All[row](ctx, s.db, `SELECT a.team_id, coalesce(a.workspace_id, a.project_id) AS target_id, a.rights, w.project_id
		FROM team_access a LEFT JOIN workspaces w ON w.id = a.workspace_id`, db.In(new(db.Filter), "a.team_id", caller.Teams), "1")
	for _, r := range rows {
		add(byTeam[r.TeamID], r.On, r.Rights.V.Permissions())
		if project := string(r.ProjectID); project != "" && !slices.Contains(caller.Grants[project], access.SeeProject) {
			caller.Grants.Add(project, access.SeeProject)
		}
	}
	return err
}
