package tfeapi

import (
	"net/http"
	"strconv"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type diagnosticAttributes struct {
	Phase       agentproto.Phase    `json:"phase"`
	Command     string              `json:"command"`
	Severity    agentproto.Severity `json:"severity"`
	Summary     string              `json:"summary"`
	Detail      string              `json:"detail"`
	Address     string              `json:"address,omitempty"`
	File        string              `json:"file,omitempty"`
	Line        int                 `json:"line,omitempty"`
	Snippet     string              `json:"snippet,omitempty"`
	SnippetLine int                 `json:"snippet-line,omitempty"`
	Values      string              `json:"values,omitempty"`
}

func (a *API) listDiagnostics(c *call) error {
	found, err := a.Runs.Diagnostics(c.ctx, c.caller, c.id())
	if err != nil {
		return err
	}
	var document struct {
		Data []jsonapi.Resource `json:"data"`
		Meta struct {
			Omitted int `json:"omitted"`
		} `json:"meta"`
	}
	document.Data, document.Meta.Omitted = make([]jsonapi.Resource, len(found.List)), found.Omitted
	for i, d := range found.List {
		document.Data[i] = jsonapi.New("diagnostics", id.Derive("diag", c.id(), strconv.Itoa(i)), diagnosticAttributes{
			Phase: d.Phase, Command: d.Command, Severity: d.Severity, Summary: d.Summary, Detail: d.Detail, Address: d.Address,
			File: d.File, Line: d.Line, Snippet: d.Snippet, SnippetLine: d.SnippetLine, Values: d.Values,
		}, nil)
	}
	return jsonapi.Write(c.w, http.StatusOK, document)
}
