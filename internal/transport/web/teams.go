package web

import (
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func showTeams(v *visit) error {
	list, err := v.Teams.List(v.ctx, v.caller, v.org.Name, team.Filter{}, v.page())
	if err != nil {
		return err
	}
	return v.show(teamsPage(v, list))
}

func createTeam(v *visit) (result, error) {
	t, err := v.Teams.Create(v.ctx, v.caller, v.org.Name, settings[team.Settings](v))
	if err != nil {
		return result{}, err
	}
	return result{to: v.settingsURL("teams", t.ID), notice: "The team is created. Give it access here, or on a project or workspace."}, nil
}

type teamDetails struct {
	*team.Team
	// candidates are the organization's members who are not in it.
	candidates []ui.Option
	// tokens is nil for a caller who may not manage them.
	tokens *[]identity.Token
}

func showTeam(v *visit) error {
	t, err := v.Teams.Get(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	members, err := items(v.Teams.Memberships(v.ctx, v.caller, v.org.Name, team.MembershipFilter{}, everything))
	if err := errs.First(err, v.belongs("team", t.OrganizationID)); err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(m team.Membership) bool { return slices.Contains(m.TeamIDs, t.ID) })
	details := teamDetails{Team: t, candidates: options(members, func(m *team.Membership) ui.Option { return ui.Option{Value: m.Username, Label: m.Email} })}
	if tokens, err := v.Teams.TeamTokens(v.ctx, v.caller, t.ID); err == nil {
		details.tokens = &tokens
	} else if !errs.Is(err, errs.Forbidden) {
		return err
	}
	return v.show(teamPage(v, details))
}

func updateTeam(v *visit) (result, error) {
	s := settings[team.Settings](v)
	s.Rights = changedRights[access.OrganizationRights](v, v.edited)
	_, err := v.Teams.Update(v.ctx, v.caller, v.id(), s)
	return result{to: v.settingsURL("teams", v.id()), notice: "The team is saved."}, err
}

func deleteTeam(v *visit) (result, error) {
	return result{to: v.settingsURL("teams"), notice: "The team is deleted."}, v.Teams.Delete(v.ctx, v.caller, v.id())
}

func addTeamMember(v *visit) (result, error) {
	return result{to: v.settingsURL("teams", v.id()), notice: "They are in the team."}, v.Teams.ChangeMembers(v.ctx, v.caller, v.id(), true, v.lines("member"))
}

func removeTeamMember(v *visit) (result, error) {
	err := v.Teams.ChangeMembers(v.ctx, v.caller, v.id(), false, []string{v.path("member")})
	return result{to: v.settingsURL("teams", v.id()), notice: "They have left the team."}, err
}

func createTeamToken(v *visit) (result, error) {
	return v.revealToken(v.Teams.CreateToken(v.ctx, v.caller, team.Holder{TeamID: v.id()}, v.tokenOptions()))
}

func showMembers(v *visit) error {
	list, err := v.Teams.Memberships(v.ctx, v.caller, v.org.Name, team.MembershipFilter{Search: v.query.Get("q")}, v.page())
	if err != nil {
		return err
	}
	teams, err := v.teamOptions()
	if err != nil {
		return err
	}
	return v.show(membersPage(v, list, teams))
}

func invite(v *visit) (result, error) {
	var teamIDs []string
	if chosen := v.chosen("teams"); chosen != nil {
		teamIDs = *chosen
	}
	m, err := v.Teams.Invite(v.ctx, v.caller, v.org.Name, v.field("email"), teamIDs)
	if err != nil {
		return result{}, err
	}
	next := "This server sends no mail, so tell them yourself. If they cannot sign in yet, a site administrator can make them a link."
	if v.Mailer.Configured() {
		next = "A mail is on its way."
	}
	return result{to: v.settingsURL("members"), notice: m.Email + " is invited. " + next}, nil
}

func removeMember(v *visit) (result, error) {
	return result{to: v.settingsURL("members"), notice: "They are no longer a member."}, v.Teams.Remove(v.ctx, v.caller, v.id())
}
