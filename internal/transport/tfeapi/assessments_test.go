package tfeapi

import (
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
)

// withAssessment checks the workspace, after a run that found nothing to change.
func withAssessment(w *world) {
	w.do("POST runs", attrs("", "workspace", "$ws"))
	must(w.api.Runs.Finish(w.t.Context(), w.startJob(), agentproto.Outcome{Result: agentproto.Succeeded}))
	w.create("assessment", "workspaces/$ws/assessment-results", "")
	w.plan()
	check(w.api.Drift.Settle(w.t.Context(), time.Now()))
}
