package tfeapi

import (
	"encoding/json"
	"net/http"

	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func renderOutput(o *state.Output) jsonapi.Resource {
	return jsonapi.New("state-version-outputs", o.ID, struct {
		Name         string          `json:"name"`
		Sensitive    bool            `json:"sensitive"`
		Type         string          `json:"type"`
		Value        json.RawMessage `json:"value"`
		DetailedType json.RawMessage `json:"detailed-type"`
	}{o.Name, o.Sensitive, coarseType(o.Type), o.Value, o.Type}, nil)
}

func renderWorkspaceOutput(o *state.Output) jsonapi.Resource {
	return jsonapi.New("workspace-outputs", o.ID, struct {
		Name      string          `json:"name"`
		Sensitive bool            `json:"sensitive"`
		Type      string          `json:"output-type"`
		Value     json.RawMessage `json:"value"`
	}{o.Name, o.Sensitive, coarseType(o.Type), o.Value}, nil)
}

// coarseType reduces a type of cty, such as ["list","string"], to a JSON kind.
func coarseType(detailed json.RawMessage) string {
	var name string
	var compound []json.RawMessage
	if json.Unmarshal(detailed, &compound) == nil && len(compound) > 0 {
		detailed = compound[0]
	}
	_ = json.Unmarshal(detailed, &name) // an output that is too large has no type
	switch name {
	case "list", "set", "tuple":
		return "array"
	case "map":
		return "object"
	case "bool":
		return "boolean"
	default:
		return name
	}
}

func (a *API) listOutputs(c *call) error {
	return answerAll(c, renderOutput)(a.States.Outputs(c.ctx, c.caller, c.id()))
}

func (a *API) listCurrentOutputs(c *call) error {
	return answerAll(c, renderOutput)(a.States.CurrentOutputs(c.ctx, c.caller, c.id()))
}

func (a *API) getOutput(c *call) error {
	return answer(c, http.StatusOK, renderOutput)(a.States.Output(c.ctx, c.caller, c.id()))
}
