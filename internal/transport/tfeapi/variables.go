package tfeapi

import (
	"net/http"
	"strconv"

	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderVariable(v *variable.Variable) jsonapi.Resource {
	value := &v.Value
	if v.Sensitive {
		value = nil
	}
	return jsonapi.New("vars", v.ID, struct {
		Key          string            `json:"key"`
		Value        *string           `json:"value"`
		PlanValue    *string           `json:"plan-value"`
		HasPlanValue bool              `json:"has-plan-value"`
		ApplyOnly    bool              `json:"apply-only"`
		Description  string            `json:"description"`
		Category     variable.Category `json:"category"`
		HCL          bool              `json:"hcl"`
		Sensitive    bool              `json:"sensitive"`
		VersionID    string            `json:"version-id"`
		CreatedAt    db.Time           `json:"created-at"`
	}{
		Key: v.Key, Value: value, PlanValue: orNull(v.PlanValue), HasPlanValue: v.HasPlanValue, ApplyOnly: v.ApplyOnly,
		Description: v.Description, Category: v.Category, HCL: v.HCL, Sensitive: v.Sensitive,
		VersionID: strconv.FormatInt(int64(v.UpdatedAt), 16), CreatedAt: v.CreatedAt,
	}, jsonapi.Relationships{"configurable": jsonapi.ToOne("workspaces", v.WorkspaceID)})
}

func (a *API) listVariables(c *call) error {
	return answerAll(c, renderVariable)(a.Variables.List(c.ctx, c.caller, c.id()))
}

func (a *API) createVariable(c *call) error {
	settings, _, err := jsonapi.Read[variable.Settings](c.body(), "workspace")
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderVariable)(a.Variables.Create(c.ctx, c.caller, c.id(), settings))
}

func (a *API) getVariable(c *call) error {
	return answer(c, http.StatusOK, renderVariable)(a.Variables.Get(c.ctx, c.caller, c.id(), c.r.PathValue("var")))
}

func (a *API) updateVariable(c *call) error {
	settings, _, err := jsonapi.Read[variable.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderVariable)(a.Variables.Update(c.ctx, c.caller, c.id(), c.r.PathValue("var"), settings))
}

func (a *API) deleteVariable(c *call) error {
	return c.done(http.StatusNoContent, a.Variables.Delete(c.ctx, c.caller, c.id(), c.r.PathValue("var")))
}
