package tfeapi

import (
	"net/http"
	"strings"

	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func isUser(actorID string) bool { return strings.HasPrefix(actorID, "user-") }

// toUser points to whoever did something, if that was a user. Clients reject
// any other type where they expect one.
func toUser(actorID string) jsonapi.Relationship {
	if !isUser(actorID) {
		return jsonapi.Relationship{}
	}
	return jsonapi.ToOne("users", actorID)
}

func renderUser(u *identity.User) jsonapi.Resource {
	type permissions struct {
		CreateOrganizations bool `json:"can-create-organizations"`
		ChangeEmail         bool `json:"can-change-email"`
		ChangeUsername      bool `json:"can-change-username"`
		ManageTokens        bool `json:"can-manage-user-tokens"`
	}
	type twoFactor struct {
		Enabled bool `json:"enabled"`
	}
	return jsonapi.New("users", u.ID, struct {
		Username       string      `json:"username"`
		Email          string      `json:"email"`
		SiteAdmin      bool        `json:"is-site-admin"`
		Admin          bool        `json:"is-admin"`
		Suspended      bool        `json:"is-suspended"`
		ServiceAccount bool        `json:"is-service-account"`
		TwoFactor      twoFactor   `json:"two-factor"`
		Permissions    permissions `json:"permissions"`
	}{
		Username: u.Username, Email: u.Email, SiteAdmin: u.SiteAdmin, Admin: u.SiteAdmin, Suspended: u.Suspended, ServiceAccount: !isUser(u.ID),
		Permissions: permissions{u.SiteAdmin, u.SiteAdmin, isUser(u.ID), isUser(u.ID)},
	}, nil)
}

func (a *API) getAccount(c *call) error {
	// Tools ask this of any token, to see that it works.
	if !isUser(c.caller.ID) {
		return jsonapi.WriteOne(c.w, http.StatusOK, renderUser(&identity.User{ID: c.caller.ID, Username: c.caller.Name}))
	}
	return answer(c, http.StatusOK, renderUser)(a.Identity.User(c.ctx, c.caller, c.caller.ID))
}

func (a *API) updateAccount(c *call) error {
	c.r.SetPathValue("id", c.caller.ID)
	return a.updateUser(c)
}

func (a *API) changePassword(c *call) error {
	change, _, err := jsonapi.Read[signin.PasswordChange](c.body())
	if err != nil {
		return err
	}
	if err := a.SignIn.ChangePassword(c.ctx, c.caller, nil, change); err != nil {
		return err
	}
	return a.getAccount(c)
}

func (a *API) createSignInLink(c *call) error {
	return answer(c, http.StatusCreated, func(link *signin.Link) jsonapi.Resource {
		return jsonapi.New("sign-in-links", c.id(), struct {
			URL       string  `json:"url"`
			ExpiresAt db.Time `json:"expired-at"`
		}{c.link(link.Path), link.ExpiresAt}, nil)
	})(a.SignIn.CreateLink(c.ctx, c.caller, c.id()))
}

func (a *API) getUser(c *call) error {
	return answer(c, http.StatusOK, renderUser)(a.Identity.User(c.ctx, c.caller, c.id()))
}

func (a *API) listUsers(c *call) error {
	return answerPage(c, renderUser, func(page db.Page) (db.List[identity.User], error) {
		return a.Identity.Users(c.ctx, c.caller, c.query.Get("q"), page)
	})
}

func (a *API) createUser(c *call) error {
	settings, _, err := jsonapi.Read[identity.UserSettings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderUser)(a.Identity.CreateUser(c.ctx, c.caller, settings))
}

func (a *API) updateUser(c *call) error {
	settings, _, err := jsonapi.Read[identity.UserSettings](c.body())
	if err != nil {
		return err
	}
	return a.changeUser(settings)(c)
}

func (a *API) changeUser(settings identity.UserSettings) handler {
	return func(c *call) error {
		return answer(c, http.StatusOK, renderUser)(a.Identity.UpdateUser(c.ctx, c.caller, c.id(), settings))
	}
}

func (a *API) deleteUser(c *call) error {
	return c.done(http.StatusNoContent, a.Identity.DeleteUser(c.ctx, c.caller, c.id()))
}
