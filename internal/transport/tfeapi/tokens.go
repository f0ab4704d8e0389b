package tfeapi

import (
	"bufio"
	"errors"
	"io"
	"net/http"

	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderToken(t *identity.Token) jsonapi.Resource {
	relationships := jsonapi.Relationships{"created-by": toUser(t.CreatedBy)}
	if t.TeamID != "" {
		relationships["team"] = jsonapi.ToOne("teams", t.TeamID)
	}
	return jsonapi.New("authentication-tokens", t.ID, struct {
		Description *string `json:"description"`
		Token       *string `json:"token"`
		CreatedAt   db.Time `json:"created-at"`
		ExpiresAt   db.Time `json:"expired-at"`
		LastUsedAt  db.Time `json:"last-used-at"`
	}{orNull(t.Description), orNull(t.Secret), t.CreatedAt, t.ExpiresAt, t.LastUsedAt}, relationships)
}

// tokenOptions reads a request for a token, which may have no body at all.
func (c *call) tokenOptions() (options identity.TokenOptions, err error) {
	body := bufio.NewReader(c.body())
	if _, err := body.Peek(1); !errors.Is(err, io.EOF) {
		if options, _, err = jsonapi.Read[identity.TokenOptions](body); err != nil {
			return options, err
		}
	}
	return options, c.checkTokenType()
}

// auditTokenType asks for the token that can only read an organization's audit trail.
const auditTokenType = "audit-trails"

// checkTokenType keeps a request for some lesser token from getting, or revoking, a full one.
func (c *call) checkTokenType() error {
	if kind := c.query.Get("token"); kind != "" && (kind != auditTokenType || c.organization() == "") {
		return errs.New(errs.Invalid, "there is no token of the type %.40q here: the only type is %q, for an organization", kind, auditTokenType)
	}
	return nil
}

func (a *API) listUserTokens(c *call) error {
	return answerPage(c, renderToken, func(page db.Page) (db.List[identity.Token], error) {
		return a.Identity.Tokens(c.ctx, c.caller, c.id(), page)
	})
}

func (a *API) createUserToken(c *call) error {
	options, err := c.tokenOptions()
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
