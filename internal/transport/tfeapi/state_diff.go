package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/statefile"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type stateDiffAttributes struct {
	FromSerial *int64             `json:"from-serial"`
	ToSerial   int64              `json:"to-serial"`
	Resources  []statefile.Change `json:"resources"`
	Outputs    []statefile.Change `json:"outputs"`
	Truncated  bool               `json:"truncated"`
}

func renderStateDiff(d *state.Diff) jsonapi.Resource {
	attributes := stateDiffAttributes{
		ToSerial: d.To.Serial, Truncated: d.Truncated,
		Resources: append([]statefile.Change{}, d.Resources...), Outputs: append([]statefile.Change{}, d.Outputs...),
	}
	fromID := ""
	if d.From != nil {
		fromID, attributes.FromSerial = d.From.ID, &d.From.Serial
	}
	return jsonapi.New("state-version-diffs", fromID+".."+d.To.ID, attributes, jsonapi.Relationships{
		"from": jsonapi.ToOne("state-versions", fromID), "to": jsonapi.ToOne("state-versions", d.To.ID),
	})
}

func (a *API) getStateDiff(c *call) error {
	return answer(c, http.StatusOK, renderStateDiff)(a.States.Diff(c.ctx, c.caller, c.query.Get("from"), c.id()))
}
