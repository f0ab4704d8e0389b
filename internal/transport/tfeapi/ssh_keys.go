package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/sshkey"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderSSHKey(k *sshkey.Key) jsonapi.Resource {
	return jsonapi.New("ssh-keys", k.ID, struct {
		Name string `json:"name"`
	}{k.Name}, nil)
}

func (a *API) listSSHKeys(c *call) error {
	return answerPage(c, renderSSHKey, func(page db.Page) (db.List[sshkey.Key], error) {
		return a.SSHKeys.List(c.ctx, c.caller, c.organization(), page)
	})
}

func (a *API) createSSHKey(c *call) error {
	settings, _, err := jsonapi.Read[sshkey.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderSSHKey)(a.SSHKeys.Create(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getSSHKey(c *call) error {
	return answer(c, http.StatusOK, renderSSHKey)(a.SSHKeys.Get(c.ctx, c.caller, c.id()))
}

func (a *API) updateSSHKey(c *call) error {
	settings, _, err := jsonapi.Read[sshkey.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderSSHKey)(a.SSHKeys.Update(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteSSHKey(c *call) error {
	return c.done(http.StatusNoContent, a.SSHKeys.Delete(c.ctx, c.caller, c.id()))
}

// assignSSHKey takes the key's identifier as an attribute, and null for none.
func (a *API) assignSSHKey(c *call) error {
	request, _, err := jsonapi.Read[struct {
		KeyID db.Ref `json:"id"`
	}](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderWorkspace)(a.Workspaces.Update(c.ctx, c.caller, c.id(), workspace.Settings{SSHKeyID: &request.KeyID}))
}
