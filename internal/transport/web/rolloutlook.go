package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func standingOfStep(s *rollout.Step) standing {
	look := standing{ui.Neutral, ui.Dash, s.State.Label()}
	switch s.State {
	case rollout.Waiting, rollout.Queued:
		look.icon = ui.Clock
	case rollout.Planning, rollout.Applying:
		look.tone, look.icon = ui.Busy, ui.Spinner
	case rollout.NeedsApproval:
		look.tone, look.icon = ui.Warning, ui.Pause
	case rollout.Applied, rollout.Planned, rollout.Unchanged:
		look.tone, look.icon = ui.Good, ui.Tick
	case rollout.Failed:
		look.tone, look.icon = ui.Bad, ui.Cross
	case rollout.Blocked:
		look.tone, look.icon = ui.Warning, ui.Alert
	case rollout.Skipped, rollout.Discarded, rollout.Replaced:
	}
	return look
}

var rolloutStandings = map[rollout.Status]standing{
	rollout.Running:    {ui.Busy, ui.Spinner, "Running"},
	rollout.Succeeded:  {ui.Good, ui.Tick, "Succeeded"},
	rollout.Halted:     {ui.Bad, ui.Cross, "Halted"},
	rollout.Superseded: {ui.Neutral, ui.Dash, "Superseded"},
}

func standingOfRollout(r rollout.View) standing {
	if r.Status == rollout.Running && len(stepsIn(r, rollout.NeedsApproval)) > 0 {
		return standing{ui.Warning, ui.Pause, rollout.NeedsApproval.Label()}
	}
	return rolloutStandings[r.Status]
}

func rolloutStatusOptions() []ui.Option {
	return options([]rollout.Status{rollout.Running, rollout.Succeeded, rollout.Halted, rollout.Superseded}, func(s *rollout.Status) ui.Option {
		return ui.Option{Value: string(*s), Label: rolloutStandings[*s].label}
	})
}

var rolloutKinds = []ui.Option{
	{Value: string(rollout.Plan), Label: "Plan", Hint: "See what would change, in all workspaces at once. It holds up no other run."},
	{Value: string(rollout.Apply), Label: "Apply", Hint: "Plan and apply each workspace, after those that trigger it."},
}

func stepsIn(r rollout.View, states ...rollout.State) []*rollout.Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s *rollout.Step) bool { return !slices.Contains(states, s.State) })
}

func rolloutTitle(r rollout.View) string {
	return cmp.Or(r.Origin.V.RequestTitle, r.Origin.V.Message, "What each workspace follows in "+r.Repository)
}

func kindsOfRollout(r rollout.View) []string {
	kinds := []string{string(r.Kind)}
	if r.BeforeMerge() {
		kinds = append(kinds, "before the merge")
	}
	if r.AutoApply {
		kinds = append(kinds, "auto-apply")
	}
	return kinds
}

// rolloutVerdict is the sentence with which a rollout's page opens.
func rolloutVerdict(r rollout.View) string {
	where := func(states ...rollout.State) string {
		switch steps := stepsIn(r, states...); len(steps) {
		case 0:
			return ""
		case 1:
			return " in " + steps[0].Workspace
		default:
			return " in " + ui.Count(len(steps), "workspace")
		}
	}
	switch {
	case r.Status == rollout.Superseded:
		return "Superseded before it was done"
	case r.Status == rollout.Halted:
		return "Halted" + where(rollout.Failed, rollout.Discarded)
	case where(rollout.NeedsApproval) != "":
		return "Needs approval" + where(rollout.NeedsApproval)
	case where(rollout.Applying) != "":
		return "Applying" + where(rollout.Applying) + "…"
	case where(rollout.Planning) != "":
		return "Planning" + where(rollout.Planning) + "…"
	case r.Status == rollout.Running:
		return "Waiting…"
	case where(rollout.Applied) != "":
		return "Applied" + where(rollout.Applied)
	case where(rollout.Planned) != "":
		return "There are changes" + where(rollout.Planned)
	case where(rollout.Unchanged) != "":
		return "No changes" + where(rollout.Unchanged)
	default:
		return "There was nothing to run"
	}
}

// stepTally counts a rollout's steps by state, as in "2 applied, 1 waiting".
func stepTally(r rollout.View) string {
	var states []rollout.State
	var parts []string
	for _, step := range r.Steps {
		if !slices.Contains(states, step.State) {
			states = append(states, step.State)
			word := strings.ToLower(step.State.Label())
			switch step.State {
			case rollout.Unchanged:
				word = "unchanged"
			case rollout.NeedsApproval:
				word = "to approve"
			default:
			}
			parts = append(parts, fmt.Sprintf("%d %s", len(stepsIn(r, step.State)), word))
		}
	}
	return strings.Join(parts, ", ")
}

// stepChanges is what a step has changed or, until it applies, what it would.
func stepChanges(s *rollout.Step) agentproto.Changes {
	if s.HasApplied() {
		return s.AppliedChanges.V
	}
	return s.PlannedChanges.V
}

// stepURL leads to a step's run or, while it has none, to its workspace.
func (v *visit) stepURL(s *rollout.Step) string {
	if s.RunID == "" {
		return v.workspaceURL(s.Workspace)
	}
	return v.runURL(s.Workspace, s.RunID)
}

func (v *visit) stepBoxes(r rollout.View) []ui.Box {
	boxes, places := make([]ui.Box, len(r.Steps)), map[string]int{}
	for i, step := range r.Steps {
		look := standingOfStep(step)
		boxes[i] = ui.Box{Title: step.Workspace + " (" + look.label + ")", Name: step.Workspace, Kind: look.label, Tone: look.tone, Icon: look.icon, URL: v.stepURL(step)}
		for _, source := range step.Sources.V {
			boxes[i].Needs = append(boxes[i].Needs, places[source])
		}
		places[step.WorkspaceID] = i
	}
	return boxes
}

func shortCommit(commit string) string { return fmt.Sprintf("%.8s", commit) }
