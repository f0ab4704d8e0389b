package run

import (
	"context"

	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/platform/db"
)

// selectCandidates joins each job with what fairOrder needs. Organizations compete
// only for the built-in agents, so only their jobs count against one.
const selectCandidates = `SELECT j.*, r.organization_id, r.engine, r.engine_version, r.engine_pin, ` + isAssessment + ` AS is_check` + jobsOfPools + `
	LEFT JOIN (SELECT held.organization_id, count(*) AS jobs FROM jobs leased JOIN workspaces held ON held.id = leased.workspace_id
		WHERE leased.lease_expires_at > 0 AND coalesce(held.agent_pool_id, '') = '' GROUP BY 1) organization_load ON organization_load.organization_id = w.organization_id
	LEFT JOIN organization_turns ot ON ot.organization_id = w.organization_id
	LEFT JOIN workspace_turns wt ON wt.workspace_id = w.id`

// fairOrder keeps a flood of jobs from starving the rest. Checks for drift go last.
// The organization with the fewest jobs under way goes first, or of those the one that
// was served longest ago. Within it applies go first: they hold a workspace, and someone
// has approved them. Workspaces stand in line, and one that is served goes to the back.
const fairOrder = `is_check, coalesce(organization_load.jobs, 0), coalesce(ot.served_at, 0), j.phase,
	CASE WHEN wt.served_at > j.created_at THEN wt.served_at ELSE j.created_at END, j.created_at`

// noteTurn records that an agent has claimed a job. A check for drift takes nobody's turn.
func (c *candidate) noteTurn(ctx context.Context, tx *db.Tx, agent *fleet.Agent) error {
	if c.Check {
		return nil
	}
	err := tx.Exec(ctx, `INSERT INTO workspace_turns (workspace_id, served_at) VALUES ($1, $2)
		ON CONFLICT (workspace_id) DO UPDATE SET served_at = $2`, c.WorkspaceID, tx.Now)
	if err != nil || agent.PoolID != "" {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO organization_turns (organization_id, served_at) VALUES ($1, $2)
		ON CONFLICT (organization_id) DO UPDATE SET served_at = $2`, c.OrganizationID, tx.Now)
}
