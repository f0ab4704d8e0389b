package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type stateVersionAttributes struct {
	Status          state.Status `json:"status"`
	Serial          int64        `json:"serial"`
	Lineage         string       `json:"lineage"`
	MD5             string       `json:"md5"`
	Size            int64        `json:"size"`
	Encrypted       bool         `json:"encrypted"`
	FormatVersion   int          `json:"state-version"`
	EngineVersion   string       `json:"terraform-version"`
	Processed       bool         `json:"resources-processed"`
	CreatedAt       db.Time      `json:"created-at"`
	DownloadURL     *string      `json:"hosted-state-download-url"`
	JSONDownloadURL *string      `json:"hosted-json-state-download-url"`
	UploadURL       *string      `json:"hosted-state-upload-url"`
	JSONUploadURL   *string      `json:"hosted-json-state-upload-url"`
}

func (c *call) renderStateVersion(v *state.Version) jsonapi.Resource {
	return stateVersionResource(v, c.stateVersionAttributes(v))
}

func (c *call) stateVersionAttributes(v *state.Version) stateVersionAttributes {
	attributes := stateVersionAttributes{
		Status: v.Status, Serial: v.Serial, Lineage: v.Lineage, MD5: v.MD5, Size: v.Size, Encrypted: v.Encrypted,
		FormatVersion: v.FormatVersion, EngineVersion: v.EngineVersion, Processed: v.Blob != "", CreatedAt: v.CreatedAt,
	}
	if v.Status == state.Pending {
		attributes.UploadURL = c.uploadURL(uploadState, v.ID, v.CreatedByID)
		attributes.JSONUploadURL = c.uploadURL(uploadJSONState, v.ID, v.CreatedByID)
	}
	if download := c.link(basePath + "state-versions/" + v.ID + "/download"); v.Blob != "" {
		attributes.DownloadURL = &download
		if v.JSONBlob != "" {
			attributes.JSONDownloadURL = new(download + "-json")
		}
	}
	return attributes
}

func stateVersionResource(v *state.Version, attributes stateVersionAttributes) jsonapi.Resource {
	return jsonapi.New("state-versions", v.ID, attributes, jsonapi.Relationships{
		"workspace": jsonapi.ToOne("workspaces", v.WorkspaceID), "run": jsonapi.ToOne("runs", v.RunID), "created-by": toUser(v.CreatedByID),
	})
}

func (a *API) answerStateVersion(c *call) func(*state.Version, error) error {
	// Without this the CLI saves state only at the end of a local apply.
	c.w.Header().Set("X-Terraform-Snapshot-Interval", "20")
	return func(v *state.Version, err error) error {
		if err != nil {
			return err
		}
		resource := c.renderStateVersion(v)
		if !c.includes("outputs") {
			return jsonapi.WriteOne(c.w, http.StatusOK, resource)
		}
		outputs, err := a.States.Outputs(c.ctx, c.caller, v.ID)
		if err != nil {
			return err
		}
		return jsonapi.WriteOne(c.w, http.StatusOK, resource, resource.Include("outputs", jsonapi.Map(outputs, renderOutput))...)
	}
}

func (a *API) getStateVersion(c *call) error {
	return a.answerStateVersion(c)(a.States.Get(c.ctx, c.caller, c.id()))
}

func (a *API) getCurrentStateVersion(c *call) error {
	return a.answerStateVersion(c)(a.States.Current(c.ctx, c.caller, c.id()))
}

func (a *API) listStateVersions(c *call) error {
	return answerPage(c, c.renderStateVersion, func(page db.Page) (db.List[state.Version], error) {
		return a.States.List(c.ctx, c.caller, c.id(), state.Status(c.query.Get("filter[status]")), page)
	})
}

func (a *API) createStateVersion(c *call) error {
	v, err := a.States.Create(c.ctx, c.caller, c.id(), c.readStateVersion)
	if err != nil {
		return err
	}
	// A repeat gets the version that exists, and its client will upload all the same.
	attributes := c.stateVersionAttributes(v)
	attributes.UploadURL, attributes.JSONUploadURL = new(c.sign(uploadState, v.ID)), new(c.sign(uploadJSONState, v.ID))
	return jsonapi.WriteOne(c.w, http.StatusCreated, stateVersionResource(v, attributes))
}

func (a *API) rollBackState(c *call) error {
	_, relations, err := jsonapi.Read[struct{}](c.body(), "rollback-state-version")
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.renderStateVersion)(a.States.Rollback(c.ctx, c.caller, c.id(), relations.ID("rollback-state-version")))
}

func (a *API) uploadState(c *call) error {
	return c.done(http.StatusOK, a.States.Complete(c.ctx, c.id(), edge.LimitedBody(c.r, a.MaxState, "the state")))
}

func (a *API) uploadJSONState(c *call) error {
	return c.done(http.StatusOK, a.States.AddJSON(c.ctx, c.id(), edge.Body(c.r)))
}

func (a *API) downloadState(form state.Form) handler {
	return func(c *call) error {
		return c.stream("application/json")(a.States.Download(c.ctx, c.caller, c.id(), form))
	}
}
