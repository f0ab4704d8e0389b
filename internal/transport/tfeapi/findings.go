package tfeapi

import (
	"net/http"
	"strconv"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type findingAttributes struct {
	Phase          agentproto.Phase    `json:"phase"`
	Rule           string              `json:"rule"`
	Severity       agentproto.Severity `json:"severity"`
	Cause          string              `json:"cause"`
	Fix            string              `json:"fix"`
	Example        string              `json:"example,omitempty"`
	Address        string              `json:"address,omitempty"`
	File           string              `json:"file,omitempty"`
	Line           int                 `json:"line,omitempty"`
	HoldsAutoApply bool                `json:"holds-auto-apply"`
}

func (a *API) listFindings(c *call) error {
	found, err := a.Runs.Findings(c.ctx, c.caller, c.id())
	if err != nil {
		return err
	}
	var document struct {
		Data []jsonapi.Resource `json:"data"`
	}
	document.Data = make([]jsonapi.Resource, len(found))
	for i, f := range found {
		document.Data[i] = jsonapi.New("findings", id.Derive("find", c.id(), strconv.Itoa(i)), findingAttributes{
			Phase: f.Phase, Rule: f.Rule, Severity: f.Severity, Cause: f.Cause, Fix: f.Fix, Example: f.Example,
			Address: f.Address, File: f.File, Line: f.Line, HoldsAutoApply: f.HoldsAutoApply,
		}, nil)
	}
	return jsonapi.Write(c.w, http.StatusOK, document)
}
