package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (c *call) renderConfiguration(v *configuration.Version) jsonapi.Resource {
	type timestamps struct {
		FinishedAt db.Time `json:"finished-at,omitzero"`
	}
	attributes := struct {
		Status        configuration.Status `json:"status"`
		Timestamps    timestamps           `json:"status-timestamps"`
		Error         *string              `json:"error"`
		ErrorMessage  *string              `json:"error-message"`
		Source        string               `json:"source"`
		Speculative   bool                 `json:"speculative"`
		Provisional   bool                 `json:"provisional"`
		AutoQueueRuns bool                 `json:"auto-queue-runs"`
		UploadURL     *string              `json:"upload-url"`
		CreatedAt     db.Time              `json:"created-at"`
	}{
		Status: v.Status, Timestamps: timestamps{v.FinishedAt}, ErrorMessage: orNull(v.ErrorMessage), Source: v.Source,
		Speculative: v.Speculative, Provisional: v.Provisional, AutoQueueRuns: v.AutoQueueRuns, CreatedAt: v.CreatedAt,
	}
	// The URL is a right to write, so only the request that makes the version gets it.
	if v.Status == configuration.Pending && c.r.Method == http.MethodPost {
		attributes.UploadURL = c.uploadURL(uploadConfiguration, v.ID, v.CreatedByID)
	}
	if v.Status == configuration.Errored {
		attributes.Error = new("invalid_archive")
	}
	return jsonapi.New("configuration-versions", v.ID, attributes, c.relateIngress(v))
}

func (a *API) listConfigurations(c *call) error {
	return answerPage(c, c.renderConfiguration, func(page db.Page) (db.List[configuration.Version], error) {
		return a.Configurations.List(c.ctx, c.caller, c.id(), page)
	})
}

func (a *API) createConfiguration(c *call) error {
	options, _, err := jsonapi.Read[configuration.Options](c.body())
	if err != nil {
		return err
	}
	options.Source = c.source()
	return answer(c, http.StatusCreated, c.renderConfiguration)(a.Configurations.Create(c.ctx, c.caller, c.id(), options))
}

func (a *API) getConfiguration(c *call) error {
	return answer(c, http.StatusOK, c.renderConfiguration)(a.Configurations.Get(c.ctx, c.caller, c.id()))
}

func (a *API) archiveConfiguration(c *call) error {
	return c.done(http.StatusAccepted, a.Configurations.Archive(c.ctx, c.caller, c.id()))
}

func (a *API) downloadConfiguration(c *call) error {
	return c.stream("application/gzip")(a.Configurations.Download(c.ctx, c.caller, c.id()))
}

func (a *API) uploadConfiguration(c *call) error {
	return c.done(http.StatusOK, a.Runs.UploadConfiguration(c.ctx, c.id(), edge.LimitedBody(c.r, a.MaxArchive, "the configuration archive")))
}
