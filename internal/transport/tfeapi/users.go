package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderUser(u *identity.User) jsonapi.Resource {
	return jsonapi.New("users", u.ID, struct {
		Username       string `json:"username"`
		Email          string `json:"email"`
		SiteAdmin      bool   `json:"is-site-admin"`
		Admin          bool   `json:"is-admin"`
		ServiceAccount bool   `json:"is-service-account"`
	}{Username: u.Username, Email: u.Email, SiteAdmin: u.SiteAdmin, Admin: u.SiteAdmin}, nil)
}

func renderToken(t *identity.Token) jsonapi.Resource {
	return jsonapi.New("authentication-tokens", t.ID, struct {
		Description string  `json:"description"`
		Token       *string `json:"token"`
		CreatedAt   db.Time `json:"created-at"`
		ExpiresAt   db.Time `json:"expired-at"`
		LastUsedAt  db.Time `json:"last-used-at"`
	}{t.Description, orNull(t.Secret), t.CreatedAt, t.ExpiresAt, t.LastUsedAt},
		jsonapi.Relationships{"created-by": jsonapi.ToOne("users", t.CreatedBy)})
}

func (a *API) getAccount(c *call) error {
	return answer(c, http.StatusOK, renderUser)(a.Identity.User(c.ctx, c.caller, c.caller.ID))
}

func (a *API) getUser(c *call) error {
	return answer(c, http.StatusOK, renderUser)(a.Identity.User(c.ctx, c.caller, c.id()))
}

func (a *API) listUserTokens(c *call) error {
	return answerPage(c, renderToken, func(page db.Page) (db.List[identity.Token], error) {
		return a.Identity.Tokens(c.ctx, c.caller, c.id(), page)
	})
}

func (a *API) createUserToken(c *call) error {
	options, _, err := jsonapi.Read[identity.TokenOptions](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderToken)(a.Identity.CreateToken(c.ctx, c.caller, c.id(), options))
}

func (a *API) getToken(c *call) error {
	return answer(c, http.StatusOK, renderToken)(a.Identity.Token(c.ctx, c.caller, c.id()))
}

func (a *API) revokeToken(c *call) error {
	return c.done(http.StatusNoContent, a.Identity.RevokeToken(c.ctx, c.caller, c.id()))
}
