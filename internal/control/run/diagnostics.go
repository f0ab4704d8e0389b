package run

import (
	"context"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Diagnostic is an error or a warning of the engine's in one phase of a run.
type Diagnostic struct {
	Phase agentproto.Phase
	agentproto.Diagnostic
}

// Diagnostics are a run's, the plan's first.
type Diagnostics struct {
	List []Diagnostic
	// Omitted counts those that are only in the logs, because there were too many.
	Omitted int
}

// sealedReport is a part of a job's outcome, as it is stored.
type sealedReport struct {
	JobID  string           `db:"id"`
	Phase  agentproto.Phase `db:"phase"`
	Sealed []byte           `db:"sealed"`
}

// reportsOfRun leaves out the attempts at a plan that were given up.
const reportsOfRun = ` WHERE j.run_id = $1 AND (j.id = $2 OR j.phase = 'apply') ORDER BY j.phase DESC`

// Diagnostics returns the errors and warnings of the phases that have ended.
func (s *Service) Diagnostics(ctx context.Context, caller *access.Caller, runID string) (Diagnostics, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil {
		return Diagnostics{}, err
	}
	rows, err := db.Select[sealedReport](ctx, s.DB, `SELECT j.id, j.phase, d.sealed_diagnostics AS sealed FROM jobs j JOIN job_diagnostics d ON d.job_id = j.id`+reportsOfRun, r.ID, r.PlanJobID)
	if err != nil {
		return Diagnostics{}, err
	}
	var all Diagnostics
	for _, row := range rows {
		reported, err := seal.Open[agentproto.Diagnostics](s.Keys, diagnosticsOf(row.JobID), row.Sealed)
		if err != nil {
			return Diagnostics{}, err
		}
		for _, d := range reported.List {
			all.List = append(all.List, Diagnostic{row.Phase, d})
		}
		all.Omitted += reported.Omitted
	}
	return all, nil
}

func diagnosticsOf(jobID string) string { return "diagnostics of " + jobID }

// keepDiagnostics stores what a job reported, within the protocol's bounds.
func (s *Service) keepDiagnostics(ctx context.Context, tx *db.Tx, j *job, reported agentproto.Diagnostics) error {
	if len(reported.List) == 0 {
		return nil
	}
	list := reported.List[:min(len(reported.List), agentproto.MaxDiagnostics)]
	kept := agentproto.Diagnostics{Omitted: max(reported.Omitted, 0) + len(reported.List) - len(list)}
	for _, d := range list {
		kept.Add(d)
	}
	sealed, err := seal.Value(s.Keys, diagnosticsOf(j.ID), kept)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO job_diagnostics (job_id, sealed_diagnostics) VALUES ($1, $2) ON CONFLICT DO NOTHING`, j.ID, sealed)
}
