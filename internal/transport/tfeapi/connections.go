package tfeapi

import (
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type connectionAttributes struct {
	Name              string                   `json:"name"`
	Kind              credential.Kind          `json:"kind"`
	Target            string                   `json:"target"`
	PoolID            *db.Ref                  `json:"agent-pool-id"`
	CreatedAt         db.Time                  `json:"created-at"`
	UpdatedAt         db.Time                  `json:"updated-at"`
	ClientCertificate *string                  `json:"client-certificate"`
	ExpiryWarning     *string                  `json:"expiry-warning"`
	Certificates      []connection.Certificate `json:"certificates"`
	Attachments       []attachmentAttributes   `json:"attachments"`
	Check             checkAttributes          `json:"check"`
}

type attachmentAttributes struct {
	WorkspaceID *db.Ref `json:"workspace-id"`
	ProjectID   *db.Ref `json:"project-id"`
	Name        string  `json:"name"`
	Region      *string `json:"region"`
	ApplyOnly   bool    `json:"apply-only"`
}

type checkAttributes struct {
	Status      connection.Status `json:"status"`
	Reason      *string           `json:"reason"`
	PoolID      *string           `json:"agent-pool-id"`
	AgentName   *string           `json:"agent-name"`
	RequestedAt db.Time           `json:"requested-at"`
	FinishedAt  db.Time           `json:"finished-at"`
	Steps       []agentproto.Step `json:"steps"`
}

func renderConnection(c *connection.Connection) jsonapi.Resource {
	attached := make([]attachmentAttributes, len(c.Attachments))
	for i, a := range c.Attachments {
		attached[i] = attachmentAttributes{WorkspaceID: orNull(a.WorkspaceID), ProjectID: orNull(a.ProjectID), Name: a.Name, Region: orNull(a.Region), ApplyOnly: a.ApplyOnly}
	}
	return jsonapi.New("connections", c.ID, connectionAttributes{
		Name: c.Name, Kind: c.Kind, Target: c.Target, PoolID: orNull(c.PoolID), CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt,
		ClientCertificate: orNull(c.ClientCertificate), ExpiryWarning: orNull(c.ExpiryWarning(time.Now())), Certificates: c.Certificates(), Attachments: attached,
		Check: checkAttributes{
			Status: c.Status, Reason: orNull(c.Reason), PoolID: orNull(c.CheckPoolID), AgentName: orNull(c.AgentName),
			RequestedAt: c.RequestedAt, FinishedAt: c.FinishedAt, Steps: append([]agentproto.Step{}, c.Steps.V...),
		},
	}, jsonapi.Relationships{"organization": jsonapi.ToOne("organizations", c.Organization)})
}

func (a *API) listConnections(c *call) error {
	return answerPage(c, renderConnection, func(page db.Page) (db.List[connection.Connection], error) {
		return a.Connections.List(c.ctx, c.caller, c.organization(), c.query.Get("filter[name]"), page)
	})
}

func (a *API) listWorkspaceConnections(c *call) error {
	return answerAll(c, renderConnection)(a.Connections.OfWorkspace(c.ctx, c.caller, c.id()))
}

func (a *API) createConnection(c *call) error {
	settings, _, err := jsonapi.Read[connection.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderConnection)(a.Connections.Create(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getConnection(c *call) error {
	return answer(c, http.StatusOK, renderConnection)(a.Connections.Watch(c.ctx, c.caller, c.id(), connection.Status(c.query.Get("wait-while"))))
}

func (a *API) updateConnection(c *call) error {
	settings, _, err := jsonapi.Read[connection.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderConnection)(a.Connections.Update(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteConnection(c *call) error {
	return c.done(http.StatusNoContent, a.Connections.Delete(c.ctx, c.caller, c.id()))
}

// checkConnection needs no body.
func (a *API) checkConnection(c *call) error {
	document, err := jsonapi.ReadJSON[struct {
		Data struct {
			Attributes jsonapi.Members `json:"attributes"`
		} `json:"data"`
	}](c.body())
	if err != nil {
		return err
	}
	request, err := jsonapi.Attributes[struct {
		PoolID *string `json:"agent-pool-id" null:"clears"`
	}](document.Data.Attributes)
	if err != nil {
		return err
	}
	return answer(c, http.StatusAccepted, renderConnection)(a.Connections.StartCheck(c.ctx, c.caller, c.id(), request.PoolID))
}

func (a *API) attachConnection(c *call) error {
	terms, _, err := jsonapi.Read[connection.Terms](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderConnection)(a.Connections.Attach(c.ctx, c.caller, c.id(), terms))
}

func (a *API) detachConnection(c *call) error {
	return c.done(http.StatusNoContent, a.Connections.Detach(c.ctx, c.caller, c.id(), c.r.PathValue("target")))
}
