package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (c *call) renderTeam(t *team.Team) jsonapi.Resource {
	type permissions struct {
		Destroy          bool `json:"can-destroy"`
		UpdateMembership bool `json:"can-update-membership"`
	}
	var userIDs, membershipIDs []string
	for _, m := range t.Members {
		membershipIDs = append(membershipIDs, m.ID)
		if m.Status == team.Active {
			userIDs = append(userIDs, m.UserID)
		}
	}
	return jsonapi.New("teams", t.ID, struct {
		Name                string                    `json:"name"`
		Visibility          team.Visibility           `json:"visibility"`
		SSOTeamID           *string                   `json:"sso-team-id"`
		Rights              access.OrganizationRights `json:"organization-access"`
		MembersManageTokens bool                      `json:"allow-member-token-management"`
		UserCount           int                       `json:"users-count"`
		Permissions         permissions               `json:"permissions"`
	}{
		Name: t.Name, Visibility: t.Visibility, SSOTeamID: orNull(t.SSOTeamID), Rights: t.Rights.V, MembersManageTokens: t.MembersManageTokens, UserCount: len(userIDs),
		Permissions: permissions{!t.Owners() && t.Check(c.caller, access.ManageTeams) == nil, t.Check(c.caller, access.ManageMembership) == nil},
	}, jsonapi.Relationships{"users": jsonapi.ToMany("users", userIDs), "organization-memberships": jsonapi.ToMany("organization-memberships", membershipIDs)})
}

// includingMembers is renderTeam that adds to the answer what the request asks to include.
func (c *call) includingMembers(t *team.Team) jsonapi.Resource {
	for _, m := range t.Members {
		if c.includes("users") {
			c.include(renderMember(&m))
		}
		if c.includes("organization-memberships") {
			c.include(renderMembership(&m))
		}
	}
	return c.renderTeam(t)
}

func (a *API) listTeams(c *call) error {
	filter := team.Filter{Names: c.list("filter[names]"), Search: c.query.Get("q")}
	return answerPage(c, c.includingMembers, func(page db.Page) (db.List[team.Team], error) {
		return a.Teams.List(c.ctx, c.caller, c.organization(), filter, page)
	})
}

func (a *API) createTeam(c *call) error {
	settings, _, err := jsonapi.Read[team.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderTeam)(a.Teams.Create(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getTeam(c *call) error {
	return answer(c, http.StatusOK, c.includingMembers)(a.Teams.Get(c.ctx, c.caller, c.id()))
}

func (a *API) updateTeam(c *call) error {
	settings, _, err := jsonapi.Read[team.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderTeam)(a.Teams.Update(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteTeam(c *call) error {
	return c.done(http.StatusNoContent, a.Teams.Delete(c.ctx, c.caller, c.id()))
}

func (a *API) changeTeamMembers(c *call) error {
	members, err := jsonapi.ReadList(c.body())
	if err != nil {
		return err
	}
	return c.done(http.StatusNoContent, a.Teams.ChangeMembers(c.ctx, c.caller, c.id(), c.r.Method == http.MethodPost, jsonapi.IDs(members)))
}

// holder is the team or the organization that the path names.
func (c *call) holder() team.Holder {
	return team.Holder{TeamID: c.id(), Organization: c.organization(), AuditOnly: c.query.Get("token") == auditTokenType}
}

func (a *API) createHolderToken(c *call) error {
	options, err := c.tokenOptions()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderToken)(a.Teams.CreateToken(c.ctx, c.caller, c.holder(), options))
}

func (a *API) getHolderToken(c *call) error {
	if err := c.checkTokenType(); err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderToken)(a.Teams.Token(c.ctx, c.caller, c.holder()))
}

func (a *API) revokeHolderToken(c *call) error {
	if err := c.checkTokenType(); err != nil {
		return err
	}
	token, err := a.Teams.Token(c.ctx, c.caller, c.holder())
	if err != nil {
		return err
	}
	return c.done(http.StatusNoContent, a.Identity.RevokeToken(c.ctx, c.caller, token.ID))
}

func (a *API) listTeamTokens(c *call) error {
	return answerPage(c, renderToken, func(page db.Page) (db.List[identity.Token], error) {
		return a.Teams.Tokens(c.ctx, c.caller, c.organization(), c.query.Get("q"), c.sort(), page)
	})
}
