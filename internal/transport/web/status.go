package web

import (
	"strings"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// standing is how a status is shown.
type standing struct {
	tone  ui.Tone
	icon  ui.Glyph
	label string
}

func standingOf(r *run.Run) standing {
	switch {
	case r.HoldsLost():
		return standing{ui.Bad, ui.Alert, "Apply lost"}
	case r.CancelRequestedAt != 0 && !r.Status.Final():
		return standing{ui.Warning, ui.Spinner, "Stopping"}
	case r.Status == run.PlannedAndFinished && !r.HasChanges:
		return standing{ui.Good, ui.Tick, "No changes"}
	}
	return standings[r.Status]
}

var standings = map[run.Status]standing{
	run.Pending:            {ui.Neutral, ui.Clock, "Waiting"},
	run.PlanQueued:         {ui.Neutral, ui.Clock, "Plan queued"},
	run.Planning:           {ui.Busy, ui.Spinner, "Planning"},
	run.PostPlanRunning:    {ui.Busy, ui.Spinner, "Checking policies"},
	run.AwaitingOverride:   {ui.Warning, ui.Alert, "Needs an override"},
	run.Planned:            {ui.Warning, ui.Pause, "Needs approval"},
	run.PlannedAndSaved:    {ui.Warning, ui.Pause, "Saved plan"},
	run.Confirmed:          {ui.Neutral, ui.Clock, "Approved"},
	run.ApplyQueued:        {ui.Neutral, ui.Clock, "Apply queued"},
	run.Applying:           {ui.Busy, ui.Spinner, "Applying"},
	run.Applied:            {ui.Good, ui.Tick, "Applied"},
	run.PlannedAndFinished: {ui.Good, ui.Tick, "Planned"},
	run.Errored:            {ui.Bad, ui.Cross, "Failed"},
	run.Canceled:           {ui.Neutral, ui.Dash, "Canceled"},
	run.Discarded:          {ui.Neutral, ui.Dash, "Discarded"},
}

// abandoned reports whether a run ended without doing all that it planned.
func abandoned(r *run.Run) bool {
	return r.Status == run.Errored || r.Status == run.Canceled || r.Status == run.Discarded
}

// runTitle is the first line of a run's message, which may be a whole commit's.
func runTitle(r *run.Run) string {
	first, _, _ := strings.Cut(strings.TrimSpace(r.Message), "\n")
	return prose.Clip(strings.TrimSpace(first), 100)
}

// statusGroup is some statuses that people think of as one.
type statusGroup struct {
	name, label string
	statuses    []run.Status
}

var (
	awaiting = statusGroup{"approval", "Needs approval", []run.Status{run.AwaitingOverride, run.Planned, run.PlannedAndSaved}}
	failed   = statusGroup{"failed", "Failed", []run.Status{run.Errored}}
	running  = statusGroup{"running", "Running", []run.Status{run.Planning, run.PostPlanRunning, run.Applying}}
	waiting  = statusGroup{"waiting", "Waiting", []run.Status{run.Pending, run.PlanQueued, run.Confirmed, run.ApplyQueued}}

	statusGroups = []statusGroup{
		awaiting, failed, running, waiting,
		{"succeeded", "Succeeded", []run.Status{run.Applied, run.PlannedAndFinished}},
		{"stopped", "Canceled or discarded", []run.Status{run.Canceled, run.Discarded}},
	}
)

func statusOptions() []ui.Option {
	return orAny("Any", options(statusGroups, func(g *statusGroup) ui.Option { return ui.Option{Value: g.name, Label: g.label} }))
}

// statusFilter returns the statuses that the query asks for, or nil.
func (v *visit) statusFilter() []string {
	for _, group := range statusGroups {
		if group.name == v.query.Get("status") {
			return texts(group.statuses)
		}
	}
	return nil
}

// kindsOf names the ways in which a run differs from a plain plan and apply.
func kindsOf(r *run.Run) []string {
	var kinds []string
	for _, kind := range []struct {
		is   bool
		name string
	}{
		{r.Options.V.Destroy, "destroy"},
		{r.Options.V.RefreshOnly, "refresh only"},
		{r.PlanOnly, "plan only"},
		{len(r.Options.V.Targets) > 0, "targeted"},
		{r.Options.V.SkipRefresh, "no refresh"},
		{r.AutoApply, "auto-apply"},
	} {
		if kind.is {
			kinds = append(kinds, kind.name)
		}
	}
	return kinds
}

const (
	sourceUI      = "tfe-ui"
	sourceVersion = "tfe-configuration-version"
)

var sources = []ui.Option{
	{Value: sourceUI, Label: "the browser"},
	{Value: "tfe-api", Label: "the API"},
	{Value: "terraform", Label: "the CLI"},
	{Value: "terraform+cloud", Label: "the CLI"},
	{Value: sourceVersion, Label: "an upload"},
	{Value: "tfe-run-trigger", Label: "a run trigger"},
	{Value: "tfe-auto-destroy", Label: "auto-destroy"},
}

// origin says who started a run, and how.
func origin(r *run.Run) string {
	source := labelOf(sources, r.Source)
	if r.Source == sourceVersion && r.Ingress.V.Commit != "" {
		source = "a commit"
	}
	if r.Author == "" {
		return "From " + source
	}
	return r.Author + ", from " + source
}
