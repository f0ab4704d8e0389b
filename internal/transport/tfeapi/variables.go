package tfeapi

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type variableAttributes struct {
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
	// These two are set only among all of a workspace's variables.
	Origin      string `json:"origin,omitzero"`
	Overwritten string `json:"overwritten-reason,omitzero"`
}

func renderVariable(v *variable.Variable) jsonapi.Resource {
	return renderContender(&variable.Contender{Variable: *v})
}

func renderContender(v *variable.Contender) jsonapi.Resource {
	attributes := variableAttributes{
		Key: v.Key, PlanValue: orNull(v.PlanValue), HasPlanValue: v.HasPlanValue, ApplyOnly: v.ApplyOnly,
		Description: v.Description, Category: v.Category, HCL: v.HCL, Sensitive: v.Sensitive,
		VersionID: strconv.FormatInt(int64(v.UpdatedAt), 16), CreatedAt: v.CreatedAt, Origin: v.Origin, Overwritten: v.Why,
	}
	if !v.Sensitive {
		attributes.Value = &v.Value
	}
	// go-tfe takes any configurable for a workspace.
	relationships := jsonapi.Relationships{"configurable": jsonapi.ToOne("workspaces", v.WorkspaceID), "varset": jsonapi.ToOne("varsets", v.SetID)}
	if v.Winner != nil {
		relationships["overwritten-by"] = jsonapi.ToOne("vars", v.Winner.ID)
	}
	return jsonapi.New("vars", v.ID, attributes, relationships)
}

// variableHolder is the set or the workspace that the path names.
func (c *call) variableHolder() variable.Holder {
	return variable.Holder{WorkspaceID: db.Ref(c.id()), SetID: db.Ref(c.r.PathValue("set"))}
}

// listAllVariables leaves out what is overwritten unless asked, since the CLI
// takes every variable that it gets.
func (a *API) listAllVariables(c *call) error {
	contenders, err := a.Variables.Effective(c.ctx, c.caller, c.id())
	if !c.includes("overwritten") {
		contenders = slices.DeleteFunc(contenders, func(v variable.Contender) bool { return v.Winner != nil })
	}
	return answerAll(c, renderContender)(contenders, err)
}

func (a *API) listVariables(c *call) error {
	return answerAll(c, renderVariable)(a.Variables.List(c.ctx, c.caller, c.variableHolder()))
}

func (a *API) createVariable(c *call) error {
	settings, _, err := jsonapi.Read[variable.Settings](c.body(), "workspace")
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderVariable)(a.Variables.Create(c.ctx, c.caller, c.variableHolder(), settings))
}

func (a *API) getVariable(c *call) error {
	return answer(c, http.StatusOK, renderVariable)(a.Variables.Get(c.ctx, c.caller, c.variableHolder(), c.r.PathValue("var")))
}

func (a *API) updateVariable(c *call) error {
	settings, _, err := jsonapi.Read[variable.Settings](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderVariable)(a.Variables.Update(c.ctx, c.caller, c.variableHolder(), c.r.PathValue("var"), settings))
}

func (a *API) deleteVariable(c *call) error {
	return c.done(http.StatusNoContent, a.Variables.Delete(c.ctx, c.caller, c.variableHolder(), c.r.PathValue("var")))
}
