package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type gpgKeyRequest struct {
	Namespace string `json:"namespace"`
	Armor     string `json:"ascii-armor"`
}

func renderGPGKey(k *registry.Key) jsonapi.Resource {
	return jsonapi.New("gpg-keys", k.ID, struct {
		gpgKeyRequest
		KeyID     string  `json:"key-id"`
		CreatedAt db.Time `json:"created-at"`
		UpdatedAt db.Time `json:"updated-at"`
	}{gpgKeyRequest{k.Organization, k.Armor}, k.KeyID, k.CreatedAt, k.CreatedAt}, nil)
}

func (a *API) listGPGKeys(c *call) error {
	namespaces := c.list("filter[namespace]")
	if len(namespaces) == 0 {
		return errs.New(errs.Invalid, "filter[namespace] is required: it names the organization")
	}
	var all []registry.Key
	for _, organization := range namespaces {
		keys, err := a.Registry.Keys(c.ctx, c.caller, organization)
		if err != nil {
			return err
		}
		all = append(all, keys...)
	}
	return answerAll(c, renderGPGKey)(all, nil)
}

func (a *API) createGPGKey(c *call) error {
	request, _, err := jsonapi.Read[gpgKeyRequest](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderGPGKey)(a.Registry.AddKey(c.ctx, c.caller, request.Namespace, request.Armor))
}

func (a *API) getGPGKey(c *call) error {
	return answer(c, http.StatusOK, renderGPGKey)(a.Registry.Key(c.ctx, c.caller, c.organization(), c.id()))
}

func (a *API) deleteGPGKey(c *call) error {
	return c.done(http.StatusNoContent, a.Registry.DeleteKey(c.ctx, c.caller, c.organization(), c.id()))
}
