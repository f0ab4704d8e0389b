package web

import (
	"bytes"
	"encoding/json"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/drift"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

type overview struct {
	latest    []run.Run
	outputs   []state.Output
	resources state.Resources
	// unreadable says why the resources cannot be listed.
	unreadable string
	// assessment is nil if the workspace has never been checked for drift.
	assessment *drift.Result
}

func (v *visit) runsRemotely() bool { return v.ws.Mode != workspace.Local }

func (v *visit) latestRuns() ([]run.Run, error) {
	return items(v.Runs.List(v.ctx, v.caller, v.ws.ID, run.Filter{}, db.Page{Number: 1, Size: 3}))
}

func showOverview(v *visit) (err error) {
	var o overview
	if o.latest, err = v.latestRuns(); err != nil {
		return err
	}
	if o.assessment, err = v.currentAssessment(); err != nil {
		return err
	}
	if v.can(access.ReadOutputs) {
		if o.outputs, err = v.States.VeiledOutputs(v.ctx, v.caller, v.ws.ID); err != nil {
			return err
		}
	}
	if v.can(access.ReadState) {
		o.resources, err = v.States.Resources(v.ctx, v.caller, v.ws.ID, v.page())
		if o.unreadable, err = explanation(err); err != nil {
			return err
		}
	}
	return v.show(overviewPage(v, o))
}

func showOutput(v *visit) error {
	outputs, err := v.States.VeiledOutputs(v.ctx, v.caller, v.ws.ID)
	for _, output := range outputs {
		if output.Name == v.query.Get("name") && !output.Sensitive {
			return v.show(outputPage(v, output))
		}
	}
	return errs.First(err, errs.Missing("output", v.query.Get("name")))
}

// showLatestRuns is the part of the overview that is kept fresh. It reads no state.
func showLatestRuns(v *visit) error {
	latest, err := v.latestRuns()
	if err != nil {
		return err
	}
	return v.show(latestRuns(v, latest))
}

// explanation turns the refusal of one part of a page into words to show in its place.
func explanation(err error) (string, error) {
	if errs.Is(err, errs.Invalid) || errs.Is(err, errs.Conflict) {
		return ui.Sentence(err.Error()), nil
	}
	return "", err
}

// outputText is a string as it is, and any other value as JSON.
func outputText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil && value[0] == '"' {
		return text
	}
	var indented bytes.Buffer
	if json.Indent(&indented, value, "", "  ") != nil {
		return "(too large to show)"
	}
	return indented.String()
}

func lockWorkspace(v *visit) (result, error) {
	return result{to: v.wsURL(), notice: "The workspace is locked. Runs wait until you unlock it."}, v.Runs.Lock(v.ctx, v.caller, v.ws.ID, v.field("reason"))
}

func unlockWorkspace(v *visit) (result, error) {
	return result{to: v.wsURL(), notice: "The workspace is unlocked."}, v.Runs.Unlock(v.ctx, v.caller, v.ws.ID)
}

func forceUnlockWorkspace(v *visit) (result, error) {
	if v.ws.Locked() && v.ws.HolderID != v.field("holder") {
		return result{}, errs.New(errs.Conflict, "the lock has changed hands since this page was shown, and is now held by %s", v.ws.Holder())
	}
	return result{to: v.wsURL(), notice: "The workspace is unlocked."}, v.Runs.ForceUnlock(v.ctx, v.caller, v.ws.ID)
}

func showGraph(v *visit) error {
	graph, err := v.States.Graph(v.ctx, v.caller, v.ws.ID)
	unreadable, err := explanation(err)
	if err != nil {
		return err
	}
	boxes := make([]ui.Box, len(graph.Nodes))
	for i, node := range graph.Nodes {
		boxes[i] = ui.Box{Title: node.Address(), Name: node.Name, Kind: node.Type, Group: node.Module, Count: node.Instances, Needs: node.Needs}
		if node.Data {
			boxes[i].Kind = "data." + node.Type
		}
	}
	return v.show(graphPage(v, boxes, graph.Truncated, unreadable))
}
