package tfeapi

import (
	"encoding/json"
	"net/http"

	"github.com/headland-iac/headland/internal/control/issuer"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (a *API) discoverIssuer(c *call) error {
	c.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(c.w).Encode(a.Issuer.Discovery())
}

// getKeySet allows no caching. Kubernetes would refuse a key that replaces revoked
// ones until its copy expired, where it otherwise asks again at once.
func (a *API) getKeySet(c *call) error {
	set, err := a.Issuer.KeySet(c.ctx)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(c.w).Encode(set)
}

func renderIdentityKey(k *issuer.Key) jsonapi.Resource {
	return jsonapi.New("identity-keys", k.ID, struct {
		Status      issuer.Status `json:"status"`
		CreatedAt   db.Time       `json:"created-at"`
		SignsFrom   db.Time       `json:"signs-from"`
		TokensEndAt db.Time       `json:"tokens-end-at"`
	}{k.Status, k.CreatedAt, k.SignsFrom, k.TokensEndAt}, nil)
}

func (a *API) listIdentityKeys(c *call) error {
	return answerPage(c, renderIdentityKey, func(page db.Page) (db.List[issuer.Key], error) {
		keys, err := a.Issuer.Keys(c.ctx, c.caller)
		rest := keys[min((page.Number-1)*page.Size, len(keys)):]
		return db.List[issuer.Key]{Items: rest[:min(page.Size, len(rest))], Total: len(keys)}, err
	})
}

func (a *API) rotateIdentityKey(c *call) error {
	rotation, _, err := jsonapi.Read[issuer.Rotation](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderIdentityKey)(a.Issuer.Rotate(c.ctx, c.caller, rotation))
}
