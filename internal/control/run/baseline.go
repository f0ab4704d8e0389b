package run

import (
	"context"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

func baselineOf(workspaceID string) string { return "baseline of " + workspaceID }

// keepBaseline notes the versions of a run that has just ended well. A speculative
// plan does not count, since its versions may never be taken up.
func (s *Service) keepBaseline(ctx context.Context, tx *db.Tx, r *Run, components []agentproto.Component) error {
	if r.PlanOnly || r.Status != Applied && r.Status != PlannedAndFinished || len(components) == 0 {
		return nil
	}
	baseline := agentproto.Baseline{RunID: r.ID}
	for _, c := range components[:min(len(components), agentproto.MaxComponents)] {
		baseline.Components = append(baseline.Components, c.Bounded())
	}
	sealed, err := seal.Value(s.Keys, baselineOf(r.WorkspaceID), baseline)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO good_versions (workspace_id, sealed_baseline) VALUES ($1, $2)
		ON CONFLICT (workspace_id) DO UPDATE SET sealed_baseline = $2`, r.WorkspaceID, sealed)
}

// baseline is zero for a workspace that has had no good run.
func (s *Service) baseline(ctx context.Context, r db.Reader, workspaceID string) (agentproto.Baseline, error) {
	sealed, err := db.Find[[]byte](ctx, r, `SELECT sealed_baseline FROM good_versions WHERE workspace_id = $1`, workspaceID)
	if sealed == nil {
		return agentproto.Baseline{}, err
	}
	return seal.Open[agentproto.Baseline](s.Keys, baselineOf(workspaceID), *sealed)
}
