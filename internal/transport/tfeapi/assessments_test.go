package tfeapi

import (
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/must"
)

// withAssessment checks the workspace, after a run that found nothing to change.
func withAssessment(w *world) {
	w.do("POST runs", attrs("", "workspace", "$ws"))
	must.Get(w.api.Runs.Finish(w.t.Context(), w.startJob(), agentproto.Outcome{Result: agentproto.Succeeded}))
	w.create("assessment", "workspaces/$ws/assessment-results", "")
	w.plan()
	must.Do(w.api.Drift.Settle(w.t.Context(), time.Now()))
}
