package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/platform/db"
)

// withholdDeclined makes a run that nobody asked for wait for a person, if its configuration
// was declined. It is decided when the plan ends, since the run may have queued
// behind the very plan that was then declined.
func (c *change) withholdDeclined(ctx context.Context, r *Run) error {
	if !r.AutoApply || r.Source != triggerSource && r.Source != autoDestroySource {
		return nil
	}
	declinedID, err := c.declinedIn(ctx, r.ConfigurationID)
	if declinedID == "" {
		return err
	}
	why := fmt.Sprintf("its configuration was declined in %s, and has not been approved", declinedID)
	if r.Source == autoDestroySource {
		if err := c.noteDestruction(ctx, fmt.Sprintf("Started %s, which needs confirmation, because %s.", r.ID, why)); err != nil {
			return err
		}
	}
	return c.leaveUnapplied(ctx, r, fmt.Sprintf("Not applied automatically, because %s.", why))
}

// leaveUnapplied takes from a run every way to be confirmed without a person. The caller saves it.
func (c *change) leaveUnapplied(ctx context.Context, r *Run, why string) error {
	r.AutoApply, r.Comparison, r.Withheld = false, "", why
	return c.remember(ctx, r, "withheld", why)
}

// declinedIn returns a run of a version that was stopped before its confirmation,
// or in which a commit failed before anyone could judge it. It returns "" if there
// is none, or another run has approved the version.
func (c *change) declinedIn(ctx context.Context, versionID string) (string, error) {
	const ofVersion = ` WHERE r.workspace_id = $1 AND r.configuration_version_id = $2 AND NOT r.plan_only`
	stopped, err := db.Find[string](ctx, c.tx, `SELECT r.id FROM runs r`+ofVersion+` AND r.source <> $3
		AND (r.status IN ('discarded', 'canceled') OR r.status = 'errored' AND r.rollout_id <> '' AND NOT r.auto_apply)
		AND NOT EXISTS (SELECT 1 FROM run_events e WHERE e.run_id = r.id AND e.action = 'confirmed') ORDER BY r.created_at LIMIT 1`,
		c.ws.ID, versionID, autoDestroySource)
	if stopped == nil {
		return "", err
	}
	version, err := configuration.Load(ctx, c.tx, versionID)
	if err != nil {
		return "", err
	}
	all, err := db.Select[*Run](ctx, c.tx, selectRuns+ofVersion, c.ws.ID, versionID)
	if err != nil || slices.ContainsFunc(all, func(r *Run) bool { return r.approves(version) }) {
		return "", err
	}
	return *stopped, nil
}

// approves reports whether the run shows that its configuration is wanted: it was
// confirmed, or its author or its rollout found nothing to confirm.
func (r *Run) approves(version *configuration.Version) bool {
	return r.plansEverything() && (r.Times.V[Confirmed] != 0 || r.Status == PlannedAndFinished && (r.CreatedByID == version.CreatedByID || r.RolloutID != ""))
}

// plansEverything reports whether the plan shows all that the configuration would do.
func (r *Run) plansEverything() bool {
	o := r.Options.V
	return !o.Destroy && !o.RefreshOnly && len(o.Targets) == 0
}
