package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderMembership(m *team.Membership) jsonapi.Resource {
	return jsonapi.New("organization-memberships", m.ID, struct {
		Status    team.Status `json:"status"`
		Email     string      `json:"email"`
		CreatedAt db.Time     `json:"created-at"`
	}{m.Status, m.Email, m.CreatedAt}, jsonapi.Relationships{
		"organization": jsonapi.ToOne("organizations", m.Organization), "user": jsonapi.ToOne("users", m.UserID), "teams": jsonapi.ToMany("teams", m.TeamIDs),
	})
}

// renderMember shows of a user what the others in an organization may know.
func renderMember(m *team.Membership) jsonapi.Resource {
	return jsonapi.New("users", m.UserID, struct {
		Username string `json:"username"`
		Email    string `json:"email"`
	}{m.Username, m.Email}, nil)
}

func (c *call) includingUser(m *team.Membership) jsonapi.Resource {
	// HCP Terraform includes the user in the answer to an invitation unasked.
	if c.includes("user") || c.r.Method == http.MethodPost {
		c.include(renderMember(m))
	}
	return renderMembership(m)
}

// aroundMemberships refuses an unknown include, as HCP Terraform does. No CLI comes here.
func (c *call) aroundMemberships() includer[team.Membership] {
	return func(list []team.Membership) error {
		for _, name := range c.list("include") {
			if name != "user" && name != "teams" {
				return errs.New(errs.Malformed, `the include parameter may name "user" and "teams", not %.40q`, name)
			}
		}
		_, err := follow(c, "teams", list, func(m *team.Membership) []string { return m.TeamIDs }, c.api.Teams.Among, c.renderTeam)
		return err
	}
}

func (a *API) listMemberships(c *call) error {
	filter := team.MembershipFilter{Emails: c.list("filter[email]"), Status: team.Status(c.query.Get("filter[status]")), Search: c.query.Get("q")}
	return answerPage(c, c.includingUser, func(page db.Page) (db.List[team.Membership], error) {
		return c.aroundMemberships().page(a.Teams.Memberships(c.ctx, c.caller, c.organization(), filter, page))
	})
}

func (a *API) listOwnMemberships(c *call) error {
	return answerPage(c, c.includingUser, func(page db.Page) (db.List[team.Membership], error) {
		return a.Teams.OwnMemberships(c.ctx, c.caller, page)
	})
}

func (a *API) invite(c *call) error {
	request, relations, err := jsonapi.Read[struct {
		Email string `json:"email"`
	}](c.body(), "teams")
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.includingUser)(a.Teams.Invite(c.ctx, c.caller, c.organization(), request.Email, jsonapi.IDs(relations["teams"])))
}

func (a *API) getMembership(c *call) error {
	return answer(c, http.StatusOK, c.includingUser)(c.aroundMemberships().one(a.Teams.Membership(c.ctx, c.caller, c.id())))
}

func (a *API) acceptMembership(c *call) error {
	return answer(c, http.StatusOK, c.includingUser)(a.Teams.Accept(c.ctx, c.caller, c.id()))
}

func (a *API) removeMembership(c *call) error {
	return c.done(http.StatusNoContent, a.Teams.Remove(c.ctx, c.caller, c.id()))
}
