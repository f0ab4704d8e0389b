package web

import (
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// effectLook is how an effect is shown: by a sign and a word, not by colour alone.
type effectLook struct {
	tone             ui.Tone
	sign, verb, done string
}

var effectLooks = map[planjson.Effect]effectLook{
	planjson.Destroy: {ui.Bad, "−", "destroy", "destroyed"},
	planjson.Replace: {ui.Bad, "±", "replace", "replaced"},
	planjson.Forget:  {ui.Warning, "·", "forget", "forgotten"},
	planjson.Update:  {ui.Warning, "~", "change", "changed"},
	planjson.Create:  {ui.Good, "+", "add", "added"},
	planjson.Import:  {ui.Busy, "↓", "import", "imported"},
	planjson.Move:    {ui.Busy, "→", "move", "moved"},
	planjson.Read:    {ui.Neutral, "≤", "read", "read"},
}

type tally struct {
	effectLook
	effect planjson.Effect
	count  int
}

// tallies counts the effects that a plan has, the gravest first.
func tallies(entries []planjson.Entry) []tally {
	var all []tally
	for _, effect := range planjson.Effects() {
		t := tally{effectLook: effectLooks[effect], effect: effect}
		for _, e := range entries {
			if e.Has(effect) {
				t.count++
			}
		}
		if t.count > 0 {
			all = append(all, t)
		}
	}
	return all
}

// verdict is the sentence with which a run's page opens.
func verdict(r runView) (ui.Tone, string) {
	look, apply := standingOf(r.Run), r.Progress(agentproto.Apply)
	switch {
	case r.HoldsLost():
		return ui.Bad, "The apply was lost, and holds the workspace"
	case r.Status == run.Errored && apply.StartedAt != 0:
		return ui.Bad, "The apply failed"
	case r.Verdict == run.VerdictFailed && (r.Status == run.Errored || r.Status == run.AwaitingOverride):
		return ui.Bad, "A mandatory policy stopped this plan"
	case r.Status == run.Errored:
		return ui.Bad, "The run failed, and changed nothing"
	case r.Status == run.Canceled && apply.StartedAt != 0:
		return ui.Warning, "The apply was stopped partway"
	case r.Status == run.Canceled, r.Status == run.Discarded:
		return ui.Neutral, look.label + ", with nothing changed"
	case r.PlanRemoval() != "":
		return look.tone, look.label
	case r.plan == nil:
		return look.tone, look.label + "…"
	case !r.HasChanges:
		return ui.Good, "No changes: " + whyUnchanged(r.Options.V)
	case r.Status == run.Applied:
		return ui.Good, "Applied"
	case r.Status == run.Applying:
		return ui.Busy, look.label + "…"
	}
	var losses []string
	for _, t := range tallies(r.plan.Resources) {
		if t.tone == ui.Bad {
			losses = append(losses, t.verb+"s "+ui.Count(t.count, "resource"))
		}
	}
	switch {
	case losses != nil:
		return ui.Bad, "This plan " + strings.Join(losses, " and ")
	case len(r.plan.Resources) == 0:
		return ui.Busy, "This plan changes only the state, and no resource"
	default:
		return ui.Busy, "This plan destroys nothing"
	}
}

// whyUnchanged claims no more than a plan of this kind has compared.
func whyUnchanged(o agentproto.Options) string {
	subject := "the infrastructure matches"
	if o.SkipRefresh {
		subject = "the state, which was not refreshed, matches"
	}
	switch targeted := len(o.Targets) > 0; {
	case o.Destroy && targeted:
		return "the targets hold nothing to destroy"
	case o.Destroy:
		return "there is nothing to destroy"
	case o.RefreshOnly && targeted:
		return "the state of the targets matches the infrastructure"
	case o.RefreshOnly:
		return "the state matches the infrastructure"
	case targeted:
		return "for the targets alone, " + subject + " the configuration"
	default:
		return subject + " the configuration"
	}
}

// reasons words the engines' codes for why something is replaced, destroyed or read late.
var reasons = map[string]string{
	"replace_because_tainted":           "it is tainted",
	"replace_because_cannot_update":     "an attribute cannot change in place",
	"replace_by_request":                "a replacement was asked for",
	"replace_by_triggers":               "of its replace_triggered_by",
	"delete_because_no_resource_config": "it is not in the configuration",
	"delete_because_no_module":          "its module is not in the configuration",
	"delete_because_wrong_repetition":   "its use of count or for_each has changed",
	"delete_because_count_index":        "its index is beyond count",
	"delete_because_each_key":           "its key is not in for_each",
	"delete_because_no_move_target":     "it was moved to an address that is not in the configuration",
	"read_because_config_unknown":       "its arguments are known only after the apply",
	"read_because_dependency_pending":   "it depends on something that changes",
}

// remarks says what a reviewer should know of an entry besides its effect.
func remarks(e planjson.Entry) string {
	var all []string
	add := func(applies bool, remark string) {
		if applies {
			all = append(all, remark)
		}
	}
	add(reasons[e.Reason] != "", "because "+reasons[e.Reason])
	add(e.CreatesFirst, "the new one is created first")
	add(e.Effect == planjson.Forget, "it leaves the state, and is not destroyed")
	add(e.Abandons, "the old one leaves the state, and is not destroyed")
	add(e.Deposed, "an old object that a replacement left behind")
	add(e.MovedFrom != "", "moved from "+e.MovedFrom)
	add(e.Imported && e.Effect != planjson.Import, "imported first")
	return strings.Join(all, "; ")
}
