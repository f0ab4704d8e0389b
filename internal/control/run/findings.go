package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Finding explains a failure, or warns of harm, in one phase of a run.
type Finding struct {
	Phase agentproto.Phase
	agentproto.Finding
}

// Findings returns those of the phases that have ended: first the ones that explain a failure.
func (s *Service) Findings(ctx context.Context, caller *access.Caller, runID string) ([]Finding, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil {
		return nil, err
	}
	rows, err := db.Select[sealedReport](ctx, s.DB, `SELECT j.id, j.phase, f.sealed_findings AS sealed FROM jobs j JOIN job_findings f ON f.job_id = j.id`+reportsOfRun, r.ID, r.PlanJobID)
	if err != nil {
		return nil, err
	}
	var failures, warnings []Finding
	for _, row := range rows {
		reported, err := seal.Open[[]agentproto.Finding](s.Keys, findingsOf(row.JobID), row.Sealed)
		if err != nil {
			return nil, err
		}
		for _, f := range reported {
			if f.Severity == agentproto.Warning {
				warnings = append(warnings, Finding{row.Phase, f})
			} else {
				failures = append(failures, Finding{row.Phase, f})
			}
		}
	}
	return append(failures, warnings...), nil
}

func findingsOf(jobID string) string { return "findings of " + jobID }

// keepFindings stores what a job reported, within the protocol's bounds.
func (s *Service) keepFindings(ctx context.Context, tx *db.Tx, j *job, reported []agentproto.Finding) error {
	if len(reported) == 0 {
		return nil
	}
	var kept []agentproto.Finding
	for _, f := range reported[:min(len(reported), agentproto.MaxFindings)] {
		if f.Severity != agentproto.Warning {
			f.Severity = agentproto.Error
		}
		kept = append(kept, f.Rewrite(func(text string) string { return text }))
	}
	sealed, err := seal.Value(s.Keys, findingsOf(j.ID), kept)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO job_findings (job_id, sealed_findings) VALUES ($1, $2) ON CONFLICT DO NOTHING`, j.ID, sealed)
}

// withholdHarm leaves a plan to a person, if a finding says that it would do harm.
func (c *change) withholdHarm(ctx context.Context, r *Run, findings []agentproto.Finding) error {
	at := slices.IndexFunc(findings, func(f agentproto.Finding) bool { return f.HoldsAutoApply })
	if at < 0 || !r.AutoApply && r.Comparison != ToCompare {
		return nil
	}
	// The cause may name what is in the state, so it stays with the sealed findings.
	return c.leaveUnapplied(ctx, r, fmt.Sprintf("Not applied automatically, because of the warning %.64q: read it before you confirm.", findings[at].Rule))
}
